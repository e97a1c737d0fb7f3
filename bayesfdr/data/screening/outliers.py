"""Samples and counts that stand apart. They are pointed out, and never dropped."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from bayesfdr.notes import Notes


def name_copies(values: np.ndarray, names: Sequence[str], notes: Notes) -> None:
    """Warn of samples whose (gene, sample) values are all the same."""
    columns = [column.tobytes() for column in values.T]
    count = Counter(columns)
    if copies := [name for name, column in zip(names, columns, strict=True) if count[column] > 1]:
        notes.add("copies", copies)


def name_shallow(factors: np.ndarray, names: Sequence[str], notes: Notes) -> None:
    """Warn of samples that were hardly sequenced."""
    if shallow := list(compress(names, factors < 0.05 * np.median(factors))):
        notes.add("shallow", shallow)


def outlier_counts(
    counts: np.ndarray, factors: np.ndarray, groups: np.ndarray, names: Sequence[str], notes: Notes
) -> np.ndarray | None:
    """Name, for each gene, a sample whose count is over ten times every other's. None if no gene has one."""
    if np.unique_counts(groups).counts.min() < 3:
        return None
    scaled = np.nan_to_num(counts / factors, copy=False)
    top = scaled.argmax(axis=1)
    scaled.partition(-2, axis=1)
    if not (far := scaled[:, -1] > 10 * (scaled[:, -2] + 5)).any():
        return None
    notes.add("extreme counts", count=far.sum())
    return np.where(far, np.array(names, dtype=object)[top], "")
