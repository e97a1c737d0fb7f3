"""Structure that the design does not name: repeats of one individual, and forgotten batches or pairs.

The thresholds lie above what chance gives in subsets of real experiments; benchmarks/cautions.py measures that.
"""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from bayesfdr.data.notes import Notes, listed, quoted
from bayesfdr.data.residuals import Residuals, Share, indicators, within_subjects
from bayesfdr.data.sheet import Sheet
from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.linear.regression import LeastSquares

MOST_SAMPLES = 2000  # the checks compare every sample with every other

_REMEDY = (
    "Give {} as --subject if each individual was sampled several times, or as --merge if the repeats are "
    "technical. If the samples are independent, say so with --independent."
)


def inspect(
    values: np.ndarray,
    sheet: Sheet,
    design: Design,
    group: np.ndarray | None,
    used: Collection[str],
    independent: bool,
    notes: Notes,
) -> None:
    """Stop at repeats that a column of the sheet shows, and warn of other structure in (gene, sample) `values`."""
    if design.samples > MOST_SAMPLES or (residuals := Residuals(values, design)).df < 2:
        return
    cells = indicators(*design.hypothesis.columns.T, *([] if group is None else [group])).argmax(axis=0)
    columns = {header: column for header, column in sheet.columns.items() if len(set(column)) > 1}
    repeats = {} if independent else {h: _repeats(residuals, column, cells) for h, column in columns.items()}
    certain = {
        h: s for h, s in repeats.items() if s and (s.excess > 0.6 or (s.excess > 0.25 and s.p_value < 1e-4))
    }
    if certain:
        header = max(certain, key=lambda h: certain[h].excess)
        restarts = (
            ""
            if _nested(columns[header], cells)
            else " If its names recur in different individuals, rename them."
        )
        raise InputError(
            f"Samples of one condition that agree in {quoted(header)} are far more alike than the rest: that "
            f"explains {certain[header].excess:.0%} of their variation. Counted as replicates, they would give "
            f"false calls.{restarts} {_REMEDY.format(quoted(header))}"
        )

    terms = {h: _terms(sheet, h) for h in columns if h not in used}
    shares = {h: s for h, rows in terms.items() if rows is not None and (s := residuals.share(rows)).terms}
    notable = {h: s for h, s in shares.items() if s.excess > 0.15 and s.p_value < 0.02 / len(shares)}
    notable = {h: s for h, s in notable.items() if not (independent and _nested(columns[h], cells))}
    if notable:
        header = max(notable, key=lambda h: notable[h].excess)
        if repeats.get(header) and _nested(columns[header], cells):
            remedy = _REMEDY.format("it")
        else:
            remedy = (
                "If it is a batch, a pairing or a trait to adjust for, give it as --block or --covariate."
            )
        others = f" So does {listed(h for h in notable if h != header)}." if len(notable) > 1 else ""
        notes.warn(
            f"The sheet's column {quoted(header)} is not in the design, but explains much of the variation "
            f"between replicates ({notable[header].excess:.0%}).{others} {remedy}"
        )
    elif not independent and (sets := _alike(residuals, design, cells)):
        named = "; ".join(listed(sheet.names[j] for j in members) for members in sets[:12])
        notes.warn(
            f"These samples are far more alike than the rest of their condition: {named}"
            f"{'; and more' * (len(sets) > 12)}. If they are repeats of one individual, the list will hold "
            f"false calls, so add a column of individuals to the sheet. {_REMEDY.format('it')}"
        )


def _nested(column: list[str], cells: np.ndarray) -> bool:
    """Tell whether most samples have a level that only their own condition has."""
    return bool((pd.Series(cells).groupby(column).transform("nunique") == 1).mean() > 0.5)


def _repeats(residuals: Residuals, column: list[str], cells: np.ndarray) -> Share | None:
    """Judge the sets of samples that share a condition and a level, if most samples are in one.

    A level's own effect does not count where it spans conditions: that is a batch, which calls nothing false.
    """
    units = indicators(column, cells)
    if 2 * (units.sum(axis=1) == 1).sum() >= len(column):
        return None
    if _nested(column, cells):
        return residuals.share(units)
    share = residuals.share(units, indicators(column))
    return share if share.terms > 1 else None  # one term is as likely a true interaction


def _terms(sheet: Sheet, header: str) -> np.ndarray | None:
    """Read a column as levels if they recur, or else as a slope."""
    column = sheet.columns[header]
    if 3 * len(set(column)) <= 2 * len(column):
        return indicators(column)
    with suppress(InputError):
        numbers = sheet.numbers(header)
        return (numbers - numbers.mean())[None] / (numbers.std() or 1)
    return None


def _alike(residuals: Residuals, design: Design, cells: np.ndarray) -> list[np.ndarray]:
    """Find the sets of samples that are much closer to each other than to most of their condition.

    A few samples must be six times closer, in squared distance. Less is asked if most samples are in such sets.
    """

    def distances(rows: np.ndarray) -> np.ndarray:
        gram = rows.T @ rows
        return gram.diagonal()[:, None] + gram.diagonal() - 2 * gram

    # The design itself brings some residuals together, so each distance is set against that of plain noise.
    expected = distances(LeastSquares(within_subjects(design)).solve(np.eye(design.samples))[1])
    comparable = (cells[:, None] == cells) & (expected > 0.2)
    ratio = np.where(comparable, distances(residuals.unweighted) / np.maximum(expected, 0.2), np.inf)
    count = comparable.sum(axis=1)
    usual = np.where(count > 2, np.sort(ratio)[np.arange(len(count)), (count - 1) // 2], 0)

    def sets(times: float) -> list[np.ndarray]:
        close = times * ratio < np.minimum.outer(usual, usual)
        first = (close | np.eye(len(close), dtype=bool)).argmax(axis=1)
        return [members for k in np.unique(first) if len(members := np.flatnonzero(first == k)) > 1]

    loose = sets(2.5)
    return loose if 3 * sum(map(len, loose)) > 2 * design.samples else sets(6)
