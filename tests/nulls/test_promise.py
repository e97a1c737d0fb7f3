"""The promise of the default null, with the moderated t as a quick score. benchmarks/ has the full grid."""

from functools import partial

import numpy as np
import pytest

import bayesfdr as bf
from bayesfdr.studies.simulate import arrays, counts

UP = {"changed": 0.3, "up": True}


def study(simulate, null="auto", **options):
    changed = options.pop("changed", 0.1)
    make = partial(simulate, genes=1000, **options)
    return bf.calibrate(
        make,
        "moderated_t_trend",
        changed=changed,
        fdr=0.1,
        repetitions=30,
        null=null,
        resamples=30 if null == "permutation" else 4,
    ).squeeze()


@pytest.mark.parametrize(
    ("simulate", "options"),
    [
        (arrays, {"sizes": (20, 20), "loading_sd": 0.5, **UP}),
        (arrays, {"sizes": (3, 3), "design": "batch", **UP}),
        (arrays, {"missing": 0.2}),
        (counts, UP),
        (counts, {"design": "covariate"}),
    ],
)
def test_the_fdr_holds_with_the_power_of_limma(simulate, options):
    found = study(simulate, **options)
    assert found["realised_fdr"][0] < 0.1 + 3 * found["realised_fdr_se"][0] < 0.14
    assert found["true_calls"][0] > 0.93 * found["true_calls"][1]


def test_the_fdr_holds_where_plain_relabelling_fails():
    ours, plain = (
        study(arrays, null, sizes=(3, 9), sd_ratio=2, effect_sd=2) for null in ("auto", "permutation")
    )
    assert 0.06 < ours["realised_fdr"][0] < 0.1 + 3 * ours["realised_fdr_se"][0]
    assert plain["realised_fdr"][0] > 0.4


@pytest.mark.parametrize(
    ("simulate", "options"), [(arrays, {"missing": 0.4, "loading_shift": 2}), (counts, {"sd_ratio": 2.5})]
)
def test_the_fdr_holds_where_weak_genes_lean_toward_one_group(simulate, options):
    found = study(simulate, sizes=(20, 20), **options)
    assert found["realised_fdr"][0] < 0.1 + 2 * found["realised_fdr_se"][0] < 0.13
    assert found["realised_fdr"][1] > 0.15  # limma's
    assert found["true_calls"][0] > 0.5 * found["true_calls"][1]


def test_heavy_tails_give_more_calls_than_limmas():
    found = study(arrays, sizes=(3, 3), tail_df=4)
    assert found["realised_fdr"][0] < 0.1 + 3 * found["realised_fdr_se"][0]
    assert found["true_calls"][0] > 1.05 * found["true_calls"][1]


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
