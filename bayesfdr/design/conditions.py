"""Comparisons of the sheet's conditions: a control and a treatment, or any contrast."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from bayesfdr.design import Wording
from bayesfdr.design.layout import renumbered
from bayesfdr.design.question import Question
from bayesfdr.design.terms import Coded, check_replicates, find_level, misspelt, spelling, tally
from bayesfdr.errors import InputError
from bayesfdr.files.cells import LEVELS, MISSING, folded, is_number, label
from bayesfdr.files.sheet import Sheet
from bayesfdr.notes import Notes, listed, quoted

_NAME = r"(?:^|(?<=,))\s*(\w[\w .+-]*)="


@dataclass(frozen=True)
class Comparison:
    """Contrasts of the conditions in one column. Several are tested jointly."""

    header: str
    levels: list[str]  # those that the contrasts name; a control comes first
    weights: np.ndarray  # (contrast, level)
    texts: list[str]
    names: list[str]  # the user's, or else empty

    @property
    def labels(self) -> list[str]:
        return [name or text for name, text in zip(self.names, self.texts, strict=True)]


def two_groups(
    sheet: Sheet, control: object, treatment: object, column: str | None, notes: Notes
) -> tuple[Sheet, Comparison]:
    """Keep the samples of two conditions."""
    given = [label(control), label(treatment)]
    header = _header(sheet, column, set(given), notes)
    sheet = _without_blanks(sheet, header, given, notes)
    cells = sheet.columns[header]
    if not all(given):
        raise InputError(
            "Name the two conditions to compare with --control and --treatment, or give --contrast or "
            f"--design. {tally(cells, header)}"
        )
    options = zip(given, ("--control", "--treatment"), strict=True)
    levels = [find_level(level, cells, header, option, notes) for level, option in options]
    if levels[0] == levels[1]:
        raise InputError(
            f"--control and --treatment are both {quoted(levels[0])}; they must differ. {tally(cells, header)}"
        )
    _check_levels(levels, cells, header, "is left out", notes)
    if rest := {cell: size for cell, size in sorted(Counter(cells).items()) if cell not in levels}:
        notes.add("conditions left out", sizes=rest)
    comparison = Comparison(header, levels, np.array([[-1.0, 1.0]]), [f"{levels[1]} - {levels[0]}"], [""])
    return sheet.take([cell in levels for cell in cells]), comparison


def contrast(sheet: Sheet, text: str, column: str | None, notes: Notes) -> tuple[Sheet, Comparison]:
    """Read a linear expression in the conditions, or several between commas, and keep every condition.

    Each may have a name, as in ``late = day7 - day0``.
    """
    text = label(text).replace("\N{MINUS SIGN}", "-").replace(" \N{EN DASH} ", " - ")
    header = _header(sheet, column, set(re.findall(r"[^\W\d][\w.]*", re.sub(_NAME, "", text))), notes)
    sheet = _without_blanks(sheet, header, [], notes)
    cells = sheet.columns[header]
    levels: list[str] = []
    typed: list[str] = []
    names: list[str] = []

    def placeholder(match: re.Match) -> str:
        if match[1]:
            names.append(match[1].strip())
            return f"={len(names) - 1}="
        typed.append(match[0])
        levels.append(find_level(match[0].strip("`"), cells, header, "--contrast", notes))
        return f" c{len(levels) - 1} "

    # Conditions such as CD4+ or 'wild type' need no quotes. Numbers do, if some number may be a weight.
    bare = [c for c in set(cells) if c in text and not (is_number(c) and re.search(r"[*/]", text))]
    known = "".join(rf"(?<![\w.]){re.escape(c)}(?![\w.])|" for c in sorted(bare, key=len, reverse=True))
    name = _NAME + r"(?=\s)" * any("=" in c for c in bare)  # a condition may be called dose=5
    marked = re.sub(rf"{name}|`[^`]+`|{known}[\w.]*[^\W\d][\w.]*", placeholder, text)
    parts = [re.findall(r"(?s)^(?:=(\d+)=)?(.*)", part)[0] for part in marked.split(",")]
    algebra = ",".join(part for _, part in parts)
    texts = [re.sub(r" c(\d+) ", lambda m: typed[int(m[1])], part).strip() for _, part in parts]
    if len(set(names)) < len(names):
        raise InputError(f"The contrasts in {quoted(text)} share a name. Give each its own.")
    named = list(dict.fromkeys(levels))
    weights = _weights(algebra, len(levels), text) @ np.equal.outer(levels, named)
    for row, part in zip(weights, texts, strict=True):
        if abs(row.sum()) > 1e-9 * np.abs(row).sum() or not row.any():
            raise InputError(
                f"The contrast {quoted(part)} is no comparison: its weights must sum to zero, and not all be "
                f"zero, but are {', '.join(f'{weight:g}' for weight in row)}. "
                "Write it like 'B - A' or '(B + C)/2 - A'."
            )
    if np.linalg.matrix_rank(weights) < len(weights):
        raise InputError(f"Of the contrasts {listed(texts)}, one follows from the others. Leave it out.")
    _check_levels(named, cells, header, "stands alone", notes)
    if others := sorted(set(cells) - set(named)):
        notes.add("other conditions", levels=others)
    return sheet, Comparison(header, named, weights, texts, [names[int(k)] if k else "" for k, _ in parts])


def _weights(algebra: str, count: int, text: str) -> np.ndarray:
    """The weight of each placeholder c0, c1, ... in each expression."""
    from formulaic.errors import FormulaicError
    from formulaic.utils.constraints import LinearConstraints

    try:
        found = LinearConstraints.from_spec(algebra, [f"c{k}" for k in range(count)])
        weights = found.constraint_matrix
        if weights.shape == (algebra.count(",") + 1, count) and not found.constraint_values.any():
            return weights
    except (FormulaicError, ArithmeticError, LookupError, RuntimeError, SyntaxError, TypeError, ValueError):
        pass
    raise InputError(
        f"The contrast {quoted(text)} is not a weighted sum of conditions. Write it like 'B - A' or "
        "'(B + C)/2 - A'. Put a condition that is a number between backticks."
    )


def _header(sheet: Sheet, column: str | None, levels: set[str], notes: Notes) -> str:
    """Take the column that was named, or the one called condition, or the only one that holds `levels`."""
    folds = [folded(header) for header in sheet.columns]
    if column is None and "condition" not in folds:
        holding = [header for header, cells in sheet.columns.items() if levels <= set(cells)]
        if levels & set(holding):
            raise InputError(
                f"The sample sheet starts with {listed(sheet.columns)}. Add a header: sample, condition."
            )
        column = "group" if "group" in folds else holding[0] if len(holding) == 1 else "condition"
        notes.add("condition column", column=column)
    return sheet.header("condition" if column is None else column, "--condition-column")


def _without_blanks(sheet: Sheet, header: str, named: list[str], notes: Notes) -> Sheet:
    gaps = MISSING - LEVELS
    keep = [bool(cell) and (cell in named or cell.lower() not in gaps) for cell in sheet.columns[header]]
    if blank := [name for name, kept in zip(sheet.names, keep, strict=True) if not kept]:
        notes.add("blank conditions", blank)
    return sheet.take(keep)


def _check_levels(levels: list[str], cells: list[str], header: str, fate: str, notes: Notes) -> None:
    """Check that the compared conditions lose no sample to another spelling."""
    sizes = Counter(cells)
    others = sorted(sizes.keys() - set(levels))
    for level in levels:
        if variants := [other for other in others if spelling(other) == spelling(level)]:
            raise InputError(
                f"The condition {quoted(level)} is also spelt {listed(variants)}. {tally(cells, header)} "
                "Spell it one way, or give different conditions clearly different names."
            )
    for other in others:
        if sizes[other] == 1 and (close := misspelt(other, levels)):
            notes.add("misspelt level", fate=fate, level=other, close=close)


def question(comparison: Comparison, sheet: Sheet, notes: Notes) -> Question:
    """Split the conditions' means into the contrasts and all that is orthogonal to them.

    With weights W, means of ``pinv(W) @ theta`` plus anything that W annuls have the contrasts ``theta``.
    """
    header, levels, weights = comparison.header, comparison.levels, comparison.weights
    cells = sheet.columns[header]
    check_replicates(levels, sheet, header, notes)
    group = np.array(cells, dtype=object)
    members = (group[:, None] == np.array(levels, dtype=object)) * 1.0
    tested = (members @ np.linalg.pinv(weights)).round(14)
    if members.any(axis=1).all() and sorted(weights.ravel()) == [-1, 1]:
        tested = (tested > 0) * 1.0

    rest = []
    apart = ["" if cell in levels else cell for cell in cells]
    if any(apart):
        rest.append(Coded.factor(header, apart, ["", *sorted(set(apart) - {""})]))
    free = np.linalg.svd(np.vstack([weights, np.ones(len(levels))]))[2][len(weights) + 1 :]
    if len(free):
        rest.append(Coded(header, {f"{header}[{k}]": members @ row for k, row in enumerate(free, 1)}))
    columns = dict(zip(comparison.labels, tested.T, strict=True))
    return Question("The condition", columns, _wording(comparison), group, renumbered(group), rest)


def _wording(comparison: Comparison) -> Wording:
    levels, texts = np.array(comparison.levels, dtype=object), comparison.texts
    if len(texts) > 1:
        return Wording(
            f"in any of {', '.join(comparison.labels)}", "each contrast of mean log2 values", "", ""
        )
    weights = comparison.weights[0]
    sides = weights < 0, weights > 0
    if all(np.allclose(np.abs(weights[side]), 1 / side.sum()) for side in sides):
        named = (levels[side] for side in sides)
        return Wording.between(*(s[0] if len(s) == 1 else f"the mean of {' and '.join(s)}" for s in named))
    text = texts[0]
    return Wording(
        f"in the contrast {comparison.labels[0]}",
        f"{text}, in log2",
        f"with {text} above 0",
        f"with {text} below 0",
    )
