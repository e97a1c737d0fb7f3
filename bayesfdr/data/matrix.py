"""The matrix: gene ids, the samples' numbers and the annotation columns, taken from one table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesfdr.data.cells import label
from bayesfdr.data.notes import Notes, listed
from bayesfdr.data.sheet import Sheet, find_column, locate_samples


@dataclass(frozen=True)
class Matrix:
    """One row for each row of the input. `values` is (gene, sample), and the caller's to overwrite."""

    genes: np.ndarray
    values: np.ndarray
    annotations: dict[str, np.ndarray]
    gene_covariates: dict[str, np.ndarray]


def parse_matrix(
    frame: pd.DataFrame, sheet: Sheet, gene_column: str | None, gene_covariates: Sequence[str], notes: Notes
) -> Matrix:
    """Split a table into ids, numbers in the sheet's order, and annotations."""
    headers = [label(header) for header in frame.columns]
    found = locate_samples(sheet, headers, notes)
    values = np.array(frame.iloc[:, [found[name] for name in sheet.names]], dtype=float, order="C")
    return Matrix(np.array([label(gene) for gene in frame.index.tolist()], dtype=object), values, {}, {})
