"""The samples' labels, in a form that neither their order nor the choice of control changes."""

import numpy as np
import xarray as xr


def sample_order(data: xr.Dataset) -> np.ndarray:
    """Give the positions of the samples, sorted by name."""
    return np.argsort(data["sample"].values.astype(str), kind="stable")


def condition(data: xr.Dataset) -> np.ndarray:
    """Give 0 for the first sample's group and 1 for the other, which is the same whichever is the control."""
    treated = data.variables["treated"].values.astype(np.int64)
    return treated ^ treated[sample_order(data)[0]]


def blocks(data: xr.Dataset) -> list[np.ndarray]:
    """Give each block's sample positions, in an order that the order of the input does not change."""
    order = sample_order(data)
    codes = data["block"].values[order] if "block" in data else np.zeros(len(order), int)
    return [order[codes == code] for code in dict.fromkeys(codes)]
