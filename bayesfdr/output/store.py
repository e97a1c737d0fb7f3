"""Save and load results as netCDF, which ArviZ and xarray also read."""

import io
import json
import os
import zlib
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import xarray as xr

from bayesfdr.errors import InputError
from bayesfdr.output.atomic import PathLike, replacing
from bayesfdr.output.display import Analysis
from bayesfdr.output.migrate import from_format_1, from_format_2

FORMAT_VERSION = 3
RESULT_FILE = "result.nc"

# HDF5 does not notice a changed number or name, and ignores bytes past its end; so a checksum goes there.
_MARK = b"bayesfdr-crc32:"
_TRAILER_SIZE = len(_MARK) + 4


def save(result: xr.DataTree | xr.Dataset, path: PathLike) -> None:
    """Write a result in one atomic step: a failure leaves any earlier file as it was.

    Parameters
    ----------
    result
        From `analyze`, `fit` or a study. Attributes that netCDF cannot hold are written as JSON text.
    path
        The file, usually named ``*.nc``.
    """
    if not isinstance(result, xr.DataTree | xr.Dataset):
        raise InputError(
            f"save takes a result (a DataTree or Dataset), then a path; got {type(result).__name__}."
        )
    tree = xr.DataTree(result) if isinstance(result, xr.Dataset) else result.copy()
    for node in tree.subtree:
        node.attrs = {key: _storable(value) for key, value in node.attrs.items()}
        if spaced := [name for name in _columns(node) if len(name.split()) > 1]:
            node.dataset = node.to_dataset(inherit=False).reset_coords(spaced)
        for variable in node.variables.values():
            variable.encoding = _encoding(variable.values)
    kind = next(cls.__name__ for cls in (xr.Dataset, Analysis, xr.DataTree) if isinstance(result, cls))
    tree.attrs |= {"bayesfdr_format": FORMAT_VERSION, "bayesfdr_kind": kind}
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            content = _netcdf(tree)
        except (TypeError, ValueError) as error:
            raise InputError(f"This result holds a name or a value that netCDF cannot: {error}") from error
        file.write(content)
        file.write(_MARK + zlib.crc32(content).to_bytes(4))


def load(path: PathLike) -> Any:
    """Read what `save` wrote, whole, and close the file.

    Parameters
    ----------
    path
        The file, or the output folder of ``bayesfdr run``.

    Returns
    -------
    DataTree or Dataset
        Whichever was saved.
    """
    path = Path(path, RESULT_FILE) if os.path.isdir(path) else Path(path)
    if not path.is_file():
        raise InputError(f"There is no result file at {path}.")
    damaged = f"{path} is damaged or is not a result file. Copy it again, or repeat the analysis."
    content = path.read_bytes()
    if not _is_intact(content):
        raise InputError(damaged)
    try:
        tree = xr.load_datatree(io.BytesIO(content), engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(damaged) from error
    version = tree.attrs.pop("bayesfdr_format", None)
    if version is None:
        raise InputError(f"{path} was not written by bayesfdr. Open it with xarray.load_datatree.")
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format {version}, and this version reads up to {FORMAT_VERSION}. Upgrade bayesfdr."
        )
    for node in tree.subtree:
        if names := _columns(node):
            node.dataset = node.to_dataset(inherit=False).set_coords(names)
    if version == 1:
        from_format_1(tree)
    if version <= 2:
        from_format_2(tree)
    kind = tree.attrs.pop("bayesfdr_kind")
    if kind == "Analysis":
        return Analysis.from_dict(tree.to_dict())
    return tree.to_dataset() if kind == "Dataset" else tree


def _encoding(values: np.ndarray) -> dict[str, Any]:
    """Compress what shrinks severalfold, without loss: texts and whole numbers. Other numbers would only cost time."""
    packed = {"zlib": True, "complevel": 1, "shuffle": True}
    if values.size < 1000:
        return {}
    if values.dtype.kind in "OUT":
        # HDF5 compresses texts only if they are padded to one length, which one long text would make too dear.
        short = all(isinstance(text, str) and len(text) <= 64 for text in values.ravel().tolist())
        return packed | {"dtype": "S1"} if short else {}
    some = values.flat[:: values.size // 1000 | 1]
    return (
        packed if values.dtype.kind in "biuf" and np.array_equal(np.rint(some), some, equal_nan=True) else {}
    )


def _netcdf(tree: xr.DataTree) -> bytes:
    """The file's content. It is built in memory, so that a full disk is an ordinary OSError and not HDF5's.

    ``to_netcdf`` writes the same, but first imports Dask, which takes longer than the writing.
    """
    with h5netcdf.File(buffer := io.BytesIO(), "w") as file:
        for node in tree.subtree:
            store = xr.backends.H5NetCDFStore(file, group=node.path, mode="w")
            node.to_dataset(inherit=False).dump_to_store(store)
    return buffer.getvalue()


def _columns(node: xr.DataTree) -> list[str]:
    """The coordinates that are named after users' columns. netCDF cannot mark one whose name has a space."""
    return [name for name in map(str, node.variables) if name.startswith(("sheet_", "annotation_"))]


def _is_intact(content: bytes) -> bool:
    """Whether the checksum fits, or the file has none because another program saved it again."""
    if content[-_TRAILER_SIZE:-4] == _MARK:
        return zlib.crc32(memoryview(content)[:-_TRAILER_SIZE]) == int.from_bytes(content[-4:])
    # HDF5 refuses a file that is cut short. If it can spare just these bytes, they were the checksum.
    return not _opens(content[:-_TRAILER_SIZE]) or _opens(content[: -_TRAILER_SIZE - 1])


def _opens(content: bytes) -> bool:
    try:
        h5py.File(io.BytesIO(content)).close()
    except OSError:
        return False
    return True


def _storable(value: Any) -> Any:
    """An attribute as it is, if it is text or a flat list of numbers or texts; or else as JSON."""
    if isinstance(value, str):
        return value
    nested = isinstance(value, list | tuple) and not all(np.isscalar(item) for item in value)
    if nested or np.asarray(value).dtype.kind not in "iufU":
        return json.dumps(value.item() if isinstance(value, np.generic) else value, default=str)
    return value
