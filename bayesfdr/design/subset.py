"""Some of the sheet's samples: those with given values, or each level of a column in turn."""

from collections.abc import Iterable, Mapping

from bayesfdr.design.terms import find_level, look_alike
from bayesfdr.errors import InputError
from bayesfdr.files.cells import label
from bayesfdr.files.sheet import Sheet, natural
from bayesfdr.notes import Notes, quoted

MOST_LEVELS = 200


def subset(sheet: Sheet, where: Mapping[str, object] | None, notes: Notes) -> tuple[Sheet, str]:
    """Keep the samples that have one of the values given for each column, and say in words which they are."""
    if not isinstance(where, Mapping | None):
        raise InputError(f"where= takes a dict such as {{'cell_type': 'B'}}, not {quoted(where)}.")
    total, said = len(sheet.names), []
    for column, values in (where or {}).items():
        header = sheet.header(column, "--where")
        cells = sheet.columns[header]
        values = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        levels = [find_level(label(value), cells, header, "--where", notes) for value in values]
        if not levels:
            raise InputError(f"where= allows no value of {quoted(header)}. Give at least one.")
        if set(alike := look_alike(sorted(set(cells)))) & set(levels) and set(alike) - set(levels):
            notes.add("similar levels", column=header, levels=alike)
        sheet = sheet.take([cell in levels for cell in cells])
        said.append(f"{header} is {' or '.join(levels)}")
    if said:
        notes.add("where", count=len(sheet.names), total=total, where=" and ".join(said))
    return sheet, " and ".join(said)


def levels_of(sheet: Sheet, by: str, notes: Notes) -> tuple[str, list[str]]:
    """Find the column `by`, and its levels."""
    header = sheet.header(by, "--by")
    if blanks := sheet.blanks(header):
        notes.add("blank level", count=len(blanks), column=header)
    levels = sorted(set(sheet.columns[header]) - set(blanks.values()), key=natural)
    if not 0 < len(levels) <= MOST_LEVELS:
        raise InputError(
            f"--by {quoted(header)} has {len(levels):,} levels, and needs from 1 to {MOST_LEVELS}. "
            "Name a column that groups the samples, such as that of the cell types."
        )
    return header, levels
