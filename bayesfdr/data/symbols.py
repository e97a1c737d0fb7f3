"""The gene symbols among an experiment's annotations."""

import re

import numpy as np
import pandas as pd
import xarray as xr

_SYMBOL = re.compile(r"symbol|gene.?name|^(pg\.)?genes?$", re.IGNORECASE)


def symbol_column(data: xr.Dataset) -> str | None:
    """The annotation that holds them."""
    names = [str(name) for name in data.coords if str(name).startswith("annotation_")]
    return next((name for name in names if _SYMBOL.search(name.removeprefix("annotation_"))), None)


def symbols(data: xr.Dataset) -> np.ndarray:
    """Each input row's symbol, or else its id."""
    ids = data["input_gene"].values
    if (column := symbol_column(data)) is None:
        return ids
    found = pd.Series(data[column].values).astype("str").fillna("")
    return np.where(found.isin(["", "NA", "-", "---"]), ids, found.to_numpy(object))
