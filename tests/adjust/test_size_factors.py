from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr.adjust import size_factors

DEPTH = size_factors.centred(np.array([0.5, 1, 2, 0.7, 1.4, 2.0]))


@pytest.mark.parametrize("name", ["deep", "sparse"])
def test_agrees_with_edger_and_deseq2(name):
    table = np.loadtxt(Path(__file__).parent / "fixtures" / f"{name}_counts.tsv")
    np.testing.assert_allclose(size_factors.tmm(table[2:]), table[0], rtol=1e-9)
    np.testing.assert_allclose(size_factors.median_of_ratios(table[2:]), table[1], rtol=1e-9)


def test_auto_holds_when_a_third_of_the_genes_go_up(build, sheet):
    rng = np.random.default_rng(0)
    effect = np.where(rng.random(4000) < 0.3, rng.uniform(1, 2, 4000), 0)
    mean = rng.lognormal(5, 1.5, (4000, 1)) * DEPTH * 2 ** np.outer(effect, [0, 0, 0, 1, 1, 1])
    counts = pd.DataFrame(rng.poisson(mean * rng.gamma(20, 1 / 20, mean.shape)), columns=sheet["sample"])

    def bias(method):
        error = np.log2(build(counts, values="counts", normalize=method)["size_factor"].values / DEPTH)
        return abs(error[3:].mean() - error[:3].mean())

    assert bias("auto") < 0.04
    assert bias("median_of_ratios") > 0.15


def test_copes_when_every_gene_has_a_zero(build, sheet, notes):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(5, 1, (600, 1)) * DEPTH)
    counts[np.arange(600), np.arange(600) % 6] = 0
    data = build(pd.DataFrame(counts, columns=sheet["sample"]), values="counts", normalize="auto")
    np.testing.assert_allclose(data["size_factor"], DEPTH, rtol=0.03)
    assert data.attrs["normalize"] == "unchanged"
    assert "TMM was used" in notes(data)


def test_the_users_own(build, counts, sheet):
    options = {"values": "counts", "normalize": "auto", "size_factors": "reads"}
    data = build((counts * DEPTH).round(), sheet.assign(reads=DEPTH * 1e7)[::-1], **options)
    np.testing.assert_allclose(data["size_factor"], DEPTH)
    with pytest.raises(bf.InputError, match="above zero, but 'reads' has '0'"):
        build(counts, sheet.assign(reads=range(6)), **options)


def test_an_unknown_method_lists_the_known(build, counts):
    with pytest.raises(bf.InputError, match="auto, unchanged, trend, tmm, median_of_ratios"):
        build(counts, values="counts", normalize="quantile")
