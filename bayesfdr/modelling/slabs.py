"""A prior on the size of a change that suits real experiments: many modest effects, and a few that stand out."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesfdr.modelling.fitted import unscaled_variance, variances
from bayesfdr.modelling.generic import Setting, prior

# In standard errors. A narrower slab could not be told from no change, and prob_de would mean little.
NARROWEST = 2.4
# Each width's share, its least size in standard errors, and its multiple of the learned ratio. Multiples further apart
# would let either of two widths explain the same effects, and give the posterior two modes.
SHARES, ERRORS, MULTIPLES = (0.85, 0.13, 0.02), (NARROWEST, 6.0, 30.0), (1.0, 3.0, 9.0)


def widened(model: pm.Model, sd: TensorVariable | float, expected: TensorVariable | float) -> TensorVariable:
    """A slab's ``sd``, with 2.4 of the gene's standard errors added in quadrature.

    ``expected`` is a gene's usual variance on the log2 scale.
    """
    unscaled, variance = variances(model, expected)
    return pt.sqrt(NARROWEST**2 * unscaled * variance + sd**2)


def slab_scale(model: pm.Model, *, ratio: Setting = None) -> TensorVariable:
    r"""The sd of a changed gene's effect, over the sd of its noise.

    .. math:: \sqrt{e^2 u + (\text{ratio} \cdot m)^2}

    The first term is :math:`e` standard errors. Each gene draws :math:`(e, m)` from (2.4, 1), (6, 3) and (30, 9), with
    the probabilities 0.85, 0.13 and 0.02. The setting ``ratio`` is learned as ``slab_ratio`` unless it is a number.
    """
    with model:
        ratio = prior("slab_ratio", ratio, default=pm.LogNormal.dist(0, 0.5))
        width = pm.Categorical("slab_width", SHARES, dims="gene")
    errors, multiple = (pt.as_tensor(np.array(sizes))[width] for sizes in (ERRORS, MULTIPLES))
    return pt.sqrt(errors**2 * unscaled_variance(model) + (ratio * multiple) ** 2)
