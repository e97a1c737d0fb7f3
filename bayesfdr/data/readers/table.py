"""The public name of the reader of plain tables."""

from bayesfdr.files.readers.table import read_table

__all__ = ["read_table"]
