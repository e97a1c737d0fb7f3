"""GEO series matrix files."""

import re
from itertools import count

import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files.cells import folded
from bayesfdr.files.readers.contents import Contents
from bayesfdr.files.readers.delimited import read_delimited, rows
from bayesfdr.files.readers.source import Source

_BEGIN, _END = b"!series_matrix_table_begin", b"!series_matrix_table_end"
_HEADER = re.compile(_BEGIN + rb"[^\r\n]*\s+[^\r\n]*")
_FIELD = re.compile(r"!Sample_(?P<kind>title|source_name|characteristics)(?:_ch1|(?P<channel>_ch\d))?")


def is_geo(source: Source) -> bool:
    """Tell a series matrix by its first tag."""
    return re.match(rb'\s*"?!(Series_|Sample_|series_matrix)', source.data) is not None


def read_geo(source: Source) -> Contents:
    """Read the table, with the sheet that the file carries."""
    begin, end = source.data.find(_BEGIN), source.data.rfind(_END)
    if begin < 0 or end < begin:
        raise InputError(f"{source.name} is cut short: it has no {_END.decode()} line. Download it again.")
    matrix = read_delimited(Source(source.name, "text", source.data[begin:end].rstrip(b'"')), start=1)
    if matrix.empty:
        raise InputError(
            f"The table in {source.name} is empty, as is usual for RNA-seq. Download the counts from the "
            "series' supplementary files on GEO. Give those as the matrix, and this file as --samples."
        )
    return Contents("GEO series matrix", matrix, samples=read_sheet(source))


def read_sheet(source: Source) -> pd.DataFrame:
    """Make a sample sheet of the titles, sources and characteristics, whose keys may vary along a line."""
    # The table's header names the samples, should the line of accessions be missing.
    found = _HEADER.search(source.data)
    head = Source(source.name, "text", source.data[: found.end()] if found else source.data)
    separator = re.search(rb'(?:!Sample_\w+|ID_REF)"?([\t,;])', head.data)
    tagged = [row for _, row in rows(head, separator[1].decode() if separator else "\t") if row]
    names = next((cells for tag, *cells in tagged if tag in ("!Sample_geo_accession", "ID_REF")), [])
    if not any(names):
        raise InputError(f"{source.name} lists no samples. Download the series matrix again.")
    columns: dict[str, dict[int, list[str]]] = {"sample": {j: [name] for j, name in enumerate(names)}}
    for tag, *cells in tagged:
        if not (field := _FIELD.fullmatch(tag)):
            continue
        # Lines without keys describe different things, so each is a column.
        own = field["kind"] + (field["channel"] or "")
        own = next(key for n in count(1) if (key := f"{own}_{n}".removesuffix("_1")) not in columns)
        for j, cell in enumerate(cells):
            key, colon, value = cell.partition(":")
            keyed = colon and field["kind"] == "characteristics"
            key, value = (key.strip() + (field["channel"] or ""), value) if keyed else (own, cell)
            if value := value.strip():
                column = columns.setdefault("sample_characteristic" if key == "sample" else key, {})
                column.setdefault(j, []).append(value)
    # A sample with two treatments belongs with neither group that has just one of them.
    return pd.DataFrame(
        {
            key: ["; ".join(dict.fromkeys(column.get(j, []))) for j, name in enumerate(names) if name]
            for key, column in columns.items()
        }
    )


def named_by_title(sheet: pd.DataFrame, matrix: pd.DataFrame) -> bool:
    """Tell whether a matrix names the samples by their titles, as authors' own tables often do."""
    headers = set(map(folded, matrix.columns))
    accessions, titles = (len(headers & set(map(folded, sheet.get(key, [])))) for key in ("sample", "title"))
    return titles > accessions
