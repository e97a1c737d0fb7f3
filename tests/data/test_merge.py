import numpy as np
import pytest

import bayesfdr as bf

UNITS = list("ppqrss")


def test_counts_and_their_library_sizes_are_summed(build, counts, sheet):
    sheet = sheet.assign(mouse=UNITS, reads=[1, 3, 4, 8, 1, 1])
    data = build(counts, sheet, values="counts", merge="mouse", size_factors="reads", normalize="auto")
    assert data["sample"].values.tolist() == list("pqrs")
    np.testing.assert_array_equal(data["expression"].T, counts.T.groupby(UNITS).sum())
    np.testing.assert_allclose(data["size_factor"], [1, 1, 2, 0.5])


def test_a_cell_that_one_run_missed_keeps_the_level_of_the_mean(build, matrix, sheet):
    matrix["a2"] = matrix["a1"] - 2
    wanted = matrix.T.groupby(UNITS).mean()
    matrix.iloc[0, 1] = np.nan
    np.testing.assert_allclose(
        build(matrix, sheet.assign(mouse=UNITS), merge="mouse")["expression"].T, wanted
    )


def test_conditions_are_never_merged(build, counts, sheet):
    with pytest.warns(bf.BayesFDRWarning, match="merged apart.*--block"):
        data = build(counts, sheet.assign(donor=list("ppqpqq")), values="counts", merge="donor")
    assert data["sample"].values.tolist() == ["p / A", "p / B", "q / A", "q / B"]
    np.testing.assert_array_equal(data["expression"][:, 3], counts["b2"] + counts["b3"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"merge": "mouse", "block": "lane"}, "'p' differ in 'lane'"),
        ({"merge": "condition"}, "'A' has 1 sample"),
    ],
)
def test_refusals(build, matrix, sheet, options, message):
    with pytest.raises(bf.InputError, match=message):
        build(matrix, sheet.assign(mouse=UNITS, lane=list("xyxyxy")), **options)


def test_a_lane_without_reads_adds_nothing(build, counts, sheet):
    lanes = sheet.assign(library=sheet["sample"])
    lanes.loc[6] = ["a1_again", "A", "a1"]
    data = build(counts.assign(a1_again=0), lanes, values="counts", merge="library")
    np.testing.assert_array_equal(data.expression, counts)


@pytest.mark.parametrize("option", ["block", "subject"])
def test_a_column_that_is_in_the_design_is_not_advised(build, counts, sheet, option):
    data = build(
        counts, sheet.assign(donor=list("ppqpqq")), values="counts", merge="donor", **{option: "donor"}
    )
    assert data.attrs["cautions"] == "[]"
