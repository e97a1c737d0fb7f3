"""Read counts as featureCounts, HTSeq, STAR, RSEM and nf-core write them, in one file or in one a sample."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files.cells import folded, is_number, label
from bayesfdr.files.matrix import HTSEQ_ROWS, ID_HEADERS, STAR_ROWS
from bayesfdr.files.numbers import numbers
from bayesfdr.files.readers.contents import Contents
from bayesfdr.files.readers.layout import find, with_header
from bayesfdr.notes import quoted

STRANDS = ("unstranded", "forward", "reverse")
_GDC = ("gene_id", "unstranded", "stranded_first", "stranded_second")
_FEATURECOUNTS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]


def choose_strand(files: Sequence[Contents], names: Sequence[str], strand: str | None) -> None:
    """Keep the same column of every STAR file: the one named, or else the one that all totals point to."""
    if strand not in (None, *STRANDS):
        raise InputError(f"--strand must be one of {', '.join(STRANDS)}, not {quoted(strand)}.")
    genes = (file.matrix[~file.matrix["gene"].isin(STAR_ROWS)] for file in files)
    totals = np.array([np.nansum(numbers(table[list(STRANDS)]), axis=0) for table in genes])
    shown = ", ".join(f"{name} {total:,.0f}" for name, total in zip(STRANDS, totals.sum(axis=0), strict=True))
    if strand is None:
        forward = totals[:, 1] / np.maximum(totals[:, 1] + totals[:, 2], 1)
        fits = (np.abs(forward - 0.5) < 0.1, forward > 0.8, forward < 0.2)
        strand = next((name for name, fit in zip(STRANDS, fits, strict=True) if fit.all()), None)
        if strand is None:
            raise InputError(
                f"STAR's totals ({shown}) do not settle the strand: from {forward.min():.0%} to "
                f"{forward.max():.0%} of a sample's reads are forward. Give --strand {'|'.join(STRANDS)}."
            )
    for file, name in zip(files, names, strict=True):
        file.matrix = file.matrix.drop(columns=list(STRANDS)).assign(**{name: file.matrix[strand]})
    files[0].note("strand", strand=strand, totals=shown)


def recognise_counts(table: pd.DataFrame, name: str) -> Contents | None:
    """Tell a counter's output, or one of the files that lie beside it, from a plain table."""
    headers, file = list(table.columns), Path(name).name
    if headers[0] == STAR_ROWS[0] and len(headers) == 1 + len(STRANDS):
        return Contents("STAR", with_header(table, ["gene", *STRANDS]), "counts")
    if len(found := find(table, _GDC)) == len(_GDC):
        counts = table.iloc[:, found].set_axis(["gene", *STRANDS], axis=1)
        described = {table.columns[j]: table.iloc[:, j] for j in find(table, ["gene_name", "gene_type"])}
        return Contents("STAR", counts.assign(**described), "counts")
    if len(found := find(table, ["gene_id", "expected_count"])) == 2:
        return Contents("RSEM", table.iloc[:, found].set_axis(["gene", name], axis=1), "counts")
    if headers[:6] == _FEATURECOUNTS:
        return Contents("featureCounts", table.drop(columns=_FEATURECOUNTS[1:5]), "counts")
    if headers[0] == "Status" and table.iloc[:1, 0].tolist() == ["Assigned"]:
        raise InputError(
            f"{name} is featureCounts' summary. Give the file of the same name without .summary."
        )
    if headers[:2] == ["gene_id", "gene_name"] and re.search(r"merged\.gene_(counts|lengths|tpm)", file):
        if "gene_lengths" in file:
            raise InputError(f"{name} holds gene lengths. Give the gene_counts_length_scaled file beside it.")
        contents = Contents("nf-core", table, "linear" if "gene_tpm" in file else "counts")
        if "gene_counts." in file and file.startswith(("salmon", "kallisto")):
            contents.note("length scaled")
        return contents
    return _htseq(table, name)


def _htseq(table: pd.DataFrame, name: str) -> Contents | None:
    """HTSeq writes no header unless asked: an id, any attributes and a count, and summary rows at the end."""
    first, *others = table.columns
    summaries = table[-10:][table.iloc[-10:, 0].isin(HTSEQ_ROWS)]
    summarised = not summaries.empty
    counts = [is_number(cell) for cell in others]
    headerless = counts[-1:] == [True] and folded(first) not in ("", *ID_HEADERS)
    if not headerless or not (summarised or len(others) == 1):
        return Contents("HTSeq", table, "counts") if summarised else None
    # An attribute may be a number too, but it is blank in the summary rows.
    if counts[-2:] == [True, True] and label(summaries.iloc[-1, -2]):
        raise InputError(
            f"{name} holds HTSeq's counts of several samples without their names. "
            "Add a first line that names the columns, or run htseq-count with --with-header."
        )
    attributes = [f"attribute_{j}" for j in range(1, len(others))]
    matrix = with_header(table, ["gene", *attributes, name])
    return Contents("HTSeq", matrix, "counts" if summarised else None)
