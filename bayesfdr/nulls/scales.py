"""Between an experiment's values and complete, roughly normal ones: the samples' properties out, and back in."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from bayesfdr.adjust.detection import Detection, settled
from bayesfdr.data.view import Experiment
from bayesfdr.design import Design
from bayesfdr.linear.regression import LeastSquares, present_weights, regress
from bayesfdr.linear.values import LN2, PRIOR_COUNT, PRIOR_DF, counting_variance, filled, levels, log_counts
from bayesfdr.linear.working import Draw, Genes, Priors

_SMALL_COUNT = 8  # below this, rounding to a whole count is over a tenth of the counting noise
_BURN_IN, _SWEEPS = 20, 3  # of the Gibbs sampler for missing values: at the start, and for each resample
_EVIDENT = 9.0  # the F statistic at which an effect counts half in the fitted means: a t of 3


def evident(f: np.ndarray) -> np.ndarray:
    """The share of an effect that fitted means include, :math:`F^2 / (F^2 + 9^2)`: a smooth pretest estimator.

    An unchanged gene is then measured under the null, and a clearly changed one about its own means.
    """
    return f**2 / (f**2 + _EVIDENT**2)


class Scale(Protocol):
    """Some genes of one kind of data."""

    values: np.ndarray  # complete (gene, sample)
    weights: np.ndarray
    level: np.ndarray
    drawn_afresh: np.ndarray  # marks the genes that no roughly normal noise can stand for

    def priors(self, design: Design) -> Priors:
        """Learn the working model from these genes."""
        return Priors.learn(self.values, design, self.weights, self.level)

    def start(self, genes: Genes, rng: np.random.Generator) -> None:
        """Prepare whatever needs the working model."""
        return

    def latent(self, genes: Genes, rng: np.random.Generator) -> np.ndarray:
        """Draw complete values that the data could stand for."""
        ...

    def restored(
        self, draw: Draw, noise: np.ndarray, shift: np.ndarray | float, rng: np.random.Generator
    ) -> np.ndarray:
        """The data of unchanged genes that have this white noise, and a ``shift`` in log2."""
        ...


def of(experiment: Experiment, detection: Detection | None) -> Callable[[np.ndarray], Scale]:
    """A function from some of an experiment's rows to their scale."""
    expression, design, noise_level = experiment.expression, experiment.design, experiment.noise_level
    if experiment.depth is None:
        return lambda rows: Log2(expression[rows], noise_level, detection)
    depth, biological = np.broadcast_to(experiment.depth, expression.shape), _biological_variance(experiment)
    return lambda rows: Counts(expression[rows], depth[rows], noise_level, design, biological)


class Log2(Scale):
    """Log2 values. A missing one is drawn from below its sample's detection curve, by data augmentation."""

    def __init__(self, expression: np.ndarray, noise_level: np.ndarray, detection: Detection | None) -> None:
        self._expression, self._missing, self._detection = expression, np.isnan(expression), detection
        self.values = expression if detection is None else filled(expression)
        self.weights, self.level = noise_level[None] ** -2, levels(expression)
        self.drawn_afresh = np.zeros(len(expression), bool)

    def priors(self, design: Design) -> Priors:
        if self._detection is None:
            return super().priors(design)
        return settled(self._expression, design, self.weights, self._detection, learn=False)[1]

    def start(self, genes: Genes, rng: np.random.Generator) -> None:
        if self._detection is not None:
            self.values = self._detection.completed(self.values, self._missing, genes, _BURN_IN, rng)

    def latent(self, genes: Genes, rng: np.random.Generator) -> np.ndarray:
        if self._detection is None:
            return self.values
        return self._detection.completed(self.values, self._missing, genes, _SWEEPS, rng)

    def restored(
        self, draw: Draw, noise: np.ndarray, shift: np.ndarray | float, rng: np.random.Generator
    ) -> np.ndarray:
        return draw.baseline + shift + draw.coloured(noise)


class Counts(Scale):
    """Counts, as their distance from a fitted mean on the cube-root scale.

    There overdispersed counts are nearly normal (Wilson & Hilferty 1931), so noise can move between samples of
    different depths and noise levels, and comes back with the skew and the zeros that it should have in each. A small
    count stands for a range of noise, from which its randomised quantile residual is drawn (Dunn & Smyth 1996).
    """

    def __init__(
        self,
        counts: np.ndarray,
        depth: np.ndarray,
        noise_level: np.ndarray,
        design: Design,
        biological: float,
    ) -> None:
        logs = log_counts(counts, depth)
        self.level, self._depth, self._biological = levels(logs), depth, biological * noise_level**2
        fit = regress(logs, design, noise_level**-2)
        usual = biological + counting_variance(2**self.level)
        self._factor = ((fit.rss / usual + PRIOR_DF) / (fit.df + PRIOR_DF))[:, None]
        evidence = (np.nan_to_num(fit.explained) / fit.effect.shape[1] / usual)[:, None] / self._factor
        columns = design.adjusted
        effect = np.nan_to_num(fit.effect) * evident(evidence) @ columns.T

        mean = np.broadcast_to(self.level[:, None], counts.shape) + effect
        working = logs
        # Iteratively reweighted least squares. A tenth of a read keeps an empty block finite.
        for _ in range(4):
            weights = present_weights(counts, 1 / self._variance(depth * 2**mean))
            self._baseline = LeastSquares(design, weights).without_tested().fitted(working - effect)
            mean = self._baseline + effect
            working = mean + np.minimum((counts / depth + 0.1) * 2**-mean - 1, 3) / LN2

        expected = depth * 2**mean
        self.weights = 1 / self._variance(expected)

        def working_value(count: np.ndarray) -> np.ndarray:
            return mean + self._standardised(count, expected) / np.sqrt(self.weights)

        missing = np.isnan(counts)
        self.values = np.where(missing, mean, working_value(counts))
        self.drawn_afresh = ~(counts >= _SMALL_COUNT).any(axis=1)
        self._reads = np.nansum(counts[self.drawn_afresh], axis=1).astype(int)
        self._small = small = missing | (counts < _SMALL_COUNT)
        self._mean, self._sd = mean[small], self.weights[small] ** -0.5
        low, high = (ndtr(self._standardised(counts + half, expected)[small]) for half in (-0.5, 0.5))
        self._low, self._high = np.where(counts[small] > 0, low, 0), np.where(missing[small], 1, high)

    def _variance(self, expected: np.ndarray) -> np.ndarray:
        return self._biological + counting_variance(expected)

    def _root(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the cube root of a count over its expectation, and that root's sd for a variance factor of 1."""
        sd = LN2 / 3 * np.sqrt(self._variance(expected)) * expected / (expected + PRIOR_COUNT)
        return np.maximum(1 - self._factor * sd**2, 0.3), sd

    def _standardised(self, counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
        centre, sd = self._root(expected)
        return (np.cbrt((counts + PRIOR_COUNT) / (expected + PRIOR_COUNT)) - centre) / sd

    def latent(self, genes: Genes, rng: np.random.Generator) -> np.ndarray:
        values, z = self.values.copy(), ndtri(rng.uniform(self._low, self._high))
        values[self._small] = np.where(np.abs(z) < 5, self._mean + self._sd * z, values[self._small])
        return values

    def restored(
        self, draw: Draw, noise: np.ndarray, shift: np.ndarray | float, rng: np.random.Generator
    ) -> np.ndarray:
        expected = self._depth * 2 ** (self._baseline + shift)
        centre, sd = self._root(expected)
        root = centre + sd * draw.coloured(noise) * np.sqrt(self.weights)
        counts = np.rint(np.maximum((expected + PRIOR_COUNT) * root * root * root - PRIOR_COUNT, 0))
        if (sparse := self.drawn_afresh).any():  # their reads follow a gamma-multinomial law, given their sum
            shape = 1 / (LN2**2 * self._biological * self._factor[sparse])
            rate = expected[sparse] * (rng.gamma(shape, 1 / shape) + 1e-12)
            counts[sparse] = rng.multinomial(self._reads, rate / rate.sum(axis=1, keepdims=True))
        return counts


def _biological_variance(experiment: Experiment) -> float:
    """The usual variance of a log2 count beyond that of counting. A tenth of the whole is taken to be so."""
    values = experiment.well_measured
    fit = regress(values if len(values) else experiment.log2, experiment.design)
    total = np.median(fit.variance[fit.df > 0])
    return float(max(total - np.median(counting_variance(2**fit.level)), total / 10, 1e-6))
