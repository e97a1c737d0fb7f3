"""Gene sets, however they are given, as one mapping from names to members."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files.cells import label
from bayesfdr.files.readers.gene_sets import Named, read_gene_sets, sets_of_table
from bayesfdr.files.readers.source import File
from bayesfdr.notes import quoted

type GeneSets = File | Mapping[Any, Iterable[Any]] | pd.DataFrame | Sequence[GeneSets]


def collected(sets: GeneSets) -> dict[str, list[Any]]:
    """A set that is given twice counts once. Different sets of one name are numbered."""
    found: dict[str, list[Any]] = {}
    numbers: dict[str, dict[frozenset, int]] = {}
    for name, members in _named(sets):
        if name in found:
            seen = numbers.setdefault(name, {frozenset(found[name]): 1})
            if (key := frozenset(members)) in seen:
                continue
            seen[key] = len(seen) + 1
            name = f"{name} ({seen[key]})"
        found[name] = members
    if not found:
        raise InputError(
            "There are no gene sets in what was given. Give a GMT file, or names with their genes."
        )
    return found


def _named(sets: GeneSets) -> Named:
    if isinstance(sets, str | os.PathLike):
        yield from read_gene_sets(sets)
    elif isinstance(sets, pd.DataFrame):
        yield from sets_of_table(sets, "the table of gene sets")
    elif isinstance(sets, Mapping):
        for name, members in sets.items():
            if isinstance(members, str) or not isinstance(members, Iterable):
                raise InputError(f"The set {quoted(name)} must be a list of genes, not {quoted(members)}.")
            yield label(name), list(members)
    elif isinstance(sets, list | tuple):
        for each in sets:
            yield from _named(each)
    else:
        raise InputError(
            f"Gene sets must be a GMT file, or a mapping from names to genes, not {type(sets).__name__}."
        )
