r"""Each sample's noise level, like limma's array weights (Ritchie et al. 2006). It covers bad samples and noisy cells.

The model is :math:`\operatorname{var} y_{gj} = \sigma_g^2 \exp(\gamma_j)`. REML's estimating equations ask that every
sample hold its expected share of the squared residuals, :math:`1 - h_j`, and are solved by fixed-point iteration.
"""

import numpy as np

from bayesfdr.design import Design
from bayesfdr.design.layout import renumbered
from bayesfdr.linear.correlation import mean_square_correlation
from bayesfdr.linear.regression import LeastSquares, present_weights
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.values import by_level, evenly

FEWEST_GENES, MOST_GENES = 30, 1000  # a log variance is then known to about 0.3 and 0.05
# The excess in log variance over its cell at which a sample gets half of it: 2.3 times the sd. Correlated genes make
# smaller differences by chance, and weights that follow those cost more than they gain.
OUTLYING = 1.7
_STEPS, _TOLERANCE = 15, 0.02
_WIDEST = 8.0  # the limit on a log variance


def noise_levels(values: np.ndarray, design: Design, counting: np.ndarray | None = None) -> np.ndarray:
    """Each sample's noise sd, with geometric mean 1, from log2 values (gene, sample).

    A sample's excess over its cell is thresholded smoothly. The cells' levels are shrunk toward each other as in the
    positive-part James-Stein estimator, by the error that correlated genes leave. ``counting`` is the part of each
    value's variance that comes from counting, which no level scales.
    """
    if len(values) < FEWEST_GENES:
        return np.ones(design.samples)
    rows = evenly(by_level(values), MOST_GENES)
    shares = _Shares(values[rows], design.omnibus, None if counting is None else counting[rows])
    sizes = np.bincount(design.cells)
    cell = renumbered(
        np.where(sizes[design.cells] > 1, design.cells, sizes.argmax())
    )  # a lone sample joins the largest
    members = cell == np.arange(cell.max() + 1)[:, None]

    each = np.eye(design.samples, dtype=bool)
    free = shares.balanced(each, np.zeros(design.samples))
    usual = np.array([np.median(np.sort(np.exp(free[own]))[: max(own.sum() - 1, 1)]) for own in members])
    excess = np.maximum(free - np.log(usual)[cell], 0)
    if excess.max() > OUTLYING / 3:
        # A bad sample is far from all others. Giving less weight to one that merely resembles the other group would
        # sharpen a chance difference. Changed genes dilute this measure, hence the factor.
        blind = shares.balanced(each, np.zeros(design.samples), blind=True)
        excess = np.clip(2 * (blind - np.median(blind)), 0, excess)
    own = excess * excess**6 / (excess**6 + OUTLYING**6)

    common = shares.balanced(members, own) - own
    common -= common.mean()
    variance = 2 / (shares.independent_genes * np.maximum(members @ shares.freedom, 1e-9))
    apart = np.sum((members @ common / members.sum(axis=1)) ** 2)
    logs = own + common * max(0.0, 1 - 2 * variance.sum() / (apart + 1e-300))
    return np.exp((logs - logs.mean()) / 2)


class _Shares:
    """Residuals relative to their gene's whole sum of squares, which no relabelling changes.

    Their expected shares therefore hold for any exchangeable noise, however heavy its tails.
    """

    def __init__(self, values: np.ndarray, design: Design, counting: np.ndarray | None) -> None:
        self.values, self.design, self.ratio = values, design, common_ratio(values, design)
        self.counting: np.ndarray | float = 0.0
        if counting is not None:
            fit = LeastSquares(design, present_weights(values), self.ratio).solve(values)[0]
            self.counting = np.median(counting, axis=0) / max(np.nanmedian(fit.variance), 1e-12)

    def _measure(self, logs: np.ndarray, blind: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's share, found and expected."""
        weights = present_weights(self.values, 1 / (np.exp(logs) + self.counting))
        model = LeastSquares(self.design, weights, self.ratio)
        model = model.without_tested() if blind else model
        fit, residuals = model.solve(self.values)
        total = fit.rss + np.nan_to_num(fit.explained)
        self.scaled = residuals / np.sqrt(np.where(fit.rss > 0, total, np.inf))[:, None]
        self.freedom = np.maximum(model.freedom.mean(axis=0), 0)
        found = np.einsum("gs,gs->s", self.scaled, self.scaled)
        return found / (found.sum() + 1e-300), self.freedom / (self.freedom.sum() + 1e-300)

    def balanced(self, members: np.ndarray, logs: np.ndarray, *, blind: bool = False) -> np.ndarray:
        """Move the log variances of each set of ``members`` (set, sample) together, until its share is right."""
        for _ in range(_STEPS):
            found, expected = (members @ share + 1e-9 for share in self._measure(logs, blind))
            step = np.log(found / expected) @ members
            logs = np.clip(logs + step - (logs + step).mean(), -_WIDEST, _WIDEST)
            if np.abs(step).max() < _TOLERANCE:
                break
        return logs

    @property
    def independent_genes(self) -> float:
        """The effective number of genes: one over their mean squared correlation in the last residuals."""
        square = mean_square_correlation(self.scaled, self.freedom.sum())
        return float(1 / np.clip(square, 1 / len(self.values), 1))
