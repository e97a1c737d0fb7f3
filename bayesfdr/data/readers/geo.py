"""GEO series matrix files."""

import re
from itertools import takewhile

import pandas as pd

from bayesfdr.data.readers.contents import Contents
from bayesfdr.data.readers.delimited import read_delimited, rows
from bayesfdr.data.readers.source import Source
from bayesfdr.errors import InputError

_BEGIN, _END = b"!series_matrix_table_begin", b"!series_matrix_table_end"


def is_geo(source: Source) -> bool:
    """Tell a series matrix by its first tag."""
    return re.match(rb'\s*"?!(Series_|Sample_|series_matrix)', source.data) is not None


def read_geo(source: Source) -> Contents:
    """Read the table, and make a sample sheet of the titles, sources and characteristics."""
    begin, end = source.data.find(_BEGIN), source.data.rfind(_END)
    if begin < 0 or end < begin:
        raise InputError(f"{source.name} is cut short: it has no {_END.decode()} line. Download it again.")
    table = Source(source.name, "text", source.data[begin:end].rstrip(b'"'))
    matrix = read_delimited(table, separator="\t", start=1)
    if matrix.empty:
        raise InputError(
            f"The table in {source.name} is empty, as is usual for RNA-seq. Download the counts from the "
            "series' supplementary files on GEO, and give those as the matrix."
        )
    names = list(matrix.columns[1:])
    sheet: dict[str, dict[str, str]] = {"sample": dict(zip(names, names, strict=True))}
    accessions = names
    tagged = [row for _, row in takewhile(lambda r: r[1][:1] != [_BEGIN.decode()], rows(source, "\t")) if row]
    for tag, *cells in tagged:
        if tag == "!Sample_geo_accession":
            accessions = cells
    for tag, *cells in tagged:
        field = re.fullmatch(r"!Sample_(title|source_name|characteristics)(?:_ch1|(_ch\d))?", tag)
        for name, cell in zip(accessions, cells, strict=False) if field else ():
            assert field
            key, colon, value = cell.partition(":")
            if field[1] != "characteristics" or not colon:
                key, value = field[1], cell
            key = key.strip() + (field[2] or "")
            if value.strip():
                sheet.setdefault("sample_characteristic" if key == "sample" else key, {})[name] = (
                    value.strip()
                )
    samples = pd.DataFrame({key: [column.get(name, "") for name in names] for key, column in sheet.items()})
    return Contents("GEO series matrix", matrix, samples=samples)
