"""Structure that the design does not name: repeats of one individual, and forgotten batches or pairs.

The thresholds lie above what chance gives in subsets of real experiments; benchmarks/cautions.py measures that.
"""

from collections.abc import Collection
from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd

from bayesfdr.data.screening.residuals import Residuals, Share, indicators
from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.files.sheet import Sheet
from bayesfdr.linear.regression import LeastSquares
from bayesfdr.notes import Note, Notes

MOST_SAMPLES = 2000  # the checks compare every sample with every other
_OVERWHELMING = 0.6  # a share of the variation that chance does not reach, however few the samples


def inspect(
    values: np.ndarray,
    sheet: Sheet,
    design: Design,
    group: np.ndarray | None,
    used: Collection[str],
    subject: str | None,
    free: list[str],
    notes: Notes,
) -> None:
    """Stop at repeats that a column of the sheet shows, and warn of other structure in (gene, sample) `values`.

    A caution advises only the options that are `free`, and not in use.
    """
    independent = "--independent" not in free
    if design.samples > MOST_SAMPLES or (residuals := Residuals(values, design)).df < 2:
        return
    cells = indicators(*design.hypothesis.columns.T, *([] if group is None else [group])).argmax(axis=0)
    columns = {header: column for header, column in sheet.columns.items() if len(set(column)) > 1}
    nested = {header for header, column in columns.items() if _nested(column, cells)}
    repeats = {} if independent else _repeats(residuals, columns, nested, cells)
    if subject in repeats:  # the null allows each subject a response of its own
        return
    if repeats:
        header = max(repeats, key=lambda h: repeats[h])
        facts = {"column": header, "share": repeats[header], "nested": header in nested, "options": free}
        # Blocks may truly differ in their response, but hardly by this much.
        if header not in used or repeats[header] > _OVERWHELMING:
            raise InputError(str(Note.of("repeats", (), **facts)))
        notes.add("repeats", (), **facts)
        return

    terms = {h: _terms(sheet, h) for h in columns if h not in used and not (independent and h in nested)}
    shares = {h: s for h, rows in terms.items() if rows is not None and (s := residuals.share(rows)).terms}
    notable = {h: s.excess for h, s in shares.items() if s.excess > 0.15 and s.p_value < 0.02 / len(shares)}
    if notable:
        header = max(notable, key=lambda h: (h not in nested, notable[h]))
        facts = {"column": header, "share": notable[header], "nested": header in nested, "options": free}
        notes.add("unused column", (), others=[other for other in notable if other != header], **facts)
    elif not independent and (sets := _alike(residuals, design, cells)):
        named = [[sheet.names[j] for j in members] for members in sets]
        notes.add("alike", chain(*named), sets=named, options=free)


def _nested(column: list[str], cells: np.ndarray) -> bool:
    """Tell whether most samples have a level that recurs, but only in their own condition."""
    by_level = pd.Series(cells).groupby(column)
    return bool(((by_level.transform("nunique") == 1) & (by_level.transform("size") > 1)).mean() > 0.5)


def _repeats(
    residuals: Residuals, columns: dict[str, list[str]], nested: set[str], cells: np.ndarray
) -> dict[str, float]:
    """Find the columns whose samples are far more alike within a level and a condition, and give their share.

    What a column that spans the conditions explains does not count: that is a batch, which calls nothing false.
    """

    def clear(share: Share) -> bool:
        return share.excess > _OVERWHELMING or (share.excess > 0.25 and share.p_value < 1e-4)

    found = {}
    for header, column in columns.items():
        units = indicators(column, cells)
        if 2 * (units.sum(axis=1) == 1).sum() >= len(column):
            continue
        share = residuals.share(units, None if header in nested else indicators(column))
        # One term across the conditions is as likely a true interaction.
        if clear(share) and (header in nested or share.terms > 1):
            spanning = (other for name, other in columns.items() if name not in nested)
            coarser = (other for other in spanning if len(indicators(column, cells, other)) == len(units))
            if all(clear(residuals.share(units, indicators(other))) for other in coarser):
                found[header] = share.excess
    return found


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
    expected = distances(LeastSquares(design.within_subjects).solve(np.eye(design.samples))[1])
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
