"""Find room for the names of points."""

import functools
import math

import numpy as np

from bayesfdr.output.figures.parts import Chart

STEP = 3  # between the places that are tried, in the units of the frame
CLEARANCE = 5  # around a named point
_CROWD_COST = 0.25  # covering only other points is as bad as straying by this share of the frame
_SIDE_COST = 30  # and each step across zero, as this many steps


def place(chart: Chart, widths: np.ndarray, height: float, frame: tuple[float, float]) -> np.ndarray:
    """The centre of each of the chart's names, as (name, 2) in the units of the data.

    Each in turn takes the nearest place that is free of the others and of the named points, and shuns other points.
    Among genes, a name stays on its point's side of zero if there is room, since the other side means the opposite.
    Once the frame is full, a name goes on its point. Names that are apart stay so in any larger frame.

    Parameters
    ----------
    chart
        A chart with names and linear axes.
    widths, height, frame
        The sizes of the texts, and the width and height of the plotting area, in points or pixels.
    """
    assert chart.names is not None
    low, high = np.transpose([chart.xlim, chart.ylim])
    scale = np.array(frame) / (high - low)
    points = (np.column_stack([chart.names.x, chart.names.y]) - low) * scale
    x, y = (np.arange(0, side, STEP) for side in frame)
    cloud = next(layer for layer in chart.layers if layer.items is not None)
    covered = np.histogram2d((cloud.x - low[0]) * scale[0], (cloud.y - low[1]) * scale[1], (x, y))[0] > 0
    x, y = x[:-1] + STEP / 2, y[:-1] + STEP / 2
    covered_before = np.pad(covered, (1, 0)).cumsum(axis=0).cumsum(axis=1)

    # Boxes that no name may touch, by their first and last cells across and up: the edges, then the named points.
    taken = [(a, a, 0, y.size) for a in (0, x.size - 1)] + [(0, x.size, b, b) for b in (0, y.size - 1)]
    for across, up in points:
        columns, rows = (np.flatnonzero(np.abs(gap) < CLEARANCE) for gap in (x - across, y - up))
        if columns.size and rows.size:
            taken.append((columns[0], columns[-1], rows[0], rows[-1]))

    @functools.cache
    def crowding(wide: int, tall: int) -> np.ndarray:
        return _CROWD_COST * frame[0] * np.sqrt(_share_within(covered_before, wide, tall))

    centres = points.copy()
    for i, width in enumerate(widths):
        wide, tall = (math.ceil(side / 2 / STEP - 0.25) for side in (width, height))
        across, up = np.abs(x - points[i, 0])[:, None], np.abs(y - points[i, 1])
        gap = np.sqrt((across - width / 2).clip(0) ** 2 + (up - height / 2).clip(0) ** 2)
        cost = gap + 0.1 * np.sqrt(across**2 + up**2) + crowding(wide, tall)
        if chart.of == "gene" and low[0] < 0 < high[0]:
            cost += (
                _SIDE_COST
                * (width / 2 - np.sign(chart.names.x[i]) * (x + low[0] * scale[0])).clip(0)[:, None]
            )
        for left, right, bottom, top in taken:
            cost[max(left - wide, 0) : right + wide + 1, max(bottom - tall, 0) : top + tall + 1] = np.inf
        a, b = divmod(int(cost.argmin()), y.size)
        if np.isfinite(cost[a, b]):
            centres[i] = x[a], y[b]
            taken.append((a - wide, a + wide, b - tall, b + tall))
    return centres / scale + low


def _share_within(marked_before: np.ndarray, wide: int, tall: int) -> np.ndarray:
    """The share of marked cells in a box that reaches so far from each cell, from a table of cumulative sums."""
    sums, a, b = np.pad(marked_before, [(wide, wide), (tall, tall)], "edge"), 2 * wide + 1, 2 * tall + 1
    return (sums[a:, b:] - sums[:-a, b:] - sums[a:, :-b] + sums[:-a, :-b]) / (a * b)
