"""Tables of results as the programs themselves saved them; reference/results/make.R says how."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr.files.readers.source import load
from bayesfdr.files.readers.table import parse_table
from bayesfdr.files.results import HEADERS, results_of

FOLDER = Path(__file__).parent / "reference" / "results"
LIMMA = ["limma.csv", "limma.txt", "limma_spaces.txt", "limma_csv2.csv", "limma_id.tsv", "limma_numbered.csv"]
DESEQ2 = ["deseq2.csv", "deseq2.txt", "deseq2_tidy.csv"]
OTHERS = ["edger_exact.csv", "edger_ql.txt", "edger_lrt.csv", "deseq2_lrt.csv", "deseq2_shrunk.csv"]
OTHERS += ["pydeseq2.csv", "limma_fit.txt", "limma_treat.csv"]


def read(name):
    found = results_of(parse_table(load(FOLDER / name), HEADERS), name)
    (ids,) = found.ids
    return pd.DataFrame({"score": found.score, "log2fc": found.log2fc}, ids).sort_index(), found.signed


@pytest.mark.parametrize("names", [LIMMA, DESEQ2])
def test_every_way_of_saving_gives_the_same_table(names):
    for name in names[1:]:
        pd.testing.assert_frame_equal(read(name)[0], read(names[0])[0])


@pytest.mark.parametrize("name", ["deseq2.csv", "pydeseq2.csv"])
def test_the_score_is_the_wald_statistic_and_an_untested_gene_has_none(name):
    theirs = pd.read_csv(FOLDER / name, index_col=0)
    np.testing.assert_allclose(read(name)[0], theirs[["stat", "log2FoldChange"]], rtol=1e-6)
    assert np.isnan(results_of(theirs, name).score).tolist() == [False] * 59 + [True]


@pytest.mark.parametrize("name", ["limma.csv", *OTHERS])
def test_the_programs_agree_on_one_experiment(name):
    table, signed = read(name)
    assert signed
    assert table.corrwith(read("deseq2.csv")[0]).min() > 0.88


@pytest.mark.parametrize("name", ["limma_joint.csv", "edger_joint.csv"])
def test_a_joint_test_has_sizes_and_no_directions(name):
    table, signed = read(name)
    assert not signed
    assert table["score"].min() >= 0
    assert table["log2fc"].isna().all()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("limma_no_ids.csv", "no column of gene ids"), ("counts.csv", "no column of p-values")]
    + [("limma_fit2.txt", "table of one comparison")],
)
def test_a_table_that_cannot_serve_is_refused(name, cause):
    with pytest.raises(bf.InputError, match=cause):
        read(name)


@pytest.mark.parametrize(
    ("p", "cause"), [(3.2, "between 0 and 1"), (np.nan, "no gene"), ("low", "not a number")]
)
def test_bad_p_values_are_named(p, cause):
    with pytest.raises(bf.InputError, match=cause):
        results_of(pd.DataFrame({"logFC": [1.0], "PValue": [p]}, ["a"]), "table")


def test_a_p_value_of_zero_keeps_its_gene():
    assert results_of(pd.DataFrame({"logFC": [-1.0], "PValue": [0.0]}, ["a"]), "table").score[0] < -30


@pytest.mark.parametrize("name", ["limma.csv", "deseq2.csv", "limma_joint.csv", *OTHERS[:-1]])
def test_each_programs_table_of_the_same_samples_is_recognised(name):
    counts = pd.read_csv(FOLDER / "counts.csv", index_col=0)
    joint = "joint" in name
    sheet = pd.DataFrame({"sample": counts.columns, "condition": list("aabbcc" if joint else "aaabbb")})
    with pytest.raises(bf.InputError, match="same samples"):
        bf.experiment(counts, sheet, design="~ condition", values="counts", earlier=FOLDER / name)
