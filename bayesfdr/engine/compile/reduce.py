"""Sums on the log scale, over branches and over draws."""

from collections.abc import Sequence

import numpy as np

from bayesfdr.engine.compile.cache import kernel
from bayesfdr.engine.compile.vector_math import exp, log, logaddexp, select


@kernel("void(f8[:, :, ::1], f8[:, :, ::1], f8[:, :, ::1])")
def _add(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            a, b, into = left[i, j % left.shape[1]], right[i, j % right.shape[1]], out[i, j]
            for t in range(len(into)):
                into[t] = logaddexp(a[t], b[t])


def log_add(parts: Sequence[np.ndarray]) -> np.ndarray:
    """``log(sum(exp(parts)))`` for arrays (draw, resample or 1, gene)."""
    total, *rest = sorted(map(np.ascontiguousarray, parts), key=np.size)
    for part in rest:
        out = np.empty_like(part)
        _add(total, part, out)
        total = out
    return total


@kernel("void(f8[:, :, ::1], f8[:, :, ::1], f8[::1], f8[:, ::1])")
def _mean_odds(unchanged: np.ndarray, changed: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    genes = out.shape[1]
    for j in range(len(out)):
        j0, j1 = j % unchanged.shape[1], j % changed.shape[1]
        # Each probability is summed relative to its largest term, so that log-odds in the thousands survive.
        most, least = np.full(genes, -np.inf), np.full(genes, np.inf)
        for i in range(len(weights)):
            no, yes = unchanged[i, j0], changed[i, j1]
            for t in range(genes):
                gap = yes[t] - no[t]
                most[t], least[t] = select(gap > most[t], gap, most[t]), select(gap < least[t], gap, least[t])
        # The shift is the log-odds nearest to zero, or zero if the draws disagree about the sign.
        shift, floor = np.empty(genes), np.empty(genes)
        for t in range(genes):
            shift[t] = select(most[t] < 0, most[t], 0.0) + select(least[t] > 0, least[t], 0.0)
            floor[t] = exp(-abs(shift[t]))
        up, down = np.zeros(genes), np.zeros(genes)
        for i in range(len(weights)):
            no, yes, weight = unchanged[i, j0], changed[i, j1], weights[i]
            for t in range(genes):
                gap = yes[t] - no[t]
                # The rarer state has the odds ratio * floor, and is summed without the floor.
                ratio = exp(abs(shift[t]) - abs(gap))
                likelier = weight / (1 + ratio * floor[t])
                up[t] += likelier * select(gap < 0, ratio, 1.0)
                down[t] += likelier * select(gap < 0, 1.0, ratio)
        into = out[j]
        for t in range(genes):
            into[t] = select(abs(shift[t]) == np.inf, shift[t], shift[t] + log(up[t] / down[t]))


def log_odds(unchanged: np.ndarray, changed: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The log-odds of the weighted mean over draws of the probability of a change, as (resample, gene)."""
    out = np.empty((max(unchanged.shape[1], changed.shape[1]), changed.shape[2]))
    _mean_odds(unchanged, changed, np.ascontiguousarray(weights), out)
    return out
