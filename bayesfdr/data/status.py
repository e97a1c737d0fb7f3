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
    matrix: np.ndarray, treated: np.ndarray, block: np.ndarray | None, covariates: int, *, counts: bool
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
    present: np.ndarray, treated: np.ndarray, block: np.ndarray | None, covariates: int
) -> np.ndarray:
    """The groups must meet in some block, and one value must be left over for the noise."""
    block = np.zeros(treated.size, dtype=int) if block is None else block
    meet = np.zeros(len(present), dtype=bool)
    spare = present.sum(axis=1) - covariates - 1
    for code in range(block.max() + 1):
        control, treatment = (present[:, (block == code) & side].any(axis=1) for side in (~treated, treated))
        meet |= control & treatment
        spare -= control | treatment
    return meet & (spare >= 1)


def enough_counts(counts: np.ndarray, size_factor: np.ndarray, smaller: int, min_count: float) -> np.ndarray:
    """Mark the genes with `min_count` normalised reads in as many samples as the smaller group has.

    The rule never sees which sample is in which group, so it selects the same genes under every relabelling.
    As in edgeR's ``filterByExpr``, only 70% of the samples beyond the tenth are asked for.
    """
    needed = min(smaller, 10 + 0.7 * (smaller - 10))
    return (counts >= min_count * size_factor).sum(axis=1) >= needed - 1e-9
