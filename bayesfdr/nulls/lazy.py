"""Resampled expression, computed only for the resamples and genes that are asked for."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

type Index = slice | np.ndarray


class _Computed(BackendArray):
    def __init__(self, compute: Callable[[Index, Index], np.ndarray], shape: tuple[int, int, int]) -> None:
        self.compute, self.shape, self.dtype = compute, shape, np.dtype(float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        resamples, genes, samples = (index if isinstance(index, slice) else np.ravel(index) for index in key)
        single = tuple(axis for axis, index in enumerate(key) if isinstance(index, int | np.integer))
        return self.compute(resamples, genes)[..., samples].squeeze(single)


def expression(
    compute: Callable[[Index, Index], np.ndarray], resamples: int, data: xr.Dataset
) -> xr.Variable:
    """Wrap ``compute(resamples, genes)``, which returns (resample, gene, sample), as a lazy variable."""
    shape = (resamples, data.sizes["gene"], data.sizes["sample"])
    return xr.Variable(("resample", "gene", "sample"), indexing.LazilyIndexedArray(_Computed(compute, shape)))
