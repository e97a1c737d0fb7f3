"""Read the result of a sensitivity sweep: its combinations in turn, and its two tables."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.errors import InputError

_BY_SETTING = (
    "calls",
    "calls_low",
    "calls_high",
    "bfdr_calls",
    "pi0",
    "rank_agreement",
    "top_overlap",
    "elpd_diff",
    "elpd_diff_se",
)


def swept(sweep: xr.Dataset) -> list[str]:
    """The names of the settings that vary."""
    if "swept" not in getattr(sweep, "attrs", {}):
        raise InputError("Expected the result of bf.sensitivity.")
    return [name for name in json.loads(sweep.attrs["swept"]) if name in sweep.dims]


def combinations(sweep: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    """Each combination's label and its part of the result."""
    names = swept(sweep)
    for index in np.ndindex(*(sweep.sizes[name] for name in names)):
        part = sweep.isel(dict(zip(names, index, strict=True)))
        yield label(part), part


def label(part: xr.Dataset) -> str:
    """Name one combination, as in ``prior=1, slab_sd=10``."""
    return ", ".join(f"{name}={part[name].item()}" for name in json.loads(part.attrs["swept"]))


def setting_table(sweep: xr.Dataset) -> pd.DataFrame:
    """One row for each combination."""
    return sweep[[name for name in _BY_SETTING if name in sweep]].to_dataframe(swept(sweep)).reset_index()


def gene_columns(sweep: xr.Dataset) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The genes' order, those that the worst prior still favours first, and their columns."""
    q = sweep["q_value"]
    columns = {
        "called_under": sweep["called_under"].values,
        "q_value_min": q.min(swept(sweep)).values,
        "q_value_max": q.max(swept(sweep)).values,
    }
    if "log2fc" in sweep and "coefficient" not in sweep.dims:
        effect = sweep["log2fc"]
        columns |= {
            "log2fc_min": effect.min(swept(sweep)).values,
            "log2fc_max": effect.max(swept(sweep)).values,
        }
    columns |= {f"q_value[{name}]": part["q_value"].values for name, part in combinations(sweep)}
    order = np.lexsort([columns["q_value_min"], columns["q_value_max"], columns["called_under"] == "none"])
    return order, columns
