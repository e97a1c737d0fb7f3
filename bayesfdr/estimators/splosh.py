"""The spacings loess histogram (SPLOSH) of Pounds & Cheng (2004): a density estimate for p-values."""

import numpy as np

GRID = 1000  # p-values are rounded to three decimals
SPAN = 0.75  # the default of R's loess
MIN_DISTINCT = 10
MAX_AREA = 1.3


def loess(x: np.ndarray, y: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Local quadratic regression with tricube weights and no robustness passes, evaluated exactly."""
    offset = x - at[:, None]
    neighbours = int(SPAN * x.size)
    radius = np.partition(np.abs(offset), neighbours - 1, axis=1)[:, neighbours - 1, None]
    offset /= radius
    term = 1 - np.minimum(np.abs(offset * offset * offset), 1)
    term *= term * term
    moments, targets = [], []
    for _ in range(5):
        moments.append(term.sum(axis=1))
        targets.append(term @ y)
        term *= offset
    gram = np.stack(moments, axis=1)[:, np.add.outer(np.arange(3), np.arange(3))]
    return np.linalg.solve(gram, np.stack(targets[:3], axis=1)[..., None])[:, 0, 0]


def lowest_density(p: np.ndarray) -> float | None:
    """The minimum over the observed ``p`` of their SPLOSH density; None if the fit is not sound."""
    counts = np.bincount(np.rint(p * GRID).astype(np.intp), minlength=GRID + 1)
    cells = np.flatnonzero(counts)
    if cells.size < MIN_DISTINCT:
        return None
    knots = cells / GRID
    cdf = (np.cumsum(counts) - counts / 2)[cells] / p.size  # (average rank - 1/2) / n
    if cells[0] > 0:
        knots, cdf = np.append(0, knots), np.append(0, cdf)
    if cells[-1] < GRID:
        knots, cdf = np.append(knots, 1), np.append(cdf, 1)
    log_slope = np.log(np.diff(cdf) / np.diff(knots))
    middles = np.arcsin(cdf[1:] + cdf[:-1] - 1)
    parts = np.array_split(np.arcsin(2 * cdf - 1), 1 + cdf.size // 50)  # each fits in the processor's cache
    density = np.exp(np.concatenate([loess(middles, log_slope, at) for at in parts]))
    area = np.trapezoid(density, knots)
    # Many p-values that round to 0 make a spike whose area the trapezoids overstate, up to a hundredfold.
    # Scaling to unit area would then pull pi0, and every q-value, down by that factor.
    if area > MAX_AREA:
        return None
    return float(np.interp(np.sort(p), knots, density).min() / area)  # sorted points interpolate far faster
