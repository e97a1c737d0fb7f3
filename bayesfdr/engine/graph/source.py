"""Read a PyMC model: its data, its numbers and a key for the rest.

Numbers in the graph (prior constants, scalar ``pm.Data``) are lifted to inputs. Two models with the same key
differ only in those numbers and in their data, so they share one plan and one set of compiled functions.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.truncated import TruncatedRV
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.transforms import IntervalTransform
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import TensorType
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable

from bayesfdr.engine.graph.roles import Roles, roles_of
from bayesfdr.errors import ModelError

AXES = ("gene", "sample")
RAW_ARRAY = (
    "A plain array cannot follow the null data. Compute what depends on a gene's data from "
    "model['expression'] and model['treated'], put gene covariates in the experiment, and declare per-gene "
    "variables with dims='gene'."
)
_LARGEST_CONSTANT = (
    2000  # elements; a larger array, unless square, holds per-gene values and is refused at once
)


@dataclass(frozen=True)
class Source:
    """What one model gives the engine."""

    model: pm.Model
    roles: Roles
    data: dict[str, np.ndarray]
    dims: dict[str, tuple[str, ...]]
    numbers: dict[Variable, tuple[str, np.ndarray]]  # the name and value of each lifted constant
    key: Hashable

    @property
    def genes(self) -> np.ndarray:
        return np.array(self.model.coords["gene"], object)

    def length(self, dim: str) -> int:
        return self.data[self.roles.response].shape[self.dims[self.roles.response].index(dim)]


def dims_of(model: pm.Model, variable: Variable) -> tuple[Any, ...]:
    """The dim of each axis, or None."""
    dims = tuple(model.named_vars_to_dims.get(variable.name, ()))
    return dims + (None,) * (variable.ndim - len(dims))


def bounds_of(transform: Any, inputs: list[Variable]) -> tuple[Any, Any]:
    """The ends of an interval transform, None where there is none."""
    return tuple(transform.args_fn(*inputs)) if isinstance(transform, IntervalTransform) else (None, None)


def rebuilt(v: Variable, stand_ins: dict[Variable, Variable]) -> Variable:
    """``v`` in terms of stand-ins, which gain every variable that was rebuilt on the way."""
    for node in toposort([v], blockers=stand_ins):
        clone = node.clone_with_new_inputs([stand_ins.get(i, i) for i in node.inputs], strict=False)
        stand_ins |= {
            old: new for old, new in zip(node.outputs, clone.outputs, strict=True) if old not in stand_ins
        }
    return stand_ins.get(v, v)


def redrawn(rv: Variable, stand_ins: dict[Variable, Variable]) -> Variable:
    """The distribution of a variable that itself has a stand-in."""
    inputs = [rebuilt(v, stand_ins) for v in rv.owner.inputs]
    return rv.owner.clone_with_new_inputs(inputs, strict=False).outputs[rv.index]


def read(model: pm.Model) -> Source:
    """Check a model, and take what the engine needs from it. This is cheap: nothing is traced."""
    roles = _checked_roles(model)
    data = [model[datum.name] for datum in roles.data]
    arrays = {v.name: v.get_value(borrow=True) for v in data}
    dims = {v.name: dims_of(model, v) for v in data}
    roots = _roots(model)

    # What the key says of each input: not its values, nor the numbers of genes and samples.
    described: dict[Variable, Hashable] = {}
    for v in data:
        lengths = zip(dims[v.name], arrays[v.name].shape, strict=True)
        described[v] = v.name, *((dim, None if dim in AXES else n) for dim, n in lengths)
    described |= {length: dim for dim, length in model.dim_lengths.items() if dim in AXES}
    numbers = _numbers(model, roots, described)
    for v, (name, value) in numbers.items():
        described[v] = name, value.shape, v.dtype[0], str(signs(value))  # as text, a NaN equals itself
    key = (
        roles,
        _structure(roots, described),
        tuple(described[v] for v in data),
        tuple((v.name, dims_of(model, v)) for v in model.named_vars.values()),
        tuple(_transform_key(model, rv) for rv in model.free_RVs),
        len(model.observed_RVs),
        len(model.potentials),
    )
    return Source(model, roles, arrays, dims, numbers, key)


def _roots(model: pm.Model) -> list[Variable]:
    """Every graph that belongs to the model, the observed values and the bounds of transforms included."""
    roots = [*model.basic_RVs, *model.potentials, *model.deterministics]
    roots += [model.rvs_to_values[rv] for rv in model.observed_RVs]
    for rv in model.free_RVs:
        ends = bounds_of(model.rvs_to_transforms[rv], rv.owner.inputs)
        roots += [end for end in ends if isinstance(end, Variable)]
    return roots


def _checked_roles(model: pm.Model) -> Roles:
    if not isinstance(model, pm.Model):
        raise ModelError(
            f"Expected a pm.Model, got {type(model).__name__}. A model function must end with 'return model', "
            "and bf.fit and bf.score take the model that it returns."
        )
    roles = roles_of(model)
    if not all(isinstance(model[datum.name], SharedVariable) for datum in roles.data):
        raise ModelError(
            "The model's data are frozen, so null data cannot replace them. Pass the original model."
        )
    if not model.observed_RVs:
        raise ModelError(
            f"The model has no observed variable. Add one with observed=model[{roles.response!r}]."
        )
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    used = set(ancestors([*model.observed_RVs, *model.potentials, *observed]))
    declared = {model[datum.name] for datum in roles.data}
    for v in model.data_vars:
        if v in used and v not in declared and set(dims_of(model, v)) & set(AXES):
            raise ModelError(f"The pm.Data {v.name!r} is not part of the experiment. {RAW_ARRAY}")
    # The prior of a gene's single latent cannot adjust its samples, whatever it reads.
    single = [rv for rv in model.free_RVs if dims_of(model, rv) == ("gene",)]
    applied = set(ancestors([*model.observed_RVs, *model.potentials, *observed], blockers=single))
    for datum in roles.data:
        if datum.if_ignored and model[datum.name] not in applied:
            raise ModelError(
                f"The experiment has {datum.name!r}, which the model ignores. {datum.if_ignored}"
            )
    return roles


def signs(value: np.ndarray) -> tuple[float, ...]:
    """What stays literal in a lifted array: each element's sign, or its value if that is infinite."""
    return tuple(np.where(np.isinf(value), value, np.sign(value)).ravel().tolist())


def _transform_key(model: pm.Model, rv: Variable) -> tuple[Any, ...]:
    transform = model.rvs_to_transforms[rv]
    if transform is None or isinstance(transform, IntervalTransform):
        ends = bounds_of(transform, rv.owner.inputs)
        return tuple("graph" if isinstance(end, Variable) else repr(end) for end in ends)
    return type(transform), repr(vars(transform))


def _numbers(
    model: pm.Model, roots: list[Variable], described: dict[Variable, Hashable]
) -> dict[Variable, tuple[str, np.ndarray]]:
    """The constants that are values rather than structure (shapes, indices, exponents, a hurdle)."""
    found: dict[Variable, tuple[str, np.ndarray]] = {}
    lengths = set(model.dim_lengths.values())
    for node in toposort(roots):
        random = isinstance(node.op, MeasurableOp | RandomVariable)
        if isinstance(node.op, DimShuffle):
            continue
        for position, v in enumerate(node.inputs):
            while v.owner and isinstance(v.owner.op, DimShuffle):
                v = v.owner.inputs[0]
            if v.owner or v in found or v in described or v in lengths or not isinstance(v.type, TensorType):
                continue
            value = np.asarray(_value(v), float)
            if value.size > _LARGEST_CONSTANT and value.shape != (len(value),) * 2:
                raise ModelError(
                    f"{_first_user(roots, v)!r} uses an array of shape {value.shape}. {RAW_ARRAY}"
                )
            real = v.dtype.startswith("float")
            exponent = isinstance(node.op, Elemwise) and str(node.op.scalar_op) == "pow" and position == 1
            is_parameter = random and (real or v.ndim == 0)  # an integer vector there is a size
            is_coefficient = real and not exponent and not np.all(abs(value) == 1)
            cuts_counts = isinstance(node.op, TruncatedRV) and not real and position >= len(node.inputs) - 2
            if (is_parameter or is_coefficient) and not cuts_counts:
                found[v] = f"#{len(found)}", value
    return found


def _first_user(roots: list[Variable], constant: Variable) -> str | None:
    """The name of the first named variable that depends on a constant."""
    outputs = (out for node in toposort(roots) for out in node.outputs)
    return next((out.name for out in outputs if out.name and constant in ancestors([out])), None)


def _value(v: Variable) -> Any:
    if not isinstance(v, SharedVariable | Constant):
        raise ModelError(f"The model depends on {v}, which has no value. Declare it with pm.Data.")
    return v.get_value(borrow=True) if isinstance(v, SharedVariable) else v.data


def _structure(roots: list[Variable], described: dict[Variable, Hashable]) -> Hashable:
    """A graph as nested tuples: each operation, with its inputs described or numbered by their origin."""
    seen = dict(described)

    def name(v: Variable) -> Any:
        if v in seen:
            return seen[v]
        if isinstance(v, SharedVariable | Constant) and hasattr(v.type, "dtype"):
            value = np.asarray(_value(v))
            return value.shape, value.dtype.str, value.tobytes()
        return type(v.type)

    steps: list[Hashable] = []
    for node in toposort(roots, blockers=described):
        op = node.op
        if isinstance(op, OpFromGraph):
            inner = _structure(op.inner_outputs, {v: ("in", i) for i, v in enumerate(op.inner_inputs)})
            op = type(op), inner, getattr(op, "ndim_supp", None)
        steps.append((op, *map(name, node.inputs)))
        seen |= {v: (len(steps), i) for i, v in enumerate(node.outputs)}
    return tuple(steps), tuple(map(name, roots))
