"""Delimited text, as R, pandas, spreadsheets and people save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.readers.layout import HEAD, Layout, Row, find_layout, from_rows, is_remark, to_frame
from bayesfdr.files.readers.source import Source
from bayesfdr.notes import Notes, quoted

_HEAD_BYTES = 4_000_000

# MaxQuant's lists of spectra outgrow the default limit on a cell, which is one for the whole process.
csv.field_size_limit(max(csv.field_size_limit(), 2**24))


def lines(source: Source) -> Iterator[str]:
    """Go through the lines of a text, whichever way they end."""
    return io.TextIOWrapper(io.BytesIO(source.data), encoding="utf-8-sig")


def _reader(text: Iterable[str], separator: str) -> Any:
    stripped = map(str.strip, text) if separator == " " else text
    return csv.reader(stripped, delimiter=separator, skipinitialspace=True)


def rows(source: Source, separator: str, start: int = 0) -> Iterator[tuple[int, Row]]:
    """Go through the rows of cells from line `start`, each with the number of its last line."""
    reader = _reader(islice(lines(source), start, None), separator)
    try:
        for row in reader:
            yield start + reader.line_num, row
    except csv.Error as error:
        raise InputError(
            f"Cannot read {source.name} at line {start + reader.line_num}: {error}. "
            "Look for a quotation mark that is never closed."
        ) from error


def read_delimited(source: Source, expected: Collection[str] = (), start: int = 0) -> pd.DataFrame:
    """Read the table that begins at or after line `start`, with every cell as text."""
    breaks = source.data.count(b"\n") or source.data.count(b"\r")
    separator = find_separator(source, start)
    head = list(islice(rows(source, separator, start), len(_head(source, start))))
    layout = find_layout([row for _, row in head], source.name, expected)
    limits.check_shape(breaks - HEAD, len(layout.headers), source.name)

    start = head[layout.start - 1][0] if layout.start else start
    notes = Notes()
    table = _regular(source, separator, start, layout)
    if table is None:
        table = from_rows(rows(source, separator, start), layout, source.name, notes)
    limits.check_shape(table.num_rows, table.num_columns, source.name)
    if b'"' in source.data and table.num_rows + start < breaks + (source.data[-1] not in b"\r\n"):
        _refuse_swallowed_rows(table, separator, source.name)
    return to_frame(table, layout, source.name, notes)


def _head(source: Source, start: int) -> list[str]:
    """The lines from which separator and layout are judged: fewer of them if they are very long."""
    head: list[str] = []
    size = 0
    for line in islice(lines(source), start, start + HEAD):
        head.append(line[:_HEAD_BYTES])
        size += len(line)
        if size > _HEAD_BYTES and len(head) >= 5:
            break
    return head


def find_separator(source: Source, start: int = 0) -> str:
    """Choose the separator that gives the most lines the same number of cells."""
    head = _head(source, start)
    if head and (stated := re.fullmatch(r'"?sep=([^\w"])"?\s*', head[0])):
        return stated[1]
    head = [line for line in head if line.strip() and not line.startswith("#")]
    if (
        len(head) > 1
        and "," not in head[0]
        and all(re.fullmatch(r"-?\d+(,[\dEe+-]+)?|NA", line.strip()) for line in head[1:])
    ):
        return "\t"  # a single column with decimal commas

    def fit(separator: str) -> float:
        try:
            widths = [len(row) for row in _reader(head, separator) if not is_remark(row)]
        except csv.Error:
            return 0
        split = [width for width in widths if width > 1]
        if not split or 2 * len(split) < len(widths):
            return 0
        width, count = Counter(split).most_common(1)[0]
        if separator == " " and widths[0] == 1 and width == 2:  # one column, whose cells hold a space
            return 0
        # Tabs are seldom part of a cell, so only a perfect fit outranks them. Spaces often are.
        rank = 0 if separator == " " else 1 + 2 * (separator == "\t") + 3 * (count == len(widths))
        return rank + (count + len(split)) / (2 * len(widths))

    return max("\t;,| ", key=fit)  # a tab, if none fits


def _regular(source: Source, separator: str, start: int, layout: Layout) -> pa.Table | None:
    """Parse with Arrow, which is several times quicker but takes only rows of one length, tightly quoted."""
    if separator == " " or (b'"' in source.data and f'{separator} "'.encode() in source.data):
        return None
    names = [str(j) for j in range(len(layout.headers))]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(source.data),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=start, block_size=2**24, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None


def _refuse_swallowed_rows(table: pa.Table, separator: str, name: str) -> None:
    """A stray quotation mark makes one cell of all the lines up to the next one."""
    whole_row = rf"[\r\n]([^\r\n{separator}]*[{separator}]){{{min(table.num_columns - 1, 50)}}}"
    for column in table.itercolumns():
        if len(cells := column.filter(pc.match_substring_regex(column, whole_row))):
            raise InputError(
                f"In {name}, a quotation mark before {quoted(cells[0].as_py())} is not closed on its line, "
                "so later rows would be lost. Remove it or close it."
            )
