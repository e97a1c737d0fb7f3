import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import linregress, zscore

from bayesfdr import InputError
from bayesfdr.selection.problem import prepare

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(20, 3)), [f"s{index}" for index in range(20)], ["a", "b", "c"])
Y = X["a"] + RNG.normal(size=20)


def test_the_default_spike_is_a_tenth_of_the_standard_error():
    problem = prepare(X[["a"]], Y)
    assert problem.tau == pytest.approx(linregress(zscore(X["a"]), zscore(Y)).stderr / 10)
    assert problem.c == 100


@pytest.mark.parametrize(
    "x", [X.assign(d=X["a"] - X["b"]), RNG.normal(size=(20, 18)), RNG.normal(size=(20, 900))]
)
def test_without_least_squares_the_spikes_explain_little(x):
    problem = prepare(x, Y)
    assert problem.scale == "standardised"
    assert np.sum(problem.tau**2) <= 0.0100001


def test_the_response_is_matched_by_label():
    for x, y in [(X, Y[::-1]), (xr.DataArray(X), xr.DataArray(Y[::-1])), (X.to_numpy(), Y), (X, Y.tolist())]:
        np.testing.assert_array_equal(prepare(x, y).y, prepare(X, Y).y)


def test_units_do_not_matter():
    np.testing.assert_allclose(prepare(X * [1e200, 1e-200, 1], Y + 1e6).x, prepare(X, Y).x)


@pytest.mark.parametrize(
    ("x", "y", "prior", "message"),
    [
        (X.T, Y, {}, "shapes"),
        (X[:3], Y[:3], {}, "at least 4"),
        (X.assign(sex="f"), Y, {}, "'sex'"),
        (X.assign(b=X["b"].drop("s4")), Y, {}, "'b' of observation 's4'"),
        (X, Y.replace(Y["s2"], np.inf), {}, "response"),
        (X, Y.rename(str.upper), {}, "different observations"),
        (X, Y * 0, {}, "does not vary"),
        (X * 0, Y, {}, "No predictor"),
        (np.zeros((20, 20_001)), Y, {}, "20,000"),
        (X, Y, {"tau": 0}, "tau"),
        (X, Y, {"tau": [1, 2]}, "each predictor"),
        (X, Y, {"c": 1}, "c must"),
        (X, Y, {"p": 1}, "p must"),
        (X, Y, {"nu": np.nan}, "nu"),
    ],
)
def test_bad_input(x, y, prior, message):
    with pytest.raises(InputError, match=message):
        prepare(x, y, **prior)


def test_a_row_of_totals_is_refused():
    table = np.random.default_rng(0).normal(5, 1, (20, 4))
    table = np.vstack([table, table.sum(axis=0)]).round(2)
    with pytest.raises(InputError, match="a total and not an observation"):
        prepare(table[:, 1:], table[:, 0])
