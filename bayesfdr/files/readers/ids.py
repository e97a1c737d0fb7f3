"""A list of gene ids."""

from bayesfdr.files.cells import label
from bayesfdr.files.readers.delimited import find_separator, rows
from bayesfdr.files.readers.source import File, load
from bayesfdr.files.readers.table import parse_table


def read_ids(path: File) -> list[str]:
    """Give every cell of a file. A header or a column of remarks does no harm, since it matches no gene."""
    source = load(path)
    if source.kind == "text":
        cells = [cell for _, row in rows(source, find_separator(source)) for cell in row]
    else:
        table = parse_table(source)
        cells = [*table.columns, *table.to_numpy().ravel()]
    return list(filter(None, map(label, cells)))
