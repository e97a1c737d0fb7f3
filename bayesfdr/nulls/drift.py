"""A difference between the groups that is no change of expression, and that relabelling would hide.

A group that loses more of its low values seems higher in the genes near the detection limit. A noisier group
of counts seems lower on the log scale. Either bias grows with a gene's variance, and falls with its level.
"""

from typing import NamedTuple

import numpy as np

from bayesfdr.data.contrast import Contrast, levels, unchanged_centre

KNOTS = (0.01, 0.1, 0.3, 0.6, 0.9)  # quantiles of the level, closer where the bias lives
FEWEST_GENES = 100
NOTABLE = 0.005  # the mean square, in standard errors, that adds about 3% to the tail beyond t = 3.5
# Cutting off the lowest share m of a normal raises its mean by at most about 2 m sds. The sd of what is left
# understates the true one, hence more.
RISE_PER_MISSING = 3.0


class Causes(NamedTuple):
    """How much drift the experiment can explain. Any more is taken for real change."""

    missing: float  # the share of all cells
    lopsidedness: float  # the difference in the groups' missing shares times their sds, over `missing`
    log_bias: float  # the difference between the groups' mean log counts, for each unit of variance

    @classmethod
    def among(cls, values: np.ndarray, second: np.ndarray, spread: np.ndarray, *, counts: bool) -> "Causes":
        """Measure them on log2 values (gene, sample), where ``second`` marks one of the groups."""

        def difference(by_sample: np.ndarray) -> float:
            return abs(by_sample[second].mean() - by_sample[~second].mean())

        missing = np.isnan(values).mean(axis=0)
        lopsidedness = difference(missing * spread) / missing.mean() if missing.any() else 0.0
        return cls(missing.mean(), lopsidedness, counts * np.log(2) / 2 * difference(spread**2))


class Drift(NamedTuple):
    """The effect that an unchanged gene shows.

    It is a constant, plus the gene's variance times a broken line in its level, plus its sd times a curve in its
    share of missing cells, all within what the causes can explain.
    """

    causes: Causes
    knots: np.ndarray
    typical_variance: float
    coefficients: np.ndarray

    def basis(self, genes: Contrast, values: np.ndarray) -> np.ndarray:
        level, missing = levels(values), np.isnan(values).mean(axis=1)
        hats = np.array([np.interp(level, self.knots, heights) for heights in np.eye(len(self.knots))])
        sd = np.sqrt(genes.variance / self.typical_variance)
        return np.vstack([np.ones(len(level)), hats * sd**2, sd * np.sqrt(missing), sd * missing]).T

    def of(self, genes: Contrast, values: np.ndarray) -> np.ndarray:
        missing = np.maximum(np.isnan(values).mean(axis=1), self.causes.missing)
        limit = RISE_PER_MISSING * self.causes.lopsidedness * missing * np.sqrt(genes.variance)
        # Normalisation levels the typical gene, and so hands its bias to the quiet ones.
        limit += self.causes.log_bias * np.maximum(genes.variance, self.typical_variance)
        return np.clip(self.basis(genes, values) @ self.coefficients, -limit, limit)


def fit(genes: Contrast, values: np.ndarray, causes: Causes) -> Drift | None:
    """Fit the drift to the unchanged genes. None if it is too small to matter, or to tell from chance."""
    if len(values) < FEWEST_GENES or not (causes.lopsidedness or causes.log_bias):
        return None
    drift = Drift(causes, np.quantile(levels(values), KNOTS), float(np.median(genes.variance)), np.empty(0))
    drift = drift._replace(coefficients=unchanged_centre(genes, drift.basis(genes, values)))
    by_chance = len(drift.coefficients) / len(values)
    return (
        drift if np.mean((drift.of(genes, values) / genes.error) ** 2) > max(NOTABLE, 3 * by_chance) else None
    )
