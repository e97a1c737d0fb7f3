r"""Where the unchanged genes lie, among the genes' differences between two sets of samples.

The trimmed mean (Robinson & Oshlack 2010) is steady, but changes that mostly go one way drag it along. A mixture's
spike of unchanged genes is not dragged, but where nearly all genes respond a little it wanders. So the estimate is

.. math:: \hat\mu = (1 - w)\, \mu_\text{trimmed} + w\, \mu_\text{spike},

where :math:`w` rises from 0 to 1 as the spike stands out from the changes beside it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesfdr.linear.mixture import first_weights, reweighted
from bayesfdr.linear.values import evenly

_TRIM = 0.3  # from each end, as in TMM
# The mixture's changes, in typical standard errors. One under 2 could not be told from a shift of the spike.
_SIZES = np.concatenate([[0], 2.0 ** np.arange(1, 6), -(2.0 ** np.arange(1, 6))])[:, None]
# How far a spike stands out (see `_spike`), over which w rises. Real contrasts in which most genes respond have under
# 0.4. With 65% of the genes moved one way, many of them barely, it is 0.55 or more from three samples a group.
_STANDS_OUT = (0.4, 0.6)
_LEAST_SPIKE = 0.1  # of all genes; a lower peak is more likely one module of changed genes


class Centre(NamedTuple):
    """An estimate, and each gene's influence on it: the root of their sum of squares is its standard error."""

    value: float
    influence: np.ndarray
    rival: float = 0.0  # the distance to a second peak that could as well be the unchanged genes


def trimmed_mean(values: np.ndarray) -> Centre:
    """The mean of the middle 40%. Its influence function is that of the winsorised values."""
    ordered, cut = np.sort(values), int(_TRIM * len(values))
    middle = ordered[cut : len(values) - cut]
    winsorised = values.clip(middle[0], middle[-1])
    return Centre(float(middle.mean()), (winsorised - winsorised.mean()) / len(middle))


@dataclass(frozen=True)
class Differences:
    """Each gene's difference, its standard error, and the degrees of freedom of their ratio."""

    value: np.ndarray
    error: np.ndarray
    df: np.ndarray

    def centre(self) -> Centre:
        """The trimmed mean, moved as far as the differences show a spike."""
        steady, (mode, rival) = trimmed_mean(self.value), self._mode()
        unit = np.median(self.error)
        top, left, right, beyond = self._kernels(
            mode + np.array([0, -3 * unit, 3 * unit, mode - steady.value])
        )
        rise = top - (left + right) / 2  # over the peak's flanks; chance bumps stay under three of its errors
        if rise.sum() < 3 * np.linalg.norm(rise) or top.mean() * unit * np.sqrt(2) < _LEAST_SPIKE:
            return steady
        spike, share = self._spike(mode)
        weight = float(np.interp(share, _STANDS_OUT, (0, 1)))
        if beyond.sum() < top.sum() / 2:
            # The trimmed mean is further from the peak than the peak is wide. Noise that genes share can blunt a
            # spike, and then the mode is the steady estimate.
            steady = Centre(mode, spike.influence)
        elif not weight:
            return steady
        return Centre(
            (1 - weight) * steady.value + weight * spike.value,
            (1 - weight) * steady.influence + weight * spike.influence,
            rival,
        )

    def _kernels(self, points: np.ndarray) -> np.ndarray:
        """The terms of a kernel density whose bandwidths are the standard errors, as (point, some genes)."""
        value, error = evenly(self.value, 2000), evenly(self.error, 2000)
        return np.exp(-(((value - points[:, None]) / error) ** 2) / 2) / error

    def _mode(self) -> tuple[float, float]:
        """The highest peak, and the distance to any that is over half as high and beyond a clear valley."""
        grid = np.quantile(self.value, np.linspace(0.02, 0.98, 65))
        grid = np.sort(np.concatenate([grid, np.linspace(grid[0], grid[-1], 32)]))
        kernels = self._kernels(grid)
        height, noise = kernels.sum(axis=1), np.linalg.norm(kernels, axis=1)
        top = int(height.argmax())
        valley = np.concatenate(
            [np.minimum.accumulate(height[top::-1])[:0:-1], np.minimum.accumulate(height[top:])]
        )
        rivals = height * (height > height[top] / 2) * (valley < 0.75 * height - 2 * noise)
        return float(grid[top]), float(abs(grid[rivals.argmax()] - grid[top]) * rivals.any())

    def _spike(self, centre: float) -> tuple[Centre, float]:
        r"""The maximum likelihood location of a spike among changes of free weight, and how far it stands out.

        The density is :math:`\sum_k \pi_k\, t_\nu(d - \mu - m_k;\ s^2 + m_k^2 / 4)`, with :math:`m_0 = 0`. Steps of
        EM for the weights alternate with Fisher scoring for :math:`\mu`. The spike stands out by what is left of its
        weight when the changes that lie evenly on both sides are taken off, as a share of all the weight near it.
        """
        unit, weights = float(np.median(self.error)), first_weights(len(_SIZES))
        variance = self.error**2 + (unit * _SIZES / 2) ** 2
        width, root = self.df * variance, np.sqrt(variance)
        for _ in range(25):
            distance = self.value - centre - unit * _SIZES
            inverse = 1 / (width + distance * distance)
            density = (width * inverse) ** ((self.df + 1) / 2) / root
            density[[_SIZES.argmax(), _SIZES.argmin()]] += 1e-100  # for the genes beyond every component
            weights = reweighted(weights, density, 4)
            score = weights @ (density * distance * inverse) * (self.df + 1) / (weights @ density)
            influence = score / (score @ score + unit**-2)
            centre += (step := np.clip(influence.sum(), -unit, unit))
            if abs(step) < 1e-3 * unit:
                break
        beside = weights[np.abs(_SIZES[:, 0]) == 2]
        return Centre(centre, influence), (weights[0] - 2 * beside.min()) / (weights[0] + beside.sum())
