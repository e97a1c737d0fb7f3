import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesfdr as bf
from bayesfdr.data.screening import status
from bayesfdr.design import Design, Hypothesis

_ = np.nan
ROWS = [
    ("tested", [1, 2, _, 3, 4, 5]),
    ("tested", [1, 1, 1, 2, 2, 2]),
    ("all missing", [_, _, _, _, _, _]),
    ("only in control", [1, 2, 3, _, _, _]),
    ("only in treatment", [_, _, _, 1, 2, 3]),
    ("absent from control", [_, _, _, 1, 2, _]),
    ("absent from treatment", [1, _, _, _, _, _]),
    ("too few values", [1, _, _, 1, 2, 3]),
    ("constant", [4, 4, _, 4, 4, 4]),
]


def test_every_row_keeps_its_reason(build, sheet):
    data = build(pd.DataFrame([row for _, row in ROWS], columns=sheet["sample"]))
    assert data["status"].values.tolist() == [reason for reason, _ in ROWS]
    assert data["row"].values.tolist() == [0, 1]
    assert data["present_control"].values.tolist() == [2, 3, 0, 3, 0, 0, 1, 1, 2]
    np.testing.assert_array_equal(data["present"], ~np.isnan([row for _, row in ROWS[:2]]))


def test_counts(build, sheet):
    rows = [[0] * 6, [0, 0, 0, 10, 11, 12], [0, 1, 0, 9, 30, 30], [10, 0, 10, 0, 10, 0]]
    data = build(pd.DataFrame(rows, columns=sheet["sample"]), values="counts")
    assert data["status"].values.tolist() == ["all zero", "tested", "low count", "tested"]


@given(st.permutations(list("AAABBBBB")))
def test_the_count_filter_is_blind_to_labels(conditions):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(rng.uniform(3, 15, (100, 1)), (100, 8)), columns=list("stuvwxyz"))

    def tested(labels):
        sheet = pd.DataFrame({"sample": counts.columns, "condition": labels})
        return bf.experiment(counts, sheet, control="A", treatment="B", values="counts")[
            "row"
        ].values.tolist()

    assert tested(conditions) == tested(sorted(conditions))
    assert 10 < len(tested(conditions)) < 90


@pytest.mark.parametrize("blocks", [None, [0, 1, 2, 3, 4] * 2, [0, 0, 1, 1, 2, 0, 1, 1, 1, 3]])
@pytest.mark.parametrize("terms", [0, 2])
def test_a_gene_is_tested_when_least_squares_can_estimate_its_contrast_and_noise(blocks, terms):
    rng = np.random.default_rng(2)
    values = np.where(rng.random((300, 10)) < 0.35, np.nan, rng.normal(size=(300, 10)))
    treated = np.arange(10) >= 5
    covariates = np.column_stack([[0, 0, 0, 1, 1, 0, 1, 1, 1, 1], rng.normal(size=10)])[:, :terms]
    others = np.column_stack([np.eye(5)[blocks or [0] * 10], covariates])

    def estimable(seen):
        if min(seen[treated].sum(), seen[~treated].sum()) < 2:
            return False
        rank = np.linalg.matrix_rank(np.column_stack([others, treated])[seen])
        return np.linalg.matrix_rank(others[seen]) < rank < seen.sum()

    design = Design(Hypothesis(treated[:, None] * 1.0), blocks and np.array(blocks), covariates)
    codes = status.classify(values, design, counts=False, censored=False)
    assert (codes == 0).tolist() == [estimable(~np.isnan(row)) for row in values]


def test_stops_when_nothing_is_testable(build, matrix):
    with pytest.raises(bf.InputError, match="No gene can be tested .60 constant"):
        build(matrix * 0 + 1)


def test_a_gene_that_is_switched_on_in_most_of_a_group_is_tested():
    rows = [[0] * 11 + [3000] * 9, [0] * 11 + [20] * 9, [0] * 17 + [3000] * 3, [20] * 10 + [30] * 10]
    counts = pd.DataFrame(np.vstack([rows, np.arange(100, 120)]), columns=[f"s{j}" for j in range(20)])
    sheet = pd.DataFrame({"sample": counts.columns, "condition": np.repeat(["A", "B"], 10)})
    data = bf.experiment(counts, sheet, control="A", treatment="B", values="counts", normalize="none")
    assert data["status"].values[:4].tolist() == ["tested", "low count", "low count", "tested"]


def test_a_contrast_needs_values_only_in_the_conditions_that_it_names():
    rows = [[1, 2, 3, 4, _, _], [1, 2, _, _, 5, 6], [1, _, 3, _, 5, 6], [1, _, 3, _, 5, _]]
    sheet = pd.DataFrame({"sample": list("uvwxyz"), "condition": list("AABBCC")})
    data = bf.experiment(pd.DataFrame(rows, columns=sheet["sample"]), sheet, contrast="B - A", values="log2")
    assert data["status"].values.tolist() == ["tested", "too few values"] * 2
