"""Read a result: its groups, and its genes' levels on the log2 scale."""

import numpy as np
import xarray as xr

from bayesfdr.errors import InputError

PSEUDO_COUNT = 0.5


def group(result: object, name: str) -> xr.Dataset:
    """One group of a result, or an error that says what was expected."""
    if not isinstance(result, xr.DataTree) or name not in result.children:
        raise InputError(
            f"Expected a result of bf.analyze or bf.load with the group {name!r}, which this lacks."
        )
    return result.children[name].to_dataset()


def log2_values(data: xr.Dataset) -> np.ndarray:
    """The (gene, sample) matrix; counts are first divided by their size factors."""
    return _to_log2(data, _levelled(data))


def group_levels(data: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean over the cells present, in the control and in the treatment."""
    values, treated = _levelled(data), data["treated"].values == 1
    control, treatment = (_to_log2(data, np.nanmean(values[:, side], axis=1)) for side in (~treated, treated))
    return control, treatment


def fold_changes(result: xr.DataTree) -> np.ndarray:
    """Each gene's log2 fold change: the model's if it has an effect, or else the raw one."""
    if "effects" in result.children:
        return group(result, "effects")["log2fc"].values
    control, treatment = group_levels(group(result, "experiment"))
    return treatment - control


def _levelled(data: xr.Dataset) -> np.ndarray:
    values = data["expression"].transpose("gene", "sample").values
    return values / data["size_factor"].values if data.attrs["values"] == "counts" else values


def _to_log2(data: xr.Dataset, values: np.ndarray) -> np.ndarray:
    return np.log2(values + PSEUDO_COUNT) if data.attrs["values"] == "counts" else values
