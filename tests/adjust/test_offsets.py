import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesfdr as bf
from bayesfdr.data.view import Experiment
from bayesfdr.linear.regression import regress

pytestmark = pytest.mark.filterwarnings("ignore::bayesfdr.errors.BayesFDRWarning")


def study(seed, genes=400):
    """Two strains at three times. Each term moves many genes, most of them one way."""
    rng = np.random.default_rng(seed)
    sheet = pd.DataFrame(
        {"strain": np.repeat(["mut", "wt"], 9), "time": np.tile(np.repeat(list("abc"), 3), 2)}
    )
    sheet = sheet.assign(sample=[f"s{j:02}" for j in range(18)], age=rng.uniform(20, 70, 18))
    sheet["condition"] = sheet["strain"] + "_" + sheet["time"]
    terms = pd.get_dummies(sheet[["strain", "time"]], dtype=float).assign(age=sheet["age"] / 50).to_numpy()
    effects = (rng.random((genes, 6)) < 0.3) * rng.normal(0.7, 0.7, (genes, 6))
    values = rng.normal(8, 2, (genes, 1)) + effects @ terms.T + rng.normal(0, 0.3, (genes, 18))
    return pd.DataFrame(values + rng.normal(0, 0.5, 18), columns=sheet["sample"]), sheet


@settings(max_examples=2)
@given(st.integers(0, 1000))
@pytest.mark.parametrize(
    "ways",
    [
        [
            {"contrast": "wt_b - wt_a"},
            {"contrast": "(mut_c + wt_c)/2 - mut_a"},
            {"design": "~ strain * time", "test": "strain:time"},
            {"design": "~ time * strain", "test": "strain:time", "reference": {"time": "c", "strain": "wt"}},
        ],
        [{"design": "~ strain + time + age", "test": term} for term in ("strain", "time", "age")],
        [
            {"design": "~ strain * age", "test": "strain:age"},
            {"design": "~ strain * days", "test": "strain:days", "reference": {"strain": "wt"}},
        ],
    ],
    ids=["cells", "terms", "slopes"],
)
def test_one_design_has_one_normalisation(ways, seed):
    matrix, sheet = study(seed)
    sheet["days"] = 365 * (sheet["age"] - 40)
    first, *others = (
        bf.experiment(matrix, sheet, values="log2", independent=True, **way)["expression"] for way in ways
    )
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-6)


def test_contrasts_of_counts_add_up():
    matrix, sheet = study(0)
    counts = pd.DataFrame(np.random.default_rng(0).poisson(2**matrix), columns=matrix.columns)
    effects = []
    for contrast in ("wt_b - wt_a", "wt_c - wt_b", "wt_a - wt_c"):
        experiment = Experiment.of(
            bf.experiment(counts, sheet, values="counts", contrast=contrast, min_count=0)
        )
        effects.append(regress(experiment.log2, experiment.design).effect)
    np.testing.assert_allclose(sum(effects), 0, atol=1e-6)


def two_groups(values, kind="log2", **options):
    size = values.shape[1] // 2
    sheet = pd.DataFrame(
        {"sample": [f"s{j:02}" for j in range(2 * size)], "condition": np.repeat([0, 1], size)}
    )
    sheet = sheet.assign(pair=[f"p{j % size}" for j in range(2 * size)]) if "block" in options else sheet
    matrix = pd.DataFrame(values, [f"g{i}" for i in range(len(values))], sheet["sample"])
    return bf.experiment(matrix, sheet, control=0, treatment=1, values=kind, **options)


def test_large_differences_between_pairs_do_not_blur_the_unchanged_genes():
    rng = np.random.default_rng(0)
    effect = (np.arange(1500) < 800) * rng.uniform(0.5, 3, 1500)
    values = np.tile(rng.normal(8, 2, (1500, 6)), 2) + rng.normal(0, 0.3, (1500, 12))
    found = two_groups(values + np.outer(effect, np.arange(12) >= 6), block="pair")["expression"].values
    assert abs(found[800:, 6:].mean() - found[800:, :6].mean()) < 0.04


def test_a_sample_with_under_a_read_for_each_gene_gets_its_true_depth():
    rng, depth = np.random.default_rng(0), np.array([0.005] + 7 * [1])
    counts = rng.poisson(rng.lognormal(4, 1.2, (2000, 1)) * depth * rng.gamma(20, 0.05, (2000, 8)))
    assert np.ptp(np.log2(two_groups(counts, "counts")["size_factor"].values / depth)) < 0.2


def test_the_null_carries_the_error_of_normalising_on_one_control_gene():
    """Every difference then has the control's noise too, and so twice the variance."""
    values = np.random.default_rng(0).normal(8, 0.3, (300, 12))
    spreads = []
    for options in ({"normalize": "none"}, {"control_genes": "g0"}):
        data = two_groups(values, **options).drop_attrs()
        # The control's own luck is taken out, so that only the stated error sets the two apart.
        null = bf.nulls.auto(data.assign(expression=(("gene", "sample"), values[data["row"].values])), 10)
        cells = null["expression"].transpose("resample", "gene", "sample").values
        squares = (cells[..., 6:].mean(axis=-1) - cells[..., :6].mean(axis=-1)) ** 2
        spreads.append(np.average(squares, weights=null["weight"].transpose("resample", "gene").values))
    assert spreads[1] / spreads[0] == pytest.approx(2, rel=0.15)


def test_an_interaction_is_levelled_although_both_factors_move_every_gene():
    rng, (a, b) = np.random.default_rng(0), np.divmod(np.arange(32) // 8, 2)
    changed = np.arange(600) < 180
    values = rng.normal(rng.normal(8, 2, (600, 1)), 0.3, (600, 32)) + rng.normal(size=(600, 2)) @ [a, b]
    values += np.outer(changed * np.abs(rng.normal(0, 1.5, 600)), a * b) + rng.normal(0, 0.3, 32)
    sheet = pd.DataFrame({"sample": range(32), "a": np.where(a, "x", "y"), "b": np.where(b, "u", "v")})
    view = Experiment.of(
        bf.experiment(pd.DataFrame(values), sheet, values="log2", design="~ a * b", test="a:b")
    )
    assert abs(regress(view.log2, view.design).effect[~changed].mean()) < 0.05  # a gene's error is 0.21
