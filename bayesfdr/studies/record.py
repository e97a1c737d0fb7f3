"""What a study of one experiment records beside its numbers."""

from collections.abc import Iterable

import xarray as xr

from bayesfdr.notes import Note, recorded, stored


def annotated(study: xr.Dataset, data: xr.Dataset, null: xr.Dataset, notes: Iterable[Note]) -> xr.Dataset:
    """Add the labels of the genes and input rows, the contrast, the kind of null data, and each note once."""
    coords = {
        name: array.variable for name, array in data.coords.items() if set(array.dims) & {"gene", "input_row"}
    }
    attrs = {
        name: data.attrs[name]
        for name in ("control", "treatment", "hypothesis", "feature")
        if name in data.attrs
    }
    attrs |= {name: null.attrs[name] for name in ("null_method", "null_notes") if name in null.attrs}
    attrs |= stored([*recorded(data.attrs), *notes], data.attrs.get("feature", "gene"))
    return study.assign_coords(coords).assign_attrs(attrs)
