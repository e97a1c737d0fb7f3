"""How alike one subject's samples are: the variance between subjects over that within, gene by gene."""

import numpy as np

from bayesfdr.design import Design
from bayesfdr.linear.regression import LeastSquares, present_weights
from bayesfdr.linear.values import by_level, evenly

RATIOS = 3.0 ** np.arange(-4, 7)  # correlations from 0.01 to 0.999


def log_likelihoods(values: np.ndarray, design: Design, weights: np.ndarray) -> np.ndarray:
    """The restricted likelihood of each of `RATIOS`, as (ratio, gene), whatever the gene's overall variance."""
    rows = []
    for ratio in RATIOS:
        model = LeastSquares(design, weights, ratio)
        fit = model.solve(values)[0]
        rows.append(-(model.log_determinant + fit.df * np.log(fit.rss + 1e-300)) / 2)
    return np.array(rows) - np.max(rows, axis=0)


def common_ratio(values: np.ndarray, design: Design, weights: np.ndarray | float = 1.0) -> float:
    """The one ratio that suits all genes best, like limma's consensus correlation. It is 1 without subjects."""
    if design.subject is None:
        return 1.0
    values = values[evenly(by_level(values), 2000)]
    total = log_likelihoods(values, design, present_weights(values, weights)).sum(axis=1)
    best = int(np.clip(total.argmax(), 1, len(total) - 2))
    below, middle, above = total[best - 1 : best + 2]
    step = (above - below) / (2 * max(2 * middle - below - above, 1e-9))  # to the top of a parabola
    return float(RATIOS[best] * 3 ** np.clip(step, -1, 1))
