"""What every estimator does with its input: check it, leave NaN out, and give back the same kind of array."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bayesfdr.errors import InputError


@dataclass(frozen=True)
class Values:
    """One number for each test, as the caller gave them.

    Attributes
    ----------
    known : ndarray
        The values that are not NaN, flattened. Never written to: it may be the caller's own memory.
    """

    source: Any
    is_known: np.ndarray
    known: np.ndarray

    def restore(self, result: np.ndarray, name: str) -> Any:
        """Give ``result``, one value for each known one, the shape, labels and gaps of the input."""
        if result.size == self.is_known.size:
            full = result.reshape(self.is_known.shape)
        else:
            full = np.full(self.is_known.shape, np.nan)
            full[self.is_known] = result
        if isinstance(self.source, xr.DataArray):
            return xr.DataArray(full, coords=self.source.coords, dims=self.source.dims, name=name)
        if isinstance(self.source, pd.Series):
            return pd.Series(full, index=self.source.index, name=name)
        return full


def numbers(source: ArrayLike, what: str) -> Values:
    """Read ``source`` as numbers, of which at least one is not NaN. ``what`` names them in errors."""
    try:
        array = np.asarray(source, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be numbers, with NaN for a missing one ({error}).") from None
    is_known = ~(np.isnan(array) | np.ma.getmask(source))
    known = array.ravel() if is_known.all() else array[is_known]
    if not known.size:
        raise InputError(f"There are no {what} to work on: {array.size} were given, and none is a number.")
    return Values(source, is_known, known)


def probabilities(source: ArrayLike, what: str = "p-values") -> Values:
    """Read ``source`` as numbers in [0, 1]."""
    values = numbers(source, what)
    if values.known.min() < 0 or values.known.max() > 1:
        outside = values.known[(values.known < 0) | (values.known > 1)]
        raise InputError(
            f"The {what} must lie between 0 and 1, but {outside.size} of {values.known.size} do not "
            f"(the first is {float(outside[0])}). If they are logarithms or percentages, convert them first."
        )
    return values


def check_level(fdr: float) -> None:
    """Refuse a false discovery rate that is not a proportion."""
    if not 0 < fdr < 1:
        raise InputError(f"The FDR must lie strictly between 0 and 1, but is {fdr}. For 5%, give 0.05.")


def check_choice(name: str, value: object, choices: Collection) -> None:
    """Refuse an option that is not one of its ``choices``."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def tie_ends(ordered: np.ndarray) -> np.ndarray:
    """For each entry of a sorted array, the position of the last entry that equals it."""
    ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    return np.repeat(ends, np.diff(ends, prepend=-1))


def unsort(ordered: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Undo ``array[order]``."""
    result = np.empty_like(ordered)
    result[order] = ordered
    return result
