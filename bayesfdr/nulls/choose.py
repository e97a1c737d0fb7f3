"""The default null."""

import xarray as xr

from bayesfdr.nulls.relabel import permutation


def auto(data: xr.Dataset, resamples: int = 100, seed: int = 0) -> xr.Dataset:
    """Pick the null data that suit the design; ``attrs["null_notes"]`` says which."""
    return permutation(data, resamples, seed)
