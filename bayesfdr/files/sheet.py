"""The sample sheet: one row for each sample, and its columns as text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.cells import LEVELS, MISSING, folded, is_number, label
from bayesfdr.files.numbers import numbers
from bayesfdr.notes import Notes, listed, quoted
from bayesfdr.notes.of_input import blanks

SAMPLE_HEADERS = ("sample", "sampleid", "samplename", "samples", "id", "name", "")
CONDITION_HEADERS = ("condition", "group")
OBS_NAMES = "obs_names"
"""An index of this name holds the samples' names, whatever the columns are called."""


@dataclass(frozen=True)
class Sheet:
    """The samples, in an order that depends on their names alone."""

    names: list[str]
    columns: dict[str, list[str]]
    faults: dict[str, str]  # why a column cannot be part of a design; it can still describe the samples
    others: list[str]  # in the sheet, but not in the experiment

    def header(self, wanted: str, option: str) -> str:
        """Find the column that `option` names, and refuse one that cannot be used."""
        headers = list(self.columns)
        header = headers[find_column(headers, wanted, "sample sheet", option)]
        if header in self.faults:
            raise InputError(self.faults[header])
        return header

    def take(self, keep: Sequence[bool]) -> "Sheet":
        """Leave out the samples that are not marked."""
        return replace(
            self,
            names=list(compress(self.names, keep)),
            columns={header: list(compress(cells, keep)) for header, cells in self.columns.items()},
            others=sorted([*self.others, *compress(self.names, np.logical_not(keep))]),
        )

    def blanks(self, header: str) -> dict[str, str]:
        """The samples that have no value in a column, and what they have in its place."""
        cells = self.columns[header]
        gaps = MISSING if any(map(is_number, set(cells))) else MISSING - LEVELS
        return {name: cell for name, cell in zip(self.names, cells, strict=True) if cell.lower() in gaps}

    def numbers(self, header: str) -> np.ndarray:
        """Give a column as finite numbers."""
        cells = self.columns[header]
        try:
            values = numbers(pd.DataFrame({header: cells}), small="," not in "".join(cells))[:, 0]
            if np.isfinite(values).all():
                return values
        except InputError:
            pass
        odd = [cell for cell in cells if not is_number(cell)] or [c for c in cells if not c.isdecimal()]
        raise InputError(
            f"Column {quoted(header)} of the sample sheet must hold plain numbers, but has {listed(odd)}. "
            "Write them with a decimal point, and with nothing between the thousands."
        )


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
        notes.add("name column", column=headers[position])
    return [label(cell) for cell in cells[position]]


def parse_sheet(frame: pd.DataFrame, sample_column: str | None, notes: Notes) -> Sheet:
    """Read every sample of a sheet. The rows of one that is listed once for each lane become one."""
    headers, cells = _columns(frame)
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(sample_names(frame, sample_column, notes)):
        rows.setdefault(name, []).append(row)
    nameless = rows.pop("", [])
    if repeats := len(frame) - len(nameless) - len(rows):
        notes.add("repeated samples", count=repeats)
    rows = {name: rows[name] for name in sorted(rows, key=natural)}

    columns, faults = {}, {}
    for header, column in zip(headers, cells, strict=True):
        texts = [label(cell) for cell in column]
        columns[header], clash = collapse(texts, rows)
        if (count := headers.count(header)) > 1:
            faults[header] = (
                f"The sample sheet has {count} columns named {quoted(header)}. Rename all but one."
            )
        elif filled := [row for row in nameless if texts[row].lower() not in MISSING - LEVELS]:
            faults[header] = (
                f"Row {filled[0] + 1} of the sample sheet has {quoted(texts[filled[0]])} under "
                f"{quoted(header)} but no sample name. Fill it in or delete the row."
            )
        elif clash:
            faults[header] = (
                f"The sample sheet lists {quoted(clash[0])} twice, with {quoted(header)} as "
                f"{quoted(clash[1])} and as {quoted(clash[2])}. Correct one of the rows."
            )
    return Sheet(list(rows), columns, faults, [])


def collapse(cells: list[str], rows: dict[str, list[int]]) -> tuple[list[str], list[str]]:
    """Give one cell for each set of rows; and, of the first set whose cells differ, its name and those cells."""
    if len(rows) == len(cells):  # every row is a set, as in a long sheet of single cells
        return [cells[row] for (row,) in rows.values()], []
    distinct = {name: list(dict.fromkeys(cells[row] for row in members)) for name, members in rows.items()}
    clash = next(([name, *texts] for name, texts in distinct.items() if len(texts) > 1), [])
    return ["; ".join(texts) if len(texts) <= 4 else "various" for texts in distinct.values()], clash


def complete(sheet: Sheet, headers: Iterable[str], drop: bool, notes: Notes) -> Sheet:
    """Refuse, or else leave out, the samples that lack a value in a column which the design needs."""
    gaps = {header: names for header in headers if (names := sheet.blanks(header))}
    if not gaps:
        return sheet
    typed = sorted({cell for cells in gaps.values() for cell in cells.values() if cell})
    lacking = {header: list(cells) for header, cells in gaps.items()}
    lost = set().union(*gaps.values())
    if len(lost) == len(sheet.names):
        raise InputError(
            f"No sample has a value in every column of the design: {listed(gaps)}. Fill them in."
        )
    if not drop:
        raise InputError(
            f"In the sample sheet, {blanks(lacking, typed)}. "
            f"Fill them in, or leave these {len(lost)} sample(s) out with --drop-incomplete."
        )
    notes.add("incomplete", sorted(lost, key=natural), gaps=lacking, typed=typed)
    return sheet.take([name not in lost for name in sheet.names])


def natural(name: str) -> tuple[list[str], str]:
    """Sort key that puts s2 before s10."""
    return [part.rjust(20, "0") if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))], name
