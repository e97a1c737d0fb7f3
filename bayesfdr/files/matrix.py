"""The matrix: gene ids, the samples' numbers and the annotation columns, taken from one table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesfdr.errors import InputError
from bayesfdr.files.cells import MISSING, folded, is_number, label
from bayesfdr.files.matching import locate_samples, match_samples
from bayesfdr.files.numbers import as_text, labels, numbers
from bayesfdr.files.sheet import Sheet, find_column
from bayesfdr.notes import Notes, listed, quoted

# Headers as `folded` gives them; the most likely gene id comes first.
ID_HEADERS = ("geneid", "gene", "idref", "id", "probeid", "probe", "featureid", "feature", "proteinids")
ID_HEADERS_PATTERN = re.compile(
    r"(gene|probe|probeset|protein|feature|transcript|entrez|ensembl|tax).*ids?|entrez.*"
)
_UNNAMED = ("", "x", "unnamed0", "index", "row", "no")
_GENE_MEASURES = ("start", "end", "length", "genelength", "width", "gc")
_NUMERIC_ANNOTATIONS = ("chr", "chrom", "chromosome", *_GENE_MEASURES)

# The reads that HTSeq and STAR could not assign, which they list as if they were genes.
_HTSEQ = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
HTSEQ_ROWS = (*_HTSEQ, *(f"__{name}" for name in _HTSEQ))
STAR_ROWS = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
_TOTALS = ("total", "totals", "grandtotal", "sum", "mean", "average", "librarysize", "totalreads")
# Rows that describe the samples. Conditions coded 0 and 1 would come out as the best gene of all.
_SAMPLE_ROWS = ("condition", "group", "class", "label", "batch", "age", "sex")

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DAMAGED = (
    rf"(?i)^(\d\d?[-. ]+{_MONTH}(-\d+)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d( 00:00:00)?|\d\d?/\d\d?/\d\d(\d\d)?"
    r"|\d[.,]\d+e\+\d+)$"
)


@dataclass(frozen=True)
class Matrix:
    """One row for each gene of the input. `values` is (gene, sample), and the caller's to overwrite."""

    genes: np.ndarray
    values: np.ndarray
    annotations: dict[str, np.ndarray]
    gene_covariates: dict[str, np.ndarray]


def parse_matrix(
    frame: pd.DataFrame,
    sheet: Sheet,
    *,
    gene_column: str | None,
    gene_covariates: Sequence[str],
    small: bool,
    notes: Notes,
) -> Matrix:
    """Split a table into ids, numbers in the sheet's order, and annotations. `small` is as in `numbers`."""
    if frame.empty:
        raise InputError("The matrix has no rows of data. It needs a row for each gene below the header.")
    headers = [label(header) for header in frame.columns.tolist()]
    if not set(sheet.names) <= set(headers) and (turned := _transposed(frame, headers, sheet)) is not None:
        notes.add("transposed")
        frame, headers = turned, list(turned.columns)
    if not headers[-1] and _shifted(frame, headers, sheet):
        notes.add("shifted header")
        headers = ["", *headers[:-1]]
        frame = frame.set_axis(headers, axis=1)
    found = locate_samples(sheet, headers, notes)
    rest = sorted(set(range(len(headers))) - set(found.values()))

    if gene_column is None:
        id_column = _id_column(frame, headers, rest, notes)
    elif gene_column == frame.index.name:
        id_column = None
    else:
        id_column = find_column(headers, gene_column, "matrix", "--gene-column")
    ids = frame.index if id_column is None else frame.iloc[:, id_column]
    genes = labels(ids)

    def read(columns: list[int], small: bool) -> np.ndarray:
        return numbers(
            frame.iloc[:, columns],
            frame.attrs.get("decimal"),
            small=small,
            describe=lambda row: f"Data row {row + 1} of the matrix (gene {quoted(genes[row])})",
        )

    values = read([found[name] for name in sheet.names], small)
    gene_covariates = [*gene_covariates, *frame.attrs.get("gene_covariates", [])]
    described = {name: find_column(headers, name, "matrix", "--gene-covariate") for name in gene_covariates}
    covariates = {name: read([column], False)[:, 0] for name, column in described.items()}
    annotations = _annotations(frame, headers, [j for j in rest if j != id_column], described, notes)

    text = as_text(ids)
    if not (keep := _gene_rows(text, genes, values, notes)).all():
        if not keep.any():
            raise InputError(f"The matrix has no genes, only the rows {listed(genes)}.")
        genes, values, text = genes[keep], values[keep], text.filter(keep)
        annotations = {name: cells[keep] for name, cells in annotations.items()}
        covariates = {name: cells[keep] for name, cells in covariates.items()}
    _inspect_ids(text, notes)
    return Matrix(genes, values, annotations, covariates)


def holds_numbers(column: pd.Series) -> bool:
    """Tell whether most of a column's first filled cells are numbers."""
    if column.dtype.kind in "fiu":
        return True
    filled = (cell for cell in map(label, column.iloc[:200].tolist()) if cell.lower() not in MISSING)
    cells = list(islice(filled, 25))
    numeric = sum(is_number(cell) for cell in cells)
    return 2 * numeric > len(cells)


def _transposed(frame: pd.DataFrame, headers: list[str], sheet: Sheet) -> pd.DataFrame | None:
    """Turn the table if the samples are in its index or its first column of names, and not in its header."""
    if len(frame) > 10 * (len(sheet.names) + len(sheet.others)) + 1000:
        return None
    names = set(sheet.names)

    def share(side: list[str]) -> float:
        return len(names & match_samples(sheet, side).keys()) / len(names)

    # Each place for the names, under the position of the first gene's column.
    places = {0: frame.index}
    if isinstance(frame.index, pd.RangeIndex):
        numbered = len(headers) > 2 and folded(headers[0]) in _UNNAMED and _row_numbers(frame.iloc[:, 0])
        places = {j + 1: frame.iloc[:, j] for j in range(1 + numbered)}
    start = max(places, key=lambda j: share(list(labels(places[j]))))
    rows = list(labels(places[start]))
    if share(headers) >= 0.5 or share(rows) <= 0.5 or len(set(rows)) < len(rows) / 2:
        return None
    cells, genes = frame.iloc[:, start:], np.array(headers[start:], dtype=object)
    if all(dtype.kind in "fiu" for dtype in cells.dtypes):
        return pd.DataFrame(cells.to_numpy(dtype=float).T, index=pd.Index(genes, name="gene"), columns=rows)
    text = cells.to_numpy(dtype=object).T
    # A column of words, such as the condition, describes the samples and is no gene.
    words = [
        all(label(cell).lower() not in MISSING and not is_number(label(cell)) for cell in row) for row in text
    ]
    keep = ~np.array(words, dtype=bool)
    turned = pd.DataFrame(text[keep], index=pd.Index(genes[keep], name="gene"), columns=rows)
    turned.attrs = frame.attrs
    return turned


def _shifted(frame: pd.DataFrame, headers: list[str], sheet: Sheet) -> bool:
    """Tell whether the nameless last column is nameless because the header lacks a cell above the ids.

    A spreadsheet pads the short header of R's write.table at its end, so each name is one column too far left.
    """
    if 0 not in match_samples(sheet, headers).values() and folded(headers[0]) not in _GENE_MEASURES:
        return False
    if not isinstance(frame.index, pd.RangeIndex) or not holds_numbers(frame.iloc[:, -1]):
        return False
    if holds_numbers(frame.iloc[:, 0]):
        raise InputError(
            f"The matrix's last column has no header, and its first, {quoted(headers[0])}, may hold gene ids. "
            "If so, insert a cell at the start of the header; otherwise name the last column."
        )
    return True


def _id_column(frame: pd.DataFrame, headers: list[str], rest: list[int], notes: Notes) -> int | None:
    """Choose the column of gene ids among those that are not samples. None stands for the index."""
    index = frame.index
    if index.name is not None or index.dtype.kind not in "iu":
        return None
    folds = {j: folded(headers[j]) for j in rest}
    named = [j for header in ID_HEADERS for j in rest if folds[j] == header]
    if not isinstance(index, pd.RangeIndex) and not named:
        return None
    named += [j for j in rest if ID_HEADERS_PATTERN.fullmatch(folds[j])]
    filled = (j for j in rest if np.mean(labels(frame.iloc[:: 1 + len(frame) // 200, j]) != "") > 0.5)
    text = [j for j in filled if not holds_numbers(frame.iloc[:, j])]
    first = rest[:1] if rest[:1] == [0] else []
    if first and folds[0] in _UNNAMED and 1 in named + text and _row_numbers(frame.iloc[:, 0]):
        choice = 1
    elif first and (0 in named + text or folds[0] in _UNNAMED):
        return 0
    elif candidates := named + text + first:
        choice = candidates[0]
    else:
        notes.add("no ids")
        return None
    notes.add("id column", column=headers[choice])
    return choice


def _row_numbers(column: pd.Series) -> bool:
    """R and pandas number rows from 1 or 0, and keep those numbers when rows are filtered or sorted."""
    return bool(pc.all(pc.match_substring_regex(as_text(column), r"^(0|[1-9]\d{0,6})$")).as_py())


def _annotations(
    frame: pd.DataFrame, headers: list[str], columns: list[int], described: dict[str, int], notes: Notes
) -> dict[str, np.ndarray]:
    annotations: dict[str, np.ndarray] = {}
    dropped = []
    for j in columns:
        column, fold = frame.iloc[:, j], folded(headers[j])
        known = fold in _NUMERIC_ANNOTATIONS or fold in ID_HEADERS or ID_HEADERS_PATTERN.fullmatch(fold)
        if not (known or j in described.values()) and holds_numbers(column):
            dropped += [headers[j] or f"column {j + 1}"] if j or fold not in _UNNAMED else []
        elif (cells := labels(column)).astype(bool).any():
            name = re.sub(r"[/\s\x00-\x1f\x7f]", "_", headers[j])[:60] or f"column_{j + 1}"  # for netCDF
            annotations[f"{name}_{j + 1}" if name in annotations else name] = cells
    if dropped:
        notes.add("other columns", columns=dropped)
    return annotations


def _gene_rows(text: pa.Array, genes: np.ndarray, values: np.ndarray, notes: Notes) -> np.ndarray:
    """Mark the rows that are genes: not summaries, totals, traits of the samples or nameless and empty."""
    summary = np.array(
        pc.or_(
            pc.is_in(text, pa.array(HTSEQ_ROWS + STAR_ROWS, text.type)),
            pc.is_in(pc.ascii_lower(text), pa.array(_SAMPLE_ROWS, text.type)),
        )
    )
    summary[0] |= folded(genes[0]) in _TOTALS
    last = len(genes) - 1
    while last > 0 and folded(genes[last]) in _TOTALS:
        summary[last] = True
        last -= 1
    if last > 1 and not genes[last]:
        summary[last] = np.allclose(np.nansum(values[:last], axis=0), values[last], rtol=1e-4)
    if summary.any():
        notes.add("summary rows", ids=genes[summary])
    nameless = np.flatnonzero(genes == "")
    summary[nameless] |= np.isnan(values[nameless]).all(axis=1)
    return ~summary


def _inspect_ids(text: pa.Array, notes: Notes) -> None:
    named = text.filter(pc.not_equal(text, ""))
    if len(named) < len(text):
        notes.add("blank ids", count=len(text) - len(named))
    if len(pc.unique(named)) < len(named):
        repeated = [gene for gene, count in Counter(named.to_pylist()).items() if count > 1]
        notes.add("repeated ids", count=len(repeated), ids=repeated[:3])
    damaged = named.filter(pc.match_substring_regex(named, _DAMAGED)).to_pylist()
    # A date's serial number stands out only among ids that are otherwise words.
    digits = named.filter(pc.ascii_is_decimal(named))
    if 20 * len(digits) < len(named):
        damaged += [gene for gene in digits.to_pylist() if len(gene) == 5 and 36000 < int(gene) < 50000]
    if damaged:
        notes.add("damaged ids", count=len(damaged), ids=damaged[:3])
