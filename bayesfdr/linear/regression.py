r"""Generalised least squares for every gene at once.

.. math:: \hat\beta = (X^T V^{-1} X)^{-1} X^T V^{-1} y, \quad V = W^{-1} + \text{ratio} \cdot Z Z^T

:math:`Z` marks the subjects. They and the blocks are absorbed through their sums, as in Henderson's mixed-model
equations, so a gene costs a matrix only as large as its covariates and tested columns.
A first axis of length 1 stands for all genes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfdr.cores import in_parallel, slices
from bayesfdr.design import Design

PIECE = 1 << 18  # values that are worked on at a time
_RIDGE = 1e-11  # a gene whose missing values cost it rank gets one of its equally good fits
_ROUNDING = 1e-13  # relative to a gene's level, what is left of a constant gene


@dataclass(frozen=True)
class Fit:
    """What a test needs of each gene. ``unscaled`` is NaN where the effect cannot be estimated."""

    effect: np.ndarray  # (gene, coefficient)
    unscaled: np.ndarray  # (gene, coefficient, coefficient): the effect's covariance over the noise variance
    rss: np.ndarray
    df: np.ndarray
    level: np.ndarray  # the weighted mean

    @property
    def variance(self) -> np.ndarray:
        """The residual variance; NaN without residual degrees of freedom."""
        return self.rss / np.where(self.df > 0, self.df, np.nan)

    @property
    def explained(self) -> np.ndarray:
        """The sum of squares that the tested columns account for."""
        if self.effect.shape[1] == 1:  # the general form is slow
            return self.effect[:, 0] ** 2 / self.unscaled[:, 0, 0]
        return np.vecdot(self.effect, np.matvec(np.linalg.inv(self.unscaled), self.effect))

    @property
    def single(self) -> tuple[np.ndarray, np.ndarray]:
        """One effect and its unscaled variance. For several, a size whose t is the root of their F."""
        size = self.effect.shape[1]
        unscaled = np.einsum("gii->g", self.unscaled) / size
        return self.effect[:, 0] if size == 1 else np.sqrt(self.explained / size * unscaled), unscaled


class LeastSquares:
    """A design with ``weights`` (gene, sample), which are zero in missing values.

    ``ratio`` (gene) is the variance between subjects over that of a sample of weight 1.
    """

    def __init__(
        self, design: Design, weights: np.ndarray | None = None, ratio: np.ndarray | float = 1.0
    ) -> None:
        samples, tested = design.samples, design.hypothesis.columns
        self.design, self.ratio = design, ratio
        self.weights = weights = np.ones((1, samples)) if weights is None else np.atleast_2d(weights)
        if design.subject is None:
            codes = np.zeros(samples) if design.block is None else design.block
            others = np.empty((samples, 0)) if design.covariates is None else design.covariates
            others, self._prior = others - others.mean(axis=0), np.zeros((1, 1))
        else:
            codes, others, self._prior = design.subject, design.nuisance, 1 / np.reshape(ratio, (-1, 1))
        self._codes = np.unique(codes, return_inverse=True)[1]
        self._members = np.eye(self._codes.max() + 1)[self._codes]
        columns = np.column_stack([others, tested - tested.mean(axis=0)])
        self._units = np.sqrt((columns**2).mean(axis=0)) + 1e-100
        self._columns = x = columns / self._units
        self._tested = slice(others.shape[1], None)

        terms, groups = x.shape[1], self._members.shape[1]
        self._sizes = weights @ self._members
        self._shrink = 1 / np.where(self._sizes > 0, self._sizes + self._prior, np.inf)
        cross = weights @ (self._members[:, :, None] * x[:, None]).reshape(samples, -1)
        cross = cross.reshape(len(weights), groups, terms)
        self._means = cross * self._shrink[:, :, None]  # (gene, group, term)
        normal = np.empty((len(weights), terms, terms))
        for term in range(terms):
            normal[:, term] = weights @ (x * x[:, [term]])
        normal = normal - self._means.mT @ cross
        ridge = _RIDGE * weights.mean(axis=1)[:, None, None] + 1e-200
        self._inverse = 1 / (normal + ridge) if terms == 1 else np.linalg.inv(normal + ridge * np.eye(terms))
        self._lost = (
            np.einsum("gii->gi", self._inverse) * ridge[:, 0]
        )  # near 0 for a term that can be estimated

    def without_tested(self) -> "LeastSquares":
        """The same, under the null hypothesis."""
        return LeastSquares(self.design.untested, self.weights, self.ratio)

    @cached_property
    def df(self) -> np.ndarray:
        """The residual degrees of freedom."""
        blocks = (self._sizes > 0).sum(axis=1) * (self.design.subject is None)
        return (self.weights > 0).sum(axis=1) - blocks - (1 - self._lost).sum(axis=1).round()

    @cached_property
    def unscaled(self) -> np.ndarray:
        """As in `Fit`."""
        units, estimable = self._units[self._tested], (self._lost[:, self._tested] < 1e-4).all(axis=1)
        block = self._inverse[:, self._tested, self._tested] / np.outer(units, units)
        return np.where(estimable[:, None, None], block, np.nan)

    @property
    def log_determinant(self) -> np.ndarray:
        """The part of -2 times the restricted log likelihood that holds no values, as far as it follows ``ratio``."""
        return np.log1p(self._sizes / self._prior).sum(axis=1) - np.linalg.slogdet(self._inverse)[1]

    @property
    def freedom(self) -> np.ndarray:
        """One minus each value's leverage: its weighted squared residual, on average, over the noise variance."""
        x = self._columns - self._means[:, self._codes]
        leverage = self.weights * (self._shrink[:, self._codes] + np.vecdot(x @ self._inverse, x))
        return (self.weights > 0) - leverage

    def effect(self, values: np.ndarray) -> np.ndarray:
        """The coefficients of the tested columns alone, which are quicker to find than a whole `Fit`."""
        return self._solve(values)[2][:, self._tested] / self._units[self._tested]

    def subject_effects(self, noise: np.ndarray, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the part of each value's ``noise`` that its subject shares. ``sd`` (gene) is that within subjects."""
        mean = (noise * self.weights) @ self._members * self._shrink
        return (mean + sd[:, None] * np.sqrt(self._shrink) * rng.standard_normal(mean.shape))[:, self._codes]

    def _solve(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """The weighted mean, the values less that, the coefficients and the groups' own levels."""
        weights = self.weights
        complete = weights.all()
        values = values if complete else np.where(weights > 0, values, 0)
        level = _rows(values, weights[:, :, None])[:, 0] / (weights.sum(axis=1) + 1e-300)
        values = values - level[:, None]
        weighted = values * weights
        sums = weighted @ self._members
        coefficients = _rows(weighted @ self._columns - _rows(sums, self._means), self._inverse)
        return level, values, coefficients, sums * self._shrink - _rows(coefficients, self._means.mT)

    def solve(self, values: np.ndarray) -> tuple[Fit, np.ndarray]:
        """The fit, and the residuals times the roots of their weights."""
        level, residuals, coefficients, groups = self._solve(values)
        residuals -= coefficients @ self._columns.T
        residuals -= groups if groups.shape[1] == 1 else groups[:, self._codes]
        residuals *= np.sqrt(self.weights)
        rss = np.einsum("gs,gs->g", residuals, residuals) + np.einsum(
            "gb,gb->g", groups * self._prior, groups
        )
        effect = coefficients[:, self._tested]
        # Exact zeros let a statistic tell a constant gene, and one that the design fits exactly.
        effect = np.where(np.abs(effect) <= _ROUNDING * np.abs(level)[:, None], 0, effect)
        rounding = (_ROUNDING * level) ** 2 + (10 * _RIDGE) ** 2 * np.einsum("gi,gi->g", effect, effect)
        rss[rss <= self.weights.sum(axis=1) * rounding] = 0
        unscaled = np.broadcast_to(self.unscaled, (len(rss), *self.unscaled.shape[1:]))
        effect = effect / self._units[self._tested] + 0 * np.einsum("gii->gi", unscaled)
        return Fit(effect, unscaled, rss, np.broadcast_to(self.df, rss.shape), level), residuals

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """The fitted mean of every value, missing ones too, without the subjects' effects."""
        level, _, coefficients, groups = self._solve(values)
        mean = coefficients @ self._columns.T + level[:, None]
        return mean + groups[:, self._codes] if self.design.subject is None else mean

    def whitened(self, noise: np.ndarray) -> np.ndarray:
        """Noise made independent, and of one variance, across the samples."""
        return self._stretched(noise * np.sqrt(self.weights), -0.5)

    def coloured(self, white: np.ndarray) -> np.ndarray:
        """The inverse of `whitened`; zero in missing values."""
        return self._stretched(white, 0.5) / np.sqrt(np.where(self.weights > 0, self.weights, np.inf))

    def _stretched(self, noise: np.ndarray, power: float) -> np.ndarray:
        """Scale each subject's mean by a power of its variance."""
        if self.design.subject is None:
            return noise
        root = np.sqrt(self.weights)
        gain = ((1 + self._sizes / self._prior) ** power - 1) / np.maximum(self._sizes, 1e-300)
        return noise + root * ((noise * root) @ self._members * gain)[:, self._codes]


def _rows(vectors: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Each gene's vector times its matrix; in one product where all genes share the matrix."""
    return vectors @ matrices[0] if len(matrices) == 1 else np.einsum("gi,gij->gj", vectors, matrices)


def present_weights(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Weights (sample) or (gene, sample), with zeros in the missing values."""
    missing = np.isnan(values)
    return np.where(missing, 0.0, weights) if missing.any() else np.ones((1, values.shape[1])) * weights


def regress(values: np.ndarray, design: Design, weights: np.ndarray | float = 1.0, ratio: float = 1.0) -> Fit:
    """Fit every gene on its values that are present. The samples have these ``weights``."""

    def fit(rows: slice) -> Fit:
        return LeastSquares(design, present_weights(values[rows], weights), ratio).solve(values[rows])[0]

    parts = in_parallel(fit, slices(len(values), PIECE // design.samples))
    return joined(parts)


def joined(parts: list[Fit]) -> Fit:
    """The fits of several runs of genes, as one."""
    return Fit(
        *(np.concatenate(field) for field in zip(*(vars(part).values() for part in parts), strict=True))
    )
