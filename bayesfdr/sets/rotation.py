r"""P-values of sets: a moderated statistic, against a pooled null of rotated samples.

.. math:: F = \frac{e^2}{\tilde s^2 + v}, \quad \tilde s^2 = \frac{d_0 s_0^2 + d s^2}{d_0 + d}

Sets' variances move together, so no F distribution fits this. But a rotation of the samples (Langsrud 2005) keeps each
score's sum of squares, and gives the tested directions a share :math:`B \sim \text{Beta}(m / 2, d / 2)` of it. A null
set is a set rotated so, plus a fresh draw of its members' true effects, of variance :math:`v`. The prior is fitted to
what no rotation changes, so observed and null sets go through one function, and the prior decides the power alone.
"""

from functools import cache

import numpy as np
from scipy.special import betaincinv, gammainccinv, ndtri

from bayesfdr.cores import slices
from bayesfdr.linear.regression import Fit
from bayesfdr.linear.variance_prior import fit_prior
from bayesfdr.sets.scores import SetScores

POINTS = 1024  # rotations of each set
_POWER, _SMALLEST = 4, 1e-10  # uniform points, raised to this power, still resolve tails of this size
_BINS = 3000  # on each side of 1
# Sets' variances look alike because they share their noise. Trusting that with 20 df finds a third fewer sets.
_MOST_PRIOR_DF = 2.0
_TINY = 1e-300


def p_values(sets: SetScores) -> tuple[np.ndarray, np.ndarray]:
    """Each set's statistic, and the share of the null sets that reach it."""
    square, m, d, v = np.mean(sets.effect**2, axis=1), sets.dimensions, sets.df, sets.spread
    # The noise's expected part in the effect's square, given the whole of it.
    noise = (d * sets.noise + m * np.maximum(square - v, 0)) / (d + m)
    share = noise / (noise + v + _TINY)
    squares = d * sets.noise + m * share * (share * square + v)

    level = np.log(sets.size)
    prior = fit_prior(Fit(sets.effect, sets.effect, squares, d + m, level), trend=len(level) >= 30)
    weight = d / (min(prior.df, _MOST_PRIOR_DF) + d)
    fixed = (1 - weight) * prior.scale(level) + v + _TINY
    observed = square / (fixed + weight * sets.noise)

    reached = np.zeros(2 * _BINS + 1)
    for dimensions in np.unique(m):
        alike = np.flatnonzero(m == dimensions)
        rest, along, across, mass = _points(dimensions, d[alike[0]])
        for piece in slices(len(alike), 64):
            k = alike[piece, None]
            null = (np.sqrt(squares[k]) * np.sqrt(1 - rest) + np.sqrt(v[k]) * along) ** 2 + v[k] * across
            null /= m[k] * fixed[k] + (m * weight * squares / d)[k] * rest
            reached += np.bincount(_place(null).astype(int).ravel(), np.tile(mass, len(k)), len(reached))
    tail = np.cumsum(reached[::-1])[::-1] / len(observed)
    return observed, np.interp(_place(observed), np.arange(len(tail)), tail).clip(_SMALLEST, 1)


def _place(statistic: np.ndarray) -> np.ndarray:
    """Where a statistic lies in a histogram whose bins are 1% wide."""
    return (_BINS + 100 * np.log(statistic + _TINY)).clip(0, 2 * _BINS)


@cache
def _points(m: float, d: float) -> tuple[np.ndarray, ...]:
    """A quasi-random importance sample that favours the tails, with its weights last.

    It holds 1 - B, the true effects' normal deviate along the noise, and their sum of squares across it.
    """
    u = np.outer([1 / POINTS, (5**0.5 - 1) / 2, 2**0.5, 3**0.5], np.arange(POINTS) + 0.5) % 1  # Kronecker's
    mass = np.prod(u[:2] ** (_POWER - 1), axis=0)
    across = 2 * gammainccinv((m - 1) / 2, u[3]) if m > 1 else np.zeros(POINTS)
    return (
        betaincinv(d / 2, m / 2, u[0] ** _POWER),
        np.sign(u[2] - 0.5) * ndtri(u[1] ** _POWER / 2),
        across,
        mass / mass.sum(),
    )
