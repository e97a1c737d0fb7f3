import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayesfdr import InputError, estimators, shrinkage

P = np.random.default_rng(0).random(400) ** 2
ON_PROBABILITIES = [
    estimators.bh,
    estimators.by,
    estimators.q_values,
    estimators.local_fdr,
    estimators.bayesian_fdr,
    shrinkage.spade,
]
every_estimator = pytest.mark.parametrize("estimator", [*ON_PROBABILITIES, shrinkage.double_shrink])


@every_estimator
def test_nan_is_kept_and_not_counted(estimator):
    result = estimator(np.insert(P, [0, 7], np.nan))
    assert np.isnan(result[[0, 8]]).all()
    np.testing.assert_array_equal(np.delete(result, [0, 8]), estimator(P))


@every_estimator
def test_order_is_irrelevant_and_the_input_is_untouched(estimator):
    frozen = P.copy()
    frozen.flags.writeable = False
    np.testing.assert_allclose(estimator(frozen)[::-1], estimator(P[::-1]), rtol=1e-9)


@every_estimator
def test_labels_survive(estimator):
    series = pd.Series(P, index=["a", "b"] * 200)
    pd.testing.assert_series_equal(
        estimator(series), pd.Series(estimator(P), series.index), check_names=False
    )
    array = xr.DataArray(P.reshape(2, -1), coords={"tissue": ["x", "y"]}, dims=("tissue", "gene"))
    xr.testing.assert_equal(estimator(array), array.copy(data=estimator(P).reshape(2, -1)))


@pytest.mark.parametrize("p", [np.ma.array([0.1, 0.7], mask=[0, 1]), pd.Series([0.1, None], dtype="Float64")])
def test_other_marks_of_a_missing_value(p):
    np.testing.assert_array_equal(estimators.bh(p), [0.1, np.nan])


@pytest.mark.parametrize("estimator", [*ON_PROBABILITIES, estimators.pi0])
@pytest.mark.parametrize(
    ("p", "message"),
    [([], "no "), ([np.nan], "no "), ([0.1, 1.5], "1.5"), ([-np.inf], "between"), (["low"], "numbers")],
)
def test_bad_values_are_refused(estimator, p, message):
    with pytest.raises(InputError, match=message):
        estimator(p)
