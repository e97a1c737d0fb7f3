"""The scaled inverse chi-squared prior on gene variances, fitted by moments as in Smyth (2004)."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from bayesfdr.errors import InputError
from bayesfdr.linear.regression import Fit


class VariancePrior(NamedTuple):
    """Prior degrees of freedom, a spline for the log prior variance in a gene's level, and the data's total df."""

    df: float
    knots: np.ndarray
    coefficients: np.ndarray
    pooled_df: float

    def scale(self, level: np.ndarray) -> np.ndarray:
        """The prior variance of genes at these levels."""
        return np.exp(_natural_spline(level, self.knots) @ self.coefficients)

    def variance(self, fit: Fit) -> np.ndarray:
        r"""Each gene's moderated variance, :math:`(d_0 s_0^2 + \text{rss}) / (d_0 + d)`."""
        if np.isinf(self.df):
            return self.scale(fit.level)
        with np.errstate(invalid="ignore"):
            return (self.df * self.scale(fit.level) + fit.rss) / (self.df + fit.df)

    def total_df(self, fit: Fit) -> np.ndarray:
        """The degrees of freedom of each gene's moderated t."""
        return np.minimum(self.df + fit.df, self.pooled_df)


def floored(variance: np.ndarray) -> np.ndarray:
    """Variances kept away from zero, so that they have logarithms."""
    return np.maximum(variance, 1e-5 * (np.nanmedian(variance) or 1))


def _inverse_trigamma(target: float) -> float:
    # Newton's method on 1 / trigamma, which is convex and nearly linear, so it descends without overshoot.
    x = 0.5 + 1 / target
    for _ in range(100):
        value = polygamma(1, x)
        step = value * (1 - value / target) / polygamma(2, x)
        x += step
        if -step < 1e-10 * x:
            break
    return float(x)


def _natural_spline(level: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A natural cubic spline basis, which is linear beyond its knots. With one knot it is a constant."""
    if len(knots) == 1:
        return np.ones((len(level), 1))
    x, knots = ((at - knots[0]) / np.ptp(knots) for at in (level[:, None], knots))
    beyond = np.maximum(x - knots, 0)
    cubes = beyond * beyond * beyond
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.hstack([np.ones_like(x), x, bends[:, :-1] - bends[:, -1:]])


def fit_prior(fit: Fit, *, trend: bool) -> VariancePrior:
    r"""Match the mean and the variance of the log variances. With ``trend`` the mean follows the level.

    .. math:: \operatorname{var} \log s^2 = \psi'(d / 2) + \psi'(d_0 / 2), \quad
        E \log s^2 = \log s_0^2 + \psi(d / 2) - \psi(d_0 / 2) + \log(d_0 / d)
    """
    usable = fit.df > 0
    if not usable.any():
        raise InputError(
            "No gene has residual degrees of freedom. Add replicates, or leave out a block or a covariate."
        )
    variance, df, level = floored(fit.variance[usable]), fit.df[usable], fit.level[usable]
    genes, pooled_df = variance.size, float(df.sum())
    if genes == 1:
        return VariancePrior(0.0, level, np.log(variance), pooled_df)

    halves, index = np.unique(df / 2, return_inverse=True)
    logs = np.log(variance) + (np.log(halves) - digamma(halves))[index]
    columns = min(1 + (genes >= 3) + (genes >= 6) + (genes >= 30), np.unique(level).size) if trend else 1
    knots = np.unique(np.quantile(level, np.linspace(0, 1, columns)))
    terms = _natural_spline(level, knots)
    weights, _, rank, _ = np.linalg.lstsq(terms, logs)
    excess = np.sum((logs - terms @ weights) ** 2) / (genes - rank) - polygamma(1, halves)[index].mean()

    if excess <= 0 and columns == 1:
        return VariancePrior(np.inf, knots, np.log([variance.mean()]), pooled_df)
    half = _inverse_trigamma(excess) if excess > 0 else np.inf
    weights[0] += digamma(half) - np.log(half) if excess > 0 else 0
    return VariancePrior(2 * half, knots, weights, pooled_df)
