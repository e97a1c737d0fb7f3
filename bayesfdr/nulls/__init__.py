"""Null data: the experiment as it might have been had no gene changed.

Each generator takes ``(data, resamples=100, seed=0)`` and returns a Dataset like the experiment, in which
only the variables that change carry a leading ``resample`` dimension.
"""

from collections.abc import Callable

import xarray as xr

from bayesfdr.nulls.choose import auto
from bayesfdr.nulls.relabel import permutation

GENERATORS: dict[str, Callable[..., xr.Dataset]] = {"auto": auto, "permutation": permutation}

__all__ = ["GENERATORS", "auto", "permutation"]
