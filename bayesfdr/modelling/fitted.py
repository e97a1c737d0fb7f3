"""Least-squares summaries of each gene's own data, as tensors. Null genes get theirs in the same way.

They are no parameters, so a model that uses them where a latent matters little keeps its closed forms.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.tensor import TensorVariable

from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.regression import LeastSquares, present_weights, regress
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.values import PRIOR_DF, filled
from bayesfdr.modelling.generic import experiment_of, log2_values
from bayesfdr.modelling.means import slab_axes

# From values, their design, the samples' weights and the subjects' variance ratio.
type Summary = Callable[[np.ndarray, Design, np.ndarray | float, float], np.ndarray]

_FAINT = 1e-6  # the weight at which a missing cell is predicted, and moves nothing that others determine
# Gauss-Hermite for a standard normal, moved down by 1: a missing cell speaks for a lower level.
_NODES = np.array([-(3**0.5), 0, 3**0.5]) - 1
_WEIGHTS = np.array([1, 4, 1]) * np.exp(_NODES)


class _ByDesign(Op):
    """A summary of the values. The other inputs are the variables of the design that have these ``names``."""

    __props__ = ("summary", "shape", "names", "ratio")

    def __init__(
        self, summary: Summary, shape: tuple[int | None, ...], names: tuple[str, ...], ratio: float
    ) -> None:
        self.summary, self.shape, self.names, self.ratio = summary, shape, names, ratio

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=self.shape)])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[np.ndarray]]) -> None:
        values, parts = inputs[0], dict(zip(self.names, inputs[1:], strict=True))
        columns = parts["tested" if "tested" in parts else "treated"].astype(float)
        hypothesis = Hypothesis(columns.reshape(len(columns), -1))
        design = Design(hypothesis, *(parts.get(name) for name in ("block", "covariates", "subject")))
        outputs[0][0] = self.summary(values, design, parts.get("noise_level", 1.0) ** -2, self.ratio)


def summarised(
    model: pm.Model, summary: Summary, values: TensorVariable, *shape: int | None
) -> TensorVariable:
    known = "treated", "tested", "block", "covariates", "subject", "noise_level"
    names, experiment = tuple(name for name in known if name in model.named_vars), experiment_of(model)
    ratio = common_ratio(experiment.well_measured, experiment.design) if "subject" in names else 1.0
    return _ByDesign(summary, shape, names, ratio)(values, *map(model.__getitem__, names))


def _errors(values: np.ndarray, design: Design, weights: np.ndarray | float, ratio: float) -> np.ndarray:
    """The unscaled variance of the shift, the residual sum of squares and the df, as (3, gene)."""
    design = replace(design, hypothesis=Hypothesis(design.hypothesis.columns @ slab_axes(design)))
    fit = regress(values, design, weights, ratio)
    # Where the effect cannot be estimated, one value in each group sets the scale.
    return np.array([np.nan_to_num(fit.single[1], nan=2.0), fit.rss, fit.df])


def unscaled_variance(model: pm.Model) -> TensorVariable:
    """The variance of each gene's estimated shift, over that of its noise."""
    # Only the pattern of missing cells matters, so complete genes share one fit.
    if "present" in model.named_vars:
        return abs(summarised(model, _errors, pt.where(model["present"], np.float64(0), np.nan), 3, None))[0]
    return abs(summarised(model, _errors, pt.zeros((1, model.dim_lengths["sample"])), 3, None))[0, 0]


def estimable(model: pm.Model) -> TensorVariable:
    """Whether each gene's values determine its effect. They do not where a compared group has none."""
    return summarised(model, _estimable, log2_values(model), None) > 0


def _estimable(values: np.ndarray, design: Design, weights: np.ndarray | float, ratio: float) -> np.ndarray:
    return np.isfinite(LeastSquares(design, 1.0 * ~np.isnan(values), ratio).unscaled[:, 0, 0]) * 1.0


def variances(model: pm.Model, expected: TensorVariable | float) -> tuple[TensorVariable, TensorVariable]:
    """`unscaled_variance`, and each gene's residual variance, shrunk toward what is ``expected`` of it."""
    table = abs(summarised(model, _errors, log2_values(model), 3, None))
    return table[0], (table[1] + PRIOR_DF * expected) / (table[2] + PRIOR_DF)


class _NullFit:
    """Least squares without the tested columns, which also predicts the missing cells."""

    def __init__(self, values: np.ndarray, design: Design, weights: np.ndarray | float, ratio: float) -> None:
        missing = np.isnan(values)
        self.weights = (
            np.where(missing, _FAINT, weights) if missing.any() else present_weights(values, weights)
        )
        self.model = LeastSquares(design.untested, self.weights, ratio)
        self.means = self(filled(values))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The fitted values, with the subjects' effects."""
        values = values + np.zeros_like(self.weights)
        return values - self.model.solve(values)[1] / np.sqrt(self.weights)


def _null_means(values: np.ndarray, design: Design, weights: np.ndarray | float, ratio: float) -> np.ndarray:
    return _NullFit(values, design, weights, ratio).means


def _bearing(values: np.ndarray, design: Design, weights: np.ndarray | float, ratio: float) -> np.ndarray:
    """Each sample's share of the leverage of the tested columns, once the other terms are taken out of them."""
    squares = (design.adjusted @ slab_axes(design)) ** 2
    return squares.sum(axis=1) / squares.sum()


def null_means(model: pm.Model) -> tuple[TensorVariable, TensorVariable]:
    """What each gene's log2 values would be expected to be if it were unchanged, as in Rao's score test.

    They are fitted with every term of the design but the tested ones. So the compared groups share a mean, and any
    other group, block or subject has its own.

    Returns
    -------
    means
        As (gene, sample).
    level
        Each gene's mean over the samples that bear on the test, weighted by their leverage on it.
    """
    means = summarised(model, _null_means, log2_values(model), None, None)
    bearing = summarised(model, _bearing, pt.zeros((1, model.dim_lengths["sample"])), None)
    return means, (means * bearing).sum(axis=1)


def predictions(values: np.ndarray, design: Design, weights: np.ndarray | float, ratio: float) -> np.ndarray:
    """From the fit without the tested columns, as (table, gene, sample). Complete genes need none of it.

    The tables are each cell's fitted mean, its degree of freedom, the two parts of its error in units of the noise
    (the sd that the gene's cells share, and the variance of the rest), and its slope in each effect.
    """
    missing, columns = np.isnan(values), design.hypothesis.columns
    out = np.zeros((4 + columns.shape[1], *values.shape))
    if (rows := missing.any(axis=1)).any():
        values, missing = values[rows], missing[rows]
        fitted = _NullFit(values, design, weights, ratio)
        faint, freedom, slopes = (
            fitted.weights,
            fitted.model.freedom,
            [column - fitted(column) for column in columns.T],
        )
        error = (1 - freedom) / faint
        # The shared part is the error in an average of the missing cells that bear on the effect.
        bearing = missing * np.linalg.norm(slopes, axis=0) / error
        covariance = fitted(bearing / faint)
        shared = covariance / np.sqrt(np.vecdot(bearing, covariance)[:, None].clip(1e-12))
        out[:, rows] = fitted.means, freedom, shared, (error - shared**2).clip(0) + 1 / weights, *slopes
    return out


def missing_terms(
    model: pm.Model,
    effect: TensorVariable,
    expected: float,
    log_chance: Callable[[TensorVariable, TensorVariable], TensorVariable],
) -> TensorVariable:
    """Each gene's log probability of losing its missing cells, given its effect and the cells that are present.

    It depends on no other latent, so a normal model keeps the closed forms of its baseline and variance under any
    design. The noise is at its least-squares value for that effect. So is the baseline, whose error is integrated
    out: on three nodes as far as the missing cells share it, and otherwise as part of each cell's noise.

    Parameters
    ----------
    model
        The model from :func:`bayesfdr.two_condition`.
    effect
        As for :func:`bayesfdr.signal`.
    expected
        A typical variance, toward which each gene's own is shrunk.
    log_chance
        From the means and variances of normal values, as (gene, sample), to the log chance that each goes unseen.
    """
    effects = (
        [effect] if effect.ndim == 1 else [effect[:, i] for i in range(len(model.coords["coefficient"]))]
    )
    values, present = log2_values(model), model["present"]
    table = summarised(model, predictions, values, 4 + len(effects), None, None)
    mean = table[0] + sum(each[:, None] * table[4 + i] for i, each in enumerate(effects))

    # A complete gene has no tables, and its variance is not used.
    squares = pt.where(present, ((values - mean) / noise_level(model)) ** 2, 0).sum(axis=1)
    df = pt.where(present, table[1], 0).sum(axis=1)
    variance = ((squares + PRIOR_DF * expected) / (df + PRIOR_DF))[:, None]
    parts = []
    for node, weight in zip(_NODES, _WEIGHTS / _WEIGHTS.sum(), strict=True):
        cells = log_chance(mean + node * table[2] * pt.sqrt(variance), variance * table[3])
        parts.append(np.log(weight) + pt.where(present, 0, cells).sum(axis=1))
    return pt.logsumexp(pt.stack(parts), axis=0)


def noise_level(model: pm.Model) -> TensorVariable | float:
    """Each sample's noise sd relative to the others', which the experiment has learned across genes."""
    return model["noise_level"] if "noise_level" in model.named_vars else 1.0
