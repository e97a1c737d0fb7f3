"""Several files as one matrix: which to read in a folder, and how they are joined."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.matrix import holds_numbers
from bayesfdr.files.readers.contents import Contents
from bayesfdr.files.readers.source import File
from bayesfdr.notes import attach, listed, recorded

# Programs leave logs, alignments and other tables beside the one that is wanted.
_BY_GENE = ("*ReadsPerGene.out.tab", "*star_gene_counts.tsv", "*.genes.results", "quant.genes.sf")
_BY_TRANSCRIPT = ("quant.sf", "abundance.tsv", "*.isoforms.results")
_NO_SAMPLES = ("", "Length", "peptides")
_NO_TABLES = (".summary", ".log", ".json", ".html", ".bam", ".bai")


def expand(files: File | Sequence[File], others: Iterable[object], transcripts: bool) -> list[str]:
    """List the files to read. A folder stands for its tables, or its subfolders', apart from the `others`."""
    skipped = {Path(path).resolve() for path in others if isinstance(path, str | os.PathLike)}
    known = _BY_TRANSCRIPT + _BY_GENE if transcripts else _BY_GENE + _BY_TRANSCRIPT
    searches = [[depth + name, f"{depth}{name}.gz"] for depth in ("", "*/") for name in known]
    searches += [["[!.]*"], ["[!.]*/[!.]*"]]
    names = []
    for file in [files] if isinstance(files, str | os.PathLike | pd.DataFrame) else files:
        if not isinstance(file, str | os.PathLike):
            raise InputError("The matrix must be given as paths. For a DataFrame, use bayesfdr.experiment.")
        if not os.path.isdir(file):
            names.append(os.fspath(file))
            continue
        for patterns in searches:
            inside = sorted(path for pattern in patterns for path in Path(file).glob(pattern))
            inside = [path for path in inside if path.is_file() and path.suffix not in _NO_TABLES]
            if found := [str(path) for path in inside if path.resolve() not in skipped]:
                names += found
                break
    if not names:
        raise InputError("There is no file to read the matrix from. Give a file, or a folder of count files.")
    return names


def join(files: Sequence[Contents], names: Sequence[str]) -> Contents:
    """Put the samples of several files side by side, by the gene id in each file's first column."""
    first = files[0].matrix
    # A file's samples are the column named after it, or else its numbers. The rest is kept once.
    samples = [
        [j for j in range(1, m.shape[1]) if m.columns[j] not in _NO_SAMPLES and holds_numbers(m.iloc[:, j])]
        if m.columns[-1] != name
        else [m.shape[1] - 1]
        for m, name in zip((file.matrix for file in files), names, strict=True)
    ]
    limits.check_shape(len(first), sum(map(len, samples)), "The set of files")
    used = Counter(file.matrix.columns[j] for file, own in zip(files, samples, strict=True) for j in own)
    parts = [first.iloc[:, [j for j in range(first.shape[1]) if j not in samples[0]]]]
    for file, name, own in zip(files, names, samples, strict=True):
        part = file.matrix.iloc[same_rows(first.iloc[:, 0], file.matrix.iloc[:, 0], names[0], name), own]
        if repeated := [header for header in part.columns if used[header] > 1]:
            if len(own) > 1:
                raise InputError(
                    f"{name} shares the columns {listed(repeated)} with another file. Give files with one "
                    "column of values each, or with their samples' names as headers."
                )
            part.columns = pd.Index([name])
        parts.append(part.reset_index(drop=True))
    matrix = pd.concat(parts, axis=1)
    matrix.attrs = {key: first.attrs[key] for key in first.attrs.keys() - {"decimal"}}
    attach(matrix.attrs, *(note for file in files[1:] for note in recorded(file.matrix.attrs)))
    values = {file.values for file in files}
    return Contents(files[0].format, matrix, values.pop() if len(values) == 1 else None)


def same_rows(wanted: pd.Series, ids: pd.Series, first: str, name: str) -> np.ndarray | slice:
    """Give the rows of the file `name` in the order of the `wanted` ids, which are those of the file `first`."""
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
