r"""The working model's posterior, from which effects and noise are drawn.

.. math:: y_g = N \gamma_g + T \beta_g + \sigma_g \varepsilon_g, \quad \varepsilon_g \sim N(0, \Sigma_g)

The nuisance terms :math:`\gamma` are flat. :math:`\sigma^2` is inverse-gamma around a trend (Smyth 2004).
:math:`\Sigma` holds the samples' weights, a variance ratio for the subjects and the units' own effects. The effect
:math:`\beta` is zero or normal with one of a few widths (Stephens 2017). All priors are learned by empirical Bayes.

Taking a *drawn* effect out of a gene leaves noise that is distributed as in an unchanged gene; taking out the estimate
would take noise out with it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfdr.design import Design
from bayesfdr.linear.basis import Basis
from bayesfdr.linear.mixture import choose, first_weights, relative, reweighted
from bayesfdr.linear.own_effects import OwnEffects, sides_differ
from bayesfdr.linear.regression import Fit, LeastSquares
from bayesfdr.linear.subjects import RATIOS, common_ratio
from bayesfdr.linear.variance_prior import VariancePrior, fit_prior

# The variances of the effects, in squared standard errors. One under 4 could not be told from no change.
WIDTHS = np.array([0, 4, 16, 64, 1000.0])[:, None]
LEARNING_GENES = 4000  # a share of them is known to 0.01
_EM_STEPS = 40
MOST_PRIOR_DF = 200.0  # keeps the sums finite; a variance is then known to a tenth
_TINY = 1e-300


@dataclass(frozen=True)
class Summary:
    """A fit, and what it becomes under each multiple of the own effects, as (multiple, gene)."""

    fit: Fit
    rss: np.ndarray
    explained: np.ndarray  # the estimate's square, over its variance for noise of variance 1
    shift: np.ndarray | None = None  # as in `Corrected`

    @classmethod
    def of(cls, model: LeastSquares, values: np.ndarray, own: OwnEffects) -> "Summary":
        fit = model.solve(values)[0]
        if not own.matter:
            return cls(fit, fit.rss[None], fit.explained[None])
        found = own.corrected(model.whitened(np.nan_to_num(values - model.fitted(values))))
        along = model.whitened(fit.effect @ model.design.adjusted.T) @ own.basis.tested
        explained = np.maximum(fit.explained + np.vecdot(2 * along + found.shift, found.shift), 0)
        return cls(
            fit,
            found.rss * (fit.rss / (found.rss[0] + _TINY)),
            explained / own.unscaled[:, None],
            found.shift,
        )


@dataclass(frozen=True)
class Priors:
    """What the genes share."""

    variance: VariancePrior
    own: OwnEffects
    multiples: np.ndarray  # the share of genes with each multiple of the own effects,
    widths: np.ndarray  # with each of WIDTHS,
    ratios: np.ndarray  # and with each of RATIOS, if there are subjects
    ratio: float  # the one that suits all genes best

    @classmethod
    def learn(cls, values: np.ndarray, design: Design, weights: np.ndarray, level: np.ndarray) -> "Priors":
        """Fit them to complete values. The trend of the variances follows ``level``."""
        priors, rng = cls._fitted(values, design, weights, level, by_side=False), np.random.default_rng(0)
        if sides_differ(design, Genes(values, design, weights, level, priors).draw(values, rng).noise, rng):
            return cls._fitted(values, design, weights, level, by_side=True)
        return priors

    @classmethod
    def _fitted(
        cls, values: np.ndarray, design: Design, weights: np.ndarray, level: np.ndarray, *, by_side: bool
    ) -> "Priors":
        rng = np.random.default_rng(0)  # it only serves the integration
        usual = np.median(weights / weights.mean(axis=1, keepdims=True), axis=0)
        own = OwnEffects(
            design, Basis.of(design, usual, ratio := common_ratio(values, design)), by_side=by_side
        )

        def variance_prior(fit: Fit) -> VariancePrior:
            prior = fit_prior(replace(fit, level=level), trend=len(values) >= 100)
            return prior._replace(df=min(prior.df, MOST_PRIOR_DF))

        # Within subjects, the variance does not depend on a gene's ratio.
        within = (model := LeastSquares(design.within_subjects, weights)).solve(values)[0]
        if not within.df.any():
            within = LeastSquares(design, weights, ratio).solve(values)[0]
        priors = cls(
            variance_prior(within),
            own,
            first_weights(len(own.multiples)),
            first_weights(len(WIDTHS)),
            np.ones(1),
            ratio,
        )
        if design.subject is not None:
            density = _ratio_densities(values, design, weights, priors, priors.squares(level))
            ratios, widths = np.ones(len(RATIOS)), priors.widths
            for _ in range(_EM_STEPS):
                ratios = reweighted(ratios, widths @ density, 1, prior=0)
                widths = reweighted(widths, np.tensordot(ratios, density, 1), 1)
            priors = replace(priors, ratios=ratios)
            model = LeastSquares(design, weights, RATIOS[choose(ratios[:, None] * (widths @ density), rng)])

        summary, genes = Summary.of(model, values, own), np.arange(len(values))
        if own.matter:
            density = relative(
                -summary.fit.df / 2 * np.log(summary.rss + _TINY)
            )  # REML, whatever the variance
            multiples = reweighted(priors.multiples, density, 5 * _EM_STEPS)
            which = choose(multiples[:, None] * density, rng)
            scaled = replace(within, rss=within.rss * summary.rss[which, genes] / (summary.fit.rss + _TINY))
            priors = replace(priors, multiples=multiples, variance=variance_prior(scaled))

        density = np.tensordot(
            priors.multiples, relative(priors.log_densities(summary, priors.squares(level))[0]), 1
        )
        return replace(priors, widths=reweighted(priors.widths, density + _TINY, _EM_STEPS))

    def squares(self, level: np.ndarray) -> np.ndarray:
        """The sum of squares that the prior adds to each gene's."""
        return self.variance.df * self.variance.scale(level)

    def log_densities(self, summary: Summary, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        r"""A gene's log density with its variance integrated out, and its sum of squares :math:`S`.

        Both are (multiple, width, gene). For :math:`m` coefficients of variance :math:`v` and a width :math:`w`,

        .. math:: -\frac m2 \log v (1 + w) - \frac{d_0 + d + m}2 \log S, \quad
            S = d_0 s_0^2 + \text{rss} + \frac{\hat\beta^2}{v (1 + w)}
        """
        size, unscaled = summary.fit.effect.shape[1], self.own.unscaled[: len(summary.rss), None, None]
        total = (squares + summary.rss + _TINY)[:, None] + summary.explained[:, None] / (1 + WIDTHS)
        df = self.variance.df + summary.fit.df + size
        return -(size * np.log(unscaled * (1 + WIDTHS)) + df * np.log(total)) / 2, total


def _ratio_densities(
    values: np.ndarray, design: Design, weights: np.ndarray, priors: Priors, squares: np.ndarray
) -> np.ndarray:
    """The restricted likelihood times the density of the estimate, as (ratio, width, gene)."""
    logs = []
    for ratio in RATIOS:
        fit = (model := LeastSquares(design, weights, ratio)).solve(values)[0]
        log = priors.log_densities(Summary(fit, fit.rss[None], fit.explained[None]), squares)[0][0]
        logs.append(log - (model.log_determinant + np.linalg.slogdet(model.unscaled)[1]) / 2)
    return relative(np.array(logs))


@dataclass(frozen=True)
class Draw:
    """Some genes taken apart: values = ``baseline`` + ``effect`` on the tested columns + ``coloured(noise)``."""

    model: LeastSquares
    own: OwnEffects
    fit: Fit
    multiple: np.ndarray  # (gene), an index
    explained: np.ndarray  # as in `Summary`, under that multiple
    baseline: np.ndarray  # (gene, sample)
    effect: np.ndarray  # (gene, coefficient)
    noise: np.ndarray  # (gene, sample), white: independent, and of one variance
    sd: np.ndarray  # (gene), of the noise

    def coloured(self, white: np.ndarray) -> np.ndarray:
        """Give white noise each gene's covariance."""
        return self.model.coloured(self.own.stretched(white, self.multiple))


class Genes:
    """Some genes under the working model."""

    def __init__(
        self, values: np.ndarray, design: Design, weights: np.ndarray, level: np.ndarray, priors: Priors
    ) -> None:
        self.design, self.weights, self.priors, self.squares = design, weights, priors, priors.squares(level)
        self._values = values
        self.tested = design.adjusted
        if design.subject is None:
            model = LeastSquares(design, weights)
            self._models = model, model.without_tested()
        else:
            density = _ratio_densities(values, design, weights, priors, self.squares)
            self._ratios = priors.ratios[:, None] * (priors.widths @ density)

    @cached_property
    def _first(self) -> tuple[Summary, np.ndarray, np.ndarray]:
        """The `_posterior` of the values that were given. Complete log2 values are the same in every draw."""
        return self._posterior(self._models[0], self._values)

    def _posterior(self, model: LeastSquares, values: np.ndarray) -> tuple[Summary, np.ndarray, np.ndarray]:
        """The summary; and by (multiple and width, gene), the posterior odds and the sum of squares."""
        summary = Summary.of(model, values, self.priors.own)
        logs, squares = (
            part.reshape(-1, len(values)) for part in self.priors.log_densities(summary, self.squares)
        )
        return (
            summary,
            np.outer(self.priors.multiples, self.priors.widths).reshape(-1, 1) * relative(logs),
            squares,
        )

    def draw(self, values: np.ndarray, rng: np.random.Generator) -> Draw:
        """Draw from the posterior given these genes' complete values: the grids, the variance, then the coefficients.

        The coefficients' errors are those of a fit to fresh noise (Matheron's rule), which needs no Cholesky factor.
        """
        if self.design.subject is None:
            model, nuisance = self._models
        else:
            model = LeastSquares(self.design, self.weights, RATIOS[choose(self._ratios, rng)])
            nuisance = model.without_tested()
        known = self.design.subject is None and values is self._values
        summary, odds, squares = self._first if known else self._posterior(model, values)
        own, fit, genes = self.priors.own, summary.fit, np.arange(len(values))
        multiple, width = np.divmod(chosen := choose(odds, rng), len(WIDTHS))
        sd = np.sqrt(
            squares[chosen, genes] / rng.chisquare(self.priors.variance.df + fit.df + fit.effect.shape[1])
        )

        def fresh() -> np.ndarray:
            return sd[:, None] * rng.standard_normal(values.shape, np.float32)

        error, estimate = model.coloured(fresh()), fit.effect
        if summary.shift is not None:
            estimate = estimate + model.effect(
                model.coloured(summary.shift[multiple, genes] @ own.basis.tested.T)
            )
        shrinkage = (WIDTHS / (1 + WIDTHS))[width]
        spread = np.sqrt(shrinkage * own.unscaled[multiple, None])
        effect = shrinkage * estimate + spread * model.effect(error)
        rest = values - effect @ self.tested.T
        baseline = nuisance.fitted(rest - error)
        draw = Draw(
            model,
            own,
            fit,
            multiple,
            summary.explained[multiple, genes],
            baseline,
            effect,
            model.whitened(rest - baseline),
            sd,
        )
        if not own.matter:
            return draw
        noise = own.whitened(draw.noise, multiple, fresh())
        return replace(draw, noise=noise, baseline=nuisance.fitted(rest - draw.coloured(noise)))

    def predictive(self, draw: Draw, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of each value given a draw, and given one of the subjects' effects."""
        mean, sd = draw.baseline + draw.effect @ self.tested.T, draw.sd[:, None] / np.sqrt(self.weights)
        if self.design.subject is None:
            return mean, draw.own.stretched(sd + np.zeros_like(mean), draw.multiple)
        return mean + draw.model.subject_effects(draw.coloured(draw.noise), draw.sd, rng), sd
