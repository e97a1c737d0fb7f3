import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesfdr as bf
from bayesfdr.design import Design, Wording

pytestmark = pytest.mark.filterwarnings("ignore:.*partly confounded")

RNG = np.random.default_rng(0)
SHEET = pd.DataFrame(
    {
        "sample": [f"s{j}" for j in range(18)],
        "genotype": np.repeat(["WT", "KO"], [10, 8]),
        "drug": ["none", "dex"] * 9,
        "batch": list("xyz") * 6,
        "age": RNG.uniform(20, 80, 18).round(1),
        "mouse": np.repeat(list("abcdefghi"), 2),
    }
)
SHEET["condition"] = SHEET["genotype"] + "_" + SHEET["drug"]
MATRIX = pd.DataFrame(RNG.normal(8, 1, (5, 18)), list("ABCDE"), SHEET["sample"])
BASE = {"genotype": "WT", "drug": "none"}


def make(sheet=SHEET, **options):
    return bf.experiment(MATRIX, sheet, values="log2", normalize="none", **options)


def estimates(data):
    design = Design.of(data)
    matrix = np.column_stack([design.nuisance, design.hypothesis.columns])
    return np.linalg.lstsq(matrix, data["expression"].values.T)[0][-design.hypothesis.size :]


@pytest.mark.parametrize(
    ("design", "test", "names"),
    [
        ("batch + genotype", "genotype", ["genotype[T.KO]"]),
        ("batch + genotype * drug", "drug:genotype", ["genotype[T.KO]:drug[T.dex]"]),
        ("genotype * drug", "genotype", ["genotype[T.KO]"]),
        ("genotype + age", "age", ["age"]),
        ("genotype * age", "genotype:age", ["genotype[T.KO]:age"]),
        ("genotype * age", "genotype", ["genotype[T.KO]"]),
        ("drug + log2(age)", "age", ["log2(age)"]),
        ("drug + batch", "batch", ["batch[T.y]", "batch[T.z]"]),
        ("drug + poly(age, 2)", "poly(age, 2)", ["poly(age, 2)[1]", "poly(age, 2)[2]"]),
        ("drug + bs(age, df=3)", "drug", ["drug[T.dex]"]),
        ("genotype / drug", "genotype:drug", ["genotype[WT]:drug[T.dex]", "genotype[KO]:drug[T.dex]"]),
        ("genotype * drug", "drug + genotype:drug", ["drug[T.dex]", "genotype[T.KO]:drug[T.dex]"]),
    ],
)
def test_coefficients_are_those_of_the_full_model_matrix(design, test, names):
    from formulaic import model_matrix

    levels = {"genotype": ["WT", "KO"], "drug": ["none", "dex"]}
    full = model_matrix(design, SHEET.assign(**{k: pd.Categorical(SHEET[k], v) for k, v in levels.items()}))
    wanted = pd.DataFrame(np.linalg.lstsq(full.to_numpy(), MATRIX.T.to_numpy())[0], full.columns).loc[names]
    data = make(design=f"~ {design}", test=test, reference={k: v for k, v in BASE.items() if k in design})
    np.testing.assert_allclose(estimates(data), wanted, atol=1e-9)
    assert ("tested" in data, "treated" in data) == (len(names) > 1, len(names) == 1)


@given(st.lists(st.integers(-3, 3), min_size=3, max_size=3).filter(any))
def test_a_contrast_is_the_weighted_sum_of_the_means(weights):
    means = MATRIX.T.groupby(SHEET["condition"].values).mean()
    weights = [*weights, -sum(weights)]
    text = " ".join(
        f"{weight:+d} * {name}" for weight, name in zip(weights, means.index, strict=True) if weight
    )
    data = make(contrast=text)
    np.testing.assert_allclose(estimates(data)[0], weights @ means.to_numpy(), atol=1e-9)
    assert Design.of(data).nuisance.shape == (18, 3)


def test_several_contrasts_between_commas_are_tested_jointly():
    data = make(contrast="KO_dex - WT_none, WT_dex - WT_none")
    means = MATRIX.T.groupby(SHEET["condition"].values).mean()
    np.testing.assert_allclose(estimates(data), means.loc[["KO_dex", "WT_dex"]] - means.loc["WT_none"])
    assert data["coefficient"].values.tolist() == ["KO_dex - WT_none", "WT_dex - WT_none"]
    named = make(contrast="both = KO_dex - WT_none, WT_dex - WT_none")
    assert named["coefficient"].values.tolist() == ["both", "WT_dex - WT_none"]
    np.testing.assert_array_equal(named["tested"], data["tested"])


@pytest.mark.parametrize(
    "options",
    [
        {"design": "~ batch + drug", "test": "drug", "reference": {"drug": "none"}},
        {"design": "~ 0 + drug + batch", "contrast": "dex - none"},
        {"design": "~ batch + drug", "control": "none", "treatment": "dex"},
    ],
)
def test_every_spelling_of_two_groups_is_the_same_experiment(options):
    sheet = SHEET.drop(columns="condition")
    assert make(sheet, **options).equals(make(sheet, control="none", treatment="dex", block="batch"))


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (["CD4-", "CD4+"], "CD4+ - CD4-"),
        (["wild-type", "100 ng/ml (IL-6)"], "100 ng/ml (IL-6) - wild-type"),
        (["0", "24"], "24 - 0"),
        (["1", "2"], "2 * (`2` - `1`) / 2"),
        (["c1", "c0"], "c0\N{MINUS SIGN}c1"),
        (["dose=0", "dose=5"], "dose=5 - dose=0"),
        (["dose=0", "dose=5"], "high dose = dose=5 - dose=0"),
        (["WT", "KO"], "KO=KO-WT"),
        (["a, b", "1/0"], "`1/0` - a, b"),
    ],
)
def test_any_condition_can_be_named(names, text):
    assert make(SHEET.assign(condition=names * 9), contrast=text)["treated"].values.tolist() == [0, 1] * 9


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({"contrast": "KO_dex - WT_dex"}, "up", "higher in KO_dex"),
        ({"contrast": "WT_none - (KO_dex + WT_dex)/2"}, "down", "higher in the mean of KO_dex and WT_dex"),
        ({"design": "~ genotype"}, "effect", "log2(WT / KO)"),
        ({"design": "~ age"}, "up", "rising with age"),
        ({"design": "~ age"}, "effect", "the change in log2 per unit of age"),
        ({"design": "~ bs(age, df=4)"}, "question", "with age"),
        (
            {"design": "~ drug * ns(age, 2)", "test": "drug:age"},
            "question",
            "in how the effect of age depends on drug",
        ),
        ({"design": "~ drug * ns(age, 2)", "test": "drug"}, "effect", "log2(none / dex) where age is lowest"),
        ({"design": "~ batch"}, "question", "among the levels of batch"),
        (
            {"design": "~ genotype * drug", "test": "genotype", "reference": BASE},
            "effect",
            "log2(KO / WT) where drug is none",
        ),
        (
            {"design": "~ genotype * drug", "test": "genotype:drug", "reference": BASE},
            "effect",
            "log2(dex / none) in KO minus that in WT",
        ),
    ],
)
def test_states_the_hypothesis_and_its_direction(options, field, words):
    assert getattr(Wording.of(make(**options)), field) == words


def test_the_default_reference_reads_digits_as_numbers():
    sheet = SHEET.assign(time=["24h", "6h"] * 9)
    assert Wording.of(make(sheet, design="~ time")).effect == "log2(24h / 6h)"


def test_describes_the_samples_and_the_terms():
    data = make(design="~ batch + age + genotype * drug", test="genotype:drug", subject="mouse")
    assert data["group"].values[[0, -1]].tolist() == ["WT, none", "KO, dex"]
    assert data["sheet_mouse"].values.tolist() == SHEET["mouse"].tolist()
    assert data["subject"].values.tolist() == np.repeat(range(9), 2).tolist()
    terms = json.loads(data.attrs["terms"])
    assert (terms["block"], terms["covariates"], terms["subject"]) == ("batch", ["age"], "mouse")
    assert "control" not in data.attrs
    assert "group" not in make(design="~ age").coords


def test_pairs_stay_codes_although_they_absorb_a_main_effect():
    data = make(design="~ mouse + genotype * drug", test="genotype:drug", reference=BASE)
    assert data["block"].values.tolist() == np.repeat(range(9), 2).tolist()
    change = MATRIX.to_numpy()[:, 1::2] - MATRIX.to_numpy()[:, ::2]
    np.testing.assert_allclose(estimates(data)[0], change[:, 5:].mean(axis=1) - change[:, :5].mean(axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"design": "~ batch + mouse + genotype", "test": "genotype"},
            "confounded with 'mouse', so(?s:.*)--subject",
        ),
        (
            {"design": "~ condition + drug + age", "test": "age"},
            "'drug' cannot be estimated.*from 'condition'",
        ),
        (
            {"design": "~ genotype * mouse", "test": "genotype:mouse"},
            "no sample has 'genotype=KO with mouse=a'",
        ),
        ({"design": "~ genotype:drug"}, "main effects"),
        ({"design": "~ genotype + drug"}, "--test.*'genotype', 'drug'"),
        ({"design": "~ genotype", "test": "drug"}, "not one term of the design"),
        ({"design": "~ genotyp"}, "no column 'genotyp'"),
        ({"design": "~ genotype +"}, "not a formula"),
        ({"design": "y ~ genotype"}, "nothing before the ~"),
        ({"design": "~ (batch + age + drug + mouse)^40"}, "past the limit"),
        ({"design": "~ (batch + age + drug + mouse)^(12)"}, "past the limit"),
        ({"design": "~ (batch + age + drug + mouse)^1_2 + age^0"}, "past the limit"),
        ({"design": "~ bs(age, df=2)"}, r"'bs\(age, df=2\)' is not a column"),
        ({"design": "~ ns(age, degree=2)"}, "is not a column"),
        ({"design": "~ I(age^4)"}, "add a column"),
        ({"contrast": "a = KO_dex - WT_dex, a = KO_none - WT_dex"}, "share a name"),
        ({"design": "~ 1"}, "names no column"),
        ({"design": "~ drug + (1 | mouse)"}, "--subject"),
        ({"design": "~ log(genotype)"}, "plain numbers"),
        ({"design": "~ genotype", "reference": {"genotype": "HET"}}, "'HET' given as --reference"),
        ({"design": "~ genotype", "reference": {"drug": "dex"}}, "no factor of the design"),
        ({"design": "~ condition * age", "contrast": "KO_dex - WT_dex"}, "no one difference"),
        ({"test": "drug"}, "--design"),
        ({"contrast": "KO_dex - WT_dex", "control": "WT_dex"}, "only one of"),
        ({"contrast": ["KO_dex - WT_dex"]}, "one text"),
        ({"contrast": "KO_dex"}, "sum to zero"),
        ({"contrast": "KO_dex - KO_dex"}, "not all be zero"),
        ({"contrast": "KO_dex - HET"}, "No sample has the condition 'HET'"),
        ({"contrast": "KO_dex / WT_dex"}, "not a weighted sum"),
        ({"contrast": "KO_dex - WT_dex + 1"}, "not a weighted sum"),
        ({"contrast": "(KO_dex - WT_dex)/0"}, "not a weighted sum"),
        ({"contrast": ""}, "not a weighted sum"),
        ({"contrast": "KO_dex - WT_dex, WT_dex - KO_dex"}, "follows from the others"),
        ({"design": "~ genotype", "subject": "genotype"}, "at least 2 subjects"),
        ({}, "--control and --treatment, or give --contrast"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(bf.InputError, match=message):
        make(**options)


@pytest.mark.parametrize(("typo", "message"), [("wt", "look alike"), ("WY", "'WY' has 1 sample")])
def test_a_typo_does_not_turn_two_groups_into_a_joint_test(typo, message):
    with pytest.raises(bf.InputError, match=message):
        make(SHEET.assign(genotype=[typo, *SHEET["genotype"][1:]]), design="~ genotype")


def test_no_text_is_evaluated(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    sheet = SHEET.assign(**{code: SHEET["drug"], "condition": [code, "B"] * 9})
    assert (
        make(sheet, design=f"~ `{code}`").sizes["sample"]
        == make(sheet, contrast=f"B - {code}").sizes["sample"]
    )
    for options in ({"design": f"~ {code}"}, {"design": f"~ I({code})"}, {"contrast": code}):
        with pytest.raises(bf.InputError):
            make(**options)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("options", [{"design": "~ decade"}, {"contrast": "30s - 20s, 40s - 20s, 70s - 20s"}])
def test_one_of_several_levels_may_have_a_single_sample(options, notes):
    decade = np.repeat(["20s", "30s", "40s", "70s"], [6, 6, 5, 1])
    data = make(SHEET.assign(decade=decade, condition=decade), **options)
    means = MATRIX.T.groupby(decade).mean()
    np.testing.assert_allclose(estimates(data), means[1:] - means.iloc[0])
    assert "only one sample has '70s'. The noise of 's17'" in notes(data)


@pytest.mark.filterwarnings("error")
def test_blocks_that_absorb_a_main_effect_cost_an_interaction_nothing():
    sheet = SHEET.assign(patient=np.repeat(list("abcdef"), 3), arm=np.repeat(["R", "N"], 9))
    assert make(sheet, design="~ arm * batch", test="arm:batch", block="patient").attrs["cautions"] == "[]"


def test_a_level_that_has_no_slope_is_named():
    sheet = SHEET.assign(arm=np.repeat(["naive", "mock", "lesion"], 6), day=[0] * 6 + [1, 4, 12] * 4)
    with pytest.raises(bf.InputError, match="'arm=naive' have one 'day' only, and so no slope"):
        make(sheet, design="~ arm * day", test="arm:day")
