"""A table of results as limma, edgeR, DESeq2, PyDESeq2 or this package saves it, known by its headers."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesfdr.errors import InputError
from bayesfdr.files.cells import folded
from bayesfdr.files.numbers import labels, numbers
from bayesfdr.files.readers.layout import find
from bayesfdr.notes import listed, quoted

# As `folded` gives them, in the order of preference. Our own raw estimate owes nothing to any prior.
_EFFECT = "log2fcraw", "logfc", "log2foldchange", "log2fc", "coef"
_P_VALUE = "pvalue", "pval", "p"
_STATISTIC = "t", "stat"
_ERROR = "lfcse", "se"
HEADERS = (*_EFFECT, *_P_VALUE, *_STATISTIC, *_ERROR, "basemean", "aveexpr", "logcpm", "padj", "fdr")

_ID = re.compile(
    "^(x|row|index|unnamed0|)$|^id|id$|gene|symbol|name|probe|protein|feature|ensembl|entrez|accession"
)
_LEAST_P = 1e-300


@dataclass(frozen=True)
class Results:
    """One study's rows. A ``score`` is standard normal in an unchanged gene, and NaN in one that was not tested."""

    name: str
    ids: list[np.ndarray]  # each column that may name the genes
    score: np.ndarray
    log2fc: np.ndarray  # NaN where there is none
    signed: bool  # a joint test has no direction, and its scores are 0 or more


def results_of(table: pd.DataFrame, name: str) -> Results:
    """Read a table of text or of numbers. The score comes from the p-value and the sign, if there is a p-value."""
    kinds = _EFFECT, ("log2fcrawse",), _P_VALUE, _STATISTIC, _ERROR
    places = {kind: found[0] for kind, headers in enumerate(kinds) if (found := find(table, headers))}
    values = numbers(
        table.iloc[:, list(places.values())], small=True, describe=lambda i: f"{name}, row {i + 1}"
    )
    effect, raw_error, p, statistic, error = map(
        dict(zip(places, values.T, strict=True)).get, range(len(kinds))
    )
    if p is not None and (outside := p[(p < 0) | (p > 1)]).size:
        raise InputError(f"{name} has p-values such as {outside[0]:g}. They must lie between 0 and 1.")

    direction = statistic if effect is None else effect
    with np.errstate(divide="ignore", invalid="ignore"):
        if effect is not None and raw_error is not None:
            score = effect / raw_error
        elif p is not None:
            score = normal_scores(p) * (1 if direction is None else np.sign(direction))
        elif statistic is not None:
            score = statistic if effect is None else np.abs(statistic) * np.sign(effect)
        elif effect is not None and error is not None:
            score = effect / error
        else:
            raise InputError(
                f"{name} has no column of p-values or test statistics; it has {listed(table.columns)}. Give the whole "
                "table of one comparison, from limma's topTable, edgeR's topTags, DESeq2's results or bayesfdr."
            )
    if not np.isfinite(score).any():
        raise InputError(f"{name} has no gene with a result. Give the table of an analysis that ran.")
    if not (ids := _ids(table, set(places.values()))):
        raise InputError(
            f"{name} has no column of gene ids; it begins with {quoted(table.columns[0])}. Save it with its row names."
        )
    log2fc = np.full(len(score), np.nan) if effect is None else effect
    return Results(name, ids, np.where(np.isfinite(score), score, np.nan), log2fc, direction is not None)


def normal_scores(p: np.ndarray) -> np.ndarray:
    """The size of the standard normal value that has this two-sided p-value."""
    return -ndtri(np.maximum(p, _LEAST_P) / 2)


def _ids(table: pd.DataFrame, used: set[int]) -> list[np.ndarray]:
    """The index, the first column and those with a header like an id's. Fractions and row numbers are no ids."""
    named = (j for j, header in enumerate(table.columns) if not j or _ID.search(folded(str(header))))
    columns = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
    found = []
    for cells in map(labels, [*columns, *(table.iloc[:, j] for j in named if j not in used)]):
        as_numbers = pd.to_numeric(cells[:200], errors="coerce").astype(float)
        fractions = np.mean(as_numbers % 1 > 0) > 0.5
        counting = not np.isnan(as_numbers).any() and set(cells) <= set(map(str, range(len(cells) + 1)))
        if not fractions and not counting:
            found.append(cells)
    return found
