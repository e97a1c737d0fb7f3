"""What a variable's transform says about its range.

A transform is a sampler's change of variables. To the model it matters only through its image, to which it confines
the variable.
"""

import math
import warnings
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.logprob.transforms import ChainedTransform, CircularTransform, IntervalTransform
from pytensor.graph.basic import Variable

from bayesfdr.engine.graph.fields import Unsupported

_IMAGES: dict[type, tuple[float | None, float | None]] = {
    type(None): (None, None),
    type(transforms.log): (0.0, None),
    type(transforms.log_exp_m1): (0.0, None),
    type(transforms.logodds): (0.0, 1.0),
    CircularTransform: (-math.pi, math.pi),
}


def interval_of(transform: Any, inputs: list[Variable]) -> tuple[Any, Any] | None:
    """The ends between which each element lies, None where open. None if the transform ties elements together."""
    if isinstance(transform, IntervalTransform):
        return tuple(transform.args_fn(*inputs))
    return _IMAGES.get(type(transform))


class _RowLengths(transforms.CholeskyCovPacked):
    """Each row of a packed Cholesky factor as ``exp(s) (z, 1) / |(z, 1)|``: a log sd, and a direction.

    In PyMC's coordinates a row's elements shrink with its sd, so that the LKJ prior is a funnel with no mode.
    """

    def __init__(self, n: int) -> None:
        super().__init__(n)
        self.rows, columns = np.tril_indices(n)
        self.diagonal = np.flatnonzero(self.rows == columns)

    def _log_diagonal(self, value: Any) -> Any:
        rows = [value[..., end - i : end] for i, end in enumerate(self.diagonal) if i]
        lengths = [0 * value[..., 0], *(pt.log1p((row**2).sum(-1)) / 2 for row in rows)]
        return value[..., self.diagonal] - pt.stack(lengths, -1)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(self._log_diagonal(value))[..., self.rows] * value[..., self.diagonal].set(1.0)

    def forward(self, value: Any, *inputs: Any) -> Any:
        squares = [(value[..., end - i : end + 1] ** 2).sum(-1) for i, end in enumerate(self.diagonal)]
        ratios = value / value[..., self.diagonal[self.rows]]
        return ratios[..., self.diagonal].set(pt.log(pt.stack(squares, -1)) / 2)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return (self._log_diagonal(value) * np.arange(1.0, len(self.diagonal) + 1)).sum(-1)


def one_to_one(transform: Any) -> Any:
    """A transform with the same image. The circular one covers its image for ever, so its integrals diverge."""
    if type(transform) is transforms.CholeskyCovPacked:
        return _RowLengths(len(transform.diag_idxs.eval(mode="FAST_COMPILE")))
    if isinstance(transform, CircularTransform):
        return transforms.Interval(-math.pi, math.pi)
    chain = transform.transform_list if isinstance(transform, ChainedTransform) else ()
    if any(isinstance(part, CircularTransform) for part in chain):
        raise Unsupported(
            "has a circular transform in a chain. Give it "
            "default_transform=pm.distributions.transforms.Interval(-np.pi, np.pi)."
        )
    return transform


def default_transform(rv: Variable) -> Any:
    """The transform that PyMC would choose, whose image is the distribution's support."""
    scratch = pm.Model(model=None)
    with warnings.catch_warnings(action="ignore"):  # the model's author has seen them
        return scratch.rvs_to_transforms[scratch.register_rv(rv.owner.clone().outputs[rv.index], "probe")]
