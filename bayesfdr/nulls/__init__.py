"""Null data: the experiment as it might have been had no gene changed.

Each generator takes ``(data, resamples=100, seed=0)`` and returns a Dataset like the experiment, in which
only the variables that change carry a leading ``resample`` dimension.
"""

from collections.abc import Callable

import xarray as xr

from bayesfdr.nulls.choose import auto
from bayesfdr.nulls.relabel import cleaned_permutation, permutation
from bayesfdr.nulls.residual import freedman_lane, residual_bootstrap, rotation

GENERATORS: dict[str, Callable[..., xr.Dataset]] = {
    generator.__name__: generator
    for generator in (auto, permutation, cleaned_permutation, freedman_lane, residual_bootstrap, rotation)
}

__all__ = [
    "GENERATORS",
    "auto",
    "cleaned_permutation",
    "freedman_lane",
    "permutation",
    "residual_bootstrap",
    "rotation",
]
