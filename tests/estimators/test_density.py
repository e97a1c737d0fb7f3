import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from bayesfdr import BayesFDRWarning
from bayesfdr.estimators import local_fdr
from bayesfdr.estimators.density import kernel_density


def test_agrees_with_r(qvalue):
    tests, _ = qvalue
    np.testing.assert_allclose(local_fdr(tests["p"]), tests["lfdr"], atol=2e-3)


def test_binned_density_equals_the_direct_sum_despite_outliers():
    x = np.sort(np.append(np.random.default_rng(0).standard_cauchy(500), [1e300, -1e12]))
    with np.errstate(over="ignore"):
        direct = norm.pdf(x[:, None], x, 0.2).mean(axis=1)
    np.testing.assert_allclose(kernel_density(x, 0.2), direct, rtol=1e-3)


def test_approaches_the_true_local_fdr():
    rng = np.random.default_rng(0)
    z = rng.normal(size=200_000) - 3 * (rng.random(200_000) < 0.2)
    truth = 0.8 * norm.pdf(z) / (0.8 * norm.pdf(z) + 0.2 * norm.pdf(z, -3))
    assert np.abs(local_fdr(norm.cdf(z), pi0=0.8) - truth).mean() < 0.015


@given(st.lists(st.floats(0, 1) | st.sampled_from([0.0, 0.5, 1.0]), min_size=2, max_size=40))
def test_is_a_monotone_probability(p):
    rates = local_fdr(p, pi0=0.9)[np.argsort(p)]
    assert np.all(np.diff(rates) >= 0)
    assert 0 <= rates[0] <= rates[-1] <= 1


def test_a_single_p_value_gives_nan():
    with pytest.warns(BayesFDRWarning, match="single"):
        assert np.isnan(local_fdr([0.3], pi0=1)).all()
