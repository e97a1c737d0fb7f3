"""What a study of one experiment records beside its numbers."""

import json
from collections.abc import Iterable

import xarray as xr


def annotated(study: xr.Dataset, data: xr.Dataset, null: xr.Dataset, notes: Iterable[str]) -> xr.Dataset:
    """Add the labels of the genes and input rows, the contrast, the kind of null data, and each note once."""
    coords = {
        name: array.variable for name, array in data.coords.items() if set(array.dims) & {"gene", "input_row"}
    }
    attrs = {name: data.attrs[name] for name in ("control", "treatment", "hypothesis") if name in data.attrs}
    attrs |= {name: null.attrs[name] for name in ("null_method", "null_notes") if name in null.attrs}
    attrs["notes"] = json.dumps(list(dict.fromkeys([*json.loads(data.attrs.get("notes", "[]")), *notes])))
    return study.assign_coords(coords).assign_attrs(attrs)
