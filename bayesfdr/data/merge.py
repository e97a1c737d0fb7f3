"""Technical replicates, or single cells, joined into one sample each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesfdr.data.screening.single_cells import cell_types
from bayesfdr.design.subset import MOST_LEVELS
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
        cls,
        sheet: Sheet,
        headers: Sequence[str],
        defining: Sequence[str],
        needed: Sequence[str],
        free: Sequence[str],
        notes: Notes,
    ) -> "Merger":
        """Join the samples that agree in `headers`, but never across the columns `defining` their condition.

        The design has the columns `needed`, and a caution may advise the options that are `free`.
        """
        naming = [header for header in headers if len(set(sheet.columns[header])) > 1] or [headers[0]]
        units: dict[tuple[str, ...], list[int]] = {}
        keys = dict.fromkeys([*naming, *defining])
        for row, key in enumerate(zip(*(sheet.columns[column] for column in keys), strict=True)):
            units.setdefault(key, []).append(row)
        spans = Counter(key[: len(naming)] for key in units)
        spanning = [" / ".join(key) for key, count in spans.items() if count > 1]
        if spanning and not set(naming) & set(needed):
            options = [option for option in ("--block", "--subject") if option in free] or ["--covariate"]
            notes.add(
                "merged apart", column=" / ".join(naming), levels=spanning, options=" or ".join(options)
            )
        rows = {
            " / ".join(key if spanning else key[: len(naming)]): members for key, members in units.items()
        }
        rows = {name: rows[name] for name in sorted(rows, key=natural)}
        columns, faults, pooled = {}, dict(sheet.faults), []
        for column, cells in sheet.columns.items():
            columns[column], clash = collapse(cells, rows)
            if clash:
                faults[column] = (
                    f"The samples to be merged as {quoted(clash[0])} differ in {quoted(column)}: "
                    f"{listed(clash[1:])}. Correct the sheet, or use --subject in place of --merge."
                )
                if column in needed:
                    raise InputError(faults[column])
                if len(set(cells)) <= min(len(cells) / 2, MOST_LEVELS):
                    pooled.append(column)
        notes.add("merged", count=len(sheet.names), columns=headers, total=len(rows))
        # One cell type still has its clusters, so it is enough that any such column is kept apart.
        if (types := cell_types(sheet.columns)) and set(types) <= set(pooled):
            notes.add("pooled cell types", column=types[0], how=" with --by or --where" * ("--where" in free))
        elif pooled:
            notes.add("pooled", columns=pooled)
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
