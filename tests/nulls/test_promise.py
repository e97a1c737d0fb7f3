"""The promise of the defaults, on a quick slice of the search in benchmarks/calibration."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr.studies.simulate import arrays, counts
from benchmarks.calibration.analyses import analysed
from benchmarks.calibration.settings import PLAIN

# Twelve lists of about 100 calls know their FDR to 0.007, so this is three standard errors over 0.05.
LIMIT = 0.07


def means(levels, count=12):
    rows = pd.DataFrame([analysed([number], levels) for number in range(count)])
    assert (rows["refused"] == "").all()
    return rows.mean(numeric_only=True)


@pytest.mark.parametrize(
    "levels",
    [
        {"direction": "up"},
        {"balance": "unbalanced"},
        {"values": "counts", "direction": "up"},
        {"values": "counts", "design": "covariate"},
        {"design": "pairs", "noise": "heavy tails"},
        pytest.param({"missing": "by level"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_the_fdr_holds_with_the_power_of_limma(levels):
    found = means(PLAIN | levels)
    assert 0.025 < found["ours"] < LIMIT
    assert found["ours_true"] > 0.97 * found["limma_true"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "levels",
    [
        {"uneven": "a noisier cell", "balance": "unbalanced"},
        {"uneven": "a fifth of the genes", "balance": "unbalanced"},
        {"uneven": "a fifth of the genes", "balance": "unbalanced", "values": "counts"},
        {"uneven": "a noisier cell", "balance": "unbalanced", "design": "slope"},
        {"uneven": "own responses", "design": "subjects' slopes"},
    ],
    ids=str,
)
def test_the_fdr_holds_where_uneven_noise_breaks_limmas(levels):
    found = means(PLAIN | levels)
    assert found["ours"] < LIMIT < 0.1 < found["limma"]
    assert found["ours_true"] > 0.5 * found["limma_true"]  # whose list is too long, and so holds more


@pytest.mark.slow
@pytest.mark.usefixtures("real_data")
def test_the_fdr_holds_over_random_experiments_on_real_noise():
    levels = {name: PLAIN[name] for name in ("design", "missing", "changed", "min_lfc", "model")}
    assert means(levels | {"noise": "real"}, 40)["ours"] < LIMIT


def study(simulate, null="auto", **options):
    make = partial(simulate, genes=1000, **options)
    resamples = 30 if null == "permutation" else 4
    return bf.calibrate(
        make, "moderated_t_trend", changed=0.1, fdr=0.1, repetitions=15, null=null, resamples=resamples
    ).squeeze()


def test_plain_relabelling_fails_where_a_small_group_is_noisier():
    assert study(arrays, "permutation", sizes=(3, 9), sd_ratio=2, effect_sd=2)["realised_fdr"][0] > 0.4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("simulate", "options"), [(arrays, {"missing": 0.4, "loading_shift": 2}), (counts, {"sd_ratio": 2.5})]
)
def test_the_fdr_holds_where_weak_genes_lean_toward_one_group(simulate, options):
    found = study(simulate, sizes=(20, 20), **options)
    assert (
        found["realised_fdr"][0] < 0.125 < 0.15 < found["realised_fdr"][1]
    )  # ours, at a nominal 0.1, and limma's
    assert found["true_calls"][0] > 0.5 * found["true_calls"][1]


def test_heavy_tails_give_more_calls_than_limmas():
    found = means(PLAIN | {"replicates": "3", "noise": "heavy tails", "changed": "0.1"}, 20)
    assert found["ours_true"] > 1.05 * found["limma_true"]


@pytest.mark.parametrize("size", [2, 3])
def test_one_strong_gene_is_called_among_few_samples(size):
    for seed in range(5):
        data = arrays(seed, genes=600, sizes=(size, size), changed=0)
        data["expression"][7] += 15 * data["treated"]
        assert bf.significance(bf.classical.moderated_t(data, bf.nulls.auto(data, 10)))["called"][7]


def test_blocks_that_allow_no_relabelling_still_get_a_default_null():
    data = bf.simulate.paper(genes=100, sizes=(3, 3)).assign(block=("sample", [0, 1, 1, 0, 2, 2]))
    assert np.unique(bf.classical.student_t(data, bf.nulls.auto(data, 10))["null"]).size > 900
    with pytest.raises(bf.InputError, match="too few blocks"):
        bf.nulls.permutation(data)


@pytest.mark.parametrize(
    ("name", "simulate"),
    [*((name, arrays) for name in bf.nulls.GENERATORS), ("auto", counts)],
)
def test_the_order_of_genes_and_samples_and_the_choice_of_control_change_nothing(name, simulate):
    data = simulate(genes=300, sizes=(4, 5), sd_ratio=2, design="covariate")
    rng = np.random.default_rng(0)
    genes = rng.permutation(data.sizes["gene"])
    other = data.isel(gene=genes, sample=rng.permutation(9))
    other["treated"] = 1 - other["treated"]
    first, second = (
        bf.classical.student_t(d, bf.nulls.GENERATORS[name](d, 10))["null"].values for d in (data, other)
    )
    np.testing.assert_allclose(first[:, genes], second, atol=1e-6)
