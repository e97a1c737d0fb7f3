r"""Logistic regression of successes out of totals, for every gene at once, by quasi-likelihood (Williams 1982).

.. math:: E[k / n] = p, \quad \text{Var}[k / n] = p (1 - p) (1 + (n - 1) \rho) / n

Odds are on the log2 scale, matrices are (gene, sample), and a missing value has a total of 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from bayesfdr.design import Design
from bayesfdr.linear.regression import LeastSquares
from bayesfdr.linear.values import LN2, PRIOR_COUNT, PRIOR_DF, by_level, evenly
from bayesfdr.linear.working import LEARNING_GENES

_STEPS, _LONGEST_STEP = 4, 3.0  # of Fisher scoring, from the empirical logits
_LEAST, _MOST = 1e-5, 0.9  # overdispersions; a beta distribution has none of 0 or 1


def probability(odds: np.ndarray) -> np.ndarray:
    """The inverse of the log2 odds."""
    return expit(LN2 * odds)


@dataclass(frozen=True)
class Trials:
    """Some genes' successes and totals. Subjects count as noise, as in estimating equations."""

    successes: np.ndarray
    total: np.ndarray
    design: Design

    @classmethod
    def of(cls, logits: np.ndarray, total: np.ndarray, design: Design) -> "Trials":
        """From the empirical logits, which are NaN where a value is missing."""
        total = np.where(np.isnan(logits), 0, total)
        successes = probability(np.nan_to_num(logits)) * (total + 2 * PRIOR_COUNT) - PRIOR_COUNT
        return cls(successes.clip(0, total), total, replace(design, subject=None))

    @cached_property
    def shares(self) -> np.ndarray:
        """The proportions, after each gene has gained one success and one failure, which keeps its odds finite.

        They are spread in proportion to the totals, so unlike a half in each sample they bias no comparison.
        """
        return self.successes * self.gain + 1 / (self.total.sum(axis=1, keepdims=True) + 2)

    @cached_property
    def gain(self) -> np.ndarray:
        """What one success adds to each of the `shares`."""
        whole = self.total.sum(axis=1, keepdims=True)
        return whole / (whole + 2) / np.where(self.total > 0, self.total, np.inf)

    @property
    def rarer(self) -> np.ndarray:
        """Each gene's successes or its failures, whichever are fewer."""
        return np.minimum(self.successes.sum(axis=1), (self.total - self.successes).sum(axis=1))

    def worth(self, rho: np.ndarray | float) -> np.ndarray:
        """How many independent trials each total is worth."""
        return self.total / (1 + np.maximum(self.total - 1, 0) * rho)

    def fit(self, rho: np.ndarray | float, *, tested: bool) -> np.ndarray:
        """The fitted log2 odds, with or without the tested columns."""
        design, worth = self.design if tested else self.design.untested, self.worth(rho)
        odds = np.log2((self.successes + PRIOR_COUNT) / (self.total - self.successes + PRIOR_COUNT))
        for _ in range(_STEPS):
            slope = LN2 * (p := probability(odds)) * (1 - p)
            step = np.clip((self.shares - p) / slope, -_LONGEST_STEP, _LONGEST_STEP)
            odds = LeastSquares(design, worth * slope).fitted(odds + step).clip(-30, 30)
        return odds

    def overdispersions(
        self, odds: np.ndarray, rho: np.ndarray | float, prior_df: float = PRIOR_DF
    ) -> np.ndarray:
        r"""Each gene's :math:`\rho`, as (gene, 1), by the moments of Pearson's statistic about the full fit ``odds``.

        That fit used ``rho``, toward whose mean the result is shrunk as by ``prior_df`` observations.
        """
        p, worth, seen = probability(odds), self.worth(rho), self.total > 0
        df = LeastSquares(self.design, 1.0 * seen).df
        pearson = np.sum(worth * (self.shares - p) ** 2 / (p * (1 - p)), axis=1)
        # Its expectation rises in a line with the true overdispersion, and is df at ``rho``.
        slope = np.sum(worth * (1 - 1 / np.maximum(self.total, 1)), axis=1) / np.maximum(seen.sum(axis=1), 1)
        found = np.mean(rho) + (pearson - df) / np.maximum((df + prior_df) * slope, 1e-9)
        return found.clip(_LEAST, _MOST)[:, None]


def common_overdispersion(logits: np.ndarray, total: np.ndarray, design: Design) -> float:
    """The median overdispersion of the half of the genes that have most of the rarer outcome."""
    rows = evenly(by_level(logits), LEARNING_GENES)
    rarer = Trials.of(logits[rows], total[rows], design).rarer
    rows, rho = rows[rarer >= np.median(rarer)], 0.01
    trials = Trials.of(logits[rows], total[rows], design)
    for _ in range(2):
        rho = float(np.median(trials.overdispersions(trials.fit(rho, tested=True), rho, 0)))
    return rho
