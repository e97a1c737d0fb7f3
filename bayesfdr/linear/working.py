"""The working model's posterior, from which effects and noise are drawn.

Variances are inverse-gamma around a trend, and an effect is zero or normal with one of a few widths. Taking a
*drawn* effect out of a gene leaves noise that is distributed as in an unchanged gene; taking out the estimate would
take noise out with it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from bayesfdr.design import Design
from bayesfdr.linear.mixture import choose, first_weights, reweighted
from bayesfdr.linear.regression import Fit, LeastSquares
from bayesfdr.linear.subjects import RATIOS, common_ratio
from bayesfdr.linear.variance_prior import VariancePrior, fit_prior

# The variances of the effects, in squared standard errors. One under 4 could not be told from no change.
WIDTHS = np.array([0, 4, 16, 64, 1000.0])[:, None]
_MOST_PRIOR_DF = 200.0
REACH = 16.0  # few residuals may show only a sliver of a shared pattern
HEADROOM = 2.0  # such a pattern widens the tails of the statistics more than their middle


@dataclass(frozen=True)
class Priors:
    """What the genes share."""

    variance: VariancePrior
    widths: np.ndarray  # the share of genes with each of WIDTHS
    ratios: np.ndarray  # and with each of RATIOS, if there are subjects
    chance: float  # the variance that noise has along the tested columns, over that along any other

    @classmethod
    def learn(cls, values: np.ndarray, design: Design, weights: np.ndarray, level: np.ndarray) -> "Priors":
        """Fit them to complete values. The trend of the variances follows ``level``."""
        fit, residuals = LeastSquares(design, weights, common_ratio(values, design)).solve(values)
        variance = fit_prior(fit := replace(fit, level=level), trend=len(values) >= 100)
        units = design.samples if design.subject is None else np.unique(design.subject).size
        chance = _chance(fit, residuals, variance, min(np.median(fit.df), max(units - 2, 2)))
        if design.subject is not None:  # the variance within subjects, whatever each gene's ratio
            within = LeastSquares(replace(design, block=design.subject, subject=None), weights).solve(values)[
                0
            ]
            variance = (
                fit_prior(replace(within, level=level), trend=len(values) >= 100)
                if within.df.any()
                else variance
            )
        widths, ratios = first_weights(len(WIDTHS)), np.ones(1 if design.subject is None else len(RATIOS))
        priors = cls(
            variance._replace(df=min(variance.df, _MOST_PRIOR_DF)),
            widths,
            ratios,
            chance,
        )
        density = _densities(values, design, weights, priors, priors.squares(level))
        for _ in range(8):
            ratios = reweighted(ratios, widths @ density, 5, prior=0)
            widths = reweighted(widths, np.tensordot(ratios, density, 1), 5)
        return replace(priors, widths=widths, ratios=ratios)

    def squares(self, level: np.ndarray) -> np.ndarray:
        """The sum of squares that the prior adds to each gene's."""
        return self.variance.df * self.variance.scale(level)


def _chance(fit: Fit, residuals: np.ndarray, prior: VariancePrior, df: float) -> float:
    """How much of the effects' spread may be noise that many genes share, which happens to follow the hypothesis.

    The sign of that is that the genes' residuals predict their effects. Real responses can look the same, so this is
    a bound and no estimate. It only decides what the null data keep; nothing is taken out of the observed effects.
    """
    sd, df = np.sqrt(prior.variance(fit))[:, None], max(df, 1)
    t = np.nan_to_num(fit.effect / (sd * np.sqrt(np.einsum("gii->gi", fit.unscaled))))
    seen = np.median(np.abs(t)) / stdtrit(df + prior.df, 0.75)
    t, patterns = t.clip(-4 * seen, 4 * seen), np.nan_to_num(residuals / sd)
    by_luck = np.sum(t**2, axis=1) @ np.vecdot(patterns, patterns) * (1 + 2 * np.sqrt(2 / df))
    predicted = (np.sum((t.T @ patterns) ** 2) - by_luck) / (len(t) ** 2 * t.shape[1])
    return float(1 + max(0, min(REACH * predicted / df**1.5, HEADROOM * (seen**2 - 1))))


def _log_densities(
    fit: Fit, priors: Priors, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each width's log density and the noise's sum of squares under it, as (width, gene), and the df of that."""
    size = fit.effect.shape[1]
    df, squares = (
        priors.variance.df + fit.df + size,
        squares + fit.rss + fit.explained / (priors.chance * (1 + WIDTHS)) + 1e-300,
    )
    return -(size * np.log1p(WIDTHS) + df * np.log(squares)) / 2, squares, df


def _densities(
    values: np.ndarray, design: Design, weights: np.ndarray, priors: Priors, squares: np.ndarray
) -> np.ndarray:
    """The likelihood as (ratio, width, gene), relative to each gene's largest."""
    logs = []
    for ratio in RATIOS[: len(priors.ratios)]:
        model = LeastSquares(design, weights, ratio)
        logs.append(_log_densities(model.solve(values)[0], priors, squares)[0])
        if design.subject is not None:  # the restricted likelihood, times the density of the estimated effect
            logs[-1] -= (model.log_determinant + np.linalg.slogdet(model.unscaled)[1]) / 2
    return np.exp(logs - np.max(logs, axis=(0, 1)))


@dataclass(frozen=True)
class Draw:
    """Some genes taken apart: values = ``baseline`` + ``effect`` on the tested columns + ``model.coloured(noise)``."""

    model: LeastSquares
    fit: Fit
    baseline: np.ndarray  # (gene, sample)
    effect: np.ndarray  # (gene, coefficient)
    noise: np.ndarray  # (gene, sample), independent across samples
    sd: np.ndarray  # (gene), of the noise


class Genes:
    """Some genes under the working model."""

    def __init__(
        self, values: np.ndarray, design: Design, weights: np.ndarray, level: np.ndarray, priors: Priors
    ) -> None:
        self.design, self.weights, self.priors, self.squares = design, weights, priors, priors.squares(level)
        self._values = values
        self.tested = design.hypothesis.columns - design.hypothesis.columns.mean(axis=0)
        if design.subject is None:
            model = LeastSquares(design, weights)
            self._models = model, model.without_tested()
        else:
            density = _densities(values, design, weights, priors, self.squares)
            self._ratios = priors.ratios[:, None] * (priors.widths @ density)

    @cached_property
    def _first(self) -> tuple[Fit, np.ndarray, np.ndarray, np.ndarray]:
        """The `_posterior` of the values that were given. Complete log2 values are the same in every draw."""
        return self._posterior(self._models[0], self._values)

    def _posterior(
        self, model: LeastSquares, values: np.ndarray
    ) -> tuple[Fit, np.ndarray, np.ndarray, np.ndarray]:
        """The fit; and by (width, gene), the odds and the noise's sum of squares, with its df."""
        fit = model.solve(values)[0]
        logs, squares, df = _log_densities(fit, self.priors, self.squares)
        return fit, self.priors.widths[:, None] * np.exp(logs - logs.max(axis=0)), squares, df

    def draw(self, values: np.ndarray, rng: np.random.Generator) -> Draw:
        """Draw from the posterior, given these genes' complete values."""
        if self.design.subject is None:
            model, nuisance = self._models
        else:
            model = LeastSquares(self.design, self.weights, RATIOS[choose(self._ratios, rng)])
            nuisance = model.without_tested()
        known = self.design.subject is None and values is self._values
        fit, odds, squares, df = self._first if known else self._posterior(model, values)
        width = choose(odds, rng)
        sd = np.sqrt(squares[width, np.arange(len(width))] / rng.chisquare(df))
        # The fit of fresh noise has the error of the estimates, in the tested columns and in the others.
        fresh = model.coloured(sd[:, None] * rng.standard_normal(values.shape, np.float32))
        kept = (WIDTHS / (1 + WIDTHS))[width]
        effect = kept * fit.effect + np.sqrt(kept * self.priors.chance) * model.effect(fresh)
        rest = values - effect @ self.tested.T
        baseline = nuisance.fitted(rest - fresh)
        return Draw(model, fit, baseline, effect, model.whitened(rest - baseline), sd)

    def cells(self, draw: Draw, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of each cell given a draw, and given one of the subjects' effects."""
        mean = draw.baseline + draw.effect @ self.tested.T
        if self.design.subject is not None:
            mean += draw.model.subject_effects(draw.model.coloured(draw.noise), draw.sd, rng)
        return mean, draw.sd[:, None] / np.sqrt(self.weights)
