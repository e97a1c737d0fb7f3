"""Between an experiment's cells and complete, roughly normal values: the samples' properties out, and back in."""

from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from bayesfdr.adjust.detection import Detection, filled
from bayesfdr.design import Design
from bayesfdr.linear.regression import LeastSquares, present_weights, regress
from bayesfdr.linear.values import PRIOR_COUNT, counting_variance, levels, log_counts
from bayesfdr.linear.working import Draw, Genes

_LN2 = np.log(2)
_SMALL_COUNT = 8  # below this a count stands for a range of noise that is wide enough to matter
_LEANS = (0, 0, 0, -3, -1.5, 1.5, 3)  # log ratios; the first is no lean
_BURN_IN, _SWEEPS = 20, 3


class Scale(Protocol):
    """Some genes of one kind of data."""

    values: np.ndarray  # complete (gene, sample)
    weights: np.ndarray
    level: np.ndarray

    def start(self, genes: Genes, rng: np.random.Generator) -> None:
        """Prepare whatever needs the working model."""
        return

    def latent(self, genes: Genes, rng: np.random.Generator) -> np.ndarray:
        """Draw complete values that the cells could stand for."""
        ...

    def restored(
        self,
        draw: Draw,
        noise: np.ndarray,
        shift: np.ndarray | float,
        weight: np.ndarray | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """The cells of unchanged genes that have this whitened noise, and a ``shift`` in log2.

        Genes that no roughly normal noise can stand for are drawn afresh, and get another ``weight`` in place.
        """
        ...


class Log2(Scale):
    """Log2 values. A missing one is drawn from below its sample's detection curve."""

    def __init__(self, expression: np.ndarray, noise_level: np.ndarray, detection: Detection | None) -> None:
        self._missing, self._detection = np.isnan(expression), detection
        self.values = expression if detection is None else filled(expression)
        self.weights, self.level = noise_level[None] ** -2, levels(expression)

    def start(self, genes: Genes, rng: np.random.Generator) -> None:
        if self._detection is not None:
            self.values = self._detection.completed(self.values, self._missing, genes, _BURN_IN, rng)

    def latent(self, genes: Genes, rng: np.random.Generator) -> np.ndarray:
        if self._detection is None:
            return self.values
        return self._detection.completed(self.values, self._missing, genes, _SWEEPS, rng)

    def restored(
        self,
        draw: Draw,
        noise: np.ndarray,
        shift: np.ndarray | float,
        weight: np.ndarray | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        return draw.baseline + shift + draw.model.coloured(noise)


class Counts(Scale):
    """Counts, as their distance from a fitted mean on the cube-root scale.

    There overdispersed counts are nearly normal (Wilson & Hilferty 1931), so noise can move between samples of
    different depths and noise levels, and comes back with the skew and the zeros that it should have in each.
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
        self._factor = ((fit.rss / usual + 4) / (fit.df + 4))[:, None]
        # The mean includes an effect as far as that is evident, so an unchanged gene is measured under the null.
        evidence = (np.nan_to_num(fit.explained) / fit.effect.shape[1] / usual)[:, None] / self._factor
        columns = design.hypothesis.columns - design.hypothesis.columns.mean(axis=0)
        effect = np.nan_to_num(fit.effect) * evidence**2 / (evidence**2 + 81) @ columns.T

        mean = np.broadcast_to(self.level[:, None], counts.shape) + effect
        working = logs
        for _ in range(4):  # quasi-likelihood; the tenth of a read keeps an empty block finite
            weights = present_weights(counts, 1 / self._variance(depth * 2**mean))
            self._baseline = LeastSquares(design, weights).without_tested().fitted(working - effect)
            mean = self._baseline + effect
            working = mean + np.minimum((counts / depth + 0.1) * 2**-mean - 1, 3) / _LN2

        expected = depth * 2**mean
        self.weights = 1 / self._variance(expected)

        def working_value(count: np.ndarray) -> np.ndarray:
            return mean + self._standardised(count, expected) / np.sqrt(self.weights)

        missing = np.isnan(counts)
        self.values = np.where(missing, mean, working_value(counts))
        self._sparse = ~(counts >= _SMALL_COUNT).any(axis=1)
        self._reads = np.nansum(counts[self._sparse], axis=1).astype(int)
        self._leans = np.exp(np.outer(_LEANS, columns[:, 0] / np.ptp(columns[:, 0])))
        self._small = small = missing | (counts < _SMALL_COUNT)
        self._mean, self._sd = mean[small], self.weights[small] ** -0.5
        low, high = (ndtr(self._standardised(counts + half, expected)[small]) for half in (-0.5, 0.5))
        self._low, self._high = np.where(counts[small] > 0, low, 0), np.where(missing[small], 1, high)

    def _variance(self, expected: np.ndarray) -> np.ndarray:
        return self._biological + counting_variance(expected)

    def _root(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the cube root of a count over its expectation, and that root's sd for a variance factor of 1."""
        sd = _LN2 / 3 * np.sqrt(self._variance(expected)) * expected / (expected + PRIOR_COUNT)
        return np.maximum(1 - self._factor * sd**2, 0.3), sd

    def _standardised(self, counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
        centre, sd = self._root(expected)
        return (np.cbrt((counts + PRIOR_COUNT) / (expected + PRIOR_COUNT)) - centre) / sd

    def latent(self, genes: Genes, rng: np.random.Generator) -> np.ndarray:
        values, z = self.values.copy(), ndtri(rng.uniform(self._low, self._high))
        values[self._small] = np.where(np.abs(z) < 5, self._mean + self._sd * z, values[self._small])
        return values

    def restored(
        self,
        draw: Draw,
        noise: np.ndarray,
        shift: np.ndarray | float,
        weight: np.ndarray | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        expected = self._depth * 2 ** (self._baseline + shift)
        centre, sd = self._root(expected)
        root = centre + sd * draw.model.coloured(noise) * np.sqrt(self.weights)
        cells = np.rint(np.maximum((expected + PRIOR_COUNT) * root * root * root - PRIOR_COUNT, 0))
        if self._sparse.any():
            cells[self._sparse] = self._dealt(expected[self._sparse], weight, rng)
        return cells

    def _dealt(self, expected: np.ndarray, weight: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """A gene of a few reads has them dealt out again, with each sample's chance following its depth.

        If they have a ``weight`` to undo it, some deals lean along the first tested column, to fill the tail.
        """
        shape = 1 / (_LN2**2 * self._biological * self._factor[self._sparse])
        leans = self._leans[:1] if weight is None else self._leans
        chance = expected * (rng.gamma(shape, 1 / shape) + 1e-12) * leans[:, None]
        chance /= chance.sum(axis=2, keepdims=True)
        genes = np.arange(len(expected))
        dealt = rng.multinomial(self._reads, chance[rng.integers(len(chance), size=len(genes)), genes])
        if weight is not None:
            weight[self._sparse] = len(chance) * softmax((dealt * np.log(chance)).sum(axis=2), axis=0)[0]
        return dealt


def biological_variance(counts: np.ndarray, depth: np.ndarray, design: Design) -> float:
    """The usual variance of a log2 count beyond that of counting, from the upper half of the genes."""
    fit = regress(log_counts(counts, depth), design)
    upper = (fit.level >= np.median(fit.level)) & (fit.df > 0)
    total = np.median(fit.variance[upper])
    return float(max(total - np.median(counting_variance(2 ** fit.level[upper])), total / 10, 1e-6))
