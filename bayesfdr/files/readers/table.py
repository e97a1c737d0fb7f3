"""A plain table, from delimited text, a workbook or Parquet."""

from collections.abc import Iterable

import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files.cells import folded
from bayesfdr.files.numbers import labels
from bayesfdr.files.readers.delimited import read_delimited
from bayesfdr.files.readers.parquet import read_parquet
from bayesfdr.files.readers.source import File, Source, load
from bayesfdr.files.readers.workbook import read_workbook
from bayesfdr.notes import recorded


def read_table(path: File, *, worksheet: str | None = None, expected: Iterable[str] = ()) -> pd.DataFrame:
    """Read a table with a header from delimited text, gzipped or not, a workbook or Parquet.

    Parameters
    ----------
    path : path
        The file. Its format, encoding and separator are recognised from the content.
    worksheet : str, optional
        The tab of a workbook that holds several tables.
    expected : iterable of str
        Names that the header is likely to hold. They help to find it below titles, and to pick the worksheet.

    Returns
    -------
    pandas.DataFrame
        Every cell as the text that was typed, and headers as typed, which may repeat or be empty.
        ``bayesfdr.files.numbers.numbers`` turns columns into numbers. ``attrs["notes"]`` lists the lines
        that were skipped.
    """
    source = load(path)
    table = parse_table(source, expected, worksheet, "--worksheet")
    table = table.apply(labels).astype(str) if source.kind == "parquet" else table
    table.attrs["notes"] = list(map(str, recorded(table.attrs)))
    return table


def parse_table(
    source: Source, expected: Iterable[str] = (), worksheet: str | None = None, option: str | None = None
) -> pd.DataFrame:
    """Do as `read_table` with a file that is already loaded. Parquet's numbers stay numbers."""
    names = set(map(folded, expected))
    if source.kind == "workbook":
        return read_workbook(source, names, worksheet, option)
    if source.kind == "hdf5":
        raise InputError(f"{source.name} is an HDF5 file, not a table. Give delimited text or a workbook.")
    if worksheet is not None:
        raise InputError(f"{option} was given, but {source.name} is not a workbook. Leave it out.")
    return read_parquet(source) if source.kind == "parquet" else read_delimited(source, names)
