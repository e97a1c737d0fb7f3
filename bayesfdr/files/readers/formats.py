"""Recognise the format of a matrix from its content, and hand it to its reader."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.readers import annotated, counters, folders, gct, geo, programs, proteins, transcripts
from bayesfdr.files.readers.contents import Contents, Request
from bayesfdr.files.readers.source import File, load
from bayesfdr.files.readers.table import parse_table

_OPTIONS = {
    "layer": ["AnnData"],
    "strand": ["STAR"],
    "intensity": [program.name for program in programs.PROGRAMS],
    "tx2gene": list(transcripts.FORMATS),
}


def read_matrix(files: File | Sequence[File], request: Request, sheet: File | None = None) -> Contents:
    """Read one file, several or a folder of them. The `sheet` may lie in that folder."""
    names = folders.expand(files, [sheet, request.tx2gene], transcripts=request.tx2gene is not None)
    limits.check("samples", len(names), "The set of files")
    parts = []
    for name in names:
        parts.append(_read_one(name, request, alone=len(names) == 1))
        limits.check("cells", len(parts[-1].matrix) * len(names), "The set of files")
    format = parts[0].format
    if len(kinds := {part.format: name for part, name in zip(parts, names, strict=True)}) > 1:
        raise InputError(
            f"The files are not of one format: {', '.join(f'{n} ({k})' for k, n in kinds.items())}."
        )
    for option, formats in _OPTIONS.items():
        if getattr(request, option) is not None and format not in formats:
            raise InputError(
                f"--{option} applies only to {', '.join(formats)} files, and {names[0]} does not have their "
                "layout. Leave it out, or give the file as the program wrote it."
            )
    if format == "STAR":
        counters.choose_strand(parts, names, request.strand)
    if format in transcripts.FORMATS:
        contents = transcripts.by_gene(parts, names, request.tx2gene)
    else:
        contents = parts[0] if len(parts) == 1 else folders.join(parts, names)
    if len(names) > 1:
        contents.note("joined", count=len(names), files=[Path(name).name for name in names])
    return contents


def _read_one(name: str, request: Request, alone: bool) -> Contents:
    source = load(name)
    if source.kind == "hdf5":
        data = annotated.read_h5ad(source)
        if alone:
            return Contents("AnnData", pd.DataFrame(), samples=annotated.sheet_of(data), anndata=data)
        return Contents("AnnData", annotated.matrix_of(data, request.layer))
    if geo.is_geo(source):
        return geo.read_geo(source)
    if gct.is_gct(source):
        return gct.read_gct(source)
    table = parse_table(source, request.names, request.worksheet, "--worksheet")
    return (
        proteins.recognise(table, name, request)
        or transcripts.recognise(table, name, request.decimal)
        or counters.recognise_counts(table, name)
        or Contents("table", table)
    )
