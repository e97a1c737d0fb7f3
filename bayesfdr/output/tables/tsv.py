"""Write a table that a spreadsheet can open without running anything in it."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesfdr.output.atomic import PathLike, replacing

# What spreadsheets take for the start of a formula, unless the whole cell is a number or a lone sign.
# The report's downloads use the same two patterns.
FORMULA = r"^(?:[\s\p{Z}]*[=+\-@]|\t)"
HARMLESS = r"^[+-](?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)?$"

_CELLS_AT_ONCE = 1 << 20


def write_table(frame: pd.DataFrame, path: PathLike, *, header: bool = True) -> None:
    """Write `frame`, without its index, in one atomic step.

    Parameters
    ----------
    frame
        Text that a spreadsheet would run as a formula, in a cell or a header, gets a leading apostrophe.
    path
        Tab-separated UTF-8, or comma-separated if the name ends in ``.csv``. ``.gz`` compresses.
    header
        Whether the first line names the columns.
    """
    separator = "," if Path(path).name.lower().removesuffix(".gz").endswith(".csv") else "\t"
    rows = max(1024, _CELLS_AT_ONCE // frame.shape[1])
    with replacing(path) as draft, pa.output_stream(draft) as file:
        if header:
            names = _cells(pd.Series(frame.columns), separator).to_pylist()
            file.write(f"{separator.join(names)}\n".encode())
        for start in range(0, len(frame), rows):
            columns = [_cells(column, separator) for _, column in frame.iloc[start : start + rows].items()]
            lines = pc.binary_join_element_wise(*columns, separator, null_handling="replace")
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)  # readers skip an empty line
            file.write("\n".join([*lines.to_numpy(zero_copy_only=False), ""]).encode())


def _cells(column: pd.Series, separator: str) -> pa.Array:
    """A column as it is written. Arrow finds a number's shortest exact digits many times faster than pandas."""
    if column.dtype.kind in "iuf":
        return pa.array(column).cast(pa.string())
    text = pa.array(column.astype("string").fillna("")).cast(pa.string())
    if not pc.any(pc.match_substring_regex(pc.unique(text), f'{FORMULA}|["\r\n{separator}]')).as_py():
        return text
    text = pc.replace_substring(text, "\r", "\n")  # which some readers take for a row's end, even in quotes
    risky = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, HARMLESS))
    text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'["\n{separator}]'), quoted, text)
