"""Each sample's smooth trend in the genes' level, as in the fast cyclic loess of Ballman et al. (2004)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from bayesfdr.design import Design
from bayesfdr.linear.regression import regress
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.values import evenly, levels

_KNOTS = 5  # about the degrees of freedom of a loess with limma's span
_GENES_PER_KNOT = 50  # its error then adds 2% to a gene's variance
_HUBER = 1.345 / 0.6745  # median absolute residuals, for 95% efficiency under normal noise


@dataclass(frozen=True)
class Trend:
    """Linear splines, which are level beyond their last knots. At every knot they sum to zero over the samples."""

    knots: np.ndarray
    heights: np.ndarray  # (knot, sample)

    @classmethod
    def fit(cls, values: np.ndarray) -> "Trend":
        """Huber's regression of each sample's distances from the genes' means on those means, with up to five knots."""
        level, present = levels(values), ~np.isnan(values)
        knots = np.unique(
            np.quantile(level, np.linspace(0, 1, np.clip(len(level) // _GENES_PER_KNOT, 2, _KNOTS)))
        )
        terms, distances = _hats(level, knots), np.nan_to_num(values - level[:, None])
        products, weights = terms[:, :, None] * terms[:, None], present * 1.0
        for _ in range(10):  # iteratively reweighted least squares
            normal = np.tensordot(weights.T, products, 1) + 1e-9 * np.eye(len(knots))
            heights = np.linalg.solve(normal, ((weights * distances).T @ terms)[..., None])[..., 0].T
            size = np.abs(distances - terms @ heights) + 1e-12
            weights = present * np.minimum(1, _HUBER * np.median(size[present]) / size)
        return cls(knots, heights - heights.mean(axis=1, keepdims=True))

    def at(self, level: np.ndarray) -> np.ndarray:
        """The offsets (gene, sample) of genes at these levels."""
        return _hats(level, self.knots) @ self.heights


def _hats(level: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(level, knots, unit) for unit in np.eye(len(knots))])


def following(values: np.ndarray, design: Design) -> float:
    """The range in log2 of a trend that follows what is tested, or 0 if there is none that matters.

    It must pass an F-test at 5% in which each sample's curve is one observation. It must also explain a fifth of the
    effects' median square, or a tenth if it spans over half a log2 unit. Changes that go one way raise their genes'
    level, and so look like a trend, but taking that out would move the unchanged genes away from zero.
    """
    if len(values) < _KNOTS * _GENES_PER_KNOT:
        return 0.0
    values = evenly(values, 2000)
    curves, ratio = Trend.fit(values).at(levels(values)), common_ratio(values, design)
    curves -= curves.mean(axis=0)
    trend, before, after = (regress(part, design, ratio=ratio) for part in (curves, values, values - curves))
    columns = design.hypothesis.columns
    columns = columns[np.argsort(columns[:, 0])]  # the span is between the samples that differ most
    size, df = design.hypothesis.size, trend.df[0]
    share = 1 - np.nanmedian(after.explained) / (np.nanmedian(before.explained) + 1e-300)
    span = np.ptp(np.quantile(trend.effect @ (columns - columns[0]).T, [0.05, 0.95], axis=0), axis=0).max()
    p_value = fdtrc(size, df, trend.explained.sum() / size / (trend.rss.sum() / df + 1e-300))
    return float(span) if p_value < 0.05 and share > (0.1 if span > 0.5 else 0.2) else 0.0
