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


class Drift(NamedTuple):
    """The effect that an unchanged gene shows.

    It is a constant, plus the gene's variance times a broken line in its level, plus its sd times a curve in its
    share of missing cells.
    """

    knots: np.ndarray
    typical_variance: float
    coefficients: np.ndarray

    def basis(self, genes: Contrast, values: np.ndarray) -> np.ndarray:
        level, missing = levels(values), np.isnan(values).mean(axis=1)
        hats = np.array([np.interp(level, self.knots, heights) for heights in np.eye(len(self.knots))])
        variance = genes.variance / self.typical_variance
        return np.vstack(
            [np.ones(len(level)), hats * variance, np.sqrt(variance * missing), np.sqrt(variance) * missing]
        ).T

    def of(self, genes: Contrast, values: np.ndarray) -> np.ndarray:
        return self.basis(genes, values) @ self.coefficients


def fit(genes: Contrast, values: np.ndarray, *, levelled: bool) -> Drift | None:
    """Fit the drift to the unchanged genes. None if it is too small to matter, or to tell from chance.

    Unless the samples were ``levelled`` by normalisation, a shift that all genes share may be real, and is no drift.
    """
    if len(values) < FEWEST_GENES:
        return None
    level = levels(values)
    drift = Drift(np.quantile(level, KNOTS), float(np.median(genes.variance)), np.empty(0))
    basis = drift.basis(genes, values)
    coefficients = unchanged_centre(genes, basis)
    if not levelled:
        best = level >= drift.knots[-1]
        coefficients[0] -= np.average(basis[best] @ coefficients, weights=genes.error[best] ** -2)
    by_chance = len(coefficients) / len(level)
    if np.mean((basis @ coefficients / genes.error) ** 2) < max(NOTABLE, 3 * by_chance):
        return None
    return drift._replace(coefficients=coefficients)
