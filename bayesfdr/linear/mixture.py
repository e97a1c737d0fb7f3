"""Finite mixtures whose first component is the simple case, such as "unchanged"."""

import numpy as np

PRIOR_GENES = 10  # the Dirichlet prior's count for the first component, as in ashr (Stephens 2017)


def first_weights(components: int) -> np.ndarray:
    """A start for `reweighted`, at the prior's mean."""
    return np.append(PRIOR_GENES, np.full(components - 1, 1 / max(components - 1, 1))) / (
        PRIOR_GENES + (components > 1)
    )


def reweighted(
    weights: np.ndarray, density: np.ndarray, steps: int, prior: float = PRIOR_GENES
) -> np.ndarray:
    r"""Take steps of the EM algorithm, given each component's density :math:`f_{kg}` as (component, gene).

    .. math:: w_k \leftarrow \text{const} \cdot (\text{prior} \cdot 1_{k = 0} + \sum_g w_k f_{kg} / \sum_l w_l f_{lg})
    """
    for _ in range(steps):
        genes = weights * (density @ (1 / (weights @ density))) + 1e-9
        genes[0] += prior
        weights = genes / genes.sum()
    return weights


def relative(logs: np.ndarray) -> np.ndarray:
    """Log densities as densities, relative to the largest of each gene, which is the last axis."""
    return np.exp(logs - logs.reshape(-1, logs.shape[-1]).max(axis=0))


def choose(odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one row for each column, in proportion to ``odds``, by inverting the cumulative sum."""
    if len(odds) > 16 and not len(odds) % 8:
        # First a run of eight, since sums are many times quicker than cumsum.
        runs = odds.reshape(-1, 8, odds.shape[1])
        run = choose(runs.sum(axis=1), rng)
        return 8 * run + choose(runs[run, :, np.arange(len(run))].T, rng)
    cumulative = odds.copy()
    for row in range(1, len(odds)):
        cumulative[row] += cumulative[row - 1]
    return (cumulative[:-1] < rng.random(odds.shape[1]) * cumulative[-1]).sum(axis=0)
