"""Read a result: its groups, and its genes' levels on the log2 scale."""

import numpy as np
import xarray as xr

from bayesfdr.errors import InputError
from bayesfdr.linear.unshrunk import raw_effects
from bayesfdr.linear.values import depths, levels, log_counts


def group(result: object, name: str) -> xr.Dataset:
    """One group of a result, or an error that says what was expected."""
    if not isinstance(result, xr.DataTree) or name not in result.children:
        raise InputError(
            f"Expected a result of bf.analyze or bf.load with the group {name!r}, which this lacks."
        )
    return result.children[name].to_dataset()


def group_levels(data: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean over the cells present, in the control and in the treatment."""
    values, depth, treated = data["expression"].values, depths(data), data["treated"].values == 1
    if depth is None:
        return levels(values[:, ~treated]), levels(values[:, treated])
    control, treatment = (log_counts(levels((values / depth)[:, side]), 1) for side in (~treated, treated))
    return control, treatment


def fold_changes(result: xr.DataTree) -> np.ndarray:
    """Each gene's log2 fold change: the model's if it has an effect, or else the raw one."""
    if "effects" in result.children:
        return group(result, "effects")["log2fc"].values
    return raw_effects(group(result, "experiment"))[0][:, 0]
