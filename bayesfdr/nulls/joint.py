"""How the null genes of one experiment move together, which their pooled scores cannot show."""

from dataclasses import dataclass

import numpy as np

from bayesfdr.estimators.significance import BOUND_LEVEL

_SMALL_P = 0.01  # p-values below this stand for false calls


@dataclass(frozen=True)
class Joint:
    """The three are as in `Rules`."""

    levels: list[float]
    shares: list[float]
    upper_half: float

    @classmethod
    def of(cls, statistic: np.ndarray) -> "Joint":
        r"""Measure them on a statistic (map, gene) under maps that all genes share.

        Storey's pi0 is too low in just those experiments that have many false calls. If map :math:`k` has a share
        :math:`u_k` of its p-values above 1/2, and :math:`s_k` small ones, the harmonic mean

        .. math:: \sum_k s_k \Big/ \sum_k s_k / u_k

        takes the place of Storey's 1/2, which it is for independent genes. ``shares`` are quantiles over maps.
        """
        genes, pooled = statistic.shape[1], np.sort(statistic, axis=None)
        levels = np.geomspace(min(2 / genes, 0.25), 0.5, 7)
        cuts = pooled[((1 - np.append(levels, _SMALL_P)) * pooled.size).astype(int)]
        *shares, small = (np.count_nonzero(statistic > cut, axis=1) / genes for cut in cuts)
        upper_half = 1 / np.average(1 / np.maximum(1 - shares[-1], _SMALL_P), weights=small + 1e-9)
        bounds = np.quantile(shares, BOUND_LEVEL, axis=1)
        return cls(levels.round(6).tolist(), bounds.round(6).tolist(), round(min(float(upper_half), 0.5), 4))
