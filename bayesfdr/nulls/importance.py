r"""Importance sampling of the null's tail.

Each gene draws one of :math:`K` random maps, from a defensive mixture (Hesterberg 1995):

.. math:: q_k = \alpha / K + (1 - \alpha) \, o_k / \sum_l o_l, \quad \text{weight} = 1 / (K q_k) \le 1 / \alpha

:math:`o_k` is about one over the p-value of the moderated F under map :math:`k`. Weighted averages are unbiased for any
score. One that resembles the F has its tail known a hundred times as well, and no other needs more than
:math:`1 / \alpha` times the resamples.
"""

from dataclasses import dataclass

import numpy as np

from bayesfdr.linear.mixture import choose, relative

CANDIDATES = 128  # K
DEFENSIVE = 0.25  # alpha


@dataclass(frozen=True)
class Statistic:
    """The moderated F of some genes, as a function of their coordinates along the tested directions."""

    squares: (
        np.ndarray
    )  # (gene): the prior's sum of squares, and all that the nuisance terms leave of the values
    df: np.ndarray
    offset: np.ndarray | float = 0.0  # what an effect within a threshold adds to the coordinate
    threshold: np.ndarray | float = 0.0

    def log_odds(self, coordinates: np.ndarray) -> np.ndarray:
        r"""From (direction, map, gene): :math:`-\frac d2 \log(1 - x)`, for a share :math:`x` that is explained."""
        if np.any(self.threshold):
            coordinates = np.maximum(np.abs(coordinates + self.offset) - self.threshold, 0)
        share = np.einsum("kmg,kmg->mg", coordinates, coordinates, dtype=np.float32, casting="same_kind")
        share *= (-1 / (self.squares + 1e-30)).astype(np.float32)
        return np.log1p(share.clip(min=-0.999, out=share), out=share) * (-self.df / 2).astype(np.float32)


def pick(log_odds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw a row of (map, gene) for each gene, and give it with its weight."""
    odds, (maps, genes) = relative(log_odds), log_odds.shape
    picked = np.where(rng.random(genes) < DEFENSIVE, rng.integers(maps, size=genes), choose(odds, rng))
    return picked, _weight(odds[picked, np.arange(genes)] / odds.mean(axis=0))


def own_weights(observed: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """The weights that genes with these ``observed`` log odds would get among a typical null gene's (map, gene)."""
    others = np.median(np.logaddexp.reduce(log_odds[: CANDIDATES - 1], axis=0))
    return _weight(CANDIDATES * np.exp(observed - np.logaddexp(observed, others)))


def _weight(preference: np.ndarray) -> np.ndarray:
    return 1 / (DEFENSIVE + (1 - DEFENSIVE) * preference)
