"""The measurements: the matrix on its working scale and any further matrices, with a column for each sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesfdr.data import scale, sparse
from bayesfdr.data.merge import Merger
from bayesfdr.data.screening import single_cells
from bayesfdr.data.tables import Tables
from bayesfdr.errors import InputError, TooFewSamples
from bayesfdr.files import limits
from bayesfdr.files.matrix import Matrix, parse_matrix
from bayesfdr.files.readers import annotated
from bayesfdr.files.sheet import Sheet
from bayesfdr.notes import Notes, listed, quoted, recorded

type Matrices = dict[str, np.ndarray]

VALUES = ("log2", "linear", "counts", "proportions")
TOTAL = "total"
"""A further matrix of this name holds the trials behind each count or proportion."""


@dataclass(frozen=True)
class Reading:
    """The keywords of `experiment` that say how the values are read."""

    values: str
    layer: str | None
    gene_column: str | None
    gene_covariates: list[str]
    matrices: Mapping[str, Any] | None
    independent: bool


def measure(
    tables: Tables, reading: Reading, sheet: Sheet, merger: Merger | None, notes: Notes
) -> tuple[Matrix, np.ndarray, Matrices]:
    """Give the genes, and for the sheet's samples, once merged, the values and the further matrices."""
    matrix, values, merged = tables.take_matrix(), reading.values, merger is not None
    if not isinstance(matrix, pd.DataFrame):
        if merger and values == "counts" and not reading.matrices:
            matrix = sparse.summed(matrix, reading.layer, sheet, merger, notes)
            sheet, merger = merger.sheet, None
        else:
            matrix = annotated.matrix_of(matrix, reading.layer)
        notes.extend(recorded(matrix.attrs))
    limits.check_shape(len(matrix), matrix.shape[1], "The matrix")
    table = parse_matrix(
        matrix,
        sheet,
        gene_column=reading.gene_column,
        gene_covariates=reading.gene_covariates,
        small=values in ("log2", "proportions"),
        notes=notes,
    )
    del matrix
    if table.values.size > 10**6:
        pa.default_memory_pool().release_unused()
    if not merged and values != "proportions":
        single_cells.refuse(table.values, sheet.names, tables.samples, reading.independent)
    others = _further(reading.matrices, table, sheet, reading.gene_column)
    return table, *_convert(table, others, values, sheet, merger, notes)


def _further(
    frames: Mapping[str, Any] | None, table: Matrix, sheet: Sheet, gene_column: str | None
) -> Matrices:
    """Give each further matrix the rows and columns of `table`."""
    if not isinstance(frames, Mapping | None):
        raise InputError("matrices= takes a dict of DataFrames, such as {'total': coverage}.")
    found = {}
    for name, frame in (frames or {}).items():
        try:
            found[name] = _aligned(frame, table, sheet, gene_column)
        except InputError as error:
            raise InputError(f"In the further matrix {quoted(name)}: {error}") from None
    return found


def _aligned(frame: Any, table: Matrix, sheet: Sheet, gene_column: str | None) -> np.ndarray:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"It must be a DataFrame, not {type(frame).__name__}.")
    own = parse_matrix(frame, sheet, gene_column=gene_column, gene_covariates=[], small=False, notes=Notes())
    values = own.values
    if not np.array_equal(own.genes, table.genes):
        if not (ids := pd.Index(own.genes)).is_unique:
            raise InputError("Gene ids repeat, so give its rows the order of the main matrix.")
        if ((rows := ids.get_indexer(table.genes)) < 0).any():
            raise InputError(f"There is no row for {listed(table.genes[rows < 0])}. Add them.")
        values = values[rows]
    gaps = ~np.isfinite(values) & ~np.isnan(table.values)
    _refuse(gaps, table, sheet, "no number here, but one in the main matrix. Fill it in, or empty both.")
    return values


def _refuse(bad: np.ndarray, table: Matrix, sheet: Sheet, fault: str) -> None:
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"In sample {quoted(sheet.names[column])}, gene {quoted(table.genes[row])} has {fault}"
        )


def _convert(
    table: Matrix, others: Matrices, values: str, sheet: Sheet, merger: Merger | None, notes: Notes
) -> tuple[np.ndarray, Matrices]:
    """Check the values, turn them into log2, log2 odds or whole counts, and merge the samples."""
    matrix, total = table.values, others.get(TOTAL)
    trials = total is not None and values in ("counts", "proportions")
    if total is not None and trials:
        if values == "proportions" and np.fmax.reduce(matrix, axis=None) <= 1:
            matrix *= total
        _refuse(
            (matrix < 0) | (matrix > total),
            table,
            sheet,
            "a value below 0 or above its total. Give the successes, or with --values proportions their share.",
        )
        # Where there was no trial nothing was measured, and a merged sample loses nothing by it.
        others = others | {TOTAL: np.where(np.isnan(matrix), 0, total)}
        matrix = np.nan_to_num(np.rint(matrix) if values == "counts" else matrix)
    elif values == "proportions":
        fault = "a value outside 0 to 1. Divide percentages by 100, or give counts with their 'total'."
        _refuse((matrix < 0) | (matrix > 1), table, sheet, fault)
        matrix = _log_odds(matrix, notes)
    else:
        matrix = scale.convert(matrix, values, table.genes, sheet.names, notes)

    if merger:
        join = merger.summed if trials or values == "counts" else merger.averaged
        matrix, others = join(matrix), {name: join(other) for name, other in others.items()}
    if trials:
        total = others[TOTAL]
        if values == "proportions":
            matrix = np.log2((matrix + 0.5) / (total - matrix + 0.5))
        matrix[total == 0] = np.nan
    _refuse_empty(matrix, (merger.sheet if merger else sheet).names, reads=values == "counts" and not trials)
    return matrix, others


def _refuse_empty(matrix: np.ndarray, names: list[str], reads: bool) -> None:
    measured = matrix > 0 if reads else ~np.isnan(matrix)
    if empty := list(compress(names, ~measured.any(axis=0))):
        raise TooFewSamples(
            f"There is no {'count above zero' if reads else 'usable value'} in {listed(empty)}. "
            "Take empty samples out of the sheet. "
            "If the cells hold formulas, open the workbook and save it so that their results are stored."
        )


def _log_odds(proportions: np.ndarray, notes: Notes) -> np.ndarray:
    """A proportion of 0 or 1 has no odds, and takes those of half the least distance that any other keeps."""
    distance = np.minimum(proportions, 1 - proportions)
    margin = distance.min(where=distance > 0, initial=0.5) / 2
    if extreme := np.count_nonzero(distance == 0):
        notes.add("extreme proportions", count=extreme, margin=margin)
    odds = np.log2((1 - np.maximum(distance, margin)) / np.maximum(distance, margin))
    return np.copysign(odds, proportions - 0.5)
