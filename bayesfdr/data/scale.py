"""The scale of the values: checks that it is what the user said, and the step to log2 or whole counts."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from bayesfdr.data import mean_variance
from bayesfdr.errors import InputError
from bayesfdr.notes import Notes, quoted

LARGEST_LOG2 = 64  # mass spectrometry reaches about 40
_FAR_FROM_ZERO = 3  # log2(count + 1) and log2(TPM + 1) come closer, and their zeros are measurements
_GIVE_COUNTS = "Give the raw counts, or use --values linear."


def convert(
    matrix: np.ndarray, values: str, genes: np.ndarray, samples: Sequence[str], notes: Notes
) -> np.ndarray:
    """Check a (gene, sample) matrix against its stated scale, and turn it in place into log2 or counts."""
    first = partial(_first, matrix, genes, samples)
    if gaps := np.isnan(matrix).sum():
        notes.add("missing", count=gaps, total=matrix.size)
    if values == "log2":
        _blank_undetected(matrix, notes)
    if (infinite := np.isinf(matrix)).any():
        raise InputError(f"{first(infinite)}. Correct it, or leave the cell empty if it is missing.")
    low, high = np.fmin.reduce(matrix, axis=None), np.fmax.reduce(matrix, axis=None)

    if values == "log2" and max(high, -low) > LARGEST_LOG2:
        raise InputError(
            f"{first(np.abs(matrix) > LARGEST_LOG2)}, which cannot be a log2 value. Use --values linear for "
            "intensities or --values counts for read counts. If it marks a missing value, empty the cell."
        )
    if values == "linear":
        if high <= LARGEST_LOG2 and (_spread_like_logs(matrix) or mean_variance.is_flat(matrix)):
            raise InputError(
                f"The values run from {low:.3g} to {high:.3g} and look logged already, so --values linear "
                "would log them twice. Use --values log2."
            )
        if (unusable := matrix <= 0).any():
            notes.add("not positive", count=unusable.sum())
            matrix[unusable] = np.nan
        np.log2(matrix, out=matrix)
    if values == "counts":
        check_counts(matrix, genes, samples)
        if fractional := int((matrix > np.floor(matrix)).sum()):
            notes.add("rounded", count=fractional)
            np.rint(matrix, out=matrix)
    return matrix


def check_counts(matrix: np.ndarray, genes: np.ndarray, samples: Iterable[str]) -> None:
    """Refuse a (gene, sample) matrix that cannot hold read counts."""
    first = partial(_first, matrix, genes, list(samples))
    if (negative := matrix < 0).any():
        raise InputError(
            f"{first(negative)}, and counts cannot be negative. "
            "Use --values log2 for logged values, or --values linear for intensities."
        )
    if (huge := matrix > 2**53).any():
        raise InputError(f"{first(huge)}, which is too large for a count. Correct it.")
    if (matrix > np.floor(matrix)).any():
        _check_fractions(matrix)
    _check_noise(matrix)


def _first(matrix: np.ndarray, genes: np.ndarray, samples: Sequence[str], bad: np.ndarray) -> str:
    row, column = divmod(int(bad.argmax()), bad.shape[1])
    return f"Gene {quoted(genes[row])} has {matrix[row, column]:g} in sample {quoted(samples[column])}"


def _blank_undetected(matrix: np.ndarray, notes: Notes) -> None:
    """Among log2 values, "not detected" may be written as the log of zero, or as zero itself."""
    if (infinite := matrix == -np.inf).any():
        notes.add("log of zero", count=infinite.sum())
        matrix[infinite] = np.nan
    if (zero := matrix == 0).any() and (others := matrix[~zero & np.isfinite(matrix)]).size:
        lowest = np.quantile(others, 0.001, method="lower")  # a few stray values do not close the gap
        if lowest > _FAR_FROM_ZERO:
            notes.add("undetected zeros", count=zero.sum(), lowest=lowest)
            matrix[zero] = np.nan


def _spread_like_logs(matrix: np.ndarray) -> bool:
    """Log ratios are often negative; log intensities lie well above zero, without a long right tail."""
    some = matrix[:: max(1, len(matrix) // 5000)]
    some = some[~np.isnan(some) & (some != 0)]
    if len(matrix) < 50 or not some.size:
        return False
    middle, top = np.quantile(some, [0.5, 0.99])
    return bool((some < 0).mean() > 0.2 or (middle > 3 and top < 3 * middle))


def _check_fractions(matrix: np.ndarray) -> None:
    """Salmon and RSEM give fractions too, but not such small ones, nor the same sum in every sample."""
    if (largest := np.nanmax(matrix)) < 30:
        kind, option = ("like proportions", "proportions") if largest <= 1 else ("logged", "log2")
        raise InputError(
            f"The values are fractional and the largest is {largest:.3g}, so they look {kind}, not like "
            f"counts. Give the raw counts, or use --values {option}."
        )
    totals = np.nansum(matrix, axis=0)
    # Filtering the genes leaves each sum a little short of its million.
    if np.ptp(totals) < 1e-3 * totals.mean() or (totals.min() > 0.9e6 and totals.max() < 1.001e6):
        raise InputError(
            f"The values are fractional and every sample sums to about {totals.mean():,.0f}, so they look "
            f"like TPM or CPM, not counts. {_GIVE_COUNTS}"
        )


def _check_noise(matrix: np.ndarray) -> None:
    if (ratio := mean_variance.below_poisson(matrix)) is not None:
        raise InputError(
            f"The weak genes' variance is {ratio:.2g} of their mean, and that of counts is at least their "
            f"mean. So the values look like FPKM, TPM or CPM, not counts. {_GIVE_COUNTS}"
        )
    if (step := mean_variance.far_above_poisson(matrix)) is not None:
        raise InputError(
            f"The values vary as if each read added about {step:,.0f}, so they look like sums of base coverage "
            "(as from recount), not counts. Give read counts, or divide the values by the read length."
        )
