"""Compile source text once, and keep the machine code in the user's cache folder."""

import functools
import hashlib
import importlib.util
import inspect
import os
import shutil
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import platformdirs
from filelock import FileLock

from bayesfdr.engine.compile import vector_math

type Signature = str | tuple[Any, ...]  # as Numba takes them

_HEADER = f"""\
from __future__ import annotations
import math
import numpy as np
from {__package__}.special import special
from {vector_math.__name__} import exp, gammaln, log, log_mills, log_ndtr, logaddexp, select
"""
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_lock = threading.Lock()
_loaded: dict[str, Callable[..., Any]] = {}

# Called before each compilation, which takes a second or two, so that a user can be told.
on_compile: ContextVar[Callable[[], object]] = ContextVar("on_compile", default=lambda: None)


def folder() -> Path:
    return Path(os.environ.get("BAYESFDR_CACHE") or platformdirs.user_cache_dir("bayesfdr")) / "kernels"


@functools.cache
def _toolchain() -> str:
    """All that the machine code depends on, besides its own source."""
    machine = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    return repr((sys.version, numba.__version__, machine, _OPTIONS, inspect.getsource(vector_math)))


def compiled(source: str, name: str, signature: Signature) -> Callable[..., Any]:
    """The function ``name`` of ``source``, compiled to run without the GIL."""
    with _lock:
        if source not in _loaded:
            digest = hashlib.sha256((source + str(signature) + _toolchain()).encode()).hexdigest()[:24]
            try:
                _loaded[source] = _from_disk(folder() / digest, _HEADER + source, name, signature)
            except OSError:  # a full or read-only cache costs time, and nothing else
                on_compile.get()()
                namespace: dict[str, Any] = {}
                exec(_HEADER + source, namespace)
                _loaded[source] = numba.njit(signature, **_OPTIONS)(namespace[name])
        return _loaded[source]


def kernel(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function on first use. It may use ``math``, ``np`` and the functions of ``vector_math``."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.cache
        def source() -> str:
            text = inspect.getsource(function)
            return text[text.index("def ") :]

        @functools.wraps(function)
        def run(*args: Any) -> Any:
            return compiled(source(), function.__name__, signature)(*args)

        return run

    return decorate


def cached(function: Any) -> Callable[..., Any]:
    """Keep a module's Numba function in this cache, with all of that module that it calls.

    Numba's own cache would run damaged code, and fails where it cannot write.
    """
    module = function.__module__
    version = hashlib.sha256(inspect.getsource(sys.modules[module]).encode()).hexdigest()
    names = ", ".join(inspect.signature(function).parameters)
    source = (
        f"from {module} import {function.__name__} as inner\ndef outer({names}):\n    return inner({names})\n"
    )

    def run(*args: Any) -> Any:
        types = tuple(map(numba.typeof, args))
        return compiled(f"{source}# {version} {types}\n", "outer", types)(*args)

    return run


def _checksum(entry: Path) -> bytes:
    files = sorted(path for path in entry.rglob("*") if path.suffix in (".py", ".nbi", ".nbc"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


def _from_disk(entry: Path, source: str, name: str, signature: Signature) -> Callable[..., Any]:
    """Load an entry, compiling it if need be. Numba caches only functions of a module that is a file."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    script, checksum = entry / "kernel.py", entry / "checksum"
    with FileLock(entry.with_suffix(".lock")):
        # Damaged machine code could crash or, worse, run. An entry counts only if its checksum, written last, holds.
        if not (checksum.exists() and checksum.read_bytes() == _checksum(entry)):
            on_compile.get()()
            shutil.rmtree(entry, ignore_errors=True)
            entry.mkdir()
            script.write_text(source, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(f"bayesfdr_kernel_{entry.name}", script)
        assert spec is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        exec(compile(source, script, "exec"), vars(module))
        function = numba.njit(signature, cache=True, **_OPTIONS)(getattr(module, name))
        if function.stats.cache_misses or not checksum.exists():
            checksum.write_bytes(_checksum(entry))
    return function
