"""Find the sets' members among an experiment's genes, by id or by symbol."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayesfdr.data.view import Experiment
from bayesfdr.errors import InputError
from bayesfdr.files.cells import MISSING, label
from bayesfdr.linear.values import levels
from bayesfdr.notes import listed

FEWEST = 5  # genes in a set, and outside it
_ALMOST_NONE = 0.05  # of the members, and also of the genes

# Only these annotations are searched: a column of lengths would match Entrez ids.
_NAMES_GENES = re.compile(r"symbol|gene.?(name|id)|^(pg\.)?genes?$|entrez|ensembl|uniprot", re.IGNORECASE)
_BETWEEN = re.compile(r"\s*(?:[;,|]|///)\s*")
_VERSION = re.compile(r"^(ENS[A-Z]*\d+|[NX][MRP]_\d+)\.\d+$")
_KINDS = {
    "Ensembl ids": r"ENS[A-Z]*\d+(\.\d+)?",
    "Entrez ids or other numbers": r"\d+",
    "RefSeq ids": r"[NX][MRP]_\d+(\.\d+)?",
    "probe ids": r".*_(at|st)|ILMN_\d+|A_\d+_P\d+|cg\d{8}",
    "UniProt accessions": r"((sp|tr)\|)?([OPQ]\d[A-Z\d]{3}\d|[A-NR-Z]\d([A-Z][A-Z\d]{2}\d){1,2})([-;|].*)?",
    "symbols": r"[A-Za-z][A-Za-z\d.-]{1,9}",
    "ids of another kind": r"(?s).*",
}


@dataclass(frozen=True)
class Members:
    """The sets that can be tested. Each gene is one row of the experiment: its most complete, and then its highest."""

    sets: np.ndarray  # their names
    matrix: sparse.csr_array  # (set, gene), of ones
    rows: np.ndarray  # (gene), in the experiment
    names: np.ndarray  # (gene), as the sets call it
    tally: dict[str, int]

    @classmethod
    def of(cls, data: xr.Dataset, sets: Mapping[str, list[Any]]) -> "Members":
        """Match exactly or, failing that, whatever the case."""
        codes, distinct = pd.factorize(np.fromiter(chain(*sets.values()), object), use_na_sentinel=False)
        members = np.array([label(member) for member in distinct], object)
        values = Experiment.of(data).log2
        best = np.lexsort((-levels(values).round(9), np.isnan(values).sum(axis=1)))
        columns = {name: cells[best] for name, cells in _name_columns(data).items()}
        places = [_places(cells) for cells in columns.values()]
        keys = list(map(_unversioned, members))
        found = np.array(
            [[each[k] if k in each else each.get(k.upper(), -1) for k in keys] for each in places], int
        )

        # The column that finds most members goes first, and says which rows are one gene.
        order = np.argsort(-(found >= 0).sum(axis=1), kind="stable")
        found = found[order][(found[order] >= 0).argmax(axis=0), np.arange(len(keys))]
        cells = pd.Series(list(columns.values())[order[0]])
        kept = (~cells.duplicated() | cells.str.lower().isin(MISSING | {"---"})).to_numpy(copy=True)
        kept[matched := np.unique(found[found >= 0])] = True
        given = np.count_nonzero(members != "")
        if len(matched) <= _ALMOST_NONE * min(given, kept.sum()):
            raise InputError(_mismatch(len(matched), members[members != ""], columns))

        owner, place = np.repeat(np.arange(len(sets)), list(map(len, sets.values()))), found[codes]
        pairs = owner[place >= 0], (np.cumsum(kept) - 1)[place[place >= 0]]
        matrix = sparse.csr_array((np.ones(len(pairs[0])), pairs), (len(sets), kept.sum())).sign()
        size = matrix.sum(axis=1)
        if not (usable := np.minimum(size, kept.sum() - size) >= FEWEST).any():
            raise InputError(
                f"No gene set can be tested: each needs {FEWEST} of the {kept.sum():,} tested genes, and {FEWEST} "
                f"outside it, but they have {size.min():.0f} to {size.max():.0f}. Give other sets."
            )
        names = np.full(len(best), "", object)
        names[found[found >= 0][::-1]] = members[found >= 0][::-1]
        tally = {"sets": len(sets), "members": int(given), "matched": int(np.sum(found >= 0))}
        return cls(np.array(list(sets), object)[usable], matrix[usable], best[kept], names[kept], tally)


def _name_columns(data: xr.Dataset) -> dict[str, np.ndarray]:
    """The tested genes' ids, and their annotations that are names too."""
    columns = {"": data["gene"].values}
    for name in map(str, data.coords):
        if (header := name.removeprefix("annotation_")) != name and _NAMES_GENES.search(header):
            columns[header] = data[name].values[data["row"].values]
    return {header: np.array(list(map(label, cells)), object) for header, cells in columns.items()}


def _unversioned(name: str) -> str:
    return _VERSION.sub(r"\1", name) if "." in name else name


def _places(cells: Iterable[str]) -> dict[str, int]:
    """The first place of each name, also in capitals. A cell may hold several, as that of a protein group does."""
    exact: dict[str, int] = {}
    for place, cell in enumerate(cells):
        for name in (cell,) if cell.isalnum() else (cell, *_BETWEEN.split(cell)):
            exact.setdefault(_unversioned(name), place)
    for nothing in ("", "NA", "-", "---"):
        exact.pop(nothing, None)
    return {name.upper(): place for name, place in reversed(exact.items())} | exact


def _mismatch(matched: int, members: np.ndarray, columns: Mapping[str, np.ndarray]) -> str:
    ours = (_kind(cells) + f" in the column {header!r}" * bool(header) for header, cells in columns.items())
    return (
        f"The tested genes hold {matched:,} of the gene sets' {len(members):,} members. The sets have "
        f"{_kind(members)}, and the experiment has {' and '.join(ours)}. Use sets of the same species and kind of "
        "id, or give the matrix a column 'symbol' or 'entrez' with the sets' kind."
    )


def _kind(names: np.ndarray) -> str:
    """What most of these names look like, with examples."""
    some = list(islice(filter(None, names[:: 1 + len(names) // 200]), 200))
    kinds = Counter(next(kind for kind, form in _KINDS.items() if re.fullmatch(form, name)) for name in some)
    return f"{kinds.most_common(1)[0][0]} (such as {listed(some[:2])})" if some else "no names"
