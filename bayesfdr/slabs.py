"""A prior on the size of a change that suits real experiments: many modest effects, and a few that stand out."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.tensor import TensorVariable

from bayesfdr.design import Design, Hypothesis
from bayesfdr.generic import Setting, experiment_of, log2_values, prior, well_measured
from bayesfdr.linear.regression import regress
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.means import slab_axes

WIDTHS, SHARES = (1.0, 8.0, 50.0), (0.85, 0.13, 0.02)
# In standard errors. A narrower slab could not be told from no change, and prob_de would mean little.
NARROWEST = 2.4
_PRIOR_DF = 4.0  # steadies the residual variance of a gene with few samples


class _LeastSquares(Op):
    """Each gene's unscaled variance of the shift, residual sum of squares and df, as (gene, 3)."""

    __props__ = ("names", "ratio")

    def __init__(self, names: tuple[str, ...], ratio: float) -> None:
        self.names, self.ratio = names, ratio

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.matrix(shape=(None, 3))])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[np.ndarray]]) -> None:
        values, parts = inputs[0], dict(zip(self.names, inputs[1:], strict=True))
        columns = parts.get("tested", parts.get("treated", np.empty(0))).astype(float)
        hypothesis = Hypothesis(columns.reshape(len(columns), -1))
        design = Design(hypothesis, *(parts.get(name) for name in ("block", "covariates", "subject")))
        design = replace(design, hypothesis=Hypothesis(hypothesis.columns @ slab_axes(design)))
        fit = regress(values, design, parts.get("noise_level", 1.0) ** -2, self.ratio)
        # Where the effect cannot be estimated, one value in each group sets the scale.
        outputs[0][0] = np.column_stack([np.nan_to_num(fit.single[1], nan=2.0), fit.rss, fit.df])


def _least_squares(model: pm.Model, values: TensorVariable) -> TensorVariable:
    known = "treated", "tested", "block", "covariates", "subject", "noise_level"
    names = tuple(name for name in known if name in model.named_vars)
    data = experiment_of(model)
    ratio = common_ratio(well_measured(data), Design.of(data)) if "subject" in data else 1.0
    return abs(_LeastSquares(names, ratio)(values, *map(model.__getitem__, names)))


def widened(model: pm.Model, sd: TensorVariable, expected: TensorVariable | float) -> TensorVariable:
    """A slab's ``sd``, with 2.4 of the gene's standard errors added in quadrature.

    ``expected`` is a gene's usual variance on the log2 scale.
    """
    table = _least_squares(model, log2_values(model))
    unscaled, rss, df = table[:, 0], table[:, 1], table[:, 2]
    return pt.sqrt(NARROWEST**2 * unscaled * (rss + _PRIOR_DF * expected) / (df + _PRIOR_DF) + sd**2)


def slab_scale(model: pm.Model, *, ratio: Setting = None) -> TensorVariable:
    r"""The sd of a changed gene's effect, over the sd of its noise.

    .. math:: \sqrt{2.4^2 u + (\text{ratio} \cdot w)^2}

    The first term is 2.4 standard errors. Each gene draws :math:`w` from 1, 8 and 50, with the probabilities
    0.85, 0.13 and 0.02. The setting ``ratio`` is learned as ``slab_ratio`` unless it is a number.
    """
    with model:
        ratio = prior("slab_ratio", ratio, default=pm.LogNormal.dist(0, 0.5))
        width = pt.as_tensor(np.array(WIDTHS))[pm.Categorical("slab_width", SHARES, dims="gene")]
    # Only the pattern of missing cells matters here, so complete genes share one fit.
    if "present" in model.named_vars:
        unscaled = _least_squares(model, pt.where(model["present"], pt.zeros((), "float64"), np.nan))[:, 0]
    else:
        unscaled = _least_squares(model, pt.zeros((1, model.dim_lengths["sample"])))[0, 0]
    return pt.sqrt(NARROWEST**2 * unscaled + (ratio * width) ** 2)


def noise_level(model: pm.Model) -> TensorVariable | float:
    """Each sample's noise sd relative to the others', which the experiment has learned across genes."""
    return model["noise_level"] if "noise_level" in model.named_vars else 1.0
