import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesfdr as bf
from bayesfdr.design import Design, Hypothesis

levels = st.lists(st.integers(0, 3), min_size=10, max_size=10)


@given(levels, levels, levels)
def test_nuisance_is_a_full_rank_basis_of_the_terms(block, first, second):
    covariates = np.column_stack([first, second, np.add(first, second)]).astype(float)
    design = Design(Hypothesis(np.zeros((len(block), 1))), np.array(block), covariates).nuisance
    terms = np.column_stack([np.eye(4)[block], covariates])
    rank = np.linalg.matrix_rank
    assert design.shape[1] == rank(design) == rank(terms) == rank(np.hstack([design, terms]))
    np.testing.assert_allclose(design.sum(axis=0), np.eye(design.shape[1])[0] * 10, atol=1e-9)


def test_codes_pairs_numbers_and_categories(build, matrix, sheet):
    sheet = sheet.assign(pair=list("zyxzyx"), age=["1,5", "3", "2", "3", "1,5", "2"], sex=list("mfmmfm"))
    assert build(matrix, sheet, block="pair")["block"].values.tolist() == [0, 1, 2, 0, 1, 2]
    data = build(matrix, sheet, covariates=["age", "sex"])
    age = np.array([1.5, 3, 2, 3, 1.5, 2])
    np.testing.assert_allclose(data["covariates"].T, [(age - age.mean()) / age.std(), [0, 1, 0, 0, 1, 0]])
    assert data["covariate"].values.tolist() == ["age", "sex=f"]


@pytest.mark.parametrize("option", ["block", "covariates"])
def test_full_confounding_shows_the_cross_table(build, matrix, sheet, option):
    with pytest.raises(bf.InputError, match=r"(?s)fully confounded with 'day'.*x +2 +0.*z +0 +3"):
        build(matrix, sheet.assign(day=list("xxyzzz")), **{option: "day"})


def test_confounding_by_two_terms_together(build, matrix, sheet):
    sheet = sheet.assign(u=[1, 2, 3, 1, 2, 3], v=[1, 2, 3, 2, 3, 4])
    with pytest.raises(bf.InputError, match="'v' together with"):
        build(matrix, sheet, covariates=["u", "v"])


def test_partial_confounding_counts_the_labellings_left(build, matrix, sheet, notes):
    # The batch explains a ninth of the condition's variance, and each batch can be labelled in 3 ways.
    with pytest.warns(bf.BayesFDRWarning, match="costs 11%"):
        assert "in 9 ways" in notes(build(matrix, sheet.assign(day=list("xxyxyy")), block="day"))


def test_terms_that_add_nothing_are_left_out(build, matrix, sheet, notes):
    sheet = sheet.assign(pair=list("xyzxyz"), sex=list("mfmmfm"), age=0.1, lab="one")
    data = build(matrix, sheet, block="pair", covariates=["sex", "age"])
    assert "covariates" not in data
    assert "'sex' adds nothing" in notes(data)
    assert "block" not in build(matrix, sheet, block="lab")


@pytest.mark.parametrize(
    ("cells", "message"),
    [("1 2 NA 4 5 6", "no value for 'a3'"), ("1 2 3 4 5 >90", "numbers and also '>90'")]
    + [("u v w x y u", "leaves nothing")],
)
def test_refuses_unusable_covariates(build, matrix, sheet, cells, message):
    with pytest.raises(bf.InputError, match=message):
        build(matrix, sheet.assign(age=cells.split()), covariates="age")


def test_a_covariate_with_grouped_digits(build, matrix, sheet):
    weights = ["1,200.5", "900", "1,100", "1,000", "950", "1,250"]
    plain = [1200.5, 900, 1100, 1000, 950, 1250]
    data = build(matrix, sheet.assign(weight=weights), covariates="weight")
    assert data.equals(build(matrix, sheet.assign(weight=plain), covariates="weight"))
    with pytest.raises(bf.InputError, match="plain numbers, but has '1,200'"):
        build(matrix, sheet.assign(weight=["1,200", *weights[1:]]), covariates="weight")


def test_every_blank_is_listed_and_can_be_left_out(build, matrix, sheet, notes):
    sheet = sheet.assign(age=["", 2, 1, 4, 1, 3], sex=["m", "m", "m", "m", "NA", "m"])
    with pytest.raises(bf.InputError, match="'age' has no value for 'a1'; 'sex' .* 'b2'.*--drop-incomplete"):
        build(matrix, sheet, covariates=["age", "sex"])
    with pytest.warns(bf.BayesFDRWarning, match="partly confounded"):
        data = build(matrix, sheet, covariates=["age", "sex"], drop_incomplete=True)
    assert data["sample"].values.tolist() == ["a2", "a3", "b1", "b3"]
    assert "2 sample(s) were left out" in notes(data)
