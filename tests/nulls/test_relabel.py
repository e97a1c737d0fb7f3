import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesfdr as bf
from bayesfdr.nulls import cleaned_permutation, permutation


@pytest.mark.parametrize(
    ("sizes", "design", "expected"),
    [((2, 2), None, 2), ((3, 3), None, 9), ((4, 4), None, 34), ((2, 3), None, 9), ((4, 4), "pairs", 7)],
)
def test_few_relabellings_are_each_used_once(sizes, design, expected):
    null = permutation(bf.simulate.arrays(genes=20, sizes=sizes, design=design))
    assert null.sizes["resample"] == expected
    assert f"all {expected} " in null.attrs["null_notes"]


@given(st.integers(3, 7), st.integers(3, 7), st.sampled_from([None, "batch"]), st.integers(1, 60))
def test_relabellings_are_distinct_keep_the_blocks_and_leave_out_the_observed(
    first, second, design, resamples
):
    data = bf.simulate.arrays(genes=10, sizes=(first, second), design=design, normalize="none")
    null = permutation(data, resamples, seed=resamples)
    labels = np.vstack([data["treated"], null["treated"]])
    assert 1 < len({tuple(row ^ row[0]) for row in labels}) == len(labels) <= resamples + 1
    block = data["block"].values if design else np.zeros(first + second, int)
    assert len({tuple(np.bincount(block, row)) for row in labels}) == 1
    assert null["expression"].equals(data["expression"])


def test_a_block_of_one_condition_does_not_let_the_mirror_image_in():
    data = bf.simulate.paper(genes=20, sizes=(5, 3)).assign(block=("sample", [0, 1, 2, 3, 3, 0, 1, 2]))
    assert permutation(data).sizes["resample"] == 3  # as for the three pairs alone


def test_no_resamples_is_refused():
    with pytest.raises(bf.InputError, match="resamples is 0"):
        permutation(bf.simulate.paper(genes=20), 0)


@pytest.mark.parametrize("simulate", [bf.simulate.arrays, bf.simulate.counts])
def test_each_resample_has_the_observed_design(simulate):
    data = simulate(genes=100, design="covariate")
    null = cleaned_permutation(data, 5)
    observed = sorted(zip(data["treated"].values, data["covariates"].values[:, 0], strict=True))
    for labels, covariates in zip(null["treated"].values, null["covariates"].values, strict=True):
        assert sorted(zip(labels, covariates[:, 0], strict=True)) == observed


@pytest.mark.parametrize("simulate", [bf.simulate.arrays, bf.simulate.counts])
def test_a_sample_takes_on_the_noise_of_the_group_that_it_joins(simulate):
    data = simulate(genes=1500, sizes=(4, 8), sd_ratio=2)
    null = cleaned_permutation(data, 10)

    def ratio(source):
        values = source["expression"].values
        if "size_factor" in source:
            assert (values == values.round()).all()
            assert values.min() >= 0
            values = np.log2((values + 0.5) / source["size_factor"].values)
        variances = [values[:, source["treated"] == side].var(axis=1, ddof=1).mean() for side in (0, 1)]
        return variances[0] / variances[1]

    assert ratio(data) > 3
    assert np.mean([ratio(null.isel(resample=b)) for b in range(10)]) == pytest.approx(ratio(data), rel=0.2)
    assert "noise in control" in null.attrs["null_notes"]


def test_missing_cells_stay_where_they_are():
    data = bf.simulate.arrays(genes=300, missing=0.2, sd_ratio=2, design="covariate")
    values = cleaned_permutation(data, 4)["expression"].values
    assert (np.isnan(values) == ~data["present"].values).all()
