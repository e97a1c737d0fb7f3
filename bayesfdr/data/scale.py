"""The scale of the values: checks that it is what the user said, and the step to log2 or whole counts."""

from collections.abc import Sequence

import numpy as np

from bayesfdr.data.notes import Notes, listed, quoted
from bayesfdr.errors import InputError

VALUES = ("log2", "linear", "counts")
LARGEST_LOG2 = 64  # mass spectrometry reaches about 40


def convert(
    matrix: np.ndarray, values: str, genes: np.ndarray, samples: Sequence[str], notes: Notes
) -> np.ndarray:
    """Check a (gene, sample) matrix against its stated scale, and turn it in place into log2 or counts."""

    def first(bad: np.ndarray) -> str:
        row, column = divmod(int(bad.argmax()), bad.shape[1])
        return f"Gene {quoted(genes[row])} has {matrix[row, column]:g} in sample {quoted(samples[column])}"

    if gaps := np.isnan(matrix).sum():
        notes.append(f"{gaps:,} of {matrix.size:,} cells are missing. Nothing is imputed.")
    if values == "log2" and (zero := matrix == -np.inf).any():
        notes.append(f"{zero.sum():,} value(s) of -inf, the log of zero, are treated as missing.")
        matrix[zero] = np.nan
    if (infinite := np.isinf(matrix)).any():
        raise InputError(f"{first(infinite)}. Correct it, or leave the cell empty if it is missing.")
    low, high = np.fmin.reduce(matrix, axis=None), np.fmax.reduce(matrix, axis=None)

    if values == "log2" and max(high, -low) > LARGEST_LOG2:
        raise InputError(
            f"{first(np.abs(matrix) > LARGEST_LOG2)}, which cannot be a log2 value. Use --values linear for "
            "intensities or --values counts for read counts. If it marks a missing value, empty the cell."
        )
    if values == "linear":
        if high <= LARGEST_LOG2 and _looks_logged(matrix):
            raise InputError(
                f"The values run from {low:.3g} to {high:.3g} and look logged already, so --values linear "
                "would log them twice. Use --values log2."
            )
        if (unusable := matrix <= 0).any():
            notes.append(f"{unusable.sum():,} value(s) at or below zero are treated as missing.")
            matrix[unusable] = np.nan
        np.log2(matrix, out=matrix)
    if values == "counts":
        if low < 0:
            raise InputError(
                f"{first(matrix < 0)}, and counts cannot be negative. "
                "Use --values log2 for logged values, or --values linear for intensities."
            )
        if high > 2**53:
            raise InputError(f"{first(matrix > 2**53)}, which is too large for a count. Correct it.")
        _round_counts(matrix, high, notes)

    measured = (matrix > 0) if values == "counts" else ~np.isnan(matrix)
    if empty := [name for name, some in zip(samples, measured.any(axis=0), strict=True) if not some]:
        raise InputError(
            f"There is no {'count above zero' if values == 'counts' else 'usable value'} in {listed(empty)}. "
            "Take empty samples out of the sheet. "
            "If the cells hold formulas, open the workbook and save it so that their results are stored."
        )
    return matrix


def _looks_logged(matrix: np.ndarray) -> bool:
    """Log ratios are often negative; log intensities lie well above zero, without a long right tail."""
    some = matrix[:: max(1, len(matrix) // 5000)]
    some = some[~np.isnan(some) & (some != 0)]
    if len(matrix) < 50 or not some.size:
        return False
    middle, top = np.quantile(some, [0.5, 0.99])
    return bool((some < 0).mean() > 0.2 or (middle > 3 and top < 3 * middle))


def _round_counts(matrix: np.ndarray, largest: float, notes: Notes) -> None:
    fractional = int((matrix % 1 > 0).sum())
    if not fractional:
        return
    if largest < 30:
        raise InputError(
            f"The values are fractional and the largest is {largest:.3g}, so they look logged, not like "
            "counts. Give the raw counts, or use --values log2."
        )
    totals = np.nansum(matrix, axis=0)
    if np.ptp(totals) < 1e-3 * totals.mean():
        raise InputError(
            f"The values are fractional and every sample sums to {totals.mean():,.0f}, so they look like "
            "TPM or CPM, not counts. Give the raw counts, or use --values linear."
        )
    notes.append(f"{fractional:,} fractional count(s) were rounded.")
    np.rint(matrix, out=matrix)
