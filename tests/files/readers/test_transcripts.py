from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr.files.readers.contents import Request
from bayesfdr.files.readers.formats import read_matrix

FOLDER = Path(__file__).parents[1] / "fixtures" / "transcripts"
ESTIMATES, TX2GENE = (pd.read_csv(FOLDER / f"{name}.csv") for name in ("estimates", "tx2gene"))
TXIMPORT = pd.read_csv(FOLDER / "counts.csv", index_col=0)
KALLISTO = {"Name": "target_id", "EffectiveLength": "eff_length", "NumReads": "est_counts", "TPM": "tpm"}


@pytest.fixture
def salmon(write):
    def salmon(change=lambda table: table, name="quant.sf"):
        for sample, table in ESTIMATES.groupby("sample"):
            path = write(
                change(table).iloc[:, 1:].to_csv(sep="\t", index=False), f"all/{sample}_quant/{name}"
            )
        return path.parents[1]

    return salmon


def by_gene(folder, tx2gene=TX2GENE):
    return read_matrix(folder, Request(tx2gene=tx2gene)).matrix.set_index("gene")


@pytest.mark.parametrize(
    ("file", "headers"), [("quant.sf", {}), ("abundance.tsv", KALLISTO), ("quant.sf", str.lower)]
)
def test_counts_are_those_of_tximport(save, file, headers):
    for seed, (sample, table) in enumerate(ESTIMATES.groupby("sample")):
        path = save(
            table.iloc[:, 1:].rename(columns=headers).sample(frac=1, random_state=seed),
            f"all/{sample}/{file}",
        )
    counts = by_gene(path.parents[1], save(TX2GENE))
    assert counts.index.tolist() == TXIMPORT.index.tolist()
    np.testing.assert_allclose(counts, TXIMPORT, rtol=1e-10)


def test_samples_are_named_by_their_folders(read, salmon, write, notes):
    folder = salmon()
    write("{}", "all/a1_quant/cmd_info.json")
    data = read(folder, tx2gene=write(TX2GENE.to_csv(index=False), "all/tx2gene.csv"))
    np.testing.assert_array_equal(data.expression, TXIMPORT.drop("G03").round())
    assert "1 transcript(s), with up to" in notes(data)


@pytest.mark.parametrize(
    "text",
    [
        TX2GENE.assign(symbol="ABC").to_csv(sep="\t", index=False, header=False),
        TX2GENE[["gene", "transcript"]].to_csv(index=False, header=["x", "y"]),
        TX2GENE.assign(symbol="ABC")
        .iloc[:, [1, 0, 2]]
        .to_csv(index=False, header=["Gene stable ID", "t", "s"]),
        TX2GENE.replace(r"\.\d", "", regex=True).to_csv(),
        pd.concat([TX2GENE, TX2GENE, TX2GENE[:1].assign(gene="other")]).to_csv(index=False),
    ],
    ids=["no header", "genes first", "BioMart", "no versions", "repeats"],
)
def test_ways_to_write_tx2gene(salmon, write, text):
    folder = salmon(lambda table: table.assign(Name=table["Name"] + "|G.1|ABC|"))
    np.testing.assert_allclose(by_gene(folder, write(text)), TXIMPORT, rtol=1e-10)


def test_salmons_own_table_by_gene_needs_no_tx2gene(salmon):
    assert by_gene(salmon(name="quant.genes.sf"), None).sum().sum() == pytest.approx(
        ESTIMATES["NumReads"].sum()
    )


@pytest.mark.parametrize(
    ("change", "tx2gene", "message"),
    [
        (lambda table: table, None, "Give --tx2gene"),
        (lambda table: table, TX2GENE[:5], r"no gene for \d+% of the reads"),
        (lambda table: table, "x" + TX2GENE, "does not list transcripts such as 'T01.2'"),
        (
            lambda table: table.assign(TPM=table["TPM"].shift()),
            TX2GENE,
            "empty or negative estimate for 'T01.2'",
        ),
    ],
)
def test_refusals(salmon, change, tx2gene, message):
    with pytest.raises(bf.InputError, match=message):
        by_gene(salmon(change), tx2gene)
