"""What a variable's transform says about its range.

A transform is a sampler's change of variables. To the model it matters only through its image, to which it confines
the variable.
"""

import math
import warnings
from typing import Any

import pymc as pm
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


def one_to_one(transform: Any) -> Any:
    """A transform with the same image. The circular one covers its image for ever, so its integrals diverge."""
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
