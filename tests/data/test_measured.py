import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf


@pytest.fixture
def total(matrix):
    return pd.DataFrame(np.random.default_rng(1).integers(20, 60, matrix.shape), matrix.index, matrix.columns)


@pytest.fixture
def methylated(total):
    rng = np.random.default_rng(2)
    return total * 0 + rng.binomial(total, rng.uniform(0.05, 0.95, (60, 1)))


def test_further_matrices_follow_the_genes_and_samples_by_name(build, matrix, total):
    matrix.iloc[3] = np.nan
    data = build(matrix, matrices={"quality": total.iloc[::-1, ::-1]})
    np.testing.assert_array_equal(data["quality"], total.drop(index="g3"))


def test_counts_out_of_totals_are_neither_scaled_nor_filtered_by_their_size(build, methylated, total):
    methylated.iloc[0], methylated.iloc[1], total.iloc[1] = [0, 1, 0, 3, 2, 4], [1, 2, 1, 0, 0, 1], 3
    methylated.iloc[2, 0] = total.iloc[2, 0] = 0
    data = build(methylated, values="counts", normalize="auto", matrices={"total": total})
    assert data["status"].values[:3].tolist() == ["tested", "low count", "tested"]
    np.testing.assert_array_equal(data["expression"], methylated.where(total > 0).drop(index="g1"))
    np.testing.assert_array_equal(data["size_factor"], 1)


def test_proportions_become_log_odds_and_a_global_shift_stays(build, methylated, total):
    shares = (methylated / total).clip(0.02, 0.98) * [1, 1, 1, 0.5, 0.5, 0.5]
    shares.iloc[0, :3] = 0, 1, 0.01
    data = build(shares, values="proportions", normalize="auto")
    shares.iloc[0, :2] = 0.005, 0.995
    np.testing.assert_allclose(data["expression"], np.log2(shares / (1 - shares)), atol=1e-12)


def test_with_totals_shares_and_successes_give_the_empirical_log_odds(build, methylated, total):
    for given in (methylated, methylated / total):
        data = build(given, values="proportions", matrices={"total": total})
        wanted = np.log2((methylated + 0.5) / (total - methylated + 0.5))
        np.testing.assert_allclose(data["expression"], wanted, atol=1e-12)


def test_merging_sums_successes_and_totals(build, methylated, total, sheet):
    methylated.iloc[0, 0] = total.iloc[0, 0] = 0
    data = build(
        methylated, sheet.assign(m=list("ppqrss")), values="counts", merge="m", matrices={"total": total}
    )
    for name, frame in (("expression", methylated), ("total", total)):
        np.testing.assert_array_equal(data[name].T, frame.T.groupby(list("ppqrss")).sum())


@pytest.mark.parametrize(
    ("matrices", "message"),
    [
        (lambda total: None, "outside 0 to 1"),
        (lambda total: {"total": total // 10}, "above its total"),
        (lambda total: {"total": total[1:]}, "'total': There is no row for 'g0'"),
        (lambda total: {"total": total.drop(columns="b1")}, "'total': 1 sample"),
        (lambda total: {"total": total.where(total > 25)}, "no number here"),
        (lambda total: {"total": total.to_numpy()}, "must be a DataFrame"),
        (lambda total: {"total": total, "block": total}, "cannot be called 'block'"),
        (lambda total: total, "takes a dict"),
    ],
)
def test_refusals(build, methylated, total, matrices, message):
    with pytest.raises(bf.InputError, match=message):
        build(methylated, values="proportions", matrices=matrices(total))
