"""The weights of a mixture of effects, whose first component is "unchanged"."""

import numpy as np

UNCHANGED_PRIOR = 10  # genes counted as unchanged before any is seen


def first_weights(components: int) -> np.ndarray:
    """A start for `reweighted`."""
    return np.concatenate([[0.9], np.full(components - 1, 0.1 / (components - 1))])


def reweighted(
    weights: np.ndarray, density: np.ndarray, steps: int, prior: float = UNCHANGED_PRIOR
) -> np.ndarray:
    """Take EM steps, given each component's density at each gene as (component, gene)."""
    for _ in range(steps):
        genes = weights * (density @ (1 / (weights @ density))) + 1e-9
        genes[0] += prior
        weights = genes / genes.sum()
    return weights


def choose(odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one row for each column, in proportion to ``odds``."""
    if len(odds) > 16 and not len(odds) % 8:
        # First a run of eight, since sums are many times quicker than cumsum.
        runs = odds.reshape(-1, 8, odds.shape[1])
        run = choose(runs.sum(axis=1), rng)
        return 8 * run + choose(runs[run, :, np.arange(len(run))].T, rng)
    cumulative = odds.copy()
    for row in range(1, len(odds)):
        cumulative[row] += cumulative[row - 1]
    return (cumulative[:-1] < rng.random(odds.shape[1]) * cumulative[-1]).sum(axis=0)
