"""Checks and sums of an AnnData's counts, made while they are still sparse."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfdr.data import scale
from bayesfdr.data.merge import Merger
from bayesfdr.data.screening import single_cells
from bayesfdr.files.matching import locate_samples
from bayesfdr.files.numbers import labels
from bayesfdr.files.readers.annotated import as_matrix, dense, genes_of, layer_of
from bayesfdr.files.sheet import Sheet
from bayesfdr.notes import Notes


def refuse_cells(data: Any, layer: str | None, independent: bool) -> None:
    """Refuse single cells while they are still sparse."""
    single_cells.refuse(layer_of(data, layer).T, labels(data.obs_names).tolist(), data.obs, independent)


def summed(data: Any, layer: str | None, sheet: Sheet, merger: Merger, notes: Notes) -> pd.DataFrame:
    """Do as `matrix_of`, with a column for each merged sample. Sparse counts are never laid out by cell."""
    found = locate_samples(sheet, labels(data.obs_names).tolist(), notes)
    rows = np.array([found[name] for name in sheet.names])
    values = layer_of(data, layer)
    values = values.tocsr() if hasattr(values, "tocsr") else values
    # A sum of logged or scaled values would no longer show what it is made of.
    some = rows[:: 1 + len(rows) // 100]
    scale.check_counts(
        dense(values[some]).T, labels(genes_of(data, layer).index), labels(data.obs_names[some])
    )
    sums = [np.asarray(values[rows[part]].astype(float).sum(axis=0)).ravel() for part in merger.parts]
    return as_matrix(data, layer, np.array(sums), merger.sheet.names)
