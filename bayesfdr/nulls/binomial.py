"""Successes out of totals as roughly normal values. Every null gene keeps the totals of its real one."""

from collections.abc import Callable
from itertools import count

import numpy as np
from scipy.special import betainc, betaincinv, betaln, ndtr, ndtri

from bayesfdr.data.view import Experiment, to_log2
from bayesfdr.linear.logistic import Trials, common_overdispersion, probability
from bayesfdr.linear.values import LN2
from bayesfdr.linear.working import Draw, Genes
from bayesfdr.nulls.scales import Scale, evident

_MANY = 50  # expected of the rarer outcome, from which a beta distribution stands for the beta-binomial
_EDGE = 1e-12  # of a probability that is turned into a normal score


class BetaBinomial:
    """The distribution of the successes in each value, given its log2 ``odds`` and overdispersion ``rho``."""

    def __init__(self, total: np.ndarray, odds: np.ndarray, rho: np.ndarray) -> None:
        # All is worked out for the rarer outcome, whose sums are short.
        self._total, self._sign, p = total, np.where(odds > 0, -1, 1), probability(-np.abs(odds))
        self._summed = summed = total * p < _MANY
        size = np.where(summed, 1 / rho, total / (1 + (total - 1) * rho)) - 1
        self._shapes = size * p, size * (1 - p)
        n, a, b = self._parameters = total[summed], *(shape[summed] for shape in self._shapes)
        self._first = np.exp(betaln(a, n + b) - betaln(a, b))

    def _rarer(self, successes: np.ndarray) -> np.ndarray:
        return np.where(self._sign > 0, successes, self._total - successes)

    def _sum(self, until: Callable[[int, np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Add up probabilities from 0 ``until(k, cdf, which)``, and give that k with the cdf below it and at it."""
        (n, a, b), mass, cdf = self._parameters, self._first, self._first
        out, which = np.empty((3, len(n))), np.arange(len(n))
        for k in count():
            out[0, which], out[1, which], out[2, which] = k, cdf - mass, cdf
            if not len(going := np.flatnonzero(~until(k, cdf, which) & (k < n))):
                break
            which, n, a, b, mass, cdf = (each[going] for each in (which, n, a, b, mass, cdf))
            mass = mass * (n - k) * (k + a) / ((k + 1) * (n - k - 1 + b))
            cdf = cdf + mass
        return out

    def interval(self, successes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of fewer successes than these, and of no more."""
        rarer, summed, ends = self._rarer(successes), self._summed, np.empty((2, *successes.shape))
        wanted, (a, b) = rarer[summed], (shape[~summed] for shape in self._shapes)
        ends[:, summed] = self._sum(lambda k, _, which: k >= wanted[which])[1:]
        ends[:, ~summed] = betainc(
            a, b, ((rarer[~summed] + [[-0.5], [0.5]]) / self._total[~summed]).clip(0, 1)
        )
        low, high = np.where(self._sign > 0, ends, 1 - ends[::-1]).clip(_EDGE, 1 - _EDGE)
        return low, np.maximum(low, high)

    def quantile(self, z: np.ndarray) -> np.ndarray:
        """The successes that have these normal scores."""
        chance, summed, rarer = ndtr(self._sign * z).clip(max=1 - 1e-9), self._summed, np.empty(z.shape)
        wanted, (a, b) = chance[summed], (shape[~summed] for shape in self._shapes)
        rarer[summed] = self._sum(lambda _, cdf, which: cdf >= wanted[which])[0]
        rarer[~summed] = np.rint(betaincinv(a, b, chance[~summed]) * self._total[~summed])
        return self._rarer(rarer)


class Binomial(Scale):
    """Randomised quantile residuals (Dunn & Smyth 1996) under each gene's beta-binomial fit.

    Noise can then move between samples of any coverage, and comes back as successes out of each one's own total.
    """

    def __init__(self, experiment: Experiment, trials: Trials, rho: float) -> None:
        self._counts, self._total, noise = experiment.counts, np.rint(trials.total), experiment.noise_level**2
        full, self._baseline = (trials.fit(rho * noise, tested=tested) for tested in (True, False))
        self._rho = (trials.overdispersions(full, rho * noise) * noise / noise.mean()).clip(max=0.95)
        worth, p = trials.worth(self._rho), probability(self._baseline)
        squares = worth * (probability(full) - p) ** 2 / (p * (1 - p))
        evidence = squares.sum(axis=1, keepdims=True) / trials.design.hypothesis.size
        self._odds = self._baseline + (full - self._baseline) * evident(evidence)

        p = probability(self._odds)
        self.weights, self.level = np.maximum(worth, 1) * p * (1 - p) * LN2**2, self._baseline.mean(axis=1)
        self._interval = BetaBinomial(self._total, self._odds, self._rho).interval(np.rint(trials.successes))
        self._unchanged = BetaBinomial(self._total, self._baseline, self._rho)
        self.values, self.drawn_afresh = self._drawn(np.random.default_rng(0)), np.zeros(len(p), bool)

    def _drawn(self, rng: np.random.Generator) -> np.ndarray:
        return self._odds + ndtri(rng.uniform(*self._interval)) / np.sqrt(self.weights)

    def latent(self, genes: Genes, rng: np.random.Generator) -> np.ndarray:
        return self._drawn(rng)

    def restored(
        self, draw: Draw, noise: np.ndarray, shift: np.ndarray | float, rng: np.random.Generator
    ) -> np.ndarray:
        law = (
            BetaBinomial(self._total, self._baseline + shift, self._rho) if np.any(shift) else self._unchanged
        )
        successes = np.where(
            self._total > 0, law.quantile(draw.coloured(noise) * np.sqrt(self.weights)), np.nan
        )
        return successes if self._counts else to_log2(successes, 1, self._total)


def of(experiment: Experiment, total: np.ndarray) -> Callable[[np.ndarray], Scale]:
    """A function from some of an experiment's rows to their scale."""
    logits, design = experiment.log2, experiment.design
    rho = common_overdispersion(logits, total, design)
    return lambda rows: Binomial(experiment, Trials.of(logits[rows], total[rows], design), rho)
