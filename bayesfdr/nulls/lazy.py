"""Resampled variables, computed only for the resamples that are asked for."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayesfdr.cores import in_parallel


class _Computed(BackendArray):
    def __init__(self, compute: Callable[[int], np.ndarray], shape: tuple[int, ...], dtype: type) -> None:
        self.compute, self.shape, self.dtype = compute, shape, np.dtype(dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._read
        )

    def _read(self, key: tuple) -> np.ndarray:
        resamples = np.arange(self.shape[0])[key[0]]
        out = np.empty((resamples.size, *np.broadcast_to(0, self.shape[1:])[key[1:]].shape), self.dtype)

        def fill(position: int) -> None:
            out[position] = self.compute(int(resamples.flat[position]))[key[1:]]

        in_parallel(fill, range(len(out)))
        return out if resamples.ndim else out[0]


def variable(compute: Callable[[int], np.ndarray], sizes: dict[str, int], dtype: type = float) -> xr.Variable:
    """Wrap a function that gives one resample. The first of ``sizes`` is the number of resamples."""
    return xr.Variable(
        tuple(sizes), indexing.LazilyIndexedArray(_Computed(compute, tuple(sizes.values()), dtype))
    )
