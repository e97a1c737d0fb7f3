"""Null data: the experiment as it might have been had no gene changed.

Each generator takes ``(data, resamples=None, seed=0, *, min_lfc=0)`` and returns a Dataset like the experiment, in
which only the variables that change carry a leading ``resample`` dimension.
"""

from collections.abc import Callable

import xarray as xr

from bayesfdr.errors import InputError
from bayesfdr.nulls.cleaned import auto, cleaned_permutation, rotation
from bayesfdr.nulls.relabel import permutation
from bayesfdr.nulls.residual import freedman_lane, residual_bootstrap

GENERATORS: dict[str, Callable[..., xr.Dataset]] = {
    generator.__name__: generator
    for generator in (auto, permutation, cleaned_permutation, freedman_lane, residual_bootstrap, rotation)
}


def generator(name: str) -> Callable[..., xr.Dataset]:
    """Find a generator of null data by its name."""
    if isinstance(name, str) and name == "model":
        raise InputError(
            "The null 'model' needs one fitted model, so only bf.analyze and bayesfdr run take it."
        )
    if not isinstance(name, str) or name not in GENERATORS:
        shown = repr(name) if isinstance(name, str) else f"of type {type(name).__name__}"
        raise InputError(f"Unknown null {shown}. Use one of {', '.join(GENERATORS)} or model.")
    return GENERATORS[name]


__all__ = [
    "GENERATORS",
    "auto",
    "cleaned_permutation",
    "freedman_lane",
    "generator",
    "permutation",
    "residual_bootstrap",
    "rotation",
]
