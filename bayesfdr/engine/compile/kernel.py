"""An integrand as a compiled function of (draw, node, item). An item is one gene in one resample."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesfdr.engine.compile.cache import compiled
from bayesfdr.engine.compile.emit import SIGNATURE, TILE, emit
from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.compile.schedule import schedule
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import Expr
from bayesfdr.engine.graph.plan import Integrand
from bayesfdr.errors import InputError

_NO_WEIGHTS = np.zeros((0, 0))


class Kernel:
    """The code for one integrand, and the expressions that it takes as ``inputs``. It holds no data."""

    def __init__(self, integrand: Integrand) -> None:
        self.coordinates, self.scales = integrand.coordinates, integrand.scales
        self.dimensions = len(self.coordinates)
        self.schedule = schedule(integrand)
        self.inputs, self.source = self.schedule.inputs, emit(self.schedule, self.dimensions)
        self.costly = (
            self.schedule.groups is not None
        )  # each node holds an integral for each group of samples
        # The shared parameters that move a gene's latents, unlike those that only weight the branch.
        moving = (term for _, term in x.terms(integrand.density) if term.latents)
        self.moved_by = [e for e in x.walk(*moving) if e.op == "leaf" and e.level == x.DRAW]

    @functools.cached_property
    def function(self) -> Callable[..., None]:
        return compiled(self.source, "integrand", SIGNATURE)

    def bind(self, data: Evaluator, genes: int) -> "Density":
        """Compute the statistics of a block of data. Resamples that they do not depend on are not repeated."""
        item, cell = ([data(e) for e in self.inputs[kind]] for kind in ("item", "cell"))
        resamples = max((len(value) for value in item + cell), default=1)
        items = np.empty((len(item), resamples, genes))
        for row, value in zip(items, item, strict=True):
            row[...] = value[..., 0]
        # Eigenvalues may be fewer than the samples. Those that are 0 add nothing to a sum.
        cells = np.zeros((len(cell), max((value.shape[-1] for value in cell), default=0), resamples, genes))
        for row, value in zip(cells, cell, strict=True):
            row[: value.shape[-1] if value.shape[-1] > 1 else None] = value.transpose(2, 0, 1)
        if self.schedule.groups is not None:
            groups = cell[self.schedule.groups][:, 0]
            if (groups != groups[0]).any():
                raise InputError(
                    "The null data move samples between pairs or subjects. Keep those as they are."
                )
            cells = cells.take(np.argsort(groups[0], kind="stable"), 1)
        fixed = np.array([data(e) for e in self.inputs["fixed"]], float)
        size = resamples * genes
        return Density(self, fixed, items.reshape(-1, size), cells.reshape(*cells.shape[:2], size))


kernel_for = functools.lru_cache(maxsize=512)(Kernel)


class Draws:
    """Values of the shared parameters, one row for each draw.

    ``memo`` keeps what every piece of the genes would otherwise compute again from the same draws.
    """

    def __init__(self, leaves: dict[Expr, int], values: np.ndarray, fixed: Callable[[Expr], Any]) -> None:
        self.leaves, self.values, self.fixed = leaves, values, fixed
        self.evaluate = Evaluator(fixed, {leaf: values[:, i] for leaf, i in leaves.items()})
        self.memo: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> "Draws":
        subset = Draws(self.leaves, self.values[index], self.fixed)
        subset.memo = {key: value[index] for key, value in list(self.memo.items()) if isinstance(key, Kernel)}
        return subset

    @functools.cached_property
    def first(self) -> "Draws":
        return self[[0]]

    def inputs(self, kernel: Kernel) -> np.ndarray:
        """What a kernel needs of the shared parameters, as (draw, input)."""
        if kernel not in self.memo:
            table = np.empty((len(self), len(kernel.inputs["shared"])))
            for column, e in zip(table.T, kernel.inputs["shared"], strict=True):
                column[:] = self.evaluate(e)
            self.memo[kernel] = table
        return self.memo[kernel]


@dataclass(frozen=True)
class Density:
    """A kernel with the data of some items. Nodes have the shape (node, coordinate, item)."""

    kernel: Kernel
    fixed: np.ndarray  # (input)
    item: np.ndarray  # (input, item)
    cell: np.ndarray  # (input, sample, item)

    def __len__(self) -> int:
        return self.item.shape[1]

    def take(self, index: np.ndarray) -> "Density":
        return replace(self, item=self.item.take(index, 1), cell=self.cell.take(index, 2))

    def _run(self, draws: Draws, nodes: np.ndarray, log_weight: np.ndarray, add_up: bool) -> np.ndarray:
        out = np.empty((len(draws), 1 if add_up else len(nodes), len(self)))
        arrays = draws.inputs(self.kernel), self.item, self.cell, np.ascontiguousarray(nodes), log_weight
        self.kernel.function(self.fixed, *arrays, add_up, out)
        return out

    def at(self, draws: Draws, nodes: np.ndarray) -> np.ndarray:
        """The log density, as (draw, node, item)."""
        return self._run(draws, nodes, _NO_WEIGHTS, False)

    def integral(self, draws: Draws, nodes: np.ndarray, log_weight: np.ndarray) -> np.ndarray:
        """The log of the weighted sum over nodes, as (draw, item)."""
        count, folds = len(self), TILE // len(self)
        if folds < 2 or len(nodes) < 4 * folds:
            return self._run(draws, nodes, np.ascontiguousarray(log_weight), True)[:, 0]
        # Too few items to fill a tile: deal each one's nodes out to several copies of it.
        index = np.arange(-(-len(nodes) // folds) * folds).reshape(-1, folds)
        dealt = nodes.take(index, 0, mode="clip").transpose(0, 2, 1, 3)  # (node, coordinate, fold, item)
        dealt = dealt.reshape(len(index), nodes.shape[1], folds * count)
        weights = log_weight.take(index, 0, mode="clip")
        weights[index >= len(nodes)] = -np.inf  # the padding of the last round
        copies = self.take(np.tile(np.arange(count), folds))
        parts = copies._run(draws, dealt, weights.reshape(len(index), -1), True)
        return np.logaddexp.reduce(parts.reshape(-1, folds, count), 1)

    def closed(self, draws: Draws) -> np.ndarray:
        """The value of a density that has no coordinates left, as (draw, item)."""
        return self.at(draws, np.empty((1, 0, len(self))))[:, 0]
