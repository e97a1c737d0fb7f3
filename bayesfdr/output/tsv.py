"""Write a table that a spreadsheet can open without running anything in it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesfdr.output.atomic import PathLike, replacing

# What spreadsheets take for the start of a formula, unless the whole cell is a number or a lone sign.
_FORMULA = re.compile(r"(?=\s*[=+\-@]|\t)(?![+-](?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)?\Z)")


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write `frame`, without its index, in one atomic step.

    Parameters
    ----------
    frame
        Text that a spreadsheet would run as a formula, in a cell or a header, gets a leading apostrophe.
    path
        Tab-separated UTF-8, or comma-separated if the name ends in ``.csv``. ``.gz`` compresses.
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_float_dtype(dtype):  # Arrow finds the shortest exact digits much faster
            safe.isetitem(position, pd.array(pa.array(frame.iloc[:, position]).cast(pa.string()), "str"))
        elif not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, _as_text(frame.iloc[:, position]))
    safe.columns = pd.Index(_as_text(pd.Series(frame.columns)))
    comma = Path(path).name.lower().removesuffix(".gz").endswith(".csv")
    with replacing(path) as draft:
        safe.to_csv(draft, sep="," if comma else "\t", index=False, lineterminator="\n")


def _as_text(cells: pd.Series) -> np.ndarray:
    # The csv module quotes a line feed but not a bare carriage return, which would end the row.
    texts = (text.replace("\r", "\n") for text in cells.astype("string").fillna("").tolist())
    return np.array(["'" + text if _FORMULA.match(text) else text for text in texts], dtype=object)
