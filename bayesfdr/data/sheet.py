"""The sample sheet: its columns, and the two groups to compare."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bayesfdr.data import limits
from bayesfdr.data.cells import LEVELS, MISSING, folded, label
from bayesfdr.data.notes import Notes, listed, quoted
from bayesfdr.errors import InputError

SAMPLE_HEADERS = ("sample", "sampleid", "samplename", "samples", "id", "name", "")
CONDITION_HEADERS = ("condition", "group")
OBS_NAMES = "obs_names"
"""An index of this name holds the samples' names, whatever the columns are called."""


@dataclass(frozen=True)
class Sheet:
    """The compared samples, in an order that depends on their names alone."""

    names: list[str]
    treated: list[bool]
    control: str
    treatment: str
    columns: dict[str, list[str]]
    others: list[str]  # in the sheet, but in neither group


def find_column(headers: Sequence[str], wanted: str, where: str, option: str) -> int:
    """Find a column by its header: as typed, or else ignoring case and punctuation."""
    wanted = label(wanted)
    found = [i for i, header in enumerate(headers) if header == wanted]
    found = found or [i for i, header in enumerate(headers) if folded(header) == folded(wanted)]
    if len(found) > 1:
        raise InputError(f"The {where} has {len(found)} columns named {quoted(wanted)}. Rename all but one.")
    if not found:
        raise InputError(
            f"The {where} has no column {quoted(wanted)}. Its columns are {listed(headers, 12)}. "
            f"Name the right one with {option}."
        )
    return found[0]


def _columns(frame: pd.DataFrame) -> tuple[list[str], list[list]]:
    """Give the headers and the cells by column. An index that is more than row numbers comes last."""
    limits.check("rows of a sample sheet", len(frame), "The sample sheet")
    if not len(frame):
        raise InputError("The sample sheet has no rows. It needs one for each sample below the header.")
    headers = [label(header) for header in frame.columns.tolist()]
    cells = frame.to_numpy(dtype=object).T.tolist()
    if not isinstance(frame.index, pd.RangeIndex) or not headers:
        return [*headers, label(frame.index.name)], [*cells, frame.index.tolist()]
    return headers, cells


def sample_names(frame: pd.DataFrame, column: str | None, notes: Notes) -> list[str]:
    """Give the name in each row of a sheet: from `column`, a usual header, the index or the first column."""
    headers, cells = _columns(frame)
    folds = [folded(header) for header in headers]
    if column is None:
        column = OBS_NAMES if OBS_NAMES in headers else next((h for h in SAMPLE_HEADERS if h in folds), None)
    if column is not None:
        position = find_column(headers, column, "sample sheet", "--sample-column")
    else:
        position = -1 if len(headers) > frame.shape[1] else 0
    # R and pandas write row numbers under an empty header, and the names come next.
    if not headers[position] and all(label(cell).isdecimal() for cell in cells[position]) and len(cells) > 2:
        following = 0 if position == frame.shape[1] else position + 1
        if following < len(cells) and len(set(map(label, cells[following]))) == len(frame):
            position = following
    if folds[position] not in ("sample", folded(OBS_NAMES), ""):
        notes.append(f"Sample names were taken from the sheet's column {quoted(headers[position])}.")
    return [label(cell) for cell in cells[position]]


def _condition_column(headers: list[str], cells: list[list], levels: set[str], notes: Notes) -> str:
    """Take the column called condition, or else the only one that holds both conditions."""
    folds = [folded(header) for header in headers]
    if "condition" in folds:
        return "condition"
    holding = [h for h, column in zip(headers, cells, strict=True) if levels <= set(map(label, column))]
    if levels & set(headers) & set(holding):
        raise InputError(f"The sample sheet starts with {listed(headers)}. Add a header: sample, condition.")
    column = "group" if "group" in folds else holding[0] if len(holding) == 1 else "condition"
    notes.append(f"Conditions were taken from the sheet's column {quoted(column)}.")
    return column


def parse_sheet(
    frame: pd.DataFrame,
    *,
    control: object,
    treatment: object,
    sample_column: str | None,
    condition_column: str | None,
    wanted: dict[str, str],
    notes: Notes,
) -> Sheet:
    """Pick the samples of the two groups. `wanted` maps each further column to the option that named it."""
    headers, cells = _columns(frame)
    control, treatment = label(control), label(treatment)

    def column(name: str, option: str) -> list[str]:
        return [label(cell) for cell in cells[find_column(headers, name, "sample sheet", option)]]

    if condition_column is None:
        condition_column = _condition_column(headers, cells, {control, treatment}, notes)
    conditions = [
        "" if cell.lower() in MISSING - LEVELS and cell not in (control, treatment) else cell
        for cell in column(condition_column, "--condition-column")
    ]
    names = sample_names(frame, sample_column, notes)
    columns = {name: column(name, option) for name, option in wanted.items()}

    rows = _one_row_each(names, [(condition_column, conditions), *columns.items()], notes)
    sizes = Counter(conditions[row] for row in rows.values() if conditions[row])
    control, treatment = _levels(control, treatment, sizes, condition_column, notes)
    chosen = sorted((n for n, row in rows.items() if conditions[row] in (control, treatment)), key=_natural)
    limits.check("samples", len(chosen), "The comparison")
    if blank := [name for name, row in rows.items() if not conditions[row]]:
        notes.warn(f"Samples with a blank condition were left out: {listed(blank)}.")
    if rest := [f"{quoted(c)} ({sizes[c]})" for c in sorted(sizes) if c not in (control, treatment)]:
        notes.append(f"Samples of other conditions were left out: {', '.join(rest[:10])}.")
    for level in sorted(sizes.keys() - {control, treatment}):
        close = [c for c in (control, treatment) if len(c) > 1 and c in level]
        close += difflib.get_close_matches(level[:200], [control[:200], treatment[:200]], 1, 0.75)
        if sizes[level] == 1 and close:
            notes.warn(
                f"One sample is left out for its condition {quoted(level)}. Is that {quoted(close[0])}?"
            )
    return Sheet(
        names=chosen,
        treated=[conditions[rows[name]] == treatment for name in chosen],
        control=control,
        treatment=treatment,
        columns={key: [values[rows[name]] for name in chosen] for key, values in columns.items()},
        others=sorted(rows.keys() - set(chosen)),
    )


def _natural(name: str) -> tuple[list[str], str]:
    """Sort key that puts s2 before s10."""
    return [part.rjust(20, "0") if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))], name


def _one_row_each(names: list[str], columns: list[tuple[str, list[str]]], notes: Notes) -> dict[str, int]:
    """Merge the rows of a sample that is listed once per lane."""
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        if not name:
            if condition := columns[0][1][row]:
                raise InputError(
                    f"Row {row + 1} of the sample sheet has the condition {quoted(condition)} "
                    "but no sample name. Fill it in or delete the row."
                )
            continue
        first = rows.setdefault(name, row)
        for header, values in columns:
            if values[first] != values[row]:
                raise InputError(
                    f"The sample sheet lists {quoted(name)} twice, with {quoted(header)} as "
                    f"{quoted(values[first])} and as {quoted(values[row])}. Correct one of the rows."
                )
    if repeats := sum(map(bool, names)) - len(rows):
        notes.append(f"{repeats} row(s) of the sample sheet repeat a sample and agree with it; merged.")
    return rows


def _levels(control: str, treatment: str, sizes: Counter[str], column: str, notes: Notes) -> tuple[str, str]:
    """Check that the two conditions exist, differ, are spelt one way each and have replicates."""
    found = ", ".join(f"{quoted(level)} ({size})" for level, size in sorted(sizes.items())[:12]) or "nothing"
    holds = f"Column {quoted(column)} of the sample sheet holds {found}."
    if not control or not treatment:
        raise InputError(f"Name the two conditions to compare with --control and --treatment. {holds}")
    levels = []
    for option, level in (("--control", control), ("--treatment", treatment)):
        alike = [other for other in sizes if _spelling(other) == _spelling(level)]
        if level not in sizes:
            if len(alike) != 1:
                raise InputError(f"No sample has the condition {quoted(level)} given as {option}. {holds}")
            notes.append(f"{option} {quoted(level)} was matched to the sheet's {quoted(alike[0])}.")
            level = alike[0]
        elif variants := [other for other in alike if other not in (control, treatment)]:
            raise InputError(
                f"The condition {quoted(level)} is also spelt {listed(variants)}. {holds} "
                "Spell it one way, or give different conditions clearly different names."
            )
        levels.append(level)
    if levels[0] == levels[1]:
        raise InputError(f"--control and --treatment are both {quoted(control)}; they must differ. {holds}")
    for level in levels:
        if sizes[level] < 2:
            raise InputError(
                f"The condition {quoted(level)} has 1 sample and needs at least 2 to estimate the noise. "
                f"{holds} Add replicates, or look for a misspelt label."
            )
    return levels[0], levels[1]


def _spelling(level: str) -> str:
    """Ignore case, spacing and a trailing point or .0, but not signs: CD4+ and CD4- are different."""
    level = unicodedata.normalize("NFKC", level).rstrip(".")
    level = re.sub(r"^(-?\d+)[.,]0+$", r"\1", level)
    return re.sub(r"(?<=\w)[\s_-]+(?=[^\W\d])|(?<=[^\W\d])[\s_]+(?=\w)", "", level).casefold()
