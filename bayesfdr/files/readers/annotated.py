"""AnnData objects and h5ad files: samples by genes, with the sample sheet in ``obs``."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.readers.source import Source
from bayesfdr.files.sheet import OBS_NAMES
from bayesfdr.notes import Note, attach, listed, quoted


def read_h5ad(source: Source) -> Any:
    """Give the AnnData in an h5ad file, once its unpacked size is known to be within the limit."""
    try:
        import anndata
    except ImportError as error:
        raise InputError(f"Reading {source.name} needs anndata: pip install 'bayesfdr[anndata]'.") from error
    import h5py

    try:
        with h5py.File(io.BytesIO(source.data)) as file:
            sizes: list[int] = []
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
            limits.check("unpacked bytes", sum(sizes), source.name)
            if "obs" not in file or "var" not in file:
                raise InputError(
                    f"{source.name} is HDF5 but not h5ad. Save it with anndata, or give a table of counts."
                )
        with warnings.catch_warnings(action="ignore"):  # of old layouts and of repeated gene ids
            return anndata.read_h5ad(io.BytesIO(source.data))  # type: ignore[arg-type]  # h5py opens it
    except (OSError, KeyError) as error:
        raise InputError(f"Cannot read {source.name}, which is damaged or cut short: {error}") from error


def sheet_of(data: Any) -> pd.DataFrame:
    """Give ``obs`` as a sample sheet."""
    return data.obs.rename_axis(OBS_NAMES)


def matrix_of(data: Any, layer: str | None) -> pd.DataFrame:
    """Give ``X``, a layer or ``raw`` as a matrix, with the text columns of ``var`` as annotations."""
    return as_matrix(data, layer, layer_of(data, layer), data.obs_names)


def _layers(data: Any) -> dict[str, Any]:
    choices = {"X": data.X, "raw": None if data.raw is None else data.raw.X} | dict(data.layers)
    return {name: values for name, values in choices.items() if values is not None and name is not None}


def layer_of(data: Any, layer: str | None) -> Any:
    """The chosen (sample, gene) array, which may be sparse."""
    if (values := _layers(data).get(layer or "X")) is None:
        raise InputError(
            f"The AnnData has no {quoted(layer or 'X')}. --layer may be {listed(_layers(data))}."
        )
    values = values.to_memory() if hasattr(values, "to_memory") else values
    return values if hasattr(values, "toarray") else np.asarray(values)


def genes_of(data: Any, layer: str | None) -> pd.DataFrame:
    return data.raw.var if layer == "raw" and "raw" not in data.layers else data.var


def dense(values: Any) -> np.ndarray:
    return values.toarray() if hasattr(values, "toarray") else values


def as_matrix(data: Any, layer: str | None, values: Any, names: Sequence[str]) -> pd.DataFrame:
    genes = genes_of(data, layer)
    limits.check_shape(len(genes), len(names), "The AnnData")
    matrix = pd.DataFrame(dense(values).T, index=genes.index, columns=names, copy=False)
    matrix = pd.concat([genes.select_dtypes(exclude="bool"), matrix], axis=1)
    if layer is None and (others := list(_layers(data))[1:]):
        attach(matrix.attrs, Note.of("layer", others=others))
    return matrix
