"""Counts on the log2 scale, and ways to pick among genes."""

import numpy as np

LN2 = np.log(2)
PRIOR_COUNT = 0.5
PRIOR_DF = 4.0  # steadies the variance of a gene with few samples, as is typical of limma's estimate
FEW_READS = 10  # from here on, the log of a count has the variance of `counting_variance` to within 10%
_MANY_READS = (
    100  # counting then adds a coefficient of variation of 10%, as little as the closest replicates have
)


def log_counts(counts: np.ndarray, depth: np.ndarray | float) -> np.ndarray:
    """Counts from libraries of this relative ``depth``, on the log2 scale."""
    return np.log2((counts + PRIOR_COUNT) / depth)


def counting_variance(expected: np.ndarray) -> np.ndarray:
    """The variance that Poisson noise gives the log2 of a count of this mean, to first order."""
    return 1 / (expected * LN2**2)


def levels(values: np.ndarray) -> np.ndarray:
    """Each gene's mean over the cells that are present."""
    means = values @ np.full(values.shape[1], 1 / values.shape[1])  # many times quicker than nanmean
    gaps = np.isnan(means)
    means[gaps] = np.nansum(values[gaps], axis=1) / np.maximum((~np.isnan(values[gaps])).sum(axis=1), 1)
    return means


def filled(values: np.ndarray) -> np.ndarray:
    """Values with each gene's mean in its missing cells."""
    return np.where(np.isnan(values), levels(values)[:, None], values)


def by_level(values: np.ndarray) -> np.ndarray:
    """The genes from the lowest to the highest, in an order that that of the input does not change."""
    # The squares break ties in centred data, and the rounding hides the order of the samples.
    return np.argsort(levels(values + 1e-4 * values**2).round(11), kind="stable")


def evenly(order: np.ndarray, most: int) -> np.ndarray:
    """At most this many entries, evenly spaced."""
    return order[:: max(1, -(-len(order) // most))]


def is_censored(values: np.ndarray) -> bool:
    """Whether the lower half of the genes loses more of its cells than the upper, by three standard errors and 1%."""
    lost = np.isnan(values).mean(axis=1)
    if not lost.any() or (some := lost < 1).sum() < 30:
        return False
    low, high = np.array_split(lost[some][np.argsort(levels(values)[some])], 2)
    error = np.sqrt(low.var() / len(low) + high.var() / len(high))
    return bool(low.mean() - high.mean() > max(3 * error, 0.01))


def well_measured(
    expression: np.ndarray,
    depth: np.ndarray | None = None,
    most: int | None = None,
    reads: float = _MANY_READS,
) -> np.ndarray:
    """The rows whose log2 values neither counting nor missing cells distort, from the lowest to the highest.

    Counts, which have a ``depth``, need a mean of ``reads``, or of 10 if they are in the highest quarter. Where low
    values go missing, even complete rows have been selected by their noise, so only the upper half qualifies. Of those
    rows, the quarter or more with the fewest gaps are kept, and ``most`` of them evenly spaced. A gap is an empty cell,
    or a zero where 10 reads are expected.
    """
    values = expression if depth is None else expression / depth
    rows = by_level(values)
    rows = rows[(np.fmax.reduce(expression, axis=1) > np.fmin.reduce(expression, axis=1))[rows]]
    if depth is not None and len(rows):
        mean = levels(values)[rows]
        rows = rows[mean >= np.clip(np.quantile(mean, 0.75), FEW_READS, reads)]
    elif is_censored(values):
        rows = rows[len(rows) // 2 :]
    present = ~np.isnan(expression[rows])
    if depth is not None:
        expected = levels(values[rows])[:, None] * np.broadcast_to(depth, values.shape)[rows]
        present &= (expression[rows] > 0) | (expected < FEW_READS)
    if (gaps := (~present).sum(axis=1)).any():
        wanted = np.minimum(present.sum(axis=0), 50)  # values that each sample must keep
        limits = np.unique(gaps[gaps >= np.quantile(gaps, 0.25, method="lower")])
        rows = rows[gaps <= next(k for k in limits if (present[gaps <= k].sum(axis=0) >= wanted).all())]
    return rows if most is None else evenly(rows, most)
