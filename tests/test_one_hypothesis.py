"""One hypothesis gives one list, however it is written."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import bayesfdr as bf

GENES, CELL = 300, np.repeat(range(4), [5, 4, 4, 3])
GENOTYPE, DRUG = np.where(CELL > 1, "ko", "wt"), np.where(CELL % 2, "dex", "none")
DOSE = np.repeat([0, 1, 3, 10.0], 4)
seeds, few = st.integers(0, 10**6), settings(max_examples=3, phases=[Phase.generate])


def matrix(seed, signal, values):
    """The last samples are the noisiest."""
    rng = np.random.default_rng(seed)
    noise = 0.3 * rng.normal(size=(GENES, 16)) * (1 + (CELL == 3))
    logs = (
        rng.normal(8, 1.5, (GENES, 1))
        + noise
        + np.outer(rng.normal(0, 2, GENES) * (rng.random(GENES) < 0.2), signal)
    )
    return pd.DataFrame(
        rng.poisson(2**logs) if values == "counts" else logs, columns=list("abcdefghijklmnop")
    ).rename(index="g{}".format)


def q_values(frame, sheet, values, strip=False, **options):
    with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
        data = bf.experiment(frame, pd.DataFrame({"sample": frame.columns} | sheet), values=values, **options)
    return bf.analyze(data.drop_attrs() if strip else data)["significance"]["q_value"].values


def assert_same(first, second):
    assert (first <= 0.05).sum() > 10
    np.testing.assert_allclose(first, second, rtol=1e-3, atol=1e-5)


@few
@given(seeds, st.sampled_from(["ko", "wt"]), st.sampled_from(["dex", "none"]))
@pytest.mark.parametrize("values", ["log2", "counts"])
def test_an_interaction_under_any_reference_levels_or_as_a_contrast(values, seed, genotype, drug):
    frame, sheet = matrix(seed, CELL == 3, values), {"genotype": GENOTYPE, "drug": DRUG}
    reference = {"genotype": genotype, "drug": drug}
    formula = q_values(
        frame, sheet, values, design="~ genotype * drug", test="genotype:drug", reference=reference
    )
    cells = {"condition": np.char.add(GENOTYPE, DRUG)}
    assert_same(formula, q_values(frame, cells, values, contrast="(kodex - konone) - (wtdex - wtnone)"))


@few
@given(seeds, st.sampled_from([1e-12, -1, 1e6]), st.sampled_from([0, 2000]), st.booleans())
def test_a_number_in_any_units_from_any_origin(seed, unit, origin, crossed):
    arm = np.tile(["x", "y"], 8)
    frame = matrix(seed, DOSE / 10 * ((arm == "y") if crossed else 1), "log2")
    options = {"design": "~ arm * dose", "test": "arm:dose"} if crossed else {"design": "~ dose"}
    first, second = (
        q_values(frame, {"dose": x, "arm": arm}, "log2", **options) for x in (DOSE, (DOSE + origin) * unit)
    )
    assert_same(first, second)


@few
@given(seeds, st.sampled_from(["c1", "c2", "c3"]))
def test_a_joint_test_from_any_reference_level(seed, level):
    frame, sheet = matrix(seed, CELL == 3, "log2"), {"cell": [f"c{k}" for k in CELL]}
    assert_same(
        *(q_values(frame, sheet, "log2", design="~ cell", reference={"cell": base}) for base in ("c0", level))
    )


@pytest.mark.parametrize("values", ["log2", "counts"])
def test_two_groups_by_name_by_contrast_by_formula_or_without_attributes(values):
    frame, sheet = matrix(0, CELL == 3, values), {"condition": np.where(CELL == 3, "B", "A")}
    named = q_values(frame, sheet, values, control="A", treatment="B")
    for options in (
        {"contrast": "A - B"},
        {"contrast": "2*B - 2*A"},
        {"design": "~ condition"},
        {"contrast": "B - A", "strip": True},
    ):
        assert_same(named, q_values(frame, sheet, values, **options))
