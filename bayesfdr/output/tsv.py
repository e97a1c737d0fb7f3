"""Write a table that a spreadsheet can open without running anything in it."""

from pathlib import Path

import pandas as pd

from bayesfdr.output.atomic import PathLike, replacing

# What spreadsheets take for the start of a formula, unless the whole cell is a number or a lone sign.
_FORMULA = r"^(?![+-](?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)?\Z)(?=\s*[=+\-@]|[\t\r])"


def write_table(frame: pd.DataFrame, path: PathLike, *, digits: int | None = None) -> None:
    """Write `frame`, without its index, in one atomic step.

    Parameters
    ----------
    frame
        Text that a spreadsheet would run as a formula, in a cell or a header, gets a leading apostrophe.
    path
        Tab-separated UTF-8, or comma-separated if the name ends in ``.csv``. ``.gz`` compresses.
    digits
        Significant digits of floats. By default they are written exactly.
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, _as_text(frame.iloc[:, position]).array)
    safe.columns = pd.Index(_as_text(pd.Series(frame.columns)))
    comma = Path(path).name.lower().removesuffix(".gz").endswith(".csv")
    with replacing(path) as draft:
        safe.to_csv(
            draft,
            sep="," if comma else "\t",
            index=False,
            float_format=f"%.{digits}g" if digits else None,
            lineterminator="\n",
        )


def _as_text(cells: pd.Series) -> pd.Series:
    text = cells.astype("string[python]").str.replace(_FORMULA, "'", regex=True)
    return text.str.replace(r"\r\n?", "\n", regex=True)
