"""What the variables of a model mean. Whoever builds the model declares that; the engine assumes no names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.tensor import TensorConstant, TensorType

from bayesfdr.errors import ModelError

_NAME = "declared_roles"


@dataclass(frozen=True)
class Datum:
    """A variable of the experiment. Null data may replace it, with values of the same ``range``."""

    name: str
    range: Literal["real", "positive", "binary"] = "real"
    if_ignored: str | None = None  # the remedy for a model that must read it and does not
    convert: Callable[[np.ndarray], np.ndarray] | None = None  # from the experiment's scale to the model's
    forms_sets: bool = True  # whether a parameter that it gives to some genes only makes those a set


@dataclass(frozen=True)
class Roles:
    """The experiment's variables, and the names of those that play a part in the engine."""

    data: tuple[Datum, ...]
    response: str  # by gene and sample, and NaN in a missing cell
    present: str  # marks the other cells; a complete experiment does not have it
    tested: str  # what the likelihood of a changed gene must read
    indicator: str  # the latent that is 1 for a changed gene
    effect: str  # the Deterministic to summarise, which a model need not have
    attrs: tuple[tuple[str, str], ...] = ()  # which null data may not contradict
    effect_name: str = ""  # what the effect is, unless it is the tested shift in the mean

    def __getitem__(self, name: str) -> Datum:
        return next(datum for datum in self.data if datum.name == name)


class _Declaration(TensorConstant):
    """Roles and their experiment as a variable of the model, so that they survive ``pm.do`` and other copies."""

    def __init__(self, roles: Roles, origin: xr.Dataset) -> None:
        super().__init__(TensorType("bool", ()), True, _NAME)
        self.roles, self.origin = roles, origin


def declare(model: pm.Model, roles: Roles, origin: xr.Dataset) -> None:
    model.add_named_variable(_Declaration(roles, origin))


def roles_of(model: pm.Model) -> Roles:
    return _declaration(model).roles


def origin_of(model: pm.Model) -> xr.Dataset:
    """The experiment on which a model was built. ``pm.set_data`` does not change it."""
    return _declaration(model).origin


def _declaration(model: pm.Model) -> _Declaration:
    if not isinstance(declaration := model.named_vars.get(_NAME), _Declaration):
        raise ModelError(
            "The model does not say what its variables mean. Build it inside "
            "'with bf.two_condition(data) as model:'."
        )
    return declaration
