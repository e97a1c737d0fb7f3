"""Counts on the log2 scale, and ways to pick among genes."""

import numpy as np

PRIOR_COUNT = 0.5


def log_counts(counts: np.ndarray, depth: np.ndarray | float) -> np.ndarray:
    """Counts from libraries of this relative ``depth``, on the log2 scale."""
    return np.log2((counts + PRIOR_COUNT) / depth)


def counting_variance(expected: np.ndarray) -> np.ndarray:
    """The variance that Poisson noise gives the log2 of a count of this mean, to first order."""
    return 1 / (expected * np.log(2) ** 2)


def levels(values: np.ndarray) -> np.ndarray:
    """Each gene's mean over the cells that are present."""
    means = values @ np.full(values.shape[1], 1 / values.shape[1])  # many times quicker than nanmean
    gaps = np.isnan(means)
    means[gaps] = np.nansum(values[gaps], axis=1) / np.maximum((~np.isnan(values[gaps])).sum(axis=1), 1)
    return means


def by_level(values: np.ndarray) -> np.ndarray:
    """The genes from the lowest to the highest, in an order that that of the input does not change."""
    # The squares break ties in centred data, and the rounding hides the order of the samples.
    return np.argsort(levels(values + 1e-4 * values**2).round(11), kind="stable")


def evenly(order: np.ndarray, most: int) -> np.ndarray:
    """At most this many entries, evenly spaced."""
    return order[:: max(1, -(-len(order) // most))]


def fullest(values: np.ndarray) -> np.ndarray:
    """The rows with the fewest missing cells: a quarter or more, and 50 with a value in each sample."""
    present = ~np.isnan(values)
    gaps = values.shape[1] - present.sum(axis=1)
    if not gaps.any():
        return values
    wanted = np.minimum(present.sum(axis=0), 50)
    limits = np.unique(gaps[gaps >= np.quantile(gaps, 0.25, method="lower")])
    most = next(most for most in limits if (present[gaps <= most].sum(axis=0) >= wanted).all())
    return values[gaps <= most]
