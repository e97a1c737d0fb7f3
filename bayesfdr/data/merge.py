"""Technical replicates, or single cells, joined into one sample each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesfdr.errors import InputError
from bayesfdr.files.sheet import Sheet, collapse, natural
from bayesfdr.notes import Notes, listed, quoted


@dataclass(frozen=True)
class Merger:
    """The merged samples, and the positions among the old ones of each one's parts."""

    sheet: Sheet
    parts: list[list[int]]

    @classmethod
    def of(
        cls, sheet: Sheet, header: str, defining: Sequence[str], needed: Sequence[str], notes: Notes
    ) -> "Merger":
        """Join the samples that agree in `header`, but never across the columns `defining` their condition."""
        units: dict[tuple[str, ...], list[int]] = {}
        keys = dict.fromkeys([header, *defining])
        for row, key in enumerate(zip(*(sheet.columns[column] for column in keys), strict=True)):
            units.setdefault(key, []).append(row)
        if spanning := [name for name, count in Counter(key[0] for key in units).items() if count > 1]:
            notes.warn(
                f"In {quoted(header)}, {listed(spanning)} have samples in several conditions, which were merged "
                "apart. If each is one individual, give that column as --block or --subject too."
            )
        rows = {" / ".join(key) if spanning else key[0]: members for key, members in units.items()}
        rows = {name: rows[name] for name in sorted(rows, key=natural)}
        columns, faults = {}, dict(sheet.faults)
        for column, cells in sheet.columns.items():
            columns[column], clash = collapse(cells, rows)
            if clash:
                faults[column] = (
                    f"The samples to be merged as {quoted(clash[0])} differ in {quoted(column)}: "
                    f"{listed(clash[1:])}. Correct the sheet, or use --subject in place of --merge."
                )
                if column in needed:
                    raise InputError(faults[column])
        notes.append(
            f"{len(sheet.names):,} columns were merged by {quoted(header)} into {len(rows)} samples."
        )
        return cls(Sheet(list(rows), columns, faults, []), list(rows.values()))

    def summed(self, counts: np.ndarray) -> np.ndarray:
        """Add up along the last axis. A sum with a part missing is missing."""
        return np.stack([counts[..., part].sum(axis=-1) for part in self.parts], axis=-1)

    def averaged(self, values: np.ndarray) -> np.ndarray:
        """Average the (gene, sample) values that are present."""
        return np.column_stack([_mean(values[:, part]) for part in self.parts])


def _mean(runs: np.ndarray) -> np.ndarray:
    """The runs are levelled first, or else a gene that the weakest run missed would come out too high."""
    present = ~np.isnan(runs)
    if (full := present.all(axis=1)).any():
        loading = np.median(runs[full] - runs[full].mean(axis=1, keepdims=True), axis=0)
        runs = runs - (loading - loading.mean())
    with np.errstate(invalid="ignore"):
        return np.nansum(runs, axis=1) / present.sum(axis=1)
