"""Adaptive quadrature of one branch. Each item climbs a ladder of rules until two in a row agree."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from bayesfdr.engine.compile.emit import TILE
from bayesfdr.engine.compile.kernel import Density, Draws
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.cells import WIDTH, Cell, cells, places
from bayesfdr.engine.integrate.peaks import Peaks, locate
from bayesfdr.engine.integrate.rules import GRID_DIMENSIONS, Rule, coarse_rung, rung, rungs

_MOST_VALUES = 1 << 18  # nodes that are held at once
_CHECKED = 16  # items of a fit, for each that measures their error
# A gap between the first two rules that most genes share comes from a heavy tail of the prior. Gauss-Hermite then
# converges slowly, and a fit, which multiplies the error by the number of genes, takes the next rule.
_SHARED_GAP = 0.002
_RUN = 4 * TILE  # genes that take the same variant of a rule


def patches(
    peaks: Peaks, rules: Sequence[Rule], index: np.ndarray, first: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Items, with their nodes and log weights, in pieces of bounded size.

    The error of a random rule would add up over thousands of genes, so the pieces take different variants.
    ``first`` is the place of item 0 among all genes.
    """
    most = max(8, _MOST_VALUES // rules[0].nodes.size // TILE * TILE or TILE // 2)
    most = min(most, _RUN) if len(rules) > 1 else most
    for group in peaks.groups(index):
        for part in np.split(group, range(most, len(group), most)):
            yield part, *peaks.nodes(rules[(first + part[0]) // most % len(rules)], part)


class Quadrature:
    """The log integral of a density, as (draw, item). Nodes are laid for draws that no earlier ones suit.

    ``purpose`` sets the care that is taken. A "search" has a single cell, and takes one small rule on trust. A
    "fit" sums over genes, so it can leave the few hardest unsettled, and random errors average out in it.
    """

    def __init__(
        self, density: Density, origin: Draws, purpose: Literal["search", "fit", "score"], first: int = 0
    ) -> None:
        self.density, self.first, self.summed = density, first, purpose == "fit"
        self.dimensions = size = density.kernel.dimensions
        self.rungs = rungs(size, 70_000 if purpose == "score" else 8000) if size else 0
        # A node that holds an integral for each group costs many others, and many groups make a peak nearly normal.
        self.coarse = coarse_rung(size) if density.kernel.costly and purpose != "search" else ()
        self.rungs += bool(self.coarse)
        random_fit = purpose == "fit" and size > GRID_DIMENSIONS
        # How closely two successive rules must agree. The finer one, which is used, is usually far closer.
        self.tolerance = 0.004 if size == 1 else 0.05 if random_fit else 0.02
        self.width = 2.5 * WIDTH if random_fit else WIDTH
        self.laid: list[tuple[Cell, Peaks, np.ndarray]] = []  # with the level that each item needed
        self.error = np.zeros(len(density))  # each item's last change on refining, at its worst draw
        self.rough = locate(density, origin, thorough=False) if purpose == "search" and size else None

    @property
    def far_from_normal(self) -> bool:
        """Whether the rules on spheres have proved too coarse for many items."""
        many = any((levels > 1).mean() > 0.25 for *_, levels in self.laid)
        return many and self.dimensions > GRID_DIMENSIONS

    def __call__(self, draws: Draws) -> np.ndarray:
        if not self.dimensions:
            return self.density.closed(draws)
        if self.rough:
            out = np.empty((len(draws), len(self.density)))
            self._apply(draws, self.rough, -1, np.arange(len(self.density)), out)
            return out
        kernel, rest = self.density.kernel, np.arange(len(draws))
        where, parts = places(draws, kernel), []
        for cell, peaks, levels in self.laid:
            inside = cell.holds(where[rest])
            if not inside.all():
                inside[~inside] = self._still_suit(draws[rest[~inside]], peaks, levels)
            if inside.any():
                index, rest = rest[inside], rest[~inside]
                held = draws if len(index) == len(draws) else draws[index]
                values = self._evaluate(held, peaks, levels)
                parts.append((index, self._unbiased(held, peaks, levels, values)))
        for cell in cells(draws[rest] if parts else draws, kernel, self.width) if len(rest) else ():
            peaks = locate(self.density, cell.central)
            values, levels = self._refine(cell.checks, peaks)
            self.laid.append((cell, peaks, levels))
            values = values if cell.checks is cell.draws else self._evaluate(cell.draws, peaks, levels)
            parts.append((rest[cell.index], self._unbiased(cell.draws, peaks, levels, values)))
        if len(parts) == 1:
            return parts[0][1]
        index, values = map(np.concatenate, zip(*parts, strict=True))
        return values[np.argsort(index)]

    def _unbiased(self, draws: Draws, peaks: Peaks, levels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """In a fit, take off the mean error of each rule, as the next shows it on some items.

        However small, an error that thousands of genes share could move the posterior, or fake a peak in it.
        """
        for level in range(1, self.rungs - 1) if self.summed else ():
            if len(some := np.flatnonzero(levels == level)[_CHECKED // 2 :: _CHECKED]) >= 8:
                gaps = self._evaluate(draws, peaks, levels + 1, some)[:, some] - values[:, some]
                bias = np.nan_to_num(gaps).clip(-self.tolerance, self.tolerance).mean(1, keepdims=True)
                values += bias * (levels == level)
        return values

    def _still_suit(self, draws: Draws, peaks: Peaks, levels: np.ndarray) -> np.ndarray:
        """Mark the draws at which the last two rules agree about as well as they did, on some of the items.

        New nodes are dear, and would move a sum over genes by enough to stop its interpolation.
        """
        some = spaced(len(levels), TILE // 2)
        fine, coarse = (self._evaluate(draws, peaks, levels - down, some)[:, some] for down in (0, 1))
        return np.maximum(np.abs(fine - coarse) - self.error[some], 0).mean(1) < self.tolerance / 2

    def _apply(self, draws: Draws, peaks: Peaks, level: int, index: np.ndarray, out: np.ndarray) -> None:
        """Integrate some items by the rule of one level, into their columns of ``out``."""
        rules = self.coarse if self.coarse and not level else rung(self.dimensions, level - bool(self.coarse))
        for part, nodes, log_weight in patches(peaks, rules, index, self.first):
            whole = len(part) == len(self.density)
            values = (self.density if whole else self.density.take(part)).integral(draws, nodes, log_weight)
            run = part[-1] - part[0] == len(part) - 1  # a slice is the quicker index
            out[:, slice(part[0], part[-1] + 1) if run else part] = values

    def _evaluate(
        self, draws: Draws, peaks: Peaks, levels: np.ndarray, index: np.ndarray | None = None
    ) -> np.ndarray:
        out = np.empty((len(draws), len(self.density)))
        index = np.arange(len(levels)) if index is None else index
        for level in np.unique(levels[index]):
            self._apply(draws, peaks, int(level), index[levels[index] == level], out)
        return out

    def _refine(self, draws: Draws, peaks: Peaks) -> tuple[np.ndarray, np.ndarray]:
        """The integrals, and the level at which each item settled or ran out of rungs."""
        count = len(self.density)
        values, levels, error = np.empty((len(draws), count)), np.zeros(count, int), np.zeros(count)
        pending, level, least = np.arange(count), 0, 1
        self._apply(draws, peaks, level, pending, values)
        while len(pending) and level + 1 < self.rungs:
            level += 1
            gap = values.take(pending, 1)
            self._apply(draws, peaks, level, pending, values)
            gap -= values if len(pending) == count else values.take(pending, 1)
            signed = np.nan_to_num(gap[0])
            levels[pending], error[pending] = level, np.fmax.reduce(np.abs(gap, out=gap), 0, initial=0)
            unsettled = error[pending] > self.tolerance
            on_spheres = level == 1 and self.dimensions > GRID_DIMENSIONS
            if on_spheres and not self.summed and unsettled.mean() > 0.5:
                least = 3  # rules on spheres that fail most items agree with the next by chance
            if level == 1 and self.summed and not on_spheres and abs(np.median(signed)) > _SHARED_GAP:
                least = 2
            pending = pending[unsettled | (level < least)]
        self.error = np.maximum(self.error, error)
        return values, levels
