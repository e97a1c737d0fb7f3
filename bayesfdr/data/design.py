"""Blocks and covariates: their coding, and the checks that the contrast can be told apart from them."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesfdr.data import limits
from bayesfdr.data.cells import LEVELS, MISSING, folded, is_number
from bayesfdr.data.notes import Notes, listed, quoted
from bayesfdr.data.numbers import numbers
from bayesfdr.data.sheet import Sheet
from bayesfdr.design import layout
from bayesfdr.errors import InputError

_BATCH_LIKE = re.compile(
    "batch|run|lane|plate|chip|slide|flowcell|site|center|centre|patient|donor|subject|pair|block"
    "|litter|cage|mouse|animal|individual|replicate|rep|cohort|operator|experiment|plex"
)


def complete_column(sheet: Sheet, column: str) -> list[str]:
    """Give a column of the sheet, which must have a value for every compared sample."""
    cells = sheet.columns[column]
    gaps = MISSING if any(is_number(cell) for cell in cells) else MISSING - LEVELS
    if blank := [name for name, cell in zip(sheet.names, cells, strict=True) if cell.lower() in gaps]:
        raise InputError(
            f"Column {quoted(column)} of the sample sheet has no value for {listed(blank)}. "
            "Fill it in, or take those samples out of the sheet."
        )
    return cells


def numeric_column(sheet: Sheet, column: str) -> np.ndarray:
    """Give a column of the sheet as finite numbers."""
    cells = complete_column(sheet, column)
    try:
        values = numbers(pd.DataFrame({column: cells}), small="," not in "".join(cells))[:, 0]
        if np.isfinite(values).all():
            return values
    except InputError:
        pass
    odd = [cell for cell in cells if not is_number(cell)] or [cell for cell in cells if not cell.isdecimal()]
    raise InputError(
        f"Column {quoted(column)} of the sample sheet must hold plain numbers, but has {listed(odd)}. "
        "Write them with a decimal point, and with nothing between the thousands."
    )


def _codes(cells: list[str], column: str, notes: Notes) -> tuple[np.ndarray, list[str]]:
    """Number the levels in the order of the samples, so that their spelling does not matter."""
    levels = {level: code for code, level in enumerate(dict.fromkeys(cells))}
    limits.check("blocks and covariate levels", len(levels), f"Column {quoted(column)}")
    spellings = Counter(level.casefold().replace(" ", "") for level in levels)
    if alike := [level for level in levels if spellings[level.casefold().replace(" ", "")] > 1]:
        notes.warn(
            f"Column {quoted(column)} has levels that look alike and count as different: {listed(alike)}."
        )
    return np.array([levels[cell] for cell in cells], dtype=np.int64), list(levels)


def _covariate(sheet: Sheet, column: str, notes: Notes) -> dict[str, np.ndarray]:
    """Code one covariate: numbers as a standardised slope, anything else as indicators."""
    cells = complete_column(sheet, column)
    words = [cell for cell in cells if not is_number(cell)]
    if not words and not _numbered_levels(column, values := numeric_column(sheet, column)):
        notes.append(f"The covariate {quoted(column)} is numeric: it enters as one slope.")
        return {column: (values - values.mean()) / (values.std() if np.ptp(values) else 1.0)}
    if words and len(set(cells) - set(words)) > max(3, 2 * len(words)):
        raise InputError(
            f"The covariate {quoted(column)} holds numbers and also {listed(dict.fromkeys(words))}. "
            "Make every value a number, or every value a word."
        )
    codes, levels = _codes(cells, column, notes)
    notes.append(f"The covariate {quoted(column)} is categorical, with levels {listed(levels)}.")
    return {f"{column}={level}": (codes == code).astype(float) for code, level in enumerate(levels) if code}


def _numbered_levels(column: str, values: np.ndarray) -> bool:
    """Batches 1, 2 and 3 are names, not doses: a slope through them would leave the batch effect in."""
    stem = folded(column).removesuffix("id").removesuffix("number").removesuffix("no")
    return _BATCH_LIKE.fullmatch(stem) is not None and not (values % 1).any()


def encode(
    sheet: Sheet, block: str | None, covariates: Sequence[str], notes: Notes
) -> tuple[np.ndarray | None, dict[str, np.ndarray]]:
    """Code the blocks and the covariates, and refuse a design in which the contrast cannot be estimated."""
    if block is None and not covariates:
        return None, {}
    treated = np.array(sheet.treated, dtype=float)
    codes = None
    terms: dict[str, np.ndarray] = {}

    def design(*extra: np.ndarray) -> np.ndarray:
        columns = [*terms.values(), *extra]
        return layout.terms(treated.size, codes, np.column_stack(columns) if columns else None)

    def check(column: str) -> None:
        if not layout.independent(design(treated))[-1]:
            together = " together with the terms before it" if column != (block or covariates[0]) else ""
            raise InputError(
                f"The condition is fully confounded with {quoted(column)}{together}, so no method can tell "
                f"their effects apart:\n{_cross_table(sheet, column)}\n"
                "Leave that column out only if it has no effect of its own, or add samples that mix the two."
            )

    if block is not None:
        codes, levels = _codes(complete_column(sheet, block), block, notes)
        if len(levels) == 1:
            notes.append(f"The block {quoted(block)} has one level among these samples and was left out.")
            codes = None
        check(block)
    for column in covariates:
        coded = _covariate(sheet, column, notes)
        full = design(*coded.values())
        limits.check("blocks and covariate levels", full.shape[1], "The design")
        new = layout.independent(full)[full.shape[1] - len(coded) :]
        terms |= {name: values for (name, values), keep in zip(coded.items(), new, strict=True) if keep}
        if not new.any():
            notes.append(f"The covariate {quoted(column)} adds nothing to the other terms and was left out.")
        check(column)

    full = design()
    if treated.size - full.shape[1] - 1 < 1:
        raise InputError(
            f"The design has {full.shape[1] + 1} terms for {treated.size} samples, which leaves nothing to "
            "estimate the noise from. Use fewer blocks or covariates, or add samples."
        )
    _report_overlap(full, treated, codes, [c for c in (block, *covariates) if c is not None], notes)
    return codes, terms


def _report_overlap(
    design: np.ndarray, treated: np.ndarray, block: np.ndarray | None, columns: list[str], notes: Notes
) -> None:
    rest = treated - design @ np.linalg.lstsq(design, treated)[0]
    lost = 1 - rest.var() / treated.var()
    if lost < 0.005:
        return
    text = (
        f"The condition is partly confounded with {listed(columns)}: "
        f"adjusting costs {lost:.0%} of the information on the contrast."
    )
    if block is not None:
        sizes = zip(
            np.bincount(block).tolist(), np.bincount(block, treated).astype(int).tolist(), strict=True
        )
        ways = math.prod(math.comb(size, chosen) for size, chosen in sizes)
        text += f" {f'{ways:,}' if ways <= 10**6 else 'Over a million'} labellings remain within blocks."
    (notes.warn if lost >= 0.1 else notes.append)(text)


def _cross_table(sheet: Sheet, column: str) -> str:
    conditions = [sheet.treatment if treated else sheet.control for treated in sheet.treated]
    table = pd.crosstab(
        pd.Series(sheet.columns[column], name=column), pd.Series(conditions, name="condition")
    )
    return table.to_string(max_rows=12)
