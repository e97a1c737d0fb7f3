"""Functions of the data alone that the tracer has no rule for, such as a median or a pooled variance.

One that works across genes is frozen at its observed value. One that works within a gene, or on the design, is
run again on each null data set.
"""

import functools
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor
from pytensor.compile.mode import Mode
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.link.basic import PerformLinker

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.fields import PROBE, Axes, Field, Unsupported

type Function = Callable[[Mapping[str, Any]], list[np.ndarray]]

_MOST_GENES = 997  # enough to see how a function behaves
_lock = threading.Lock()  # a PyTensor function keeps its working storage between calls


@dataclass(frozen=True)
class Derived:
    """A PyTensor graph whose ``inputs`` are named data, numbers, or frozen values derived earlier."""

    name: str
    output: Variable
    inputs: dict[Variable, str]
    axes: Axes
    frozen: bool

    @functools.cached_property
    def _function(self) -> Function:
        return _function([self.output], self.inputs)

    def __call__(self, values: Mapping[str, Any]) -> np.ndarray:
        return self._function(values)[0]


def _function(outputs: list[Variable], inputs: dict[Variable, str]) -> Function:
    fresh = {v: v.type() for v in inputs}
    outputs = graph_replace(outputs, fresh, strict=False) if fresh else outputs
    # Plain NumPy calls: compiling these would take far longer than running them.
    mode = Mode(PerformLinker(), optimizer=None)
    function = pytensor.function([*fresh.values()], outputs, mode=mode, on_unused_input="ignore")

    def run(values: Mapping[str, Any]) -> list[np.ndarray]:
        arrays = [np.asarray(values[name], v.dtype) for v, name in inputs.items()]
        with _lock, np.errstate(all="ignore"):
            return [np.array(value, float) for value in function(*arrays)]

    return run


def freezer(derived: list[Derived]) -> Callable[[Mapping[str, Any]], dict[str, np.ndarray]]:
    """A function that gives every frozen value by name. They read all genes, so what they share is computed once."""
    frozen = {d.name: d for d in derived if d.frozen}
    if not frozen:
        return lambda values: {}
    inputs = {v: name for d in frozen.values() for v, name in d.inputs.items() if name not in frozen}
    run = _function([d.output for d in frozen.values()], inputs)
    return lambda values: dict(zip(frozen, run(values), strict=True))


def _scrambled(values: np.ndarray, count: int, axis: int) -> np.ndarray:
    """This many entries along an axis, such that neighbours and running sums change."""
    return values.take((101 * np.arange(count)[::-1] + 1) % values.shape[axis], axis)


class Deriver:
    """Decides how a data-only variable behaves by running it on made-up subsets of the data."""

    def __init__(self, names: dict[Variable, str], values: dict[str, Any], axes: dict[str, Axes]) -> None:
        self.names, self.values, self.axes = dict(names), dict(values), axes
        self.found: list[Derived] = []
        if values["#gene"] > _MOST_GENES:
            self.values = self._subset(gene=_MOST_GENES)

    def _subset(self, **lengths: int) -> dict[str, Any]:
        """The values, with other genes or samples in another order."""
        values: dict[str, Any] = self.values | {f"#{axis}": n for axis, n in lengths.items()}
        for name, axes in self.axes.items():
            for i, axis in enumerate(axes):
                if axis in lengths:
                    values[name] = _scrambled(values[name], lengths[axis], i)
        return values

    def _inputs(self, v: Variable) -> dict[Variable, str] | None:
        """The named values that ``v`` is computed from, or None if it needs a parameter as well."""
        roots = [a for a in ancestors([v], blockers=self.names) if a in self.names or not a.owner]
        if all(a in self.names or isinstance(a, Constant | SharedVariable) for a in roots):
            return {a: self.names[a] for a in roots if a in self.names}
        return None

    def _axes_of(self, base: np.ndarray, resized: dict[str, np.ndarray]) -> Axes | None:
        """Which axes of a result run over genes or samples, from how it changed when those were resized.

        None if another length changed too, as under a mask, or if an axis occurs twice. What such a value is
        later reduced to may still be derived.
        """
        axes = []
        for i, n in enumerate(base.shape):
            lengths = {axis: out.shape[i] for axis, out in resized.items()}
            follows = [a for a in lengths if lengths[a] == PROBE[a] and n == self.values[f"#{a}"]]
            if not follows and set(lengths.values()) != {n}:
                return None
            axes.append(follows[0] if follows else None)
        return None if any(axes.count(axis) > 1 for axis in PROBE) else tuple(axes)

    def __call__(self, v: Variable) -> Field | None:
        """New leaves for ``v``, or None if it is not a tensor that the data alone determine."""
        if (inputs := self._inputs(v)) is None or not hasattr(v.type, "shape"):
            return None
        name = f"#derived{len(self.found)}"
        run = Derived(name, v, inputs, (), frozen=False)
        try:
            base = run(self.values)
            resized = {a: run(self._subset(**{a: n})) for a, n in PROBE.items() if f"#{a}" in self.values}
        except (ValueError, IndexError, AssertionError, NotImplementedError):
            return None
        if (axes := self._axes_of(base, resized)) is None:
            return None
        frozen = "gene" not in axes and any("gene" in self.axes.get(source, ()) for source in inputs.values())
        if "gene" in axes:
            same = _scrambled(base, PROBE["gene"], axes.index("gene"))
            if not np.allclose(same, resized["gene"], equal_nan=True):
                raise Unsupported(
                    "gives each gene a value that depends on the other genes' data, such as a rank. Null genes "
                    "could not get their own. Use summaries over all genes, such as their mean, instead."
                )
        self.found.append(Derived(name, v, inputs, axes, frozen))
        if frozen:
            self.names[v], self.values[name] = name, base
            self.axes = self.axes | {name: axes}
        level = x.GENE * ("gene" in axes) | x.SAMPLE * ("sample" in axes)
        if level or not frozen:  # only a frozen scalar or vector is as fixed as a constant
            level |= x.DESIGN
        return Field.of(lambda index: x.leaf(name, index, level), base.shape, axes)
