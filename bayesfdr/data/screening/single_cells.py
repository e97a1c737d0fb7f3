"""Single cells are not replicates: those of one sample share its noise, so no FDR would hold among them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files.cells import folded, label
from bayesfdr.notes import listed, quoted

_FEWEST = 50  # bulk libraries may be named by barcode too, and a few shallow ones may be sparse
_CELL_NAME = re.compile(r"[ACGT]{12}|(?i:^cell[-_. ]?\d+$)")
# What scanpy and Seurat record for each cell, as `folded` gives it.
_CELL_MEASURES = {"ngenes", "ngenesbycounts", "pctcountsmt", "percentmito", "percentmt", "nfeaturerna"}
_ORIGIN = re.compile("sample|donor|patient|subject|individual|mouse|animal|replicate|origident")
_CELL_TYPE = re.compile("cell.*(type|class|label)|cluster|leiden|louvain|annotation|^(active)?ident$")


def cell_types(headers: Iterable[str]) -> list[str]:
    """The headers that stand for cell types."""
    return [header for header in headers if _CELL_TYPE.search(folded(header))]


def refuse(values: Any, names: Sequence[str], samples: pd.DataFrame, independent: bool) -> None:
    """Refuse a (gene, sample) matrix, sparse or not, whose names, sheet or zeros show single cells.

    A table of taxa has as many zeros, so those count only if the samples are not declared `independent`.
    """
    if len(names) < _FEWEST:
        return
    headers = [label(header) for header in samples.columns]
    remedy = "give --merge the column of their names"
    if 2 * sum(_CELL_NAME.search(name) is not None for name in names) > len(names):
        sign = f"they have names such as {quoted(names[0])}"
    elif measures := [header for header in headers if folded(header) in _CELL_MEASURES]:
        sign = f"the sheet has {listed(measures)}"
    elif not independent and _sparse(values):
        sign, remedy = "even the commoner genes are often zero", "say so with --independent"
    else:
        return
    origins = [
        header
        for header, (_, column) in zip(headers, samples.items(), strict=True)
        if _ORIGIN.search(folded(header)) and 1 < column.nunique() < len(column) / 2
    ]
    types = cell_types(headers)
    by = f", and take one cell type at a time with --by {quoted(types[0])}" if types else ""
    raise InputError(
        f"The {len(names):,} samples look like single cells: {sign}. Cells of one sample are not replicates, "
        "so no FDR would hold. Give raw counts, and sum them by sample (pseudobulk) with --merge "
        f"{quoted(origins[0]) if origins else 'and the column that says where each cell came from'}{by}. "
        f"If they are separate samples after all, {remedy}."
    )


def _sparse(values: Any) -> bool:
    """Bulk tables may be mostly zeros too, but a tenth of their genes are seen in nearly every sample."""
    seen = np.asarray((values != 0).sum(axis=1)).ravel() / values.shape[1]
    seen = seen[seen > 0]
    return bool(seen.size and seen.mean() < 0.5 and np.quantile(seen, 0.9) < 0.9)
