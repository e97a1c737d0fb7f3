"""A prior on the size of a change that suits real experiments: many modest effects, and a few that stand out."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.tensor import TensorVariable

from bayesfdr.design import Design, Hypothesis
from bayesfdr.generic import Setting, prior
from bayesfdr.linear.regression import regress

WIDTHS = (1.0, 3.0, 9.0, 40.0)
NARROWEST = (
    2.0  # standard errors. A narrower slab could not be told from no change, and prob_de would mean little.
)
_PRIOR_DF = 4.0  # steadies the residual variance of a gene with few samples


class _LeastSquares(Op):
    """Each gene's unscaled variance of the effect, residual sum of squares and df, as (gene, 3)."""

    __props__ = ("names",)

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.matrix(shape=(None, 3))])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[np.ndarray]]) -> None:
        values, parts = inputs[0], dict(zip(self.names, inputs[1:], strict=True))
        columns = parts.get("tested", parts.get("treated", np.empty(0))).astype(float)
        hypothesis = Hypothesis(columns.reshape(len(columns), -1))
        design = Design(hypothesis, *(parts.get(name) for name in ("block", "covariates", "subject")))
        fit = regress(values, design, parts.get("noise_level", 1.0) ** -2)
        # Where the effect cannot be estimated, one value in each group sets the scale.
        outputs[0][0] = np.column_stack([np.nan_to_num(fit.single[1], nan=2.0), fit.rss, fit.df])


def _variances(
    model: pm.Model, expected: TensorVariable | float, values: TensorVariable | None
) -> tuple[TensorVariable, TensorVariable]:
    """By least squares: the variance of each gene's effect over that of its noise, and that of its noise."""
    known = "treated", "tested", "block", "covariates", "subject", "noise_level"
    names = tuple(name for name in known if name in model.named_vars)
    table = _LeastSquares(names)(
        model["expression"] if values is None else values, *map(model.__getitem__, names)
    )
    return abs(table[:, 0]), (table[:, 1] + _PRIOR_DF * expected) / (table[:, 2] + _PRIOR_DF)


def widened(
    model: pm.Model,
    sd: TensorVariable,
    expected: TensorVariable | float,
    values: TensorVariable | None = None,
) -> TensorVariable:
    """A slab's ``sd``, with two of the gene's standard errors added in quadrature. Genes are its last axis.

    ``expected`` is a gene's usual variance, and ``values`` are log2 values other than ``model["expression"]``.
    """
    unscaled, variance = _variances(model, expected, values)
    return pt.sqrt(NARROWEST**2 * unscaled * variance + sd**2)


def slab_scale(
    model: pm.Model,
    typical: float,
    *,
    ratio: Setting = None,
    power: Setting = None,
    values: TensorVariable | None = None,
    expected: TensorVariable | None = None,
) -> TensorVariable:
    r"""The sd of a changed gene's effect, over the sd of its noise.

    .. math:: \sqrt{4 u + (\text{ratio} \cdot w)^2 (s^2 / \text{typical})^\text{power}}

    The first term is two standard errors. Each gene draws :math:`w` from 1, 3, 9 and 40, each ``slab_tail`` times
    as likely as the one before. :math:`s^2` is the gene's residual variance, so that a normal model keeps its
    closed form. At a power of 0 effects grow with the noise, and at -1 they do not depend on it.

    Parameters
    ----------
    model
        The model from :func:`bayesfdr.two_condition`.
    typical
        The variance of a typical gene.
    ratio, power
        Settings, which are learned as ``slab_ratio`` and ``slab_power`` unless they are numbers.
    values, expected
        Other log2 values than ``model["expression"]``, and each gene's expected variance if not ``typical``.
    """
    with model:
        ratio = prior("slab_ratio", ratio, default=pm.LogNormal.dist(0, 0.5))
        power = prior("slab_power", power, default=pm.Normal.dist(-0.3, 0.4))
        odds = pm.LogNormal("slab_tail", np.log(0.2), 0.7) ** np.arange(len(WIDTHS))
        width = pt.as_tensor(np.array(WIDTHS))[pm.Categorical("slab_width", odds / odds.sum(), dims="gene")]
    unscaled, variance = _variances(model, typical if expected is None else expected, values)
    return pt.sqrt(
        NARROWEST**2 * unscaled + (ratio * width) ** 2 * pt.exp(power * pt.log(variance / typical))
    )


def noise_level(model: pm.Model) -> TensorVariable | float:
    """Each sample's noise sd relative to the others', which the experiment has learned across genes."""
    return model["noise_level"] if "noise_level" in model.named_vars else 1.0
