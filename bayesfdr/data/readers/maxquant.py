"""MaxQuant's proteinGroups.txt."""

import re

import pandas as pd

from bayesfdr.data.notes import listed, quoted
from bayesfdr.data.readers.contents import Contents, Request
from bayesfdr.errors import InputError

FAMILIES = ("LFQ intensity", "Reporter intensity corrected", "Reporter intensity", "Intensity", "iBAQ")
_COLUMN = re.compile(rf"({'|'.join(FAMILIES)}) (?!peptides$|count \d)(.+)", re.IGNORECASE)
_FLAGS = ("reverse", "decoy", "potential contaminant", "contaminant", "only identified by site")
_ANNOTATIONS = ("Protein IDs", "Majority protein IDs", "Gene names", "Protein names")


def is_maxquant(table: pd.DataFrame) -> bool:
    """Tell protein groups by their id column and their intensities."""
    return any(header in _ANNOTATIONS[:2] for header in table) and any(map(_COLUMN.fullmatch, table.columns))


def read_maxquant(table: pd.DataFrame, name: str, request: Request) -> Contents:
    """Keep one family of intensities, and drop decoys and contaminants."""
    families: dict[str, dict[int, str]] = {family.casefold(): {} for family in FAMILIES}
    for j, header in enumerate(table.columns):
        if parts := _COLUMN.fullmatch(header):
            families[parts[1].casefold()][j] = header if header in request.names else parts[2]
    offered = [family for family in FAMILIES if families[family.casefold()]]
    if request.intensity is None:
        # A sheet that gives whole headers as sample names has chosen their family.
        named = [f for f in offered if any(table.columns[j] in request.names for j in families[f.casefold()])]
        family = (named or offered)[0]
    elif asked := [
        f for f in offered if request.intensity.casefold() in (f.casefold(), f.casefold().split()[0])
    ]:
        family = asked[0]
    else:
        raise InputError(
            f"{name} has no {quoted(request.intensity)} columns. --intensity may be {listed(offered)}."
        )

    flags = [j for j, header in enumerate(table.columns) if header.casefold() in _FLAGS]
    flagged = table.iloc[:, flags].isin(["+"]).any(axis=1)
    columns = {
        j: header for header in _ANNOTATIONS for j, other in enumerate(table.columns) if other == header
    }
    columns |= families[family.casefold()]
    matrix = table.loc[~flagged].iloc[:, list(columns)].set_axis(list(columns.values()), axis=1)
    contents = Contents("MaxQuant", matrix.reset_index(drop=True), "linear")
    contents.note(
        f"MaxQuant's {quoted(family)} columns were read. {flagged.sum():,} row(s) marked as decoy, "
        "contaminant or only identified by site were left out."
    )
    return contents
