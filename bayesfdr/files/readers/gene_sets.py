"""Gene sets: a GMT file, or a table with a row for each member of each set."""

import csv
import re
from collections.abc import Iterator

import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files.cells import folded, label
from bayesfdr.files.readers.delimited import lines
from bayesfdr.files.readers.layout import is_remark, with_header
from bayesfdr.files.readers.source import File, Source, load
from bayesfdr.files.readers.table import parse_table
from bayesfdr.notes import listed

type Named = Iterator[tuple[str, list[str]]]

_WEIGHT = re.compile(r',-?\d*\.\d+(?="?(\t|$))')  # Enrichr's older libraries write "TP53,1.0"
_NO_DESCRIPTION = re.compile(r"|na|https?:.*", re.IGNORECASE)
_SET = re.compile(r"(gene)?sets?(name|id)?|(term|pathway|signature|module|category|gs|go)s?(name|id)?|source")
_GENE = re.compile(
    r"(gene|hgnc)?symbols?|(gene|protein|member|target|feature)s?(name|id)?|(entrez|ensembl).*"
)


def read_gene_sets(path: File) -> Named:
    """Go through a file's sets, each as its name and its members."""
    source = load(path)
    rows = [row for row in _rows(source) if not is_remark(row)] if source.kind == "text" else []
    if not _is_gmt(source, rows):
        return sets_of_table(parse_table(source), source.name)
    if not any(len(row) > 2 for row in rows):
        raise InputError(
            f"No line of {source.name} has a name, a description and genes with tabs between them, as in a GMT "
            "file. Save it with tabs. If it is a table of sets and genes, do not call it .gmt."
        )
    return ((label(row[0]), row[2:]) for row in rows if len(row) > 2)


def _rows(source: Source) -> Iterator[list[str]]:
    """A spreadsheet pads the short lines, and may save them as CSV."""
    separator = "\t" if b"\t" in source.data else max(",;", key=lambda mark: source.data.count(mark.encode()))
    for line in lines(source):
        line = line.rstrip().rstrip(separator)
        yield next(csv.reader([_WEIGHT.sub("", line) if separator == "\t" else line], delimiter=separator))


def _is_gmt(source: Source, rows: list[list[str]]) -> bool:
    """Enrichr calls its GMT files .txt. Their lines differ in length, or have nothing for a description."""
    if not rows or re.search(r"\.gmt(\.gz|\.txt)?$", source.name, re.IGNORECASE):
        return source.kind == "text"
    widths = [len(row) for row in rows if len(row) > 3]
    return 2 * len(widths) > len(rows) and (
        max(widths) > widths[0] + 1
        or len(set(widths)) > 3
        or all(_NO_DESCRIPTION.fullmatch(row[1]) for row in rows if len(row) > 1)
    )


def sets_of_table(table: pd.DataFrame, name: str) -> Named:
    """The headers say which column is which, or else the sets come first. A cell may list several genes."""
    table = table.loc[:, [label(header) != "" for header in table.columns]]  # R's and pandas' row numbers
    headers = list(map(label, table.columns))
    sets, genes = ([j for j, h in enumerate(headers) if kind.fullmatch(folded(h))] for kind in (_SET, _GENE))
    if len(headers) == 2:
        if not sets and not genes and (headers[0] in set(table.iloc[:, 0]) or re.search("[,;]", headers[1])):
            table = with_header(table, ["set", "gene"])
        sets, genes = ([1], [0]) if sets == [1] or genes == [0] else ([0], [1])
    if not sets or not genes:
        raise InputError(
            f"Cannot tell the sets and the genes among the columns of {name}: {listed(headers)}. Give a GMT file, "
            "or a table with the columns 'set' and 'gene'."
        )
    # Of several, names and symbols are what people read.
    first = min(sets, key=lambda j: "name" not in headers[j].lower())
    second = min(genes, key=lambda j: "symbol" not in headers[j].lower())
    names = table.iloc[:, first].map(label)
    members = table.iloc[:, second].map(label).groupby(names.mask(names == "").ffill().to_numpy(), sort=False)
    return ((str(key), re.split("[,;]", ",".join(cells))) for key, cells in members)
