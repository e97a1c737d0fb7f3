"""A quick empirical Bayes fit of the contrast, free of any model. Normalisation and null data rest on it.

Values are log2, as (gene, sample) with NaN in missing cells. The last column of a design is the condition.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, zeta

from bayesfdr.cores import slices

BLOCK = 1 << 21  # numbers in one working array
TINY_VARIANCE = 1e-12
# The sizes of change that the mixture allows, in typical standard errors. Nothing smaller than 2 is offered:
# it could not be told from a shift of the unchanged genes.
SIZES = 2.0 ** np.arange(1, 6)
UNCHANGED_PRIOR = 10  # genes counted as unchanged before any is seen


class Regression(NamedTuple):
    """Weighted least squares for each gene. A first axis of length 1 stands for all genes."""

    coefficients: np.ndarray  # (gene, term)
    residuals: np.ndarray  # (gene, sample), over the sample's spread; zero in missing cells
    freedom: np.ndarray  # (gene, sample), one minus the leverage; zero in missing cells
    unscaled: np.ndarray  # (gene), the variance of the last coefficient over that of the noise


class Contrast(NamedTuple):
    """Each gene's effect, with its variance shrunk toward that of genes at the same level."""

    effect: np.ndarray
    error: np.ndarray  # standard error of the effect
    variance: np.ndarray  # of the noise, in a sample of spread 1
    df: np.ndarray


class Noise(NamedTuple):
    """What the genes share: each sample's relative sd, and an inverse-gamma prior on the variances."""

    spread: np.ndarray
    df: float
    scale: Callable[[np.ndarray], np.ndarray]  # of the gene's mean level


def levels(values: np.ndarray) -> np.ndarray:
    """Each gene's mean over the cells that are present."""
    means = values @ np.full(values.shape[1], 1 / values.shape[1])  # many times quicker than nanmean
    gaps = np.isnan(means)
    means[gaps] = np.nanmean(values[gaps], axis=1)
    return means


def evenly(order: np.ndarray, most: int) -> np.ndarray:
    """Take at most ``most`` entries, evenly spaced."""
    return order[:: -(-len(order) // most)]


def fullest(values: np.ndarray) -> np.ndarray:
    """Keep the rows with the fewest missing cells: a quarter or more, and 50 with a value in each sample."""
    present = ~np.isnan(values)
    gaps = values.shape[1] - present.sum(axis=1)
    if not gaps.any():
        return values
    wanted = np.minimum(present.sum(axis=0), 50)
    levels = np.unique(gaps[gaps >= np.quantile(gaps, 0.25, method="lower")])
    return values[
        gaps <= next(most for most in levels if (present[gaps <= most].sum(axis=0) >= wanted).all())
    ]


def regress(values: np.ndarray, design: np.ndarray, spread: np.ndarray) -> Regression:
    """Regress each gene on ``design``, using the cells present; sample j has the sd ``spread[j]``."""
    y, x = values / spread, design / spread[:, None]
    present = ~np.isnan(y)
    if present.all():
        solver = np.linalg.pinv(x)
        coefficients = y @ solver.T
        freedom = 1 - np.vecdot(x, solver.T)
        return Regression(coefficients, y - coefficients @ x.T, freedom[None], solver[-1:] @ solver[-1])

    def solve(rows: slice) -> tuple[np.ndarray, ...]:
        own = present[rows, :, None] * x
        # A gene that lacks a whole block has lost rank; the ridge picks one of its equally good fits.
        inverse = np.linalg.inv(own.mT @ own + 1e-8 * np.eye(x.shape[1]))
        solver = own @ inverse
        known = np.where(present[rows], y[rows], 0)
        coefficients = np.vecmat(known, solver)
        residuals = known - np.matvec(own, coefficients)
        return coefficients, residuals, present[rows] - np.vecdot(own, solver), inverse[:, -1, -1]

    return Regression(*map(np.concatenate, zip(*map(solve, slices(len(y), BLOCK // x.size)), strict=True)))


def group_spread(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Estimate each sample's sd from one ratio of the groups' variances, shared by all genes.

    Each gene's residuals count relative to its total sum of squares, which relabelling does not change.
    The ratio is therefore 1 for any exchangeable noise, however heavy its tails and however unequal the
    groups. It is taken to be 1 unless it is 2.5 standard errors away.
    """
    side = np.where(design[:, -1] > design[:, -1].mean(), 1.0, -1.0)
    groups = np.column_stack([side < 0, side > 0])
    log_ratio = 0.0
    for _ in range(20):
        fit = regress(values, design, np.exp(side * log_ratio / 4))
        squares = fit.residuals**2 @ groups
        total = squares.sum(axis=1) + fit.coefficients[:, -1] ** 2 / fit.unscaled
        shares = squares / np.maximum(total, TINY_VARIANCE)[:, None]
        freedom = np.broadcast_to(fit.freedom @ groups, shares.shape)
        expected = freedom / (freedom.sum(axis=1, keepdims=True) + 1)
        if expected.sum(axis=0).min() < 1e-6 or shares.sum() < 1e-6:
            return np.ones(len(side))  # a group without residuals says nothing of its noise
        step = np.diff(np.log((shares.sum(axis=0) + 1e-9) / expected.sum(axis=0))).item()
        log_ratio = float(np.clip(log_ratio + step, -6, 6))
        if abs(step) < 0.003:
            break
    error = np.sqrt((2 / freedom.sum(axis=0)).sum())
    return np.exp(side * log_ratio / 4 * (abs(log_ratio) > 2.5 * error))


def fit_noise(values: np.ndarray, design: np.ndarray, spread: np.ndarray) -> Noise:
    """Fit the prior on the variances to the moments of their logs, with a cubic trend in the level."""
    fit = regress(values, design, spread)
    df = np.broadcast_to(fit.freedom.sum(axis=1).round(), len(values))
    usable = df > 0
    if not usable.any():
        return Noise(spread, 4.0, np.ones_like)
    half, level = df[usable] / 2, levels(values)[usable]
    variance = np.vecdot(fit.residuals, fit.residuals)[usable] / df[usable]
    halves, which = np.unique(half, return_inverse=True)
    logs = np.log(np.maximum(variance, max(1e-5 * np.median(variance), TINY_VARIANCE)))
    logs += (np.log(halves) - digamma(halves))[which]
    low, high = np.quantile(level, [0.01, 0.99])

    def basis(at: np.ndarray) -> np.ndarray:
        return np.vander((np.clip(at, low, high) - low) / (high - low + 1e-9), 4 if len(logs) >= 100 else 1)

    terms = basis(level)
    weights = np.linalg.lstsq(terms, logs)[0]
    excess = np.var(logs - terms @ weights) - zeta(2, halves)[which].mean()
    shape = 0.5 + 1 / max(excess, 0.02)  # nearly the inverse of the trigamma function
    return Noise(spread, 2 * shape, lambda at: np.exp(basis(at) @ weights + digamma(shape)) / shape)


def moderate(values: np.ndarray, fit: Regression, noise: Noise) -> Contrast:
    """Combine each gene's regression with the prior."""
    df = np.broadcast_to(noise.df + fit.freedom.sum(axis=1).round(), len(values))
    prior = noise.df * noise.scale(levels(values))
    variance = (prior + np.vecdot(fit.residuals, fit.residuals)) / df
    return Contrast(fit.coefficients[:, -1], np.sqrt(variance * fit.unscaled), variance, df)


class Mixture(NamedTuple):
    """Effects as a spike at ``centre`` and, on each side, changes of doubling sizes with free weights."""

    centre: float | np.ndarray  # one for all genes, or one for each
    unit: float
    weights: np.ndarray

    def components(self, contrast: Contrast) -> tuple[np.ndarray, np.ndarray]:
        """Each component's density at each gene, and its log's slope in the centre. The spike is first."""
        means = self.unit * np.concatenate([[0], SIZES, -SIZES])[:, None]
        variance = contrast.error**2 + (means / 2) ** 2
        distance = contrast.effect - self.centre - means
        width = contrast.df * variance
        inverse = 1 / (width + distance * distance)
        density = (width * inverse) ** ((contrast.df + 1) / 2) / np.sqrt(variance)
        # A gene beyond every component belongs to the largest changes, not to the spike.
        density[[len(SIZES), -1]] += 1e-100
        return density, (contrast.df + 1) * distance * inverse

    def reweighted(self, density: np.ndarray, steps: int) -> "Mixture":
        """Take EM steps in the weights."""
        weights = self.weights
        for _ in range(steps):
            genes = weights * (density @ (1 / (weights @ density))) + 1e-9
            genes[0] += UNCHANGED_PRIOR
            weights = genes / genes.sum()
        return self._replace(weights=weights)

    def unchanged(self, contrast: Contrast) -> np.ndarray:
        """Each gene's probability of being unchanged."""
        density = self.components(contrast)[0]
        return self.weights[0] * density[0] / (self.weights @ density)


def _start(contrast: Contrast, centre: float) -> Mixture:
    weights = np.concatenate([[0.9], np.full(2 * len(SIZES), 0.05 / len(SIZES))])
    return Mixture(centre, float(np.median(contrast.error)), weights)


def fit_mixture(contrast: Contrast) -> Mixture:
    """Fit the weights, with the unchanged genes at zero."""
    mixture = _start(contrast, 0.0)
    return mixture.reweighted(mixture.components(contrast)[0], 30)


def unchanged_centre(contrast: Contrast, basis: np.ndarray) -> np.ndarray:
    """Find where the unchanged genes lie, allowing any share of the others to go either way.

    They lie at ``basis @ coefficients``, where the basis is (gene, term) and its first term is constant.
    """
    coefficients = np.zeros(basis.shape[1])
    coefficients[0] = np.median(contrast.effect)
    for _ in range(10):  # climb to the peak, which changed genes pull on less than they do on the median
        distance = contrast.effect - coefficients[0]
        pull = np.exp(-((distance / contrast.error) ** 2) / 2) / contrast.error**2
        coefficients[0] += pull @ distance / (pull.sum() + 1e-300)
    mixture = _start(contrast, coefficients[0])
    for _ in range(25):
        density, slopes = mixture.components(contrast)
        mixture = mixture.reweighted(density, 4)
        score = mixture.weights @ (density * slopes) / (mixture.weights @ density) * basis.T
        information = score @ score.T + np.eye(len(score)) / mixture.unit**2
        step = np.linalg.solve(information, score.sum(axis=1)).clip(-mixture.unit, mixture.unit)
        coefficients += step
        mixture = mixture._replace(centre=basis @ coefficients)
        if np.abs(step).max() < 1e-3 * mixture.unit:
            break
    return coefficients
