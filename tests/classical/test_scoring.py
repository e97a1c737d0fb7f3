import numpy as np
import pytest
import xarray as xr

from bayesfdr import InputError
from bayesfdr.classical import STATISTICS, student_t
from bayesfdr.data.screening.status import MIN_PER_GROUP

every_statistic = pytest.mark.parametrize("statistic", STATISTICS.values(), ids=STATISTICS)


@pytest.mark.parametrize("name", ["plain", "holed", "pairs_age", "holed_pairs_age"])
@pytest.mark.parametrize(
    "moved", [["treated"], ["expression", "present"], ["treated", "block", "covariates"]]
)
def test_a_resample_scores_as_the_experiment_that_it_stands_for(case, monkeypatch, name, moved):
    monkeypatch.setattr("bayesfdr.linear.regression.PIECE", 200)
    data, other = (part.isel(gene=slice(61)) for part in case(name))
    rng = np.random.default_rng(0)
    moved = [variable for variable in moved if variable in data]
    copies = [data.assign(data[moved].isel(sample=rng.permutation(10))) for _ in range(3)]
    null = xr.concat(copies, "resample", data_vars=moved).transpose(..., "resample")
    expected = [student_t(copy, other)["observed"] for copy in copies]
    np.testing.assert_allclose(student_t(data, null)["null"], expected, rtol=1e-7)


@every_statistic
def test_swapping_the_groups_keeps_the_scores(case, statistic):
    data, null = case("plain")
    scores = statistic(data, null)
    swapped = statistic(*(part.assign(treated=1 - part["treated"]) for part in (data, null)))
    xr.testing.assert_allclose(scores[["observed", "null"]], swapped[["observed", "null"]], atol=1e-8)
    assert scores["null"].dims == ("resample", "null_gene")
    assert scores["gene"].equals(data["gene"])
    assert scores.attrs["null_method"] == "by hand"


@pytest.mark.parametrize("name", [name for name in STATISTICS if name != "odp"])
def test_a_relabelling_that_leaves_a_group_too_small_is_nan(case, name):
    data, null = case("holed")
    treated = np.array([[1, 1, 0, 0, 0, 1, 1, 0, 1, 1], [0, 0, 1, 1, 0, 0, 0, 1, 0, 0]])
    null["treated"] = ("resample", "sample"), treated
    present = data["present"].values.astype(int)
    too_small = np.minimum(treated @ present.T, (1 - treated) @ present.T) < MIN_PER_GROUP
    assert too_small.any()
    np.testing.assert_array_equal(STATISTICS[name](data, null)["null"].isnull(), too_small)


def test_null_data_need_resamples(case):
    data, _ = case("plain")
    with pytest.raises(InputError, match="resample"):
        student_t(data, data)
