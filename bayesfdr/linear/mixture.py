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
    cumulative = odds.cumsum(axis=0)
    reached = cumulative[:-1] < (rng.random(odds.shape[1]) * cumulative[-1]).astype(odds.dtype)
    return np.count_nonzero(reached, axis=0)
