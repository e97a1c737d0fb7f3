"""Recognise the format of a matrix from its content, and hand it to its reader."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bayesfdr.data import limits
from bayesfdr.data.notes import quoted
from bayesfdr.data.readers import annotated, counters, gct, geo, maxquant
from bayesfdr.data.readers.contents import Contents, Request
from bayesfdr.data.readers.source import File, load
from bayesfdr.data.readers.table import parse_table
from bayesfdr.errors import InputError

_OPTIONS = {"layer": "AnnData", "strand": "STAR", "intensity": "MaxQuant"}


def read_matrix(files: File | Sequence[File], request: Request, sheet: File | None = None) -> Contents:
    """Read one file, several or a folder of them. The `sheet` may lie in that folder."""
    names = _expand(files, sheet)
    limits.check("samples", len(names), "The set of files")
    parts = []
    for name in names:
        parts.append(_read_one(name, request))
        limits.check("cells", len(parts[-1].matrix) * len(names), "The set of files")
    if all(part.format == "STAR" for part in parts):
        counters.choose_strand(parts, names, request.strand)
    contents = parts[0] if len(parts) == 1 else counters.join(parts, names)
    for option, format in _OPTIONS.items():
        if (value := getattr(request, option)) is not None and contents.format != format:
            raise InputError(f"--{option} {quoted(value)} applies only to {format} files. Leave it out.")
    return contents


def _expand(files: File | Sequence[File], sheet: File | None) -> list[str]:
    names = []
    for file in [files] if isinstance(files, str | os.PathLike | pd.DataFrame) else files:
        if not isinstance(file, str | os.PathLike):
            raise InputError("The matrix must be given as paths. For a DataFrame, use bayesfdr.experiment.")
        if not os.path.isdir(file):
            names.append(os.fspath(file))
            continue
        # STAR and featureCounts leave logs and alignments beside their counts.
        inside = sorted(Path(file).glob("*ReadsPerGene.out.tab*")) or sorted(Path(file).glob("[!.]*"))
        inside = [path for path in inside if path.is_file() and path.suffix != ".summary"]
        names += [str(path) for path in inside if sheet is None or not path.samefile(sheet)]
    if not names:
        raise InputError("There is no file to read the matrix from. Give a file, or a folder of count files.")
    return names


def _read_one(name: str, request: Request) -> Contents:
    source = load(name)
    if source.kind == "hdf5":
        return annotated.read_h5ad(source, request.layer)
    if source.kind == "text" and geo.is_geo(source):
        return geo.read_geo(source)
    if source.kind == "text" and gct.is_gct(source):
        return gct.read_gct(source)
    table = parse_table(source, request.names, request.worksheet)
    if maxquant.is_maxquant(table):
        return maxquant.read_maxquant(table, name, request)
    return counters.recognise_counts(table, name) or Contents("table", table)
