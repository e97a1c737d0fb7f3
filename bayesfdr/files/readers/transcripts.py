"""Estimates by transcript from Salmon, kallisto or RSEM, summed by gene."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files.cells import folded
from bayesfdr.files.numbers import labels, numbers
from bayesfdr.files.readers.contents import Contents
from bayesfdr.files.readers.folders import same_rows
from bayesfdr.files.readers.layout import find, with_header
from bayesfdr.files.readers.source import File
from bayesfdr.files.readers.table import read_table
from bayesfdr.notes import Note, Notes, attach, listed

# The headers of the id, the reads, the TPM and the effective length.
FORMATS = {
    "Salmon": ["Name", "NumReads", "TPM", "EffectiveLength"],
    "kallisto": ["target_id", "est_counts", "tpm", "eff_length"],
    "RSEM by transcript": ["transcript_id", "expected_count", "TPM", "effective_length"],
}
_GENE_HEADERS = ("geneid", "genestableid", "ensemblgeneid", "gene")
# GENCODE's ids go on after a bar, and one of the two tables may lack the versions.
_ENDINGS = ("$", r"\|.*", r"(\.\d+)?(\|.*)?$")


def recognise(table: pd.DataFrame, name: str, decimal: str | None) -> Contents | None:
    """Tell one sample's estimates by their headers, and keep the four columns that are needed."""
    for format, headers in FORMATS.items():
        if len(found := find(table, headers)) == len(headers):
            ids = table.iloc[:, found[0]]
            values = numbers(
                table.iloc[:, found[1:]], decimal, describe=lambda row: f"Data row {row + 1} of {name}"
            )
            if not (usable := (np.isfinite(values) & (values >= 0)).all(axis=1)).all():
                raise InputError(
                    f"{name} has an empty or negative estimate for {listed(ids[~usable], 3)}. "
                    "Give the file as the program wrote it."
                )
            estimates = pd.DataFrame(values, columns=["reads", "tpm", "length"])
            return Contents(format, estimates.assign(id=ids.array), "counts")
    return None


def by_gene(files: Sequence[Contents], names: Sequence[str], tx2gene: File | pd.DataFrame | None) -> Contents:
    """Give counts that a change of isoform does not move, as tximport's lengthScaledTPM (Soneson et al. 2015).

    A gene's count is its TPM times its length averaged over the samples, scaled to the sample's reads.
    """
    ids = files[0].matrix["id"]
    notes = Notes()
    if tx2gene is not None:
        genes = _genes(ids, tx2gene if isinstance(tx2gene, pd.DataFrame) else read_table(tx2gene), notes)
    elif all("quant.genes." in Path(name).name for name in names):
        genes = ids
    else:
        raise InputError(
            f"{names[0]} holds estimates by transcript. Give --tx2gene, a table of each transcript and its gene."
        )
    codes, unique = pd.factorize(genes, sort=True)
    known = codes >= 0
    reads, tpm, length = np.empty((3, len(unique), len(files)))
    lost = []
    for j, (file, name) in enumerate(zip(files, names, strict=True)):
        table = file.matrix.iloc[same_rows(ids, file.matrix["id"], names[0], name)]
        columns = table["reads"], table["tpm"], table["tpm"] * table["length"]
        reads[:, j], tpm[:, j], length[:, j] = (
            np.bincount(codes[known], c.to_numpy()[known]) for c in columns
        )
        lost.append(table["reads"].to_numpy()[~known].sum() / max(table["reads"].sum(), 1))
    if max(lost) > 0.5:
        raise InputError(
            f"--tx2gene has no gene for {max(lost):.0%} of the reads in {names[int(np.argmax(lost))]}, as for "
            f"{listed(ids[~known], 3)}. Make it from the annotation that the reads were quantified against."
        )
    if not known.all():
        notes.add("unknown transcripts", count=(~known).sum(), share=max(lost), ids=ids[~known][:3])

    # Where a gene is not expressed, its length is the geometric mean of its other lengths.
    seen = (tpm > 0) & (length > 0)
    length = np.divide(length, tpm, out=np.ones_like(length), where=seen)
    usual = np.exp(np.log(length).sum(axis=1) / seen.sum(axis=1).clip(1))
    counts = tpm * np.where(seen, length, usual[:, None]).mean(axis=1, keepdims=True)
    counts *= reads.sum(axis=0) / counts.sum(axis=0).clip(np.finfo(float).tiny)

    matrix = pd.DataFrame(counts, columns=list(names))
    matrix.insert(0, "gene", unique)
    attach(matrix.attrs, Note.of("summed transcripts", count=len(unique)), *notes)
    return Contents(files[0].format, matrix, "counts")


def _genes(ids: pd.Series, table: pd.DataFrame, notes: Notes) -> pd.Series:
    """Look up each transcript's gene. The table may have a header or not, and its columns any order."""
    folds = [folded(str(header)) for header in table.columns]
    rows = with_header(table, [str(j) for j in range(len(folds))])
    columns = [pd.Series(labels(column), dtype=str) for _, column in rows.items()]

    def cut(texts: pd.Series, ending: str) -> pd.Series:
        return texts.str.replace(ending, "", regex=True)

    ids = pd.Series(labels(ids), dtype=str)
    hits = {
        (ending, j): cut(ids[:: 1 + len(ids) // 1000], ending).isin(cut(column, ending)).sum()
        for ending in _ENDINGS
        for j, column in enumerate(columns[:5])
    }
    if len(columns) < 2 or not any(hits.values()):
        raise InputError(
            "--tx2gene needs a column of transcripts and one of genes, but it does not list transcripts such "
            f"as {listed(ids[:3])} beside another. Its first row is {listed(table.columns)}."
        )
    ending, own = max(hits, key=hits.__getitem__)
    named = [j for header in _GENE_HEADERS for j, fold in enumerate(folds) if fold == header and j != own]
    gene = named[0] if named else own + 1 if own + 1 < len(columns) else own - 1
    pairs = pd.DataFrame({"transcript": cut(columns[own], ending), "gene": columns[gene]})
    pairs = pairs[~pairs["gene"].isin(["", "NA"])].drop_duplicates()
    repeated = pairs["transcript"].duplicated()
    if repeated.any():
        notes.add("ambiguous transcripts", count=repeated.sum(), ids=pairs["transcript"][repeated][:3])
    return cut(ids, ending).map(pairs[~repeated].set_index("transcript")["gene"])
