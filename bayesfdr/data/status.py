"""Which genes can be tested, and why the others cannot."""

import numpy as np

MIN_PER_GROUP = 2
"""The fewest values present in each group with which a gene is tested."""

TESTED = "tested"
ONLY_IN = ("only in control", "only in treatment")
"""Present in every sample of one group, and in none of the other."""

STATUSES = (
    TESTED,
    "all missing",
    *ONLY_IN,
    "absent from control",
    "absent from treatment",
    "too few values",
    "all zero",
    "constant",
    "low count",
)


def classify(
    matrix: np.ndarray, treated: np.ndarray, block: np.ndarray | None, covariates: np.ndarray, *, counts: bool
) -> np.ndarray:
    """Give each gene its position in `STATUSES`: the first reason that applies, or 0."""
    low, high = np.fmin.reduce(matrix, axis=1), np.fmax.reduce(matrix, axis=1)
    reasons = {"all zero": (high == 0) & counts, "constant": low == high}
    present = ~np.isnan(matrix)
    if not present.all():
        in_control, in_treatment = present[:, ~treated].sum(axis=1), present[:, treated].sum(axis=1)
        few = np.minimum(in_control, in_treatment) < MIN_PER_GROUP
        reasons = {
            "all missing": in_control + in_treatment == 0,
            ONLY_IN[0]: (in_control == (~treated).sum()) & (in_treatment == 0),
            ONLY_IN[1]: (in_treatment == treated.sum()) & (in_control == 0),
            "absent from control": in_control == 0,
            "absent from treatment": in_treatment == 0,
            "too few values": few | ~_estimable(present, treated, block, covariates),
        } | reasons
    return np.select(list(reasons.values()), [STATUSES.index(reason) for reason in reasons], 0)


def _estimable(
    present: np.ndarray, treated: np.ndarray, block: np.ndarray | None, covariates: np.ndarray
) -> np.ndarray:
    """Among a gene's values, the contrast must be told from the design, with one left over for the noise."""
    estimable = np.ones(len(present), dtype=bool)
    if block is None and not covariates.size:
        return estimable
    members = np.ones((treated.size, 1)) if block is None else (block[:, None] == np.unique(block)) * 1.0
    terms = np.column_stack([covariates, treated])
    partial = np.flatnonzero(~present.all(axis=1))
    for rows in np.array_split(partial, 1 + partial.size * terms.size // 2**20):
        seen = present[rows] * 1.0
        sizes = seen @ members
        # (gene, term, sample): each term less its block means, and then less the terms before it
        rest = seen[:, None] * terms.T
        rest -= seen[:, None] * ((rest @ members / np.maximum(sizes, 1)[:, None]) @ members.T)
        spare = seen.sum(axis=1) - (sizes > 0).sum(axis=1)
        for j in range(terms.shape[1]):
            length = np.linalg.norm(rest[:, j], axis=1)
            new = length > 1e-7
            unit = (rest[:, j] / np.where(new, length, np.inf)[:, None])[:, None]
            rest[:, j + 1 :] -= (rest[:, j + 1 :] * unit).sum(axis=2, keepdims=True) * unit
            spare -= new
        estimable[rows] = new & (spare >= 1)
    return estimable


def enough_counts(counts: np.ndarray, size_factor: np.ndarray, smaller: int, min_count: float) -> np.ndarray:
    """Mark the genes with `min_count` normalised reads in as many samples as the smaller group has.

    The rule never sees which sample is in which group, so it selects the same genes under every relabelling.
    As in edgeR's ``filterByExpr``, only 70% of the samples beyond the tenth are asked for.
    """
    needed = min(smaller, 10 + 0.7 * (smaller - 10))
    return (counts >= min_count * size_factor).sum(axis=1) >= needed - 1e-9
