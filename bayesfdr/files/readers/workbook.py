"""Spreadsheets: xlsx, xls, xlsb and ods."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection
from itertools import islice

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.cells import label
from bayesfdr.files.readers.layout import HEAD, Row, filled, find_layout, from_rows, matches, to_frame
from bayesfdr.files.readers.source import Source
from bayesfdr.notes import Note, Notes, listed, quoted

_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>\s*<(?!/)')


def read_workbook(
    source: Source, expected: Collection[str] = (), worksheet: str | None = None, option: str | None = None
) -> pd.DataFrame:
    """Read one worksheet, with every cell as text. Unless `option` names it, it is the only one that fits."""
    try:
        _check_size(source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        names = book.sheet_names
        if worksheet is not None:
            names = [name for name in names if label(name).casefold() == label(worksheet).casefold()]
            if not names:
                raise InputError(
                    f"{source.name} has no worksheet {quoted(worksheet)}. "
                    f"Give one of {listed(book.sheet_names, 12)} as {option}."
                )
        name = names[0] if len(names) == 1 else _choose(book, expected, source.name, option)
        cells = _cells(book, name, source.name)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot read {source.name} as a workbook ({error}). If it is a zip archive, unpack it; "
            "otherwise save it again, without a password."
        ) from error

    fractions = any(type(cell) is float and not cell.is_integer() for row in cells[:HEAD] for cell in row)
    layout = find_layout([_text(row) for row in cells[:HEAD]], source.name, expected)
    notes = Notes([Note.of("worksheet", name=name, file=source.name)] if len(names) > 1 else [])
    body = enumerate(map(_text, islice(cells, layout.start, None)), layout.start + 1)
    frame = to_frame(from_rows(body, layout, source.name, notes), layout, source.name, notes)
    if fractions:
        frame.attrs["decimal"] = "."  # typed numbers were written out with a point just now
    return frame


def _text(row: list) -> Row:
    return [label(cell) for cell in row]


def _check_size(source: Source) -> None:
    """The parser lays out the rectangle around a sheet's values, so one stray far value would fill the memory."""
    if not source.data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        limits.check("unpacked bytes", sum(part.file_size for part in archive.infolist()), source.name)
        for part in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                continue
            with archive.open(part) as xml:
                stated = _CORNER.search(xml.read(4096))
            if stated and _column(stated[1]) * int(stated[2]) <= limits.LIMITS["cells"]:
                continue
            # The stated corner counts cells that are only formatted, which the parser skips.
            letters, row = b"A", 1
            for cell in _FILLED_CELL.finditer(archive.read(part)):
                letters = cell[1] if (len(cell[1]), cell[1]) > (len(letters), letters) else letters
                row = max(row, int(cell[2]))
            where = f"A worksheet of {source.name}, which reaches to {letters.decode()}{row},"
            limits.check("cells", _column(letters) * row, where, "Delete any stray cells beyond the table.")


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))


def _choose(book: CalamineWorkbook, expected: Collection[str], file: str, option: str | None) -> str:
    """Take the worksheet that has the expected names in a header, or else the only one with a table."""
    scores = {}
    for name in book.sheet_names:
        head = [
            _text(row) for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=50)
        ]
        found = max((matches(row, expected) for row in head), default=0)
        scores[name] = (found > 1, sum(filled(row) > 1 for row in head) > 2, sum(map(filled, head)) > 2)
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) != 1:
        remedy = f"Choose one with {option}" if option else "Save the one that you mean as a file of its own"
        raise InputError(f"{file} has the worksheets {listed(best, 12)}. {remedy}.")
    return best[0]


def _cells(book: CalamineWorkbook, name: str, file: str) -> list[list]:
    """A worksheet's rows. A label merged down a column is stored in its first row alone, and is repeated."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    limits.check_shape(sheet.height - HEAD, sheet.width, file)
    cells = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first, column), (last, last_column) in merged:
        if column == last_column and 0 <= first - top < len(cells) and 0 <= column - left < sheet.width:
            for row in cells[first - top + 1 : last - top + 1]:
                row[column - left] = cells[first - top][column - left]
    return cells
