"""Samples and counts that stand apart. They are pointed out, and never dropped."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bayesfdr.data.notes import Notes, listed


def inspect_samples(
    expression: np.ndarray,
    factors: np.ndarray | None,
    groups: np.ndarray,
    names: Sequence[str],
    notes: Notes,
) -> None:
    """Warn of samples that are copies of each other, hardly sequenced, or far from their replicates."""
    samples = np.array(names, dtype=object)
    if factors is not None and (shallow := factors < 0.05 * np.median(factors)).any():
        notes.warn(f"Under a twentieth of the usual depth was sequenced in {listed(samples[shallow])}.")
    some = expression[:: max(1, len(expression) // 500)]
    if len(some) < 50:
        return
    columns = [column.tobytes() for column in some.T]
    count = Counter(columns)
    if copies := [name for name, column in zip(names, columns, strict=True) if count[column] > 1]:
        notes.warn(f"Samples have identical values: {listed(copies)}. A copy is no replicate; remove it.")

    some = some[~np.isnan(some).any(axis=1)]
    if factors is not None:
        some = np.log2(some[np.median(some, axis=1) >= 30] / factors + 0.5)
    far = np.zeros(groups.size, dtype=bool)
    for group in groups == np.unique(groups)[:, None]:
        if group.sum() >= 3 and len(some) >= 50:
            residual = some[:, group] - np.median(some[:, group], axis=1, keepdims=True)
            distance = np.abs(residual - residual.mean(axis=0)).mean(axis=0)
            # Among three samples the median is often the sample itself, which shrinks the usual distance.
            far[group] = distance > (2.5 if group.sum() > 3 else 4) * np.median(distance)
    if far.any():
        notes.warn(
            f"Far from the rest of their group, and kept: {listed(samples[far])}. Check these samples."
        )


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
    notes.append(f"{far.sum():,} gene(s) have one extreme count, which is kept: see the column outlier_in.")
    return np.where(far, np.array(names, dtype=object)[top], "")
