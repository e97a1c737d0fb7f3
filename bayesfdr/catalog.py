"""Find model functions, by name or by file, and call them with checked settings.

Names come from the entry-point group ``bayesfdr.models``, which any package can join.
"""

import functools
import inspect
import runpy
import traceback
from collections.abc import Callable, Mapping
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

import xarray as xr

from bayesfdr.data.view import Experiment
from bayesfdr.errors import BayesFDRError, InputError, ModelError

type ModelFunction = Callable[..., Any]


@functools.cache
def _registered() -> EntryPoints:
    return entry_points(group="bayesfdr.models")


def names() -> list[str]:
    """The names of the installed models."""
    return sorted(_registered().names)


def load(model: str) -> ModelFunction:
    """The function with this name, or ``FILE.py:FUNCTION``."""
    if found := _registered().select(name=model):
        return next(iter(found)).load()
    file, _, name = model.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"Unknown model {model!r}. Use one of {', '.join(names())}, or FILE.py:FUNCTION.")
    if not Path(file).is_file():
        raise InputError(f"The model file {file!r} does not exist. Check the path.")
    try:
        contents = runpy.run_path(file)
    except Exception as error:
        raise ModelError(f"The model file {file!r} failed to run: {_describe(error, file)}") from error
    if not callable(contents.get(name)):
        defined = [key for key, value in contents.items() if inspect.isfunction(value)]
        raise InputError(f"{file!r} has no function {name!r}. It has: {', '.join(defined) or 'none'}.")
    return contents[name]


def default(data: xr.Dataset) -> ModelFunction:
    """The model that suits what the experiment holds."""
    from bayesfdr import models

    experiment = Experiment.of(data)
    if experiment.total is not None:
        return models.weighted_proportions
    if experiment.counts:
        return models.weighted_counts
    return models.dropout if experiment.censored else models.normal


def resolve(model: ModelFunction | str | None, data: xr.Dataset) -> ModelFunction:
    """The function that a user means by a function, a name or nothing."""
    if model is None or isinstance(model, str):
        return load(model) if model else default(data)
    if hasattr(model, "free_RVs"):
        raise InputError(
            "Expected a function from an experiment to a model, not a built model: this step builds it several times."
        )
    if not callable(model):
        raise InputError(f"Expected a function from an experiment to a model, not {type(model).__name__}.")
    return model


def name_of(function: ModelFunction) -> str:
    """The name of a function, of the function in a partial, or of a callable object's class."""
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__)


def settings(function: ModelFunction) -> dict[str, Any]:
    """The settings of a model, with their defaults."""
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return {p.name: p.default for p in parameters if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}


def check_settings(function: ModelFunction, chosen: Mapping[str, Any] | None) -> None:
    """Refuse settings with which the function cannot be called."""
    try:
        inspect.signature(function).bind("data", **chosen or {})
    except TypeError as error:
        known = ", ".join(settings(function)) or "none"
        raise InputError(f"The model {name_of(function)} {error}. Its settings are: {known}.") from None


def build(function: ModelFunction, data: xr.Dataset, chosen: Mapping[str, Any] | None = None) -> Any:
    """Call a model function. A mistake in it, or in the settings, becomes one message."""
    check_settings(function, chosen)
    try:
        return function(data, **chosen or {})
    except BayesFDRError:
        raise
    except Exception as error:
        file = getattr(getattr(function, "__code__", None), "co_filename", "")
        text = f"The model {name_of(function)} failed to build: {_describe(error, file)}"
        if isinstance(error, KeyError) and "treated" in str(error) and "tested" in data:
            text += (
                ". This experiment tests several columns: write bf.signal(model, bf.gene_effect(model, sd))."
            )
        raise ModelError(text) from error


def _describe(error: Exception, file: str) -> str:
    """An error's kind and text, with the last line of `file` that led to it."""
    lines = [entry.lineno for entry in traceback.extract_tb(error.__traceback__) if entry.filename == file]
    place = f" (line {lines[-1]})" if lines else ""
    return f"{type(error).__name__}{place}: {error}"
