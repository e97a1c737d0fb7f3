import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from bayesfdr import BayesFDRWarning, InputError
from bayesfdr.estimators import PI0_METHODS, estimate_pi0, pi0

every_method = pytest.mark.parametrize("method", PI0_METHODS)


@every_method
def test_agrees_with_r(qvalue, method):
    tests, expected = qvalue
    assert pi0(tests["p"], method) == pytest.approx(expected[method], abs=2e-5)


def test_own_grid_agrees_with_r(qvalue):
    tests, expected = qvalue
    grid = [0.875, 0, 0.1, 0.25, 0.5, 0.625, 0.75]
    assert pi0(tests["p"], lambdas=grid) == pytest.approx(expected["own_grid"], abs=1e-4)


@every_method
def test_recovers_a_known_share(method):
    rng = np.random.default_rng(0)
    p = np.append(rng.random(70_000), rng.beta(1, 10, 30_000))
    assert pi0(p, method) == pytest.approx(0.7, abs=0.15 if method in ("splosh", "lbe", "mean") else 0.04)


@every_method
@pytest.mark.parametrize(
    ("p", "reason"),
    [([0.01], "fewer than 100"), (np.linspace(0, 1, 99), "fewer"), (np.linspace(0, 0.05, 500), "filtered")],
)
def test_short_or_truncated_lists_get_one(method, p, reason):
    with pytest.warns(BayesFDRWarning, match=reason):
        assert pi0(p, method) == 1


def test_an_estimate_below_zero_gets_one():
    estimate = estimate_pi0(np.append(np.full(5000, 0.52), 0.99))
    assert (estimate.value, estimate.method) == (1, "fallback")
    assert "not positive" in str(estimate.note)


def test_splosh_falls_back_on_few_distinct_values():
    estimate = estimate_pi0(np.repeat([0.01, 0.2, 1], [100, 50, 50]), "splosh")
    assert estimate[:2] == (pytest.approx(0.61), "mean")
    assert "distinct" in str(estimate.note)


def test_splosh_does_not_collapse_under_strong_effects():
    p = 2 * norm.sf(abs(np.random.default_rng(0).normal(np.repeat([0, 4], 2500))))
    assert estimate_pi0(p, "splosh").value == pytest.approx(0.5, abs=0.1)


@every_method
@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.integers(1, 200))
def test_tied_values_give_a_share(method, values, repeats):
    assert 0 < estimate_pi0(np.repeat([*values, 1], repeats), method).value <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"method": "spline"},
        {"lambdas": [0.1, 0.5]},
        {"lambdas": [0.1, 0.2, 0.5, 1]},
        {"method": "fixed", "lambdas": [0.1, 0.5]},
        {"method": "mean", "lambdas": 0.5},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match="pi0"):
        pi0(np.linspace(0, 1, 200), **options)


def test_estimators_load_no_heavy_library():
    code = (
        "import sys, bayesfdr.estimators, bayesfdr.shrinkage, bayesfdr.selection\n"
        "print({'pymc', 'numba', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
