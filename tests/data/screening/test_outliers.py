import numpy as np
import pytest

import bayesfdr as bf


@pytest.mark.filterwarnings("error")
def test_ordinary_samples_pass_in_silence(build, matrix, counts, notes):
    assert notes(build(matrix)) == ""
    assert "annotation_outlier_in" not in build(counts, values="counts").coords


def test_a_noisy_sample_is_named_and_kept(build, matrix):
    matrix["b2"] += np.random.default_rng(1).normal(0, 3, 60)
    with pytest.warns(bf.BayesFDRWarning, match="'b2' is .* as noisy") as caught:
        assert build(matrix).sizes["sample"] == 6
    assert len(caught) == 1  # its two sound replicates are not taken for mislabelled
    assert caught[0].filename.endswith("inputs.py")  # the caller's line


def test_a_copied_sample(build, matrix):
    with pytest.warns(bf.BayesFDRWarning, match="identical values: 'a1', 'b3'"):
        build(matrix.assign(b3=matrix["a1"]))


def test_a_shallow_sample(build, counts):
    with pytest.warns(bf.BayesFDRWarning, match="depth was sequenced in 'a2'"):
        build(counts.assign(a2=counts["a2"] // 50), values="counts", normalize="total")


def test_an_extreme_count_is_marked_and_kept(build, counts):
    counts.loc["g3", "b1"] *= 100
    data = build(counts, values="counts")
    assert data["annotation_outlier_in"].values.tolist() == ["", "", "", "b1"] + [""] * 56
    np.testing.assert_array_equal(data.expression, counts)
