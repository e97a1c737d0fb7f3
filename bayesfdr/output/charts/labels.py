"""Find room for the names of points."""

import numpy as np

from bayesfdr.output.charts.parts import Chart

STEP = 3  # between the places that are tried, in the units of the frame
CLEARANCE = 5  # around a named point
_CROWD_COST = 0.25  # covering only other points is as bad as straying by this share of the frame


def place(chart: Chart, widths: np.ndarray, height: float, frame: tuple[float, float]) -> np.ndarray:
    """The centre of each of the chart's names, as (name, 2) in the units of the data.

    Each in turn takes the nearest place that is free of the others and of the named points, and shuns other points.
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

    taken = np.zeros(covered.shape, dtype=bool)
    taken[[0, -1]] = taken[:, [0, -1]] = True
    for across, up in points:
        taken[np.ix_(np.abs(x - across) < CLEARANCE, np.abs(y - up) < CLEARANCE)] = True
    centres = points.copy()
    for i, width in enumerate(widths):
        reach = np.ceil(np.array([width, height]) / 2 / STEP - 0.25).astype(int)
        across, up = np.abs(x - points[i, 0])[:, None], np.abs(y - points[i, 1])
        cost = np.hypot((across - width / 2).clip(0), (up - height / 2).clip(0)) + 0.1 * np.hypot(across, up)
        cost += _CROWD_COST * frame[0] * np.sqrt(_share_within(covered, reach))
        cost[_share_within(taken, reach) > 0] = np.inf
        a, b = np.unravel_index(cost.argmin(), cost.shape)
        if np.isfinite(cost[a, b]):
            centres[i] = x[a], y[b]
            taken[a - reach[0] : a + reach[0] + 1, b - reach[1] : b + reach[1] + 1] = True
    return centres / scale + low


def _share_within(marked: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The share of marked cells in a box around each cell, from a table of cumulative sums."""
    a, b = 2 * reach + 1
    sums = np.pad(marked, [(side + 1, side) for side in reach]).cumsum(axis=0).cumsum(axis=1)
    return (sums[a:, b:] - sums[:-a, b:] - sums[a:, :-b] + sums[:-a, :-b]) / (a * b)
