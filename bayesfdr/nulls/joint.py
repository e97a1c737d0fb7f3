"""How the null genes of one experiment move together, which their pooled scores cannot show."""

from dataclasses import dataclass

import numpy as np

from bayesfdr.estimators.significance import BOUND_LEVEL


@dataclass(frozen=True)
class Joint:
    """The first three are as in `Rules`. ``correlated`` runs from 0, for independent genes, to 1."""

    levels: list[float]
    shares: list[float]
    upper_half: float
    correlated: float

    @classmethod
    def of(cls, statistic: np.ndarray) -> "Joint":
        """Measure them on a statistic (map, gene) under maps that all genes share.

        Storey's pi0 is too low in just those experiments that have many false calls. So the share of p-values above
        1/2 is averaged harmonically, with each map counting by its share of small ones. For independent genes that
        gives 1/2.
        """
        genes, pooled = statistic.shape[1], np.sort(statistic, axis=None)
        levels = np.geomspace(min(2 / genes, 0.25), 0.5, 7)
        cuts = pooled[((1 - np.append(levels, 0.01)) * pooled.size).astype(int)]
        *shares, small = (np.count_nonzero(statistic > cut, axis=1) / genes for cut in cuts)
        upper_half = 1 / np.average(1 / np.maximum(1 - shares[-1], 0.01), weights=small + 1e-9)
        over_binomial = 4 * genes * shares[-1].var()
        return cls(
            levels.round(6).tolist(),
            np.quantile(shares, BOUND_LEVEL, axis=1).round(6).tolist(),
            round(min(float(upper_half), 0.5), 4),
            float(np.clip((over_binomial - 2) / 4, 0, 1)),
        )
