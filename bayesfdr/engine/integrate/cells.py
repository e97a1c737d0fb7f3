"""Group draws of the shared parameters that are close enough to share quadrature nodes."""

from dataclasses import dataclass

import numpy as np

from bayesfdr.engine.compile.kernel import Draws, Kernel

WIDTH = 1.4  # of a cell, on the log scale
_MOST_AXES = 12  # with more, nearly every draw would get a cell of its own, so one cell takes finer rules
_MOST_CHECKS = 32  # a cell with more draws is checked only at its centre and its extremes
_OUTERMOST = 8  # draws that count as extremes by their distance, beside those at the end of an axis


@dataclass(frozen=True)
class Cell:
    """Some of the draws. Rules must agree at ``checks``, and are then trusted between ``low`` and ``high``."""

    index: np.ndarray
    draws: Draws
    central: Draws
    checks: Draws
    low: np.ndarray
    high: np.ndarray

    def holds(self, places: np.ndarray) -> np.ndarray:
        return ((self.low <= places) & (places <= self.high)).all(1)


def places(draws: Draws, kernel: Kernel) -> np.ndarray:
    """The parameters that move a kernel's latents, on a log-like scale, as (draw, parameter)."""
    columns = [(np.log if e.range == "positive" else np.arcsinh)(draws.evaluate(e)) for e in kernel.moved_by]
    return np.nan_to_num(np.array(columns).reshape(-1, len(draws)).T)


def cells(draws: Draws, kernel: Kernel, width: float = WIDTH) -> list[Cell]:
    """Cut the draws along a grid that is centred on their median."""
    if (key := ("cells", kernel, width)) not in draws.memo:
        draws.inputs(kernel)  # computed once here, and inherited by each cell's draws
        where = places(draws, kernel)
        width = width if where.shape[1] <= _MOST_AXES else np.inf
        members: dict[bytes, list[int]] = {}
        # Adding zero turns -0.0 into 0.0, whose bytes differ.
        for i, label in enumerate(np.rint((where - np.median(where, 0)) / width) + 0.0):
            members.setdefault(label.tobytes(), []).append(i)
        draws.memo[key] = [_cell(draws, np.array(index), where[index]) for index in members.values()]
    return draws.memo[key]


def _cell(draws: Draws, index: np.ndarray, where: np.ndarray) -> Cell:
    part, low, high = draws[index], where.min(0), where.max(0)
    by_distance = np.argsort(((where - where.mean(0)) ** 2).sum(1))
    extremes = np.unique([by_distance[0], *by_distance[-_OUTERMOST:], *where.argmin(0), *where.argmax(0)])
    # Trust reaches a little past the draws, but hardly at all along an axis on which they did not vary.
    reach = 0.2 if where.shape[1] <= _MOST_AXES else 0.5
    margin = np.minimum(np.maximum(0.1, reach * (high - low)), 3 * (high - low))
    checks = part if len(part) <= _MOST_CHECKS else part[extremes]
    return Cell(index, part, part[by_distance[:1]], checks, low - margin, high + margin)
