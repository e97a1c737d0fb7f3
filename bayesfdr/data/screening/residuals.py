"""What a design leaves unexplained across the genes, and how much of that a further column would explain."""

from typing import NamedTuple

import numpy as np

from bayesfdr.design import Design
from bayesfdr.linear.regression import LeastSquares, present_weights
from bayesfdr.linear.values import levels, log_counts, well_measured

FEWEST_GENES = 50
MOST_GENES = 2000


def probe(expression: np.ndarray, counts: bool) -> np.ndarray | None:
    """The log2 values of some well measured genes, with the samples roughly levelled. None if they are too few."""
    values = expression[
        well_measured(expression, np.ones(expression.shape[1]) if counts else None, MOST_GENES)
    ]
    if len(values) < FEWEST_GENES or np.isnan(values).all(axis=0).any():
        return None
    values = log_counts(values, 1.0) if counts else values
    return values - np.nanmedian(values - levels(values)[:, None], axis=0)


class Share(NamedTuple):
    """How some further terms compare with what is left after them."""

    terms: int
    ratio: float  # of the two mean squares, over all genes; near 1 for terms that mean nothing
    excess: float  # the share of the variance that they explain, beyond what any such terms would
    p_value: float


class Residuals:
    """Each gene's residuals, scaled so that every gene counts alike and no noisy sample counts for more."""

    def __init__(self, values: np.ndarray, design: Design) -> None:
        design = design.within_subjects
        plain = LeastSquares(design)
        self.unweighted = self._scaled(values, design, 1.0)
        noise = np.mean(self.unweighted**2, axis=0) / np.maximum(plain.freedom[0], 1e-6) + 1e-12
        weights = np.minimum(1, np.median(noise) / noise).clip(1e-3)
        self.values = self._scaled(values, design, weights)
        self._model = LeastSquares(design, weights)
        self.df = int(plain.df[0])
        self._variance = np.sum(self.values**2)
        gram = self.values.T @ self.values if design.samples < len(values) else self.values @ self.values.T
        self._lopsided = self.df * np.sum(gram**2) / max(self._variance, 1e-12) ** 2 - 1

    @staticmethod
    def _scaled(values: np.ndarray, design: Design, weights: np.ndarray | float) -> np.ndarray:
        fit, residuals = LeastSquares(design, present_weights(values, weights)).solve(values)
        return residuals / np.sqrt(fit.rss + 0.1 * np.median(fit.rss) + 1e-12)[:, None]

    def _explained(self, columns: np.ndarray) -> tuple[int, float]:
        """The number of new terms among (term, sample), and the share of the variance that they explain."""
        rest = self._model.solve(columns)[1]
        _, sizes, directions = np.linalg.svd(rest, full_matrices=False)
        basis = directions[sizes > 1e-5]
        return len(basis), float(np.sum((self.values @ basis.T) ** 2) / max(self._variance, 1e-12))

    def share(self, columns: np.ndarray, after: np.ndarray | None = None) -> Share:
        """Judge the terms (term, sample), whose span holds that of `after`.

        The p-value is for directions drawn at random among the residuals. Their share has a known mean and
        variance, however the genes are correlated, and a beta distribution is matched to those.
        """
        from scipy.special import betaincc  # too slow to import before the input has been checked

        before, taken = (0, 0.0) if after is None else self._explained(after)
        terms, share = self._explained(columns)
        terms, df = terms - before, self.df - before
        if not 0 < terms < df or taken > 1 - 1e-9:
            return Share(0, 1.0, 0.0, 1.0)
        share, mean = np.clip((share - taken) / (1 - taken), 0, 1 - 1e-12), terms / df
        size = max((df - 1) * (df + 2) / (2 * max(self._lopsided, 1e-9)) - 1, 0.1)
        p_value = betaincc(mean * size, (1 - mean) * size, share)
        return Share(terms, share / mean * (1 - mean) / (1 - share), (share - mean) / (1 - mean), p_value)


def indicators(*columns: object) -> np.ndarray:
    """One row for each combination of the columns' cells, marking its samples."""
    codes = np.column_stack([np.unique(np.asarray(c), return_inverse=True)[1] for c in columns])
    codes = np.unique(codes, axis=0, return_inverse=True)[1]
    return (np.arange(codes.max() + 1)[:, None] == codes) * 1.0


def departing(values: np.ndarray, design: Design, columns: dict[str, np.ndarray]) -> list[str]:
    """The columns of numbers from whose slope, which the design has, the genes depart."""
    residuals = Residuals(values, design)
    shares = {name: residuals.share(indicators(numbers)) for name, numbers in columns.items()}
    return [
        name
        for name, share in shares.items()
        if share.ratio > 3 or (share.ratio > 1.1 and share.p_value < 0.01)
    ]
