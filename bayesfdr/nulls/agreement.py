r"""Agreement with an earlier study that may be chance, given to the null genes as importance weights.

Two studies of one tissue share patterns of noise, so unchanged genes can lean the way of their earlier scores
:math:`x`. A model learns that lean from the observed genes, and null genes that lack it would score too low.

The metagene :math:`M = \sum_g x_g z_g` of the standardised values is tested as one gene would be: its residuals show
how large it can be by chance. Zellner's g-prior gives, from even odds, the probability
:math:`\pi` that its tested part :math:`M_T` is all noise. Genes of a like earlier score then have the mean
:math:`\mu = \lambda M_T` along the tested directions, where :math:`\lambda` is the regression of their residuals on
those of :math:`M`. A null gene at :math:`z` gets the weight

.. math:: 1 - \pi + \pi \, \frac{e^{\mu z - \mu^2 / 2}}{\text{mean over genes of } \cosh(\mu z) \, e^{-\mu^2 / 2}}

The denominator leaves the distribution of :math:`|z|` as it was. So a score that ignores the earlier study loses
nothing, and the weights only say which genes, and which signs, fill the tail.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp, ndtr

from bayesfdr.data.view import Experiment
from bayesfdr.linear.basis import Basis
from bayesfdr.linear.regression import LeastSquares, regress
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.values import levels
from bayesfdr.linear.variance_prior import fit_prior
from bayesfdr.linear.working import MOST_PRIOR_DF

_EDGES = ndtr(np.linspace(-2.25, 2.25, 10))  # quantiles of the earlier scores, finer in the tails
_G = np.array([16, 64, 1000.0])  # the variances of a real agreement, over that of one by chance


class ChanceAgreement:
    """Weights for null genes, from their log2 values as (gene, sample)."""

    def __init__(self, experiment: Experiment, scores: np.ndarray) -> None:
        design, values, weights = experiment.design, experiment.log2, experiment.noise_level**-2
        ratio = common_ratio(experiment.well_measured, design)
        self._model, self._basis = LeastSquares(design, weights, ratio), Basis.of(design, weights, ratio)
        fit = regress(values, design, weights, ratio)
        prior = fit_prior(fit, trend=len(values) >= 100)
        df = min(prior.df, MOST_PRIOR_DF)
        self._squares = df * prior.scale(fit.level)
        self._df = df + design.samples - self._basis.nuisance.shape[1]

        z = self._standardised(values)
        tested, residuals = z @ self._basis.tested, z - self._basis.along_tested(z)
        independent = min(int(self._model.df[0]), max(np.unique(design.units).size - 2, 2))
        # Each further study counts by what it adds to those before it.
        axes, triangle = np.linalg.qr(scores)
        kept = axes.T[np.abs(np.diag(triangle)) > 1e-6]
        self.leans = [Lean.of(x, tested, residuals, independent) for x in kept]

    @classmethod
    def of(cls, experiment: Experiment) -> "ChanceAgreement | None":
        """None without an earlier study that has directions."""
        earlier = experiment.earlier
        return cls(experiment, earlier.score[:, earlier.signed]) if earlier and earlier.signed.any() else None

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        """What the nuisance terms leave, whitened, over a moderated sd that no rotation of it changes."""
        white = self._model.whitened(np.nan_to_num(values - levels(values)[:, None]))
        white -= white @ self._basis.nuisance @ self._basis.nuisance.T
        return white / np.sqrt((self._squares + np.vecdot(white, white) + 1e-300) / self._df)[:, None]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        z = self._standardised(values) @ self._basis.tested
        return np.prod([np.ones(len(z)), *(lean.weights(z) for lean in self.leans)], axis=0)


@dataclass(frozen=True)
class Lean:
    """How the genes lean if their agreement with one study is noise, and the ``chance`` that it is."""

    chance: float
    direction: np.ndarray  # a unit vector among the tested directions
    bins: np.ndarray  # (gene), by earlier score
    means: np.ndarray  # (bin)

    @classmethod
    def of(cls, x: np.ndarray, tested: np.ndarray, residuals: np.ndarray, df: int) -> "Lean":
        seen, noise = x @ tested, x @ residuals
        square, size = seen @ seen / (noise @ noise + 1e-300), len(seen)
        factors = ((df + size) * (np.log1p(square) - np.log1p(square / (1 + _G))) - size * np.log1p(_G)) / 2
        chance = expit(-logsumexp(factors, b=1 / len(_G)))
        bins = np.unique(np.searchsorted(np.quantile(x, _EDGES), x), return_inverse=True)[1]
        loadings = np.bincount(bins, residuals @ noise) / np.bincount(bins) / (noise @ noise + 1e-300)
        length = np.linalg.norm(seen)
        return cls(float(chance), seen / (length + 1e-300), bins, loadings * length)

    def weights(self, tested: np.ndarray) -> np.ndarray:
        z, mu = tested @ self.direction, self.means.clip(-4, 4)
        shares = np.bincount(self.bins) / len(z)
        usual = np.cosh(np.outer(z, mu)) @ (shares * np.exp(-(mu**2) / 2))
        return 1 - self.chance + self.chance * np.exp((mu := mu[self.bins]) * z - mu**2 / 2) / usual
