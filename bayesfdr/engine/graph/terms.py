"""A model taken apart: the shared parameters, one gene's latents, and the log density of each."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bayesfdr.engine.graph.derived import Derived, freezer
from bayesfdr.engine.graph.expr import IMPOSSIBLE, INFINITY, ZERO, Expr
from bayesfdr.engine.graph.fields import Axes, Field
from bayesfdr.engine.graph.roles import Roles

type Bounds = tuple[Expr, Expr]

UNBOUNDED = IMPOSSIBLE, INFINITY


@dataclass(frozen=True)
class Parameter:
    """A variable of the model. ``values`` are its elements, as expressions."""

    name: str
    dims: tuple[str | None, ...]
    values: Field


@dataclass(frozen=True)
class Prior:
    """The log density of some of a gene's latents: one element, or a vector that is drawn as a whole."""

    name: str
    unknowns: tuple[Expr, ...]
    density: Expr
    bounds: Bounds = UNBOUNDED
    states: int = 0  # how many values a discrete latent takes
    first_state: int = 0
    per_sample: bool = False
    normalised: bool = True  # False if a transform cuts the distribution without rescaling it
    flat: bool = False  # pm.Flat or pm.HalfFlat


@dataclass(frozen=True)
class Regression:
    """How a vector of ``size`` latents reaches the samples. ``design`` is a whole row of a matrix (sample, term)."""

    design: Expr
    size: int
    disjoint: tuple[int, ...]  # columns that share no sample, whatever the null data
    indicators: bool  # whether each sample has a 1 in one of those
    by_index: bool  # whether the graph proves those two, which otherwise hold for today's design only
    # The unknown that stands for what reaches the design, and the name of the matrix that makes it of the vector.
    turned: tuple[Expr, str] | None = None


@dataclass
class Terms:
    """A model whose genes are independent given the shared parameters."""

    roles: Roles
    shared: list[Parameter] = field(default_factory=list)  # their values are leaves
    free: list[Expr] = field(default_factory=list)  # the same on the whole line, where they are sampled
    constrained: dict[Expr, Expr] = field(default_factory=dict)  # each shared leaf, from the free ones
    shared_priors: dict[str, Expr] = field(default_factory=dict)
    jacobian: Expr = ZERO  # the log Jacobian of ``constrained``
    latents: list[Parameter] = field(default_factory=list)
    priors: list[Prior] = field(default_factory=list)  # of the latents, in the model's order
    likelihood: Expr = ZERO  # of one gene, on the log scale
    observed: list[tuple[str, Expr]] = field(default_factory=list)  # its terms as PyMC has them, by variable
    deterministics: dict[str, Parameter] = field(default_factory=dict)
    derived: list[Derived] = field(default_factory=list)
    dims: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each variable of the data
    axes: dict[str, Axes] = field(default_factory=dict)  # those of them that are symbolic
    discrete_data: list[tuple[str, Expr]] = field(default_factory=list)  # what must hold whole numbers
    regressions: dict[Expr, Regression] = field(default_factory=dict)  # by the one unknown of each
    methods: dict[str, str] = field(default_factory=dict)  # for the latents that are already integrated out
    groups: Expr | None = None  # the tested column, if it is 0 or 1
    reusable: bool = True  # False if the structure depends on a lifted number or on the number of samples

    @functools.cached_property
    def freeze(self) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
        """From the observed data and numbers to the frozen values among ``derived``."""
        return freezer(self.derived)
