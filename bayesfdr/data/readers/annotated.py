"""AnnData objects and h5ad files: samples by genes, with the sample sheet in ``obs``."""

import io
import warnings
from typing import Any

import numpy as np
import pandas as pd

from bayesfdr.data import limits
from bayesfdr.data.notes import listed, quoted
from bayesfdr.data.readers.contents import Contents
from bayesfdr.data.readers.source import Source
from bayesfdr.data.sheet import OBS_NAMES
from bayesfdr.errors import InputError


def read_h5ad(source: Source, layer: str | None) -> Contents:
    """Read an h5ad file, once its unpacked size is known to be within the limit."""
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
            data = anndata.read_h5ad(io.BytesIO(source.data))
    except (OSError, KeyError) as error:
        raise InputError(f"Cannot read {source.name}, which is damaged or cut short: {error}") from error
    return from_anndata(data, layer)


def from_anndata(data: Any, layer: str | None) -> Contents:
    """Give ``X``, a layer or ``raw`` as a matrix, with the text columns of ``var`` as annotations."""
    limits.check("samples", data.n_obs, "The AnnData")
    choices = {"X": data.X, "raw": None if data.raw is None else data.raw.X} | dict(data.layers)
    offered = [name for name, values in choices.items() if values is not None and name is not None]
    if (layer or "X") not in offered:
        raise InputError(f"The AnnData has no {quoted(layer or 'X')}. --layer may be {listed(offered)}.")
    values = choices[layer or "X"]
    genes = data.raw.var if layer == "raw" and "raw" not in data.layers else data.var
    limits.check_shape(len(genes), data.n_obs, "The AnnData")
    values = values.to_memory() if hasattr(values, "to_memory") else values
    values = np.asarray(values.toarray() if hasattr(values, "toarray") else values)

    matrix = pd.DataFrame(values.T, index=genes.index, columns=data.obs_names, copy=False)
    matrix = pd.concat([genes.select_dtypes(exclude="bool"), matrix], axis=1)
    contents = Contents("AnnData", matrix, samples=data.obs.rename_axis(OBS_NAMES))
    if layer is None and len(offered) > 1:
        contents.note(f"The AnnData's X was read; --layer may name {listed(offered[1:])} instead.")
    if data.n_obs >= 200 and np.count_nonzero(values) < 0.25 * values.size:
        raise InputError(
            f"The AnnData's {data.n_obs:,} rows are mostly zeros and look like single cells. Cells of one "
            "sample are not replicates, so no FDR would hold. Sum each sample's counts first (pseudobulk), "
            "as scanpy.get.aggregate does. If the rows are samples, drop the genes that are hardly ever seen."
        )
    return contents
