"""Detection limits: how the chance that a value is seen rises with the value, in each sample.

As in proDA (Ahlmann-Eltze & Anders 2019) the curve is a normal distribution function, and here a share of the cells
is lost whatever their value. Missing values are drawn only in order to learn the curve and to make null data.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from bayesfdr.design import Design
from bayesfdr.linear.values import by_level, evenly, filled, levels
from bayesfdr.linear.working import Genes, Priors

VARIABLES = ("detection_limit", "detection_width", "missing_at_random")
MOST_CELLS = 60_000
_ROUNDS, _SWEEPS = 8, 4  # the priors are learned anew in each round


@dataclass(frozen=True)
class Detection:
    """By sample: P(seen | y) = (1 - ``at_random``) Phi((y - ``limit``) / ``width``)."""

    limit: np.ndarray
    width: np.ndarray
    at_random: np.ndarray

    @classmethod
    def by_chance(cls, values: np.ndarray) -> "Detection":
        """Flat curves, by which each sample loses its share of these values whatever their level."""
        lost = np.isnan(values).mean(axis=0)
        return cls(np.full(len(lost), -1e6), np.ones(len(lost)), lost)

    def chance(self, values: np.ndarray) -> np.ndarray:
        """The chance that each value is seen."""
        return (1 - self.at_random) * ndtr((values - self.limit) / self.width)

    def log_unseen(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log chance that a normal value is not seen, and its first two derivatives in the ``mean``."""
        spread = np.sqrt(variance + self.width**2)
        z = (self.limit - mean) / spread
        chance = self.at_random + (1 - self.at_random) * ndtr(z)
        first = -(1 - self.at_random) * np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * spread * chance)
        return np.log(chance), first, first * (z / spread - first)

    def unseen(
        self, mean: np.ndarray, sd: np.ndarray, sample: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw normal values, one for each entry of ``sample``, given that they were not seen."""
        limit, width, at_random = self.limit[sample], self.width[sample], self.at_random[sample]
        spread = np.hypot(sd, width)  # of the value less its own threshold
        log_low = log_ndtr((limit - mean) / spread)
        low = (1 - at_random) * np.exp(log_low)
        by_chance = rng.random(len(mean)) * (at_random + low) < at_random
        z = ndtri_exp(np.where(by_chance, 0, log_low) - rng.standard_exponential(len(mean)))
        return mean + sd * (sd * z + width * rng.standard_normal(len(mean))) / spread

    def completed(
        self, values: np.ndarray, missing: np.ndarray, genes: Genes, sweeps: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the ``missing`` cells of complete values again and again, in turn with the working model."""
        values, sample = values.copy(), np.nonzero(missing)[1]
        for _ in range(sweeps):
            mean, sd = genes.predictive(genes.draw(values, rng), rng)
            values[missing] = self.unseen(mean[missing], sd[missing], sample, rng)
        return values

    def improved(self, values: np.ndarray, missing: np.ndarray) -> "Detection":
        """One step of Fisher scoring on complete values: a limit for each sample, one width, one share at random."""
        z = (values - self.limit) / self.width
        chance = np.clip(self.chance(values), 1e-6, 1 - 1e-6)
        weight, rise = (
            1 / (chance * (1 - chance)),
            (1 - self.at_random) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi),
        )
        # The slopes of the chance in the limit (in widths), in the log width, and in the log share lost at random.
        slopes = np.stack([-rise, -rise * z, -chance * self.at_random / (1 - self.at_random)])
        score = np.einsum("ags,gs->sa", slopes, weight * (~missing - chance))
        information = np.einsum("ags,bgs->sab", slopes * weight, slopes)
        own, cross = information[:, 0, 0] + 1, information[:, 0, 1:]
        shared = np.linalg.solve(
            information[:, 1:, 1:].sum(axis=0) + np.eye(2) - cross.T / own @ cross,
            score[:, 1:].sum(axis=0) - score[:, 0] / own @ cross,
        ).clip(-0.7, 0.7)
        limit = self.limit + self.width * np.clip((score[:, 0] - cross @ shared) / own, -1, 1)
        return Detection(
            limit, self.width * np.exp(shared[0]), np.clip(self.at_random * np.exp(shared[1]), 1e-4, 0.9)
        )


def settled(
    values: np.ndarray, design: Design, weights: np.ndarray, detection: Detection, *, learn: bool
) -> tuple[Detection, Priors]:
    """The working model's priors for values with missing cells, by stochastic EM; with ``learn`` the curves too.

    Its random numbers only serve the integration, so they are always the same.
    """
    missing, level, rng = np.isnan(values), levels(values), np.random.default_rng(0)
    full = missing.sum(axis=1) <= np.quantile(missing.sum(axis=1), 0.25)
    values, later = filled(values), []
    priors = Priors.learn(values[full], design, weights, level[full].mean() + 0 * level[full])
    for number in range(_ROUNDS):
        genes = Genes(values, design, weights, level, priors)
        for _ in range(_SWEEPS):
            values = detection.completed(values, missing, genes, 1, rng)
            detection = detection.improved(values, missing) if learn else detection
            later += [list(vars(detection).values())] * (2 * number >= _ROUNDS)
        priors = Priors.learn(values, design, weights, level)
    return Detection(*np.mean(later, axis=0)), priors


def detection_curves(values: np.ndarray, design: Design, noise_level: np.ndarray) -> Detection:
    """Learn the curves from normalised log2 values."""
    values = values[evenly(by_level(values), max(MOST_CELLS // design.samples, 1500))]
    missing, level = np.isnan(values), levels(values)
    at_random = np.clip(missing[level > np.quantile(level, 0.8)].mean(), 0.002, 0.5)
    limit = np.quantile(level, np.clip(missing.mean(axis=0) - at_random, 0, 1))
    start = Detection(limit, np.full(design.samples, level.std() / 2), np.full(design.samples, at_random))
    return settled(values, design, noise_level[None] ** -2, start, learn=True)[0]
