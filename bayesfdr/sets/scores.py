r"""Each sample's score for each set, and the two parts of the error of a set's effect.

A gene's values lose their nuisance terms and are divided by their moderated sd. Their tested part, which is then the
moderated t, is shrunk to a normal deviate, :math:`z^2 = (d - 1/2) \log(1 + t^2 / d)`. A set's score is its members'
mean less that of the other genes, so the genes' correlation is in the score's own residuals. If a set of :math:`n`
among :math:`N` genes is no different from the others, its effect :math:`e` has

.. math:: \operatorname{var} e = \sigma^2 + \tau^2 (1 / n + 1 / (N - n))

where :math:`\sigma^2` is the score's noise and :math:`\tau^2` the variance of the genes' true effects. camera (Wu &
Smyth 2012) multiplies the two parts, and so loses its power where many genes change.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesfdr.data.view import Experiment
from bayesfdr.linear.basis import Basis
from bayesfdr.linear.regression import LeastSquares, present_weights
from bayesfdr.linear.sandwich import Sandwich
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.variance_prior import fit_prior


@dataclass(frozen=True)
class SetScores:
    """Arrays by set. Variances and squares are means over the tested directions."""

    scores: np.ndarray  # (set, sample), in the genes' sds
    z: np.ndarray  # (gene, direction): the genes' own effects
    size: np.ndarray
    effect: np.ndarray  # (set, direction)
    noise: np.ndarray  # the estimate of sigma^2,
    df: np.ndarray  # and its degrees of freedom
    spread: np.ndarray  # what the members' own true effects add to the variance
    dimensions: np.ndarray  # the degrees of freedom of the effect's square


def against_others(members: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """The mean of ``values`` (gene, column) over each set's ``members`` (set, gene), less that over the other genes."""
    size = members.sum(axis=1)[:, None]
    return members @ (values - values.mean(axis=0)) / (size * (1 - size / len(values)))


def set_scores(experiment: Experiment, rows: np.ndarray, members: sparse.csr_array) -> SetScores:
    """Score the sets ``members`` (set, gene), whose genes are these ``rows`` of the experiment."""
    design, weights, values = experiment.design, experiment.noise_level**-2.0, experiment.log2[rows]
    ratio = common_ratio(values, design, weights)
    model, basis = LeastSquares(design, weights, ratio), Basis.of(design, weights, ratio)
    tested = basis.tested * np.sign(model.whitened(design.adjusted.T)[0] @ basis.tested[:, 0])  # up is up
    standard, df = _standardised(values, experiment, ratio)
    white = model.whitened(standard)
    t = white @ tested
    square = np.vecdot(t, t) + 1e-12
    z = t * np.sqrt((df + t.shape[1] / 2 - 1).clip(0.5) * np.log1p(square / df) / square)[:, None]
    white += (z - t) @ tested.T

    sandwich, size, genes = Sandwich(design, basis), members.sum(axis=1), len(rows)
    scores, z = against_others(members, white), z - z.mean(axis=0)
    effect, axes = scores @ tested, np.linalg.eigh(z.T @ z)[1]
    means = (1 - size / genes)[:, None] * effect @ axes
    variances = np.column_stack(list(map(_tail_variance, (z @ axes).T, means.T)))
    noise_of_genes = sandwich.variance(white - white.mean(axis=0)).mean()
    spread = np.maximum(variances - noise_of_genes, 0) * (1 / size + 1 / (genes - size))[:, None]

    dimensions = np.ones(len(size))
    if len(axes) > 1:
        dimensions = _box_df(sandwich.covariance(scores) + axes * spread[:, None] @ axes.T)
    df = np.maximum(sandwich.df * dimensions / len(axes), 1)
    return SetScores(
        model.coloured(scores),
        z,
        size,
        effect,
        sandwich.variance(scores),
        df,
        spread.mean(axis=1),
        dimensions,
    )


def _standardised(values: np.ndarray, experiment: Experiment, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """The values less their nuisance terms, over their moderated sd; and its degrees of freedom.

    A missing cell adds nothing or, where low values go missing, counts as the gene's lowest value.
    """
    weights = present_weights(values, experiment.noise_level**-2.0)
    model = LeastSquares(experiment.design, weights, ratio)
    prior = fit_prior(fit := model.solve(values)[0], trend=True)
    if experiment.censored:
        values = np.where(np.isnan(values), np.fmin.reduce(values, axis=1)[:, None], values)
        model = LeastSquares(experiment.design, experiment.noise_level**-2.0, ratio)
    sd = np.sqrt(prior.variance(fit))
    rest = values - model.without_tested().fitted(values)
    return np.nan_to_num(rest / np.where(sd > 0, sd, np.inf)[:, None]), np.maximum(prior.total_df(fit), 1)


def _tail_variance(effects: np.ndarray, means: np.ndarray) -> np.ndarray:
    r"""The variance of the normal law under which a mean of random genes' ``effects`` reaches ``means`` as often.

    That is :math:`x^2 / 2 I(x)`, with Cramér's rate function :math:`I(x) = \max_s (s x - \log E e^{s z})`, and never
    less than their variance. So a small set is not called for holding two of a few genes that changed a great deal.
    """
    tilts = np.outer([-1, 1], np.geomspace(0.05, 3, 20)).ravel() / (effects.std() + 1e-12)
    cumulant = np.log(np.exp(np.outer(tilts, effects).clip(max=600)).mean(axis=1))
    rate = np.max(np.outer(means, tilts) - cumulant, axis=1)
    return np.maximum(means**2 / (2 * np.maximum(rate, 0.01)), effects.var())


def _box_df(covariances: np.ndarray) -> np.ndarray:
    r"""Box's (1954) :math:`(\operatorname{tr} \Sigma)^2 / \operatorname{tr} \Sigma^2`, rounded down to a few values."""
    size = covariances.shape[1]
    df = np.einsum("sii->s", covariances) ** 2 / (np.sum(covariances**2, axis=(1, 2)) + 1e-300)
    return np.maximum(size / 2 ** (np.ceil(4 * np.log2(size / df.clip(1, size))) / 4), 1)
