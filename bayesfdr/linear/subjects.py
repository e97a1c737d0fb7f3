"""How alike one subject's samples are: the variance between subjects over that within, gene by gene."""

import numpy as np

from bayesfdr.design import Design
from bayesfdr.linear.regression import LeastSquares, present_weights
from bayesfdr.linear.values import by_level, evenly

RATIOS = 3.0 ** np.arange(-4, 7)  # correlations from 0.01 to 0.999


def log_likelihoods(
    values: np.ndarray, design: Design, weights: np.ndarray, ratios: np.ndarray = RATIOS
) -> np.ndarray:
    r"""Each ratio's restricted log likelihood (REML), as (ratio, gene), with the gene's variance profiled out.

    .. math:: -\frac12 (\log |V| + \log |X^T V^{-1} X| + d \log \text{rss}), \quad V = W^{-1} + \text{ratio} \cdot Z Z^T
    """
    rows = []
    for ratio in ratios:
        model = LeastSquares(design, weights, ratio)
        fit = model.solve(values)[0]
        rows.append(-(model.log_determinant + fit.df * np.log(fit.rss + 1e-300)) / 2)
    return np.array(rows) - np.max(rows, axis=0)


def common_ratio(values: np.ndarray, design: Design, weights: np.ndarray | float = 1.0) -> float:
    """The pooled REML ratio, like limma's consensus correlation (Smyth et al. 2005). It is 1 without subjects."""
    if design.subject is None:
        return 1.0
    values = values[evenly(by_level(values), 1000)]
    weights, best = present_weights(values, weights), 3.0
    for step in 3.0 ** np.array([2, 0.4, 0.08]):  # ever finer grids
        ratios = np.clip(best * step ** np.arange(-3, 4), *RATIOS[[0, -1]])
        best = float(ratios[log_likelihoods(values, design, weights, ratios).sum(axis=1).argmax()])
    return best
