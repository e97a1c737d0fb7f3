"""Which genes can be tested, and why the others cannot."""

import math
from dataclasses import dataclass

import numpy as np

from bayesfdr.design import Design
from bayesfdr.design.layout import independent
from bayesfdr.linear.regression import regress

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
    "at the floor",
)


def classify(matrix: np.ndarray, design: Design, *, counts: bool, censored: bool) -> np.ndarray:
    """Give each gene its position in `STATUSES`: the first reason that applies, or 0.

    Where values are ``censored`` by a detection limit, a missing one is evidence, and one value is enough.
    """
    low, high = np.fmin.reduce(matrix, axis=1), np.fmax.reduce(matrix, axis=1)
    present = ~np.isnan(matrix)
    reasons = {"all missing": ~present.any(axis=1)}
    if not present.all() and not censored:
        if (treated := design.hypothesis.groups) is not None:
            in_control, in_treatment = present[:, ~treated].sum(axis=1), present[:, treated].sum(axis=1)
            reasons |= {
                ONLY_IN[0]: (in_control == (~treated).sum()) & (in_treatment == 0),
                ONLY_IN[1]: (in_treatment == treated.sum()) & (in_control == 0),
                "absent from control": in_control == 0,
                "absent from treatment": in_treatment == 0,
            }
        reasons["too few values"] = ~enough_values(present, design, censored=False)
    reasons |= {"all zero": (high == 0) & counts, "constant": (low == high) & (present.sum(axis=1) > 1)}
    return np.select(list(reasons.values()), [STATUSES.index(reason) for reason in reasons], 0)


def tally(codes: np.ndarray) -> str:
    """Count the reasons why genes are not tested, the commonest first."""
    counts = np.bincount(codes)
    return ", ".join(
        f"{counts[k]:,} {STATUSES[k]}" for k in np.argsort(-counts, stable=True) if k and counts[k]
    )


def enough_values(present: np.ndarray, design: Design, *, censored: bool) -> np.ndarray:
    """Among a gene's values, each tested column must be told from the rest, with one left over for the noise."""
    if censored:
        return present.any(axis=1)
    fit = regress(np.where(present, 0, np.nan), design)
    enough = np.isfinite(fit.effect).all(axis=1) & (fit.df >= 1)
    if (treated := design.hypothesis.groups) is None:
        return enough
    return enough & (
        np.minimum(present[:, treated].sum(axis=1), present[:, ~treated].sum(axis=1)) >= MIN_PER_GROUP
    )


@dataclass(frozen=True)
class CountFilter:
    """A gene needs `count` normalised reads in `samples` samples, or five times as many in most of that number.

    The rule never sees which sample is in which group, so it selects the same genes under every relabelling.
    Its second half keeps a gene that is switched on in most of one group, and silent elsewhere.
    """

    count: float
    samples: int

    @classmethod
    def of(cls, count: float, design: Design) -> "CountFilter":
        """Ask for the size of the smallest group that is compared, as edgeR's ``filterByExpr`` does.

        As there, that size is one over the largest leverage, and only 70% of it beyond the tenth is needed.
        """
        members = np.eye(design.cells.max() + 1)[design.cells]
        tested = np.linalg.qr(design.adjusted).Q
        sloped = independent(np.column_stack([members, design.hypothesis.columns]))[members.shape[1] :].any()
        matrix = np.column_stack([members, tested]) if sloped else members
        leverage = np.vecdot(matrix, np.linalg.pinv(matrix, rtol=1e-9).T)
        share = (np.vecdot(tested, tested) @ members)[
            design.cells
        ]  # each cell's, in the information on the effect
        size = 1 / leverage[share >= share.max() / 100].max()
        return cls(count, math.ceil(min(size, 10 + 0.7 * (size - 10)) - 1e-6))

    @property
    def rules(self) -> list[tuple[float, int]]:
        most = self.samples // 2 + 1
        return [(self.count, self.samples), (5 * self.count, most)][: 1 + (most < self.samples)]

    def passed(self, counts: np.ndarray, size_factor: np.ndarray) -> np.ndarray:
        """Mark the genes of a (gene, sample) matrix that are tested."""
        return np.any([(counts >= count * size_factor).sum(axis=1) >= n for count, n in self.rules], axis=0)

    def __str__(self) -> str:
        rules = (f"at least {count:g} normalised reads in {n} or more samples" for count, n in self.rules)
        return ", or ".join(rules)
