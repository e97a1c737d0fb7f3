"""Where a table lies among rows of cells: its header, below any titles, and its width."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.cells import folded, is_number, label
from bayesfdr.notes import Note, Notes, attach, quoted

HEAD = 200
"""The number of rows from which the layout is judged."""

ANNOTATION = "#!{"
"""How Perseus starts the rows, below the header, that describe the columns."""

_ID_LIKE = re.compile("^(gene|probe|protein|feature|symbol|name|ensembl|id$|idref)")

type Row = list[str]


@dataclass(frozen=True)
class Layout:
    """`start` is the first row of data. A row may leave out the cells beyond its first `needed`."""

    headers: list[str]
    start: int
    needed: int
    above: list[Row]


def filled(row: Row) -> int:
    """Count the cells that hold something."""
    return sum(bool(cell.strip()) for cell in row)


def is_remark(row: Row) -> bool:
    """Tell a blank line, a comment or a code fence from a row of the table."""
    return not filled(row) or (row[0].lstrip().startswith(("#", "```")) and filled(row) == 1)


def matches(row: Row, expected: Collection[str]) -> int:
    """Count the different expected headers in a row, both as `folded` gives them."""
    found = {folded(cell) for cell in row if cell}.intersection(expected) if expected else set()
    return sum(bool(name) and not name.isdecimal() for name in found)  # a row of data may hold 1, 2 and 3


def find_layout(head: list[Row], name: str, expected: Collection[str] = ()) -> Layout:
    """Find the header among the first rows: the one with the `expected` names, or else the first full one."""
    rows = [i for i, row in enumerate(head) if not is_remark(row)]
    if not rows:
        raise InputError(f"{name} holds no table. Export or download it again.")
    limits.check("columns", max(len(head[i]) for i in rows), name)
    top = max(rows[:50], key=lambda i: matches(head[i], expected))
    if described := [i for i in range(rows[0] + 1, len(head)) if ANNOTATION in "".join(head[i][:2])]:
        top = max(i for i in rows if i < described[0])
    elif matches(head[top], expected) < 2:
        top = _first_full_row(head, rows)
    headers = [label(cell) for cell in head[top]]
    if len(headers) > 1:
        headers[0] = headers[0].removeprefix("#").strip() or headers[0]
    body = [head[i] for i in rows if i > top]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(headers)
    if width == len(headers) + 1 and any(row[-1].strip() for row in body if len(row) == width):
        first = folded(headers[0])
        if (
            _ID_LIKE.search(first)
            and first not in expected
            and all(map(is_number, body[0][1:2] + body[0][-1:]))
        ):
            raise InputError(
                f"The header of {name} has {len(headers)} cells and the rows have {width}, so it is unclear "
                f"which column is {quoted(headers[0])}. Give every column a header."
            )
        headers.insert(0, "")  # R's write.table has no header above the row names
    if filled(headers) > 2 * width + 20:
        raise InputError(
            f"The header of {name} has {filled(headers):,} cells, but most rows have {width}. "
            "Use the same separator throughout."
        )

    def numeric(j: int) -> bool:
        return any(j < len(row) and is_number(row[j]) for row in body)

    needed = next((j + 1 for j in reversed(range(len(headers))) if numeric(j)), 0)
    return Layout(headers + [""] * (width - len(headers)), top + 1, needed, head[:top])


def _first_full_row(head: list[Row], rows: list[int]) -> int:
    counts = sorted(filled(head[i]) for i in rows)
    usual = counts[len(counts) // 2]
    full = [i for i in rows if filled(head[i]) >= usual - (not head[i][0].strip() or usual > 2)]

    def words(i: int) -> bool:
        return all(not is_number(cell) for cell in head[i][1:] or head[i])

    # HTSeq leaves the header blank above the ids and each of their attributes.
    above = next((head[i] for i in reversed(rows) if i < full[0]), [])
    names = filled(above)
    if len(above) == len(head[full[0]]) and 0 < names == filled(above[-names:]) and not words(full[0]):
        return rows[rows.index(full[0]) - 1]

    # A comment that holds separators, or a title above a narrow table, gives way to a header below it.
    for this, below in zip(full, full[1:20], strict=False):
        set_apart = below > this + 1 and any(not words(i) for i in full if i > below)
        if not (words(below) and (head[this][0].startswith("#") or set_apart)):
            return this
    return full[0]


def from_rows(rows: Iterable[tuple[int, Row]], layout: Layout, name: str, notes: Notes) -> pa.Table:
    """Collect numbered rows into columns. One of the wrong length is refused: its cells may have shifted."""
    width = len(layout.headers)

    def checked() -> Iterable[Row]:
        lone: list[tuple[int, Row]] = []  # harmless below the table, as footnotes
        for line, row in rows:
            if len(row) != width and is_remark(row):
                continue
            if len(row) == 1 < width and not row[0].strip().isalnum():
                lone.append((line, row))
                continue
            if lone and filled(row):
                line, row = lone[0]
            if (lone and filled(row)) or len(row) < layout.needed or filled(row[width:]):
                raise InputError(
                    f"Line {line} of {name}, which starts with {quoted(row[0])}, has {len(row)} cell(s) "
                    f"where the table has {width}. The file may be cut short, or a separator be missing or "
                    "stand unquoted in a cell. Correct that line."
                )
            yield row if len(row) == width else (row + [""] * width)[:width]
        if lone:
            notes.add("lines below", file=name, lines=[row[0] for _, row in lone])

    schema = pa.schema([(str(j), pa.large_string()) for j in range(width)])
    batches: list[pa.RecordBatch] = []
    size = max(200, 500_000 // width)
    for batch in batched(checked(), size):
        limits.check_shape(len(batches) * size + len(batch), width, name)
        batches.append(pa.record_batch([list(cells) for cells in zip(*batch, strict=True)], schema=schema))
    return pa.Table.from_batches(batches, schema)


def find(table: pd.DataFrame, headers: Iterable[str]) -> list[int]:
    """Give the positions of those headers that the table has, whatever their case and punctuation."""
    positions = {folded(header): j for j, header in reversed(list(enumerate(table.columns)))}
    return [positions[fold] for fold in map(folded, headers) if fold in positions]


def with_header(table: pd.DataFrame, headers: Sequence[str]) -> pd.DataFrame:
    """Name the columns of a file that has no header, and put back the row that was taken for one."""
    first = pd.DataFrame([table.columns], columns=headers)
    matrix = pd.concat([first, table.set_axis(headers, axis=1)], ignore_index=True)
    matrix.attrs = table.attrs
    return matrix


def to_frame(table: pa.Table, layout: Layout, name: str, notes: Notes) -> pd.DataFrame:
    """Name the columns, and drop empty rows and nameless empty columns."""

    def blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.equal(pc.utf8_trim_whitespace(column), "")

    columns = [
        j for j, header in enumerate(layout.headers) if header or pc.all(blank(table[j])).as_py() is False
    ]
    table = table.select(columns)
    empty = blank(table[0])
    for column in table.itercolumns():
        if not pc.any(empty).as_py():
            break
        empty = pc.and_(empty, blank(column))
    else:
        table = table.filter(pc.invert(empty))
    frame = table.to_pandas()
    frame.columns = pd.Index([layout.headers[j] for j in columns])
    titles = [" ".join(row).strip() for row in layout.above if not is_remark(row)]
    attach(frame.attrs, *([Note.of("lines above", file=name, lines=titles)] if titles else []), *notes)
    return frame
