import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesfdr as bf
from bayesfdr.nulls import permutation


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


def test_whole_subjects_are_relabelled():
    data = bf.simulate.paper(genes=20).assign(subject=("sample", np.arange(12) // 2))
    labels = permutation(data)["treated"].values
    assert len(labels) == 9
    assert (labels[:, ::2] == labels[:, 1::2]).all()


def test_a_relabelling_that_leaves_a_gene_untestable_has_no_weight():
    data = bf.simulate.paper(genes=20, sizes=(3, 3))
    data["expression"][0, [0, 3]] = np.nan
    null = permutation(data.assign(present=data["expression"].notnull()))
    kept = null["treated"].values[:, [1, 2, 4, 5]].sum(axis=1) == 2
    np.testing.assert_array_equal(null["weight"][:, 0], kept)
    assert null["weight"][:, 1:].all()
