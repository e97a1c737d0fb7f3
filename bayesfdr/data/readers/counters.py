"""Read counts as featureCounts, HTSeq, STAR and nf-core write them, in one file or in one for each sample."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bayesfdr.data import limits
from bayesfdr.data.cells import folded, is_number
from bayesfdr.data.matrix import HTSEQ_ROWS, ID_HEADERS, STAR_ROWS, holds_numbers
from bayesfdr.data.notes import listed, quoted
from bayesfdr.data.numbers import numbers
from bayesfdr.data.readers.contents import Contents
from bayesfdr.errors import InputError

STRANDS = ("unstranded", "forward", "reverse")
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
        file.matrix = file.matrix[["gene", strand]].set_axis(["gene", name], axis=1)
    files[0].note(f"STAR's {strand} counts were read. The totals are: {shown}.")


def recognise_counts(table: pd.DataFrame, name: str) -> Contents | None:
    """Tell a counter's output, or one of the files that lie beside it, from a plain table."""
    headers, file = list(table.columns), Path(name).name
    if headers[0] == STAR_ROWS[0] and len(headers) == 1 + len(STRANDS):
        return Contents("STAR", _with_header(table, ["gene", *STRANDS]), "counts")
    if headers[:6] == _FEATURECOUNTS:
        return Contents("featureCounts", table.drop(columns=_FEATURECOUNTS[1:5]), "counts")
    if headers[0] == "Status" and table.iloc[:1, 0].tolist() == ["Assigned"]:
        raise InputError(
            f"{name} is featureCounts' summary. Give the file of the same name without .summary."
        )
    if {"EffectiveLength", "NumReads"} <= set(headers) or {"eff_length", "est_counts"} <= set(headers):
        raise InputError(
            f"{name} holds one sample's estimates by transcript. Sum them by gene with tximport, or give "
            "nf-core's salmon.merged.gene_counts_length_scaled.tsv."
        )
    if headers[:2] == ["gene_id", "gene_name"] and re.search(r"merged\.gene_(counts|lengths|tpm)", file):
        if "gene_lengths" in file:
            raise InputError(f"{name} holds gene lengths. Give the gene_counts_length_scaled file beside it.")
        contents = Contents("nf-core", table, "linear" if "gene_tpm" in file else "counts")
        if "gene_counts." in file and file.startswith(("salmon", "kallisto")):
            contents.note(
                "nf-core's gene_counts_length_scaled file also corrects for changes in gene length."
            )
        return contents
    return _htseq(table, name)


def _htseq(table: pd.DataFrame, name: str) -> Contents | None:
    """HTSeq writes no header unless asked: an id, any attributes and a count, and summary rows at the end."""
    first, *others = table.columns
    summarised = table.iloc[-10:, 0].isin(HTSEQ_ROWS).any()
    counts = [is_number(cell) for cell in others]
    headerless = counts[-1:] == [True] and folded(first) not in ("", *ID_HEADERS)
    if not headerless or not (summarised or len(others) == 1):
        return Contents("HTSeq", table, "counts") if summarised else None
    if counts[-2:] == [True, True]:
        raise InputError(
            f"{name} holds HTSeq's counts of several samples without their names. "
            "Add a first line that names the columns, or run htseq-count with --with-header."
        )
    attributes = [f"attribute_{j}" for j in range(1, len(others))]
    return Contents(
        "HTSeq", _with_header(table, ["gene", *attributes, name]), "counts" if summarised else None
    )


def _with_header(table: pd.DataFrame, headers: list[str]) -> pd.DataFrame:
    """Name the columns of a file that has no header, and put back the row that was taken for one."""
    first = pd.DataFrame([table.columns], columns=headers)
    matrix = pd.concat([first, table.set_axis(headers, axis=1)], ignore_index=True)
    matrix.attrs = table.attrs
    return matrix


def join(files: Sequence[Contents], names: Sequence[str]) -> Contents:
    """Put the samples of several files side by side, by the gene id in each file's first column."""
    if len({file.format for file in files}) > 1:
        kinds = {file.format: name for file, name in zip(files, names, strict=True)}
        raise InputError(
            f"The files are not of one format: {', '.join(f'{n} ({k})' for k, n in kinds.items())}."
        )
    first = files[0].matrix
    # A file's samples are the column named after it, or else its numbers. The rest is kept once.
    samples = [
        [j for j in range(1, m.shape[1]) if m.columns[j] != "Length" and holds_numbers(m.iloc[:, j])]
        if m.columns[-1] != name
        else [m.shape[1] - 1]
        for m, name in zip((file.matrix for file in files), names, strict=True)
    ]
    limits.check_shape(len(first), sum(map(len, samples)), "The set of files")
    used = Counter(file.matrix.columns[j] for file, own in zip(files, samples, strict=True) for j in own)
    parts = [first.iloc[:, [j for j in range(first.shape[1]) if j not in samples[0]]]]
    for file, name, own in zip(files, names, samples, strict=True):
        part = file.matrix.iloc[_same_rows(first.iloc[:, 0], file.matrix.iloc[:, 0], names[0], name), own]
        if repeated := [header for header in part.columns if used[header] > 1]:
            if len(own) > 1:
                raise InputError(
                    f"{name} shares the columns {listed(repeated)} with another file. Give files with one "
                    "column of values each, or with their samples' names as headers."
                )
            part.columns = pd.Index([name])
        parts.append(part.reset_index(drop=True))
    matrix = pd.concat(parts, axis=1)
    matrix.attrs = {"notes": [note for file in files for note in file.matrix.attrs.get("notes", [])]}
    values = {file.values for file in files}
    return Contents(files[0].format, matrix, values.pop() if len(values) == 1 else None)


def _same_rows(wanted: pd.Series, ids: pd.Series, first: str, name: str) -> np.ndarray | slice:
    if ids.equals(wanted):
        return slice(None)
    if odd := sorted(set(wanted.tolist()) ^ set(ids.tolist())):
        raise InputError(
            f"{first} and {name} do not list the same genes: only one has {listed(odd, 3)}. "
            "Check that neither is cut short, and count all samples against one annotation."
        )
    if not (ids.is_unique and wanted.is_unique):
        raise InputError(
            f"Gene ids repeat in {first} or {name} and the rows differ, so they cannot be joined."
        )
    return pd.Index(ids).get_indexer(wanted)
