"""A difference between the groups that is no change of expression, and that relabelling would hide.

A group that loses more of its low values seems higher in the genes near the detection limit. A noisier group
of counts seems lower on the log scale. Either bias is a gene's variance times a function of its level.
"""

from typing import NamedTuple

import numpy as np

from bayesfdr.data.contrast import Contrast, unchanged_centre

KNOTS = (0.01, 0.1, 0.3, 0.6, 0.9)  # quantiles of the level, closer where the bias lives
FEWEST_GENES = 100
NOTABLE = 0.005  # the mean square, in standard errors, that adds about 3% to the tail beyond t = 3.5


class Drift(NamedTuple):
    """The effect that an unchanged gene shows: a constant, plus its variance times a broken line."""

    knots: np.ndarray
    typical_variance: float
    coefficients: np.ndarray

    def basis(self, genes: Contrast, level: np.ndarray) -> np.ndarray:
        hats = np.array([np.interp(level, self.knots, heights) for heights in np.eye(len(self.knots))])
        return np.vstack([np.ones(len(level)), hats * genes.variance / self.typical_variance]).T

    def of(self, genes: Contrast, level: np.ndarray) -> np.ndarray:
        return self.basis(genes, level) @ self.coefficients


def fit(genes: Contrast, level: np.ndarray) -> Drift | None:
    """Fit the drift to the unchanged genes. None if it is too small to matter, or to tell from chance."""
    if len(level) < FEWEST_GENES:
        return None
    drift = Drift(np.quantile(level, KNOTS), float(np.median(genes.variance)), np.empty(0))
    basis = drift.basis(genes, level)
    coefficients = unchanged_centre(genes, basis)
    # A shift that the best-measured genes share is for normalisation to remove, or for the user to keep.
    best = level >= np.quantile(level, 0.75)
    coefficients[0] -= np.average(basis[best] @ coefficients, weights=genes.error[best] ** -2)
    by_chance = len(coefficients) / len(level)
    if np.mean((basis @ coefficients / genes.error) ** 2) < max(NOTABLE, 3 * by_chance):
        return None
    return drift._replace(coefficients=coefficients)
