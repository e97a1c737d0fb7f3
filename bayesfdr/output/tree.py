"""Read the groups of a result."""

import xarray as xr

from bayesfdr.errors import InputError


def group(result: object, name: str) -> xr.Dataset:
    """One group of a result, or an error that says what was expected."""
    if not isinstance(result, xr.DataTree) or name not in result.children:
        raise InputError(
            f"Expected a result of bf.analyze or bf.load with the group {name!r}, which this lacks."
        )
    return result.children[name].to_dataset()


def experiment_of(source: xr.DataTree | xr.Dataset) -> xr.Dataset:
    """A result's experiment, or an experiment itself."""
    if isinstance(source, xr.Dataset) and "expression" in source:
        return source
    return group(source, "experiment")
