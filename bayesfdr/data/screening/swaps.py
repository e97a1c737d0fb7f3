"""Samples that resemble another group more than their own. They are named, and never relabelled."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.regression import LeastSquares
from bayesfdr.notes import Notes

MOST_GROUPS = 8  # every two are compared


def inspect(
    values: np.ndarray, names: Sequence[str], design: Design, group: np.ndarray | None, notes: Notes
) -> None:
    """Warn of the samples that lie among another of the compared groups, in (gene, sample) `values`."""
    if group is None or len(compared := np.unique(group[design.compared])) > MOST_GROUPS:
        return
    # A missing cell takes the gene's mean, which is blind to the labels and resembles no group.
    values = np.where(np.isnan(values), np.nanmean(values, axis=1, keepdims=True), values)
    found: dict[str, list] = {}
    for pair in itertools.combinations(compared, 2):
        rows = np.flatnonzero(np.isin(group, pair))
        second = group[rows] == pair[1]
        if min(second.sum(), (~second).sum()) < 3:
            continue
        parts = (None if part is None else part[rows] for part in (design.block, design.covariates))
        two = Design(Hypothesis(second[:, None] * 1.0), *parts)
        if np.isnan(LeastSquares(two).unscaled).any():  # the other terms hold this very difference
            two = Design(two.hypothesis)
        for j in _misplaced(values[:, rows], two):
            found[names[int(rows[j])]] = [group[rows[j]], pair[int(not second[j])]]
    if found:
        notes.add("swapped", sorted(found), groups=[found[name] for name in sorted(found)])


def _misplaced(values: np.ndarray, design: Design) -> np.ndarray:
    """Try changing the labels of the samples nearer the other group: all of them, or each group's worst.

    They are named if they then lie six times as far from their old group as samples scatter about their own.
    """
    second, before = design.hypothesis.columns[:, 0], _positions(values, design)
    worst = [np.where(second == side, before, -np.inf).argmax() for side in (0, 1)]
    trials = {tuple(np.flatnonzero(before > 0.5)), tuple(sorted(worst)), *((j,) for j in worst)}
    for trial in sorted(trials, key=lambda trial: (-len(trial), trial)):
        suspects, changed = np.array(trial, dtype=int), second.copy()
        changed[suspects] = 1 - changed[suspects]
        if not (0 < 3 * len(trial) <= len(second) and (before[suspects] > 0.5).all()):
            continue
        if min(changed.sum(), (1 - changed).sum()) < 2:  # a wild sample fits any group that it has to itself
            continue
        after = _positions(values, replace(design, hypothesis=Hypothesis(changed[:, None])))
        if (1 - after[suspects].clip(0) > 6 * np.sqrt(np.mean(after**2))).all():
            return suspects
    return np.array([], dtype=int)


def _positions(values: np.ndarray, design: Design) -> np.ndarray:
    """Where each sample lies from its own group (0) to the other (1), on the genes that part the rest best.

    Leaving a sample out of a regression changes the effect by its residual over one minus its leverage,
    times its own coefficient in the estimate.
    """
    model = LeastSquares(design)
    fit, residuals = model.solve(values)
    if model.df[0] < 2 or np.isnan(fit.effect).any():
        return np.full(design.samples, np.nan)
    freedom = model.freedom[0]
    apart = residuals / np.where(freedom > 1e-6, freedom, np.inf)
    tested = design.hypothesis.columns.T
    effect = fit.effect - apart * model.without_tested().solve(tested)[1] * model.unscaled[0]
    # A wrong label inflates the variance of the very genes that show it, so their own variance counts little.
    spread = np.maximum(fit.rss[:, None] - apart * residuals, 0) + 10 * np.median(fit.rss) + 1e-12
    strength = effect**2 / spread
    weight = effect / spread * (strength >= np.quantile(strength, 0.9, axis=0))
    return (1 - 2 * tested[0]) * (apart * weight).sum(axis=0) / ((effect * weight).sum(axis=0) + 1e-12)
