"""The normalisation of one experiment by one method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesfdr.adjust import offsets, size_factors
from bayesfdr.adjust.trend import Trend
from bayesfdr.design import Design
from bayesfdr.linear.values import FEW_READS, levels, log_counts, well_measured


class Levelling(NamedTuple):
    """What is to be taken out of log2 values, or out of the logs of counts over their first size factors."""

    method: str  # the one that was applied
    shift: np.ndarray  # (sample), or (gene, sample) with a trend
    error: Callable[[Design], float]  # as in `offsets.Offsets`
    rows: np.ndarray  # the genes from which it was learned
    values: np.ndarray  # and their levelled log2 values


def level(
    expression: np.ndarray,
    testable: np.ndarray,
    depth: np.ndarray | None,
    design: Design,
    method: str,
    controls: np.ndarray | None,
) -> Levelling:
    """Level log2 values, or refine the size factors ``depth`` of counts. ``controls`` marks genes with every value."""
    rows = np.flatnonzero(testable)
    rows = rows[well_measured(expression[rows], depth, offsets.MOST_GENES, FEW_READS)]
    values = expression[rows] if depth is None else _unbiased_logs(expression[rows], depth)
    trend: Trend | None = None
    if method == "trend" and len(rows) >= offsets.FEWEST_GENES:
        trend = Trend.fit(values)
        values = values - trend.at(levels(values))

    found = offsets.unchanged_offsets(values, design) if method in ("unchanged", "trend") else None
    if controls is not None:
        found = offsets.median_offsets(
            expression[controls] if depth is None else np.log2(expression[controls] / depth)
        )
    elif found is None and depth is None and method != "none":
        found, method = offsets.median_offsets(values), "median"
    elif found is None:  # the first size factors stand
        estimated = method not in ("none", "given", "total")
        found = offsets.Offsets(
            np.zeros(design.samples), lambda _: offsets.median_error(len(rows)) * estimated
        )
        method = size_factors.usual(expression) if method in ("unchanged", "trend") else method
    values = values - found.shift
    if trend is None:
        return Levelling(method, found.shift, found.error, rows, values)
    shift = found.shift + trend.at(levels(expression if depth is None else log_counts(expression, depth)))
    # Each further knot adds the error of one more mean.
    error, more = found.error, (len(trend.knots) - 1) / len(rows)
    return Levelling("trend", shift, lambda asked: (error(asked) ** 2 + more) ** 0.5, rows, values)


def _unbiased_logs(counts: np.ndarray, depth: np.ndarray) -> np.ndarray:
    r"""Log2 counts whose mean follows the expected count :math:`\mu` in thin samples too, with NaN for gaps.

    :math:`\log(k + 1/2)` is within 0.03 of :math:`\log \mu` on average from two reads on. Below that its place is
    taken by the working response of a Poisson regression, :math:`\log \mu + k / \mu - 1`.
    """
    mean = levels(counts / depth)[:, None]
    expected = mean * depth
    logs = np.where(
        expected < 2, np.log2(mean) + (counts / expected - 1) / np.log(2), log_counts(counts, depth)
    )
    return np.where((counts == 0) & (expected >= FEW_READS), np.nan, logs)
