import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, zscore

from bayesfdr import InputError
from bayesfdr.selection import region_fdr, select
from bayesfdr.selection.rules import posterior_mean, step_up


def test_rules_by_hand():
    included = np.array([0.7, 1, 0.1, 0.99, 0.92, 0.45])
    assert np.flatnonzero(posterior_mean(included, 0.1, 0.2)).tolist() == [0, 1, 3, 4]
    assert np.flatnonzero(step_up(included, 0.1, 0.2)).tolist() == [1, 3]
    # At 20% the mean has room for 0.45 too, but that predictor is more likely out than in.
    assert np.flatnonzero(posterior_mean(included, 0.2, 0.2)).tolist() == [0, 1, 3, 4]
    assert np.flatnonzero(posterior_mean(included, 0.2, 0.95)).tolist() == [1, 3, 4]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20), st.floats(0.01, 0.9), st.floats(0, 1))
def test_the_default_keeps_its_mean_and_holds_the_step_up_list(included, fdr, prior):
    included = np.array(included)
    chosen = posterior_mean(included, fdr, prior)
    assert np.sum(1 - included[chosen]) <= fdr * chosen.sum() + 1e-12
    assert np.all(chosen[step_up(included, fdr, prior)])


def test_rates_agree_with_a_simulation_of_the_estimates(regression):
    x, y = regression(300, 4, [0.5], 0.5)
    result = select(x * 10, y, tau=0.02, c=8, p=0.3)
    sigma2 = float(result["posterior"]["sigma2"].mean())
    error = np.sqrt(sigma2 * np.diag(np.linalg.inv(zscore(x).T @ zscore(x))))
    rng = np.random.default_rng(0)
    real = rng.random((400_000, 1)) < 0.3
    estimate = rng.normal(rng.normal(0, np.where(real, 0.16, 0.02)), error)
    called = abs(estimate * y.std() / (10 * x.std(axis=0))) > 0.012
    np.testing.assert_allclose(region_fdr(result, 0.012), (called & ~real).sum(0) / called.sum(0), atol=0.01)
    spike, slab = 0.7 * norm.pdf(0, 0, np.hypot(error, 0.02)), 0.3 * norm.pdf(0, 0, np.hypot(error, 0.16))
    np.testing.assert_allclose(result["selection"]["local_fdr_at_zero"], spike / (spike + slab), atol=0.002)

    np.testing.assert_allclose(region_fdr(result, [0, 0, 0, 1e6]), [0.7, 0.7, 0.7, 0])
    for threshold in (-1, np.nan, [1, 2]):
        with pytest.raises(InputError, match="threshold"):
            region_fdr(result, threshold)
