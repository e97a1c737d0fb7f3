"""How much less a gene's estimate is worth than least squares says, where units have effects of their own."""

from dataclasses import dataclass

import numpy as np

from bayesfdr.cores import in_parallel, slices
from bayesfdr.design import Design
from bayesfdr.linear import subjects
from bayesfdr.linear.basis import Basis
from bayesfdr.linear.mixture import relative
from bayesfdr.linear.own_effects import OwnEffects
from bayesfdr.linear.regression import PIECE, LeastSquares, present_weights
from bayesfdr.linear.values import by_level, evenly, filled, levels
from bayesfdr.linear.working import LEARNING_GENES, Priors, Summary


@dataclass(frozen=True)
class Inflation:
    r"""A function from log2 values (gene, sample), observed or null, to each gene's variance inflation.

    .. math:: E_M [ v_M (d_0 s_0^2 + \text{rss}_M) ] / (d_0 s_0^2 + \text{rss})

    That is the posterior mean of the estimate's variance over its moderated variance. It reads the residuals alone.
    """

    design: Design
    weights: np.ndarray  # (sample)
    priors: Priors

    @classmethod
    def learn(cls, values: np.ndarray, design: Design, weights: np.ndarray) -> "Inflation | None":
        """Learn from an experiment's most complete genes. None if its design is balanced, and every inflation 1."""
        if not OwnEffects(design, Basis.of(design, weights)).matter:
            return None
        gaps = np.isnan(values).sum(axis=1)
        values = values[gaps <= np.quantile(gaps, 0.25)]
        values = values[evenly(by_level(values), LEARNING_GENES)]
        return cls(design, weights, Priors.learn(filled(values), design, weights[None], levels(values)))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        # A piece is fitted under every multiple at once.
        pieces = slices(len(values), max(PIECE // (self.design.samples * len(self.priors.multiples)), 256))
        return np.concatenate([np.empty(0), *in_parallel(lambda rows: self._of(values[rows]), pieces)])

    def _of(self, values: np.ndarray) -> np.ndarray:
        weights, priors = present_weights(values, self.weights), self.priors
        ratio: np.ndarray = np.ones(1)
        if self.design.subject is not None:
            ratio = subjects.RATIOS[subjects.log_likelihoods(values, self.design, weights).argmax(axis=0)]
        summary = Summary.of(LeastSquares(self.design, weights, ratio), values, priors.own)
        squares = priors.squares(levels(values)) + summary.rss
        posterior = priors.multiples[:, None] * relative(
            -(priors.variance.df + summary.fit.df) / 2 * np.log(squares)
        )
        return np.nan_to_num(
            priors.own.unscaled @ (posterior * squares) / (posterior.sum(axis=0) * squares[0]), nan=1
        )
