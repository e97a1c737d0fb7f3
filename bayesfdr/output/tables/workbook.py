"""A result as an Excel workbook, in which text stays text."""

import io
import math
from typing import Any

import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.output import samples
from bayesfdr.output.atomic import PathLike, replacing
from bayesfdr.output.findings import Result
from bayesfdr.output.tables.columns import GENE_COLUMNS, described
from bayesfdr.output.tables.gene_sets import SET_COLUMNS, enrichment, stored_sets, with_sets
from bayesfdr.output.tables.table import table
from bayesfdr.output.text import summary
from bayesfdr.output.text.checks import checks
from bayesfdr.output.text.methods import methods
from bayesfdr.sets.collection import GeneSets

MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384  # of a sheet, below its header
MOST_LETTERS = 32_767  # of a cell
_FORMATS = {"fixed": "0.00", "small": "[<0.001]0.0E+00;0.0000", "whole": "0", "text": "@"}


def workbook(result: Result, path: PathLike, *, gene_sets: GeneSets | None = None) -> None:
    """Write a result as an Excel workbook, in one atomic step.

    The sheets are Results (the whole table), Gene sets (if there are any), Samples (their quality) and About (the
    summary, the methods and each column's meaning).
    Ids are stored as text, so ``MARCH1`` does not become a date, nor ``=A1`` a formula.

    Parameters
    ----------
    result
        From `analyze` or `load`.
    path
        The file to write, named ``*.xlsx``.
    gene_sets
        Sets to test and to show, as for `enrichment`; by default any that the result was saved with.
    """
    import xlsxwriter

    found = with_sets(result, gene_sets)
    frame = table(found)
    if len(frame) > MOST_ROWS or frame.shape[1] > MOST_COLUMNS:
        raise InputError(
            f"The table has {len(frame):,} rows and {frame.shape[1]:,} columns, and an Excel sheet holds "
            f"{MOST_ROWS:,} by {MOST_COLUMNS:,}. Use results.tsv instead."
        )
    columns = {
        name: described(name, found) for name in frame.columns if name.partition("[")[0] in GENE_COLUMNS
    }
    about = [("Answer", line) for line in [f"{summary.headline(found)}.", *summary.answer(found)]]
    about += [(check.name, str(check)) for check in checks(found)]
    about += [*summary.facts(found), ("Methods", methods(found))]
    about += [(name, column.meaning) for name, column in columns.items()]
    if has_sets := stored_sets(found.result) is not None:
        about += [(f"Gene sets: {name}", column.meaning) for name, column in SET_COLUMNS.items()]

    # Built in memory, so that a full disk is an ordinary OSError.
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as book:
        _add_sheet(book, "Results", frame, {name: column.style for name, column in columns.items()})
        if has_sets:
            styles = {name: column.style for name, column in SET_COLUMNS.items()}
            _add_sheet(book, "Gene sets", enrichment(found.result), styles).set_column(0, 0, 50)
        _add_sheet(book, "Samples", samples.quality(found.data), {})
        sheet = _add_sheet(book, "About", pd.DataFrame(about, columns=["Item", "Meaning"]), {})
        sheet.set_column(1, 1, 120, book.add_format({"text_wrap": True}))
    with replacing(path) as draft:
        draft.write_bytes(buffer.getvalue())


def _add_sheet(book: Any, title: str, frame: pd.DataFrame, styles: dict[str, str | int]) -> Any:
    """Each cell is written as its column's type, so that nothing is guessed from its text."""
    sheet, bold = book.add_worksheet(title), book.add_format({"bold": True})
    for j, (name, column) in enumerate(frame.items()):
        kind = column.dtype.kind
        style = styles.get(str(name), "") if kind in "iuf" else "text"
        pattern = "0." + "0" * style if isinstance(style, int) else _FORMATS.get(style, "General")
        look = None if kind == "b" else book.add_format({"num_format": pattern})
        sheet.set_column(j, j, 20 if kind == "O" else max(10, len(str(name)) + 4), look)
        sheet.write_string(0, j, str(name), bold)
        for i, cell in enumerate(column.tolist(), 1):
            if kind == "b":
                sheet.write_boolean(i, j, cell)
            elif kind in "iuf" and math.isfinite(cell):
                sheet.write_number(i, j, cell)
            elif not pd.isna(cell) and cell != "":
                text = str(cell)
                sheet.write_string(
                    i, j, text if len(text) <= MOST_LETTERS else text[: MOST_LETTERS - 1] + "…"
                )
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(frame), frame.shape[1] - 1)
    return sheet
