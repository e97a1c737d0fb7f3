"""The design: the terms that every gene has, the tested ones, and the samples that belong together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from bayesfdr.design.hypothesis import Hypothesis


@dataclass(frozen=True)
class Design:
    """A gene's mean is an intercept, a level for each block, slopes on ``covariates`` and the tested effect.

    ``block`` and ``subject`` number the samples' groups. A block's level is free, and a subject's is random.
    """

    hypothesis: Hypothesis
    block: np.ndarray | None = None
    covariates: np.ndarray | None = None  # (sample, covariate)
    subject: np.ndarray | None = None

    @classmethod
    def of(cls, data: xr.Dataset, threshold: float = 0.0) -> "Design":
        """The design of an experiment."""
        parts = (data.variables.get(name) for name in ("block", "covariates", "subject"))
        arrays = (None if part is None else part.transpose("sample", ...).values for part in parts)
        return cls(Hypothesis.of(data, threshold), *arrays)

    @property
    def samples(self) -> int:
        return len(self.hypothesis.columns)

    @cached_property
    def nuisance(self) -> np.ndarray:
        """Everything but the tested columns, as (sample, term) of full rank, in the order of `terms`."""
        matrix = terms(self.samples, self.block, self.covariates)
        return matrix[:, independent(matrix)]


def terms(samples: int, block: np.ndarray | None, covariates: np.ndarray | None) -> np.ndarray:
    """A column of ones, then a centred indicator for each block but the first, then the centred covariates."""
    columns = np.empty((samples, 0))
    if block is not None:
        columns = (block[:, None] == np.unique(block)[1:]).astype(float)
    if covariates is not None:
        columns = np.column_stack([columns, covariates])
    return np.column_stack([np.ones(samples), columns - columns.mean(axis=0)])


def independent(matrix: np.ndarray) -> np.ndarray:
    """Mark the columns that the ones before them do not explain (Gram-Schmidt)."""
    basis = np.zeros_like(matrix)
    keep = np.zeros(matrix.shape[1], dtype=bool)
    for j, column in enumerate(matrix.T):
        rest = column - basis @ (basis.T @ column)
        if (length := np.linalg.norm(rest)) > 1e-7 * np.linalg.norm(column):
            keep[j], basis[:, j] = True, rest / length
    return keep
