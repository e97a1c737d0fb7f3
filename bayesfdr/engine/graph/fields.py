"""Tensors of scalar expressions, with the gene and sample axes kept symbolic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import Expr
from bayesfdr.engine.graph.source import RAW_ARRAY

# "gene", "sample" or a regression's "term" where an axis is symbolic, and None where it is written out.
type Axes = tuple[str | None, ...]

# Where a shape must be a number, the symbolic axes take these lengths. No other axis can have them:
# a variable has at most MOST_ELEMENTS.
MOST_ELEMENTS = 300
PROBE = {"gene": 311, "sample": 307, "term": 313}
REWRITE = (
    "Build it from simpler distributions (normals times a Cholesky factor, say), or as a pm.CustomDist whose logp "
    "uses arithmetic and elementary functions."
)


class Unsupported(Exception):
    """An operation that cannot be shown to keep genes apart. The message completes "'name' ..."."""


class MixesSamples(Unsupported):
    """An operation that treats samples differently, so the sample axis has to be written out."""


def mixing(axis: str | None, op: object) -> Unsupported:
    """The error for an operation that works across this axis."""
    if axis == "sample":
        return MixesSamples(
            f"applies {op} across samples. Observe the whole of model['expression'] once, and let the groups "
            "differ through model['treated'], as in pm.math.where(model['treated'], a, b)."
        )
    return Unsupported(
        f"makes genes depend on each other, through {op}. Given the shared parameters, each gene may use only "
        "its own latents and data."
    )


@dataclass(frozen=True)
class Field:
    """``cells`` has length 1 along each named axis: that one cell stands for every gene, or every sample."""

    cells: np.ndarray
    axes: Axes

    @classmethod
    def of(cls, cell: Callable[[tuple[int, ...]], Expr], shape: Sequence[int], axes: Axes) -> "Field":
        """Fill a field from a function of the index along its unnamed axes."""
        cells = np.empty([1 if axis else n for n, axis in zip(shape, axes, strict=True)], object)
        for index in np.ndindex(cells.shape):
            cells[index] = cell(tuple(i for i, axis in zip(index, axes, strict=True) if not axis))
        return cls(cells, axes)

    @classmethod
    def constant(cls, value: Any) -> "Field":
        value = np.asarray(value, float)
        return cls.of(lambda index: x.wrap(value[index]), value.shape, (None,) * value.ndim)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(PROBE[axis] if axis else n for n, axis in zip(self.cells.shape, self.axes, strict=True))

    @property
    def flat(self) -> list[Expr]:
        return self.cells.ravel().tolist()

    def shuffle(self, order: Sequence[int | str]) -> "Field":
        """Reorder the axes, with "x" for a new one of length 1. Axes left out must have length 1."""
        kept = [i for i in order if isinstance(i, int)]
        cells = self.cells.transpose(kept + [i for i in range(self.cells.ndim) if i not in kept])
        shape = [self.cells.shape[i] if isinstance(i, int) else 1 for i in order]
        return Field(cells.reshape(shape), tuple(self.axes[i] if isinstance(i, int) else None for i in order))

    def fold(self, axis: int, combine: Callable[[list[Expr]], Expr]) -> "Field":
        """Combine the cells along one axis, which is dropped."""
        lines = np.moveaxis(self.cells, axis, -1)
        cells = np.empty(lines.shape[:-1], object)
        for index in np.ndindex(cells.shape):
            cells[index] = combine(lines[index].tolist())
        return Field(cells, self.axes[:axis] + self.axes[axis + 1 :])


def broadcast(*fields: Field) -> tuple[list[np.ndarray], Axes]:
    """Line up fields as NumPy would."""
    ndim = max(len(field.axes) for field in fields)
    fields = tuple(f.shuffle([*"x" * (ndim - len(f.axes)), *range(len(f.axes))]) for f in fields)
    axes = []
    for position in range(ndim):
        names = {f.axes[position] for f in fields} - {None}
        lengths = {f.cells.shape[position] for f in fields} - {1}
        if len(names) > 1:
            raise Unsupported(
                "lines up the gene axis with the sample axis. Index with [:, None] to match them."
            )
        if names and lengths:
            raise Unsupported(
                f"lines up the {names.pop()} axis with an array of length {lengths.pop()}. {RAW_ARRAY}"
            )
        axes.append(names.pop() if names else None)
    for name in PROBE:
        if axes.count(name) > 1:
            raise mixing(name, "an outer product")
    return list(np.broadcast_arrays(*(f.cells for f in fields))), tuple(axes)


def elementwise(function: Callable[..., Expr], *fields: Field) -> Field:
    """Apply a function of cells, broadcasting."""
    arrays, axes = broadcast(*fields)
    cells = np.empty(arrays[0].shape, object)
    for index in np.ndindex(cells.shape):
        cells[index] = function(*(array[index] for array in arrays))
    return Field(cells, axes)


def rearrange(move: Callable[..., np.ndarray], fields: Sequence[Field], op: object) -> Field:
    """Apply an operation that only moves elements, and check that each stays with its gene and sample.

    The operation runs on arrays of tags, which then tell where each element of the result came from.
    """
    cells = [cell for field in fields for cell in field.flat]
    ends = np.cumsum([field.cells.size for field in fields])
    numbers = np.split(np.arange(len(cells)), ends[:-1])

    def moved(tags: list[np.ndarray]) -> np.ndarray:
        try:
            return np.asarray(move(*(np.broadcast_to(t, f.shape) for t, f in zip(tags, fields, strict=True))))
        except (IndexError, ValueError) as error:
            raise mixing("sample" if any("sample" in f.axes for f in fields) else "gene", op) from error

    origin = moved([own.reshape(f.cells.shape) for own, f in zip(numbers, fields, strict=True)])
    present = {axis for field in fields for axis in field.axes}
    by_length = {length: name for name, length in PROBE.items() if name in present}
    axes = tuple(map(by_length.get, origin.shape))
    for name in by_length.values():
        came, sits = moved([_position(f.axes, name) for f in fields]), _position(axes, name)
        if axes.count(name) != 1 or np.any((came != sits) & (came >= 0)):
            raise mixing(name, op)
        if np.ptp(origin, axis=axes.index(name)).any():  # not all genes, or samples, were treated alike
            raise mixing(name, op)
    origin = origin[(*(slice(1 if axis else None) for axis in axes), ...)]
    return Field(np.array([cells[i] for i in origin.ravel()], object).reshape(origin.shape), axes)


def _position(axes: Axes, name: str) -> np.ndarray:
    """Tags that count along one symbolic axis, or -1 if there is none."""
    if name not in axes:
        return np.array(-1)
    return np.arange(PROBE[name]).reshape([-1 if axis == name else 1 for axis in axes])
