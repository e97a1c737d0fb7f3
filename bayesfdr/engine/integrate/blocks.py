"""Observed or null data, served to the kernels a block of resamples and genes at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.graph.expr import Expr
from bayesfdr.engine.graph.fields import Axes
from bayesfdr.engine.graph.source import Source
from bayesfdr.engine.graph.terms import Terms
from bayesfdr.engine.graph.tracer import OUT_OF_RANGE
from bayesfdr.errors import InputError


def spaced(count: int, most: int) -> np.ndarray:
    """At most this many positions out of ``count``, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


class Block(Evaluator):
    """Evaluates data-only expressions for some genes. The values broadcast to (resample, gene, sample)."""

    def __init__(self, lookup: Callable[[Expr], Any], table: "Table", rows: slice | np.ndarray) -> None:
        super().__init__(lookup, constants=table.constants)
        self.is_null, self.rows = table.is_null, rows
        self.genes = len(range(table.genes)[rows] if isinstance(rows, slice) else rows)


class Table:
    """The model's own data, or null data in their place. Numbers and frozen values stay as observed."""

    def __init__(
        self, source: Source, terms: Terms, fixed: dict[str, Any], null: xr.Dataset | None = None
    ) -> None:
        self.source, self.fixed, self.is_null = source, fixed, null is not None
        self.derived = {derived.name: derived for derived in terms.derived}
        self.axes = terms.axes | {derived.name: derived.axes for derived in terms.derived}
        self.variables: dict[str, Any] = source.data if null is None else _null_variables(source, null)
        self.genes = source.length("gene") if null is None else null.sizes["gene"]
        self.resamples = 1 if null is None else null.sizes.get("resample", 1)
        # Only what differs by both resample and gene may be too large to load. NumPy slices the rest far sooner.
        self._arrays = {
            name: np.asarray(variable)
            for name, variable in self.variables.items()
            if null is not None and not {"resample", "gene"} <= set(null[name].dims)
        }
        self.constants = Evaluator(lambda leaf: np.asarray(fixed[leaf.data[0]], float)[leaf.data[1]])
        self.constants.known[OUT_OF_RANGE] = np.nan

    def read(self, name: str, resamples: slice, genes: slice | np.ndarray) -> np.ndarray:
        """One variable as (resample or 1, its own dims)."""
        dims = self.source.dims[name]
        if not self.is_null:
            return self.variables[name][tuple(genes if dim == "gene" else slice(None) for dim in dims)][None]
        roles = self.source.roles
        if name not in self.variables:  # only the mask may be left out
            return ~np.isnan(self.read(roles.response, resamples, genes))
        variable = self.variables[name]
        index = tuple({"resample": resamples, "gene": genes}.get(dim, slice(None)) for dim in variable.dims)
        values = self._arrays[name][index] if name in self._arrays else variable[index].values
        values = values.transpose([variable.dims.index(d) for d in ("resample", *dims) if d in variable.dims])
        if convert := roles[name].convert:
            values = convert(values)
        return values if "resample" in variable.dims else values[None]

    def block(self, genes: slice | np.ndarray, resamples: slice = slice(None)) -> Block:
        arrays: dict[str, np.ndarray] = {}

        def lookup(leaf: Expr) -> Any:
            name, index = leaf.data
            return _element(self._array(name, resamples, genes, arrays), self.axes[name], index)

        return Block(lookup, self, genes)

    def _array(
        self, name: str, resamples: slice, genes: slice | np.ndarray, known: dict[str, np.ndarray]
    ) -> np.ndarray:
        """As `read`, for fixed and derived values too."""
        if name in self.fixed:
            return np.asarray(self.fixed[name])[None]
        if name not in known and (derived := self.derived.get(name)):
            inputs = {
                source: self._array(source, resamples, genes, known) for source in derived.inputs.values()
            }
            count = max(map(len, inputs.values()), default=1)
            each = ({source: value[i % len(value)] for source, value in inputs.items()} for i in range(count))
            known[name] = np.stack([derived(values) for values in each])
        elif name not in known:
            known[name] = self.read(name, resamples, genes)
        return known[name]


def _element(array: np.ndarray, axes: Axes, index: tuple[int, ...]) -> np.ndarray:
    """Index the axes that are neither genes nor samples, leaving (resample, gene or 1, sample or 1)."""
    entries = iter(index)
    array = array[(slice(None), *(slice(None) if axis else next(entries) for axis in axes))]
    named = [axis for axis in axes if axis]
    if named == ["sample", "gene"]:
        array = array.swapaxes(1, 2)
    genes, samples = (slice(None) if axis in named else np.newaxis for axis in ("gene", "sample"))
    return np.asarray(array, float)[:, genes, samples]


def _null_variables(source: Source, null: xr.Dataset) -> dict[str, xr.Variable]:
    """The variables that the model reads, once they are checked against the experiment's."""
    if not isinstance(null, xr.Dataset):
        raise InputError(
            f"Null data must be an xarray.Dataset like the experiment, not {type(null).__name__}."
        )
    if null.sizes.get("resample") == 0:
        raise InputError("The null data have no resamples. They need at least 1.")
    roles = source.roles
    for key, value in roles.attrs:
        if null.attrs.get(key, value) != value:
            raise InputError(f"The null data are {null.attrs[key]}, but the experiment is {value}.")
    variables = {}
    for name, dims in source.dims.items():
        if name not in null:
            if name == roles.present:
                continue
            raise InputError(f"The null data have no {name!r}. They need every variable of the experiment.")
        variable = variables[name] = null.variables[name]
        wanted = {dim: n for dim, n in zip(dims, source.data[name].shape, strict=True) if dim != "gene"}
        if set(variable.dims) - {"resample"} != set(dims) or any(
            variable.sizes[d] != n for d, n in wanted.items()
        ):
            raise InputError(
                f"{name!r} of the null data has the sizes {dict(variable.sizes)}. It needs the dims {dims}, with "
                f"{wanted} as in the experiment, and may add 'resample'."
            )
        binary = roles[name].range == "binary" and variable.dtype != bool
        if binary and not np.isin(variable.values, (0, 1)).all():
            raise InputError(
                f"{name!r} of the null data must be 0 or 1, as it is in the experiment. Resample "
                f"{roles.response!r} for anything else."
            )
    if roles.present in null and roles.present not in source.dims and not null[roles.present].all():
        raise InputError(
            "The null data have missing cells and the experiment has none. Use complete null genes."
        )
    return variables
