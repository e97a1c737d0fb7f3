"""The design: the terms that every gene has, the tested ones, and the samples that belong together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from bayesfdr.design.hypothesis import Hypothesis


@dataclass(frozen=True)
class Design:
    """A gene's mean is an intercept, a level for each block, slopes on ``covariates`` and the tested effect.

    ``block`` and ``subject`` number the samples' groups. A block's level is free, and a subject's is random.
    ``condition`` numbers the combinations of whatever the question is about; see `cells`.
    """

    hypothesis: Hypothesis
    block: np.ndarray | None = None
    covariates: np.ndarray | None = None  # (sample, covariate)
    subject: np.ndarray | None = None
    condition: np.ndarray | None = None

    @classmethod
    def of(cls, data: xr.Dataset, threshold: float = 0.0) -> "Design":
        """The design of an experiment."""
        parts = (data.variables.get(name) for name in ("block", "covariates", "subject", "cell"))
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

    @cached_property
    def adjusted(self) -> np.ndarray:
        """What the nuisance terms leave of the tested columns. No reference level or origin changes its span."""
        columns = self.hypothesis.columns
        return columns - self.nuisance @ np.linalg.lstsq(self.nuisance, columns)[0]

    @cached_property
    def cells(self) -> np.ndarray:
        """Number the cells of the design: the sets of samples that were treated alike, whatever their blocks.

        Every contrast of one set of conditions has the same cells. Where a number differs in nearly every sample,
        only the factors divide them.
        """
        known = self.condition if self.hypothesis.groups is None else self.hypothesis.groups
        return renumbered(np.zeros(self.samples) if known is None else known)

    @cached_property
    def units(self) -> np.ndarray:
        """Number the independent units: the subjects, or else the samples."""
        return renumbered(np.arange(self.samples) if self.subject is None else self.subject)

    @cached_property
    def compared(self) -> np.ndarray:
        """Whether each sample's cell takes part: it has a hundredth or more of the highest cell's leverage."""
        tested = np.linalg.qr(self.adjusted)[0]
        leverage = np.bincount(self.cells, np.vecdot(tested, tested))
        return (leverage > leverage.max() / 100)[self.cells] | (self.hypothesis.groups is not None)

    @cached_property
    def untested(self) -> "Design":
        """The design under the null hypothesis."""
        return replace(self, hypothesis=Hypothesis(self.hypothesis.columns[:, :0]))

    @cached_property
    def within_subjects(self) -> "Design":
        """Give each subject a free level, so that what is left is independent if the design is right."""
        if self.subject is None:
            return self
        return replace(self, block=self.subject, covariates=self.nuisance[:, 1:], subject=None)

    @cached_property
    def omnibus(self) -> "Design":
        """The same model, with every difference between the cells tested. It is the same for each contrast."""
        members = np.eye(self.cells.max() + 1)[self.cells]

        def of_cells(columns: np.ndarray) -> np.ndarray:
            rest = columns - members @ np.linalg.lstsq(members, columns)[0]
            return np.abs(rest).max(axis=0) <= 1e-9 * np.abs(columns).max(axis=0)

        between = self.nuisance[:, 1:][:, of_cells(self.nuisance[:, 1:])]
        block, covariates = self.block, self.covariates
        if block is not None and of_cells(terms(self.samples, block, None)).all():
            block = None
        elif block is not None:  # a block that is one whole cell stays a block
            between = between[:, :0] if covariates is None else covariates[:, of_cells(covariates)]
        if covariates is not None:
            covariates = None if (same := of_cells(covariates)).all() else covariates[:, ~same]
        hypothesis = Hypothesis(np.column_stack([between, self.hypothesis.columns]))
        return replace(self, hypothesis=hypothesis, block=block, covariates=covariates, condition=self.cells)


def renumbered(*labels: np.ndarray) -> np.ndarray:
    """Number the combinations of some labels from 0, in the order in which they first occur."""
    seen: dict[tuple, int] = {}
    return np.array(
        [seen.setdefault(key, len(seen)) for key in zip(*(each.tolist() for each in labels), strict=True)]
    )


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
