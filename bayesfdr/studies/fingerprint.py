"""A digest of a computation: the same in every process, and different if its code or its inputs differ."""

import hashlib
import pickle
import sys
import sysconfig
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr

_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def fingerprint(value: object) -> str:
    """Digest `value`, with the code of a user's functions in it and the globals that they read."""
    digest = hashlib.sha256(_installation())
    _Describer(SimpleNamespace(write=digest.update)).dump(value)
    return digest.hexdigest()[:32]


@cache
def _installation() -> bytes:
    sources = sorted(Path(bayesfdr.__file__).parent.rglob("*.py"))
    versions = [sys.version, *map(version, ("numpy", "scipy", "pymc", "pytensor"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + repr(versions).encode()).digest()


class _Describer(pickle.Pickler):
    """Pickles what things mean, without the addresses, caches and file names that vary between processes."""

    def __init__(self, file: Any) -> None:
        super().__init__(file, protocol=5)
        self.fast = True  # no memo, which would tell equal objects from identical ones
        self._seen: dict[int, tuple[int, object]] = {}

    def persistent_id(self, value: Any) -> object:
        tensor = sys.modules.get("pytensor.graph.basic")
        is_graph = tensor is not None and isinstance(value, tensor.Variable)
        if is_graph or isinstance(value, FunctionType | type):
            if id(value) in self._seen:
                return ["seen", self._seen[id(value)][0]]
            self._seen[id(value)] = (len(self._seen), value)
        if is_graph:
            # A leaf is a constant, a shared array, or a random generator whose state is never used.
            held = getattr(value, "data", None)
            if hasattr(value, "get_value") and isinstance(value.get_value(borrow=True), np.ndarray):
                held = value.get_value(borrow=True)
            node = value.owner
            inner = node and getattr(node.op, "inner_outputs", None)
            custom = node and [f for f in vars(type(node.op)).values() if isinstance(f, FunctionType)]
            return [str(value.type), held, node and [str(node.op), node.inputs, inner, custom]]
        match value:
            case FunctionType():
                return _describe_function(value)
            case type():
                own = _is_users(
                    getattr(sys.modules.get(value.__module__), "__file__", None), value.__module__
                )
                members = {k: v for k, v in vars(value).items() if not k.startswith("_") or callable(v)}
                plain = FunctionType | int | float | str | tuple
                return [
                    value.__qualname__,
                    own and {k: v for k, v in members.items() if isinstance(v, plain)},
                ]
            case CodeType():
                return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
            case ModuleType():
                file = getattr(value, "__file__", None)
                return [value.__name__, file and _is_users(file, value.__name__) and Path(file).read_bytes()]
            case set() | frozenset():
                return ["set", sorted(map(fingerprint, value))]
            case xr.Dataset():
                return [dict(value.variables), value.attrs]
            case xr.IndexVariable():
                return [value.dims, value.values]
            case pd.Index():
                return [value.to_numpy()]
        return None


def _is_users(file: str | None, module: str | None) -> bool:
    if (module or "").partition(".")[0] in ("bayesfdr", *sys.builtin_module_names):
        return (module or "").startswith("bayesfdr.models")
    return not (file or "").startswith(_LIBRARY_FOLDERS)


def _describe_function(function: FunctionType) -> list[object]:
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    if not _is_users(function.__code__.co_filename, function.__module__):
        return [function.__module__, function.__qualname__, closure]
    used = {
        name: function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__
    }
    return [function.__code__, function.__defaults__, function.__kwdefaults__, closure, used]


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]
