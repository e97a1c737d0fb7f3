import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from bayesfdr import InputError
from bayesfdr.estimators import bayesian_fdr, bh, by, q_values

lists = st.lists(st.floats(0, 1) | st.sampled_from([0.0, 0.5, 1.0]), min_size=1, max_size=40).map(np.array)


def test_agrees_with_r(qvalue):
    tests, _ = qvalue
    np.testing.assert_allclose(bh(tests["p"]), tests["bh"], rtol=1e-7)
    np.testing.assert_allclose(by(tests["p"]), tests["by"], rtol=1e-7)
    np.testing.assert_allclose(q_values(tests["p"]), tests["q"], rtol=5e-5)
    np.testing.assert_allclose(q_values(tests["p"], pfdr=True), tests["pfdr"], rtol=5e-5)


@given(lists)
def test_agrees_with_scipy(p):
    np.testing.assert_allclose(bh(p), false_discovery_control(p), atol=1e-14)
    np.testing.assert_allclose(by(p), false_discovery_control(p, method="by"), atol=1e-14)
    np.testing.assert_allclose(q_values(p, pi0=0.5), false_discovery_control(p) / 2, atol=1e-14)


def test_positive_fdr_takes_its_limit_at_zero():
    expected = [1 / 2, 1 / 2, 0.9 / (1 - 0.1**3)]
    np.testing.assert_allclose(q_values([0, 1e-300, 0.9], pi0=1, pfdr=True), expected)


@given(lists)
def test_bayesian_fdr_follows_its_definition(z):
    np.testing.assert_allclose(bayesian_fdr(z), [np.mean(1 - z[z >= cut]) for cut in z], atol=1e-12)


@pytest.mark.parametrize("share", [0, 1.5, np.nan, "median"])
def test_bad_pi0_is_refused(share):
    with pytest.raises(InputError, match="pi0 must be"):
        q_values([0.1, 0.2], pi0=share)
