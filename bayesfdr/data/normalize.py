"""Per-sample offsets that undo unequal loading."""

import numpy as np

from bayesfdr.errors import InputError

METHODS = ("unchanged", "median", "none")


def offsets(log2_values: np.ndarray, treated: np.ndarray, method: str = "auto") -> np.ndarray:
    """Estimate what to subtract from each sample.

    Parameters
    ----------
    log2_values
        Array (gene, sample), NaN where a cell is missing or a count is zero.
    treated
        0 or 1 for each sample.
    method
        One of `METHODS`; ``auto`` is the first.

    Returns
    -------
    numpy.ndarray
        One log2 offset for each sample; they sum to zero.
    """
    if method not in ("auto", *METHODS):
        raise InputError(f"Unknown normalisation {method!r}. Choose from auto, {', '.join(METHODS)}.")
    if method == "none":
        return np.zeros(log2_values.shape[1])
    level = np.nanmedian(log2_values - np.nanmean(log2_values, axis=1, keepdims=True), axis=0)
    return level - level.mean()
