"""Columns of text as numbers, with the decimal mark and digit grouping that the whole table shows."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesfdr.errors import InputError
from bayesfdr.files.cells import MISSING, label
from bayesfdr.notes import quoted

type Text = pa.Array | pa.ChunkedArray

_MISSING = pa.array(sorted(MISSING), pa.large_string())
_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234: a fraction, or a whole number with its thousands marked
_OTHER = {".": ",", ",": "."}


def as_text(column: pd.Series | pd.Index) -> Text:
    """Give a column as trimmed Arrow text; a missing cell is empty."""
    if not isinstance(column.dtype, pd.StringDtype):
        return pa.array([label(cell) for cell in column.tolist()], pa.large_string())
    text = pa.array(column.array, pa.large_string())
    return pc.utf8_trim_whitespace(text.fill_null("") if text.null_count else text)


def labels(column: pd.Series | pd.Index) -> np.ndarray:
    """Give a column as an array of `label` texts."""
    text = as_text(column)
    cells = text.to_numpy(zero_copy_only=False).copy()
    for row in np.flatnonzero(~pc.ascii_is_printable(text).to_numpy(zero_copy_only=False)):
        cells[row] = label(cells[row])
    return cells


def numbers(
    table: pd.DataFrame,
    decimal: str | None = None,
    *,
    small: bool = False,
    describe: Callable[[int], str] = lambda row: f"Data row {row + 1}",
) -> np.ndarray:
    """Read every cell of a table as a number.

    Parameters
    ----------
    table : pandas.DataFrame
        Columns of text, as from `read_table`, or of numbers.
    decimal : {".", ","}, optional
        The decimal mark. By default it is the one that the cells show.
    small : bool
        The values are known to lie below 1000, as logs and p-values do, so 1,234 is a fraction.
    describe : callable
        Names a row, given its position, in an error.

    Returns
    -------
    numpy.ndarray
        A new float array of the table's shape, with NaN for empty cells, ``NA``, ``#N/A`` and the like.

    Raises
    ------
    InputError
        If a cell is not a number, or the decimal mark is ambiguous.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {quoted(decimal)}.")
    typed = [dtype.kind in "fiu" for dtype in table.dtypes]
    if all(typed):
        return np.ascontiguousarray(table.to_numpy(dtype=float, na_value=np.nan, copy=True))

    def fail(row: int, column: int, problem: str) -> InputError:
        cell, header = quoted(table.iat[row, column]), quoted(table.columns[column])
        return InputError(f"{describe(row)}, column {header}: {cell} {problem}")

    decimal = decimal or table.attrs.get("decimal") or _decimal_mark(table, typed, small, fail)
    result = np.empty(table.shape)
    for j, (_, column) in enumerate(table.items()):
        if typed[j]:
            result[:, j] = column.to_numpy(dtype=float, na_value=np.nan)
            continue
        text = as_text(column)
        if decimal == "." and (values := _cast(text)) is not None:
            result[:, j] = values
            continue
        text = _plain(text, decimal)
        if (values := _cast(text)) is None:
            mark = "point" if decimal == "." else "comma"
            raise fail(
                pc.index(pc.match_substring_regex(text, _PLAIN), False).as_py(),
                j,
                f"is not a number (with the decimal {mark} of this table). "
                "Correct it, empty the cell if the value is missing, or delete a row that holds no data.",
            )
        result[:, j] = values
    return result


def _cast(text: Text) -> np.ndarray | None:
    try:
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _plain(text: Text, decimal: str) -> Text:
    """Rewrite numbers with a decimal point and no grouping, and missing values as null."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    text = pc.if_else(pc.is_in(pc.ascii_lower(text), _MISSING), None, text)
    group = f"[{_OTHER[decimal]} '\N{RIGHT SINGLE QUOTATION MARK}]"
    if pc.any(marked := pc.match_substring_regex(text, group)).as_py():
        grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?$")
        ungrouped = pc.if_else(grouped, pc.replace_substring_regex(text, group, ""), "not a number")
        text = pc.if_else(marked, ungrouped, text)
    return text if decimal == "." else pc.replace_substring(text, ",", ".")


def _decimal_mark(
    table: pd.DataFrame, typed: list[bool], small: bool, fail: Callable[[int, int, str], InputError]
) -> str:
    """Find the first cells that can be read only one way, and go by their majority."""
    either = None
    whole = False
    for j, (_, column) in enumerate(table.items()):
        if typed[j]:
            continue
        text = as_text(column)
        marked = pc.or_(pc.match_substring(text, "."), pc.match_substring(text, ","))
        whole = whole or _any_match(text, r"^[-+]?\d{1,3}$")
        cells = text.filter(marked)
        open_ = pc.match_substring_regex(cells, _EITHER)
        votes = [_vote(cell) for cell in cells.filter(pc.invert(open_))[:200].to_pylist()]
        if "." in votes or "," in votes:
            return max(".,", key=votes.count)
        if either is None and pc.any(open_).as_py():
            cell = cells.filter(open_)[0]
            either = pc.index(text, cell).as_py(), j, "," if "," in cell.as_py() else "."
    if either is None:
        return "."
    row, j, mark = either
    # Marked thousands stand beside small whole numbers, and never in one column with unmarked thousands.
    unmarked = _any_match(as_text(table.iloc[:, j]), r"^\d{4,}$")
    if small or (mark == "." and (unmarked or not whole)):
        return mark
    raise fail(
        row,
        j,
        f"can be a fraction or a number of thousands. Give --decimal '{mark}' for a fraction, "
        f"or --decimal '{_OTHER[mark]}' for thousands.",
    )


def _any_match(text: Text, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _vote(cell: str) -> str | None:
    """The decimal mark that one cell implies: its last mark, unless that is repeated."""
    if not re.fullmatch(r"[^a-df-zA-DF-Z]*\d", cell):
        return None
    last = max(".,", key=cell.rfind)
    return last if cell.count(last) == 1 else _OTHER[last]
