"""GEO series matrix files."""

import re

import pandas as pd

from bayesfdr.data.readers.contents import Contents
from bayesfdr.data.readers.delimited import find_separator, read_delimited, rows
from bayesfdr.data.readers.layout import Row
from bayesfdr.data.readers.source import Source
from bayesfdr.errors import InputError

_BEGIN, _END = b"!series_matrix_table_begin", b"!series_matrix_table_end"
_FIELD = re.compile(r"!Sample_(?P<kind>title|source_name|characteristics)(?:_ch1|(?P<channel>_ch\d))?")


def is_geo(source: Source) -> bool:
    """Tell a series matrix by its first tag."""
    return re.match(rb'\s*"?!(Series_|Sample_|series_matrix)', source.data) is not None


def read_geo(source: Source) -> Contents:
    """Read the table, and make a sample sheet of the titles, sources and characteristics."""
    begin, end = source.data.find(_BEGIN), source.data.rfind(_END)
    if begin < 0 or end < begin:
        raise InputError(f"{source.name} is cut short: it has no {_END.decode()} line. Download it again.")
    table = Source(source.name, "text", source.data[begin:end].rstrip(b'"'))
    matrix = read_delimited(table, start=1)
    if matrix.empty:
        raise InputError(
            f"The table in {source.name} is empty, as is usual for RNA-seq. Download the counts from the "
            "series' supplementary files on GEO, and give those as the matrix."
        )
    preamble = Source(source.name, "text", source.data[:begin].rstrip(b'"'))
    tagged = [row for _, row in rows(preamble, find_separator(table, start=1)) if row]
    return Contents("GEO series matrix", matrix, samples=_sheet(tagged, list(matrix.columns[1:])))


def _sheet(tagged: list[Row], names: list[str]) -> pd.DataFrame:
    """Collect the lines that have a cell for each sample. Along one line, the characteristic may vary."""
    accessions = next((cells for tag, *cells in tagged if tag == "!Sample_geo_accession"), names)
    columns: dict[str, dict[str, str]] = {}
    for tag, *cells in tagged:
        if not (field := _FIELD.fullmatch(tag)):
            continue
        for name, cell in zip(accessions, cells, strict=False):
            key, colon, value = cell.partition(":")
            if field["kind"] != "characteristics" or not colon:
                key, value = field["kind"], cell
            key = key.strip() + (field["channel"] or "")
            if value := value.strip():
                columns.setdefault("sample_characteristic" if key == "sample" else key, {})[name] = value
    described = {key: [column.get(name, "") for name in names] for key, column in columns.items()}
    return pd.DataFrame({"sample": names} | described)
