"""Adaptive quadrature of one branch. Each item climbs a ladder of rules until two in a row agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..compile.emit import TILE
from ..compile.kernel import Density, Draws, Kernel
from .peaks import Peaks, locate
from .rules import GRID_DIMENSIONS, Rule, rung, rungs

_MOST_VALUES = 1 << 20  # nodes that are held at once
_MOST_CHECKS = 32
_CELL = 1.8  # the width, on the log scale, of a cell of draws that share their nodes


@dataclass(frozen=True)
class Cell:
    """Draws that are close enough to share nodes. ``checks`` are those at which the rules must agree."""

    index: np.ndarray
    draws: Draws
    central: Draws
    checks: Draws


def cells(draws: Draws, kernel: Kernel, origin: Draws) -> dict[bytes, Cell]:
    if (key := (kernel, origin)) not in draws.memo:

        def scaled(draws: Draws) -> np.ndarray:
            columns = [
                (np.log if e.range == "positive" else np.arcsinh)(draws.evaluate(e)) for e in kernel.moved_by
            ]
            return np.nan_to_num(np.array(columns).reshape(-1, len(draws)).T)

        draws.inputs(kernel)
        where = scaled(draws)
        labels = np.rint((where - scaled(origin)) / _CELL) + 0.0
        members: dict[bytes, list[int]] = {}
        for i, label in enumerate(labels) if labels.any() else ():
            members.setdefault(label.tobytes(), []).append(i)
        found = {}
        for name, index in (members or {labels[0].tobytes(): [*range(len(draws))]}).items():
            part, here = draws[np.array(index)], where[np.array(index)]
            middle = np.argmin(((here - here.mean(0)) ** 2).sum(1))
            ends = np.unique([middle, *here.argmin(0), *here.argmax(0)])
            found[name] = Cell(
                np.array(index), part, part[[middle]], part if len(part) <= _MOST_CHECKS else part[ends]
            )
        draws.memo[key] = found
    return draws.memo[key]


def patches(
    peaks: Peaks, rules: Sequence[Rule], index: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Items, with their nodes and log weights, in pieces of bounded size.

    The error of a quasi-random rule would add up over thousands of genes, so the pieces take different variants.
    """
    most = max(8, _MOST_VALUES // rules[0].nodes.size // TILE * TILE or TILE // 2)
    most = min(most, TILE) if len(rules) > 1 else most
    for group in peaks.groups(index):
        for part in np.split(group, range(most, len(group), most)):
            yield part, *peaks.nodes(rules[part[0] // TILE % len(rules)], part)


class Quadrature:
    """The log integral of a density, as (draw, item). Nodes are laid at the first visit to each cell of draws.

    ``purpose`` sets the care that is taken. A "search" has a single cell, and takes one small rule on trust. A
    "fit" sums over genes, so it can leave the few hardest unsettled, and quasi-random errors average out in it.
    """

    def __init__(self, density: Density, origin: Draws, purpose: Literal["search", "fit", "score"]) -> None:
        self.density, self.origin = density, origin
        self.dimensions = size = density.kernel.dimensions
        self.most_nodes = 70_000 if purpose == "score" else 8000
        # How closely two successive rules must agree. The finer one, which is used, is usually far closer.
        self.tolerance = 0.004 if size == 1 else 0.05 if purpose == "fit" and size > GRID_DIMENSIONS else 0.02
        self.laid: dict[bytes, tuple[Peaks, np.ndarray]] = {}
        self.error = np.zeros(len(density))
        self.rough = locate(density, origin, thorough=False) if purpose == "search" and size else None

    def __call__(self, draws: Draws) -> np.ndarray:
        if not self.dimensions:
            return self.density.closed(draws)
        if self.rough:
            out = np.empty((len(draws), len(self.density)))
            self._apply(draws, self.rough, -1, np.arange(len(self.density)), out)
            return out
        found = cells(draws, self.density.kernel, self.origin)
        parts = [self._in_cell(name, cell) for name, cell in found.items()]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts)[np.argsort(np.concatenate([cell.index for cell in found.values()]))]

    def _in_cell(self, name: bytes, cell: Cell) -> np.ndarray:
        if name not in self.laid:
            peaks = locate(self.density, cell.central)
            values, levels = self._refine(cell.checks, peaks)
            self.laid[name] = peaks, levels
            if cell.checks is cell.draws:
                return values
        return self._evaluate(cell.draws, *self.laid[name])

    def _apply(self, draws: Draws, peaks: Peaks, level: int, index: np.ndarray, out: np.ndarray) -> None:
        for part, nodes, log_weight in patches(peaks, rung(self.dimensions, level), index):
            whole = len(part) == len(self.density)
            values = (self.density if whole else self.density.take(part)).integral(draws, nodes, log_weight)
            run = part[-1] - part[0] == len(part) - 1
            out[:, slice(part[0], part[-1] + 1) if run else part] = values

    def _evaluate(self, draws: Draws, peaks: Peaks, levels: np.ndarray) -> np.ndarray:
        out = np.empty((len(draws), len(self.density)))
        for level in np.flatnonzero(np.bincount(levels)):
            self._apply(draws, peaks, int(level), np.flatnonzero(levels == level), out)
        return out

    def _refine(self, draws: Draws, peaks: Peaks) -> tuple[np.ndarray, np.ndarray]:
        count = len(self.density)
        values, levels, error = np.empty((len(draws), count)), np.zeros(count, int), np.zeros(count)
        pending, level = np.arange(count), 0
        self._apply(draws, peaks, level, pending, values)
        while len(pending) and level + 1 < rungs(self.dimensions, self.most_nodes):
            level += 1
            gap = values.take(pending, 1)
            self._apply(draws, peaks, level, pending, values)
            gap -= values if len(pending) == count else values.take(pending, 1)
            levels[pending], error[pending] = level, np.fmax.reduce(np.abs(gap, out=gap), 0, initial=0)
            pending = pending[error[pending] > self.tolerance]
        self.error = np.maximum(self.error, error)
        return values, levels
