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
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.link.vm import VMLinker

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.fields import PROBE, Axes, Field, Unsupported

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
    def _function(self) -> Callable[..., Any]:
        fresh = {v: v.type() for v in self.inputs}
        output = graph_replace(self.output, fresh, strict=False) if fresh else self.output
        # Plain NumPy calls: compiling these would take far longer than running them.
        mode = Mode(VMLinker(use_cloop=False, c_thunks=False), None)
        return pytensor.function([*fresh.values()], output, mode=mode, on_unused_input="ignore")

    def __call__(self, values: Mapping[str, Any]) -> np.ndarray:
        arrays = [np.asarray(values[name], v.dtype) for v, name in self.inputs.items()]
        with _lock, np.errstate(all="ignore"):
            return np.array(self._function(*arrays), float)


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
        values: dict[str, Any] = self.values | {f"#{axis}": n for axis, n in lengths.items()}
        for name, axes in self.axes.items():
            for i, axis in enumerate(axes):
                if axis in lengths:
                    values[name] = _scrambled(values[name], lengths[axis], i)
        return values

    def __call__(self, v: Variable) -> Field | None:
        roots = [a for a in ancestors([v], blockers=self.names) if a in self.names or not a.owner]
        if any(
            a not in self.names and not isinstance(a, Constant) and not hasattr(a, "get_value") for a in roots
        ):
            return None
        inputs = {a: self.names[a] for a in roots if a in self.names}
        name = f"#derived{len(self.found)}"
        run = Derived(name, v, inputs, (), False)
        if not hasattr(v.type, "shape"):
            return None
        try:
            base = run(self._subset())
            resized = {
                axis: run(self._subset(**{axis: n})) for axis, n in PROBE.items() if f"#{axis}" in self.values
            }
        except (ValueError, IndexError, AssertionError, NotImplementedError):
            return None
        axes: Axes = tuple(
            next(
                (a for a, out in resized.items() if out.shape[i] == PROBE[a] and n == self.values[f"#{a}"]),
                None,
            )
            for i, n in enumerate(base.shape)
        )
        if any(
            out.shape[i] != base.shape[i] for out in resized.values() for i, a in enumerate(axes) if not a
        ):
            return None  # its length depends on the data, as under a mask: wait for what it is reduced to
        if axes.count("sample") > 1 or axes.count("gene") > 1:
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
        level |= 0 if frozen and not level else x.DESIGN
        return Field.of(lambda index: x.leaf(name, index, level), base.shape, axes)
