"""Olink's exports hold NPX (log2), concentrations or cycle thresholds, in layouts that look alike."""

import re

import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files.cells import folded, label
from bayesfdr.files.readers.layout import find, with_header
from bayesfdr.notes import Note, attach, recorded

_KIND = re.compile("(ct|quantified)(data|values?)?")  # cell A2, folded


def prepare(table: pd.DataFrame, name: str) -> tuple[pd.DataFrame, str | None]:
    """Give an export a row for each assay, or each assay and sample. Any other table is left as it is.

    Also gives the scale of a wide export of concentrations, which only its cell A2 tells.
    """
    top = [folded(label(cell)) for cell in [table.columns[0], *table.iloc[:6, 0]]]
    top += [
        folded(line)
        for note in recorded(table.attrs)
        if note.kind == "lines above"
        for line in note.facts["lines"]
    ]
    if wide := "olinkid" in top[1:]:
        table = _turned(table)
    if not find(table, ["OlinkID"]):
        return table, None
    kinds = {found[1] for cell in top if (found := _KIND.fullmatch(cell))}
    if "ct" in kinds or (find(table, ["Ct"]) and not find(table, ["NPX"])):
        raise InputError(
            f"{name} holds Olink's Ct values, which fall as a protein rises and have not been corrected by its "
            "controls. Export NPX instead."
        )
    return _within_range(table), "linear" if wide and "quantified" in kinds else None


def _turned(table: pd.DataFrame) -> pd.DataFrame:
    """The wide export has a column for each assay, which its first rows describe."""
    cells = with_header(table, [str(j) for j in range(table.shape[1])]).to_numpy(dtype=object)
    headers = [str(cell).strip() for cell in cells[:, 0]]
    assays = [label(cell).startswith("OID") for cell in cells[list(map(folded, headers)).index("olinkid")]]
    turned = pd.DataFrame(cells[:, assays].T, columns=headers, dtype=str)
    turned.attrs = table.attrs
    return turned


def _within_range(table: pd.DataFrame) -> pd.DataFrame:
    """A concentration below the assay's range is missing. One above it is not: missing values count as low."""
    low, high = table.isin(["< LLOQ", "<LLOQ"]), table.isin(["> ULOQ", ">ULOQ"])
    if not (low | high).any(axis=None):
        return table
    cells = table.to_numpy(dtype=object, copy=True)
    cells[low] = ""
    for j in find(table, ["ULOQ"]):
        rows, columns = high.to_numpy().nonzero()
        cells[rows, columns] = cells[rows, j]
    cleaned = pd.DataFrame(cells, columns=table.columns, dtype=str)
    cleaned.attrs = table.attrs
    attach(cleaned.attrs, Note.of("out of range", low=low.to_numpy().sum(), high=high.to_numpy().sum()))
    return cleaned
