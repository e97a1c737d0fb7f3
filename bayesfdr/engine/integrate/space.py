"""The shared parameters: their prior, their free coordinates and their names."""

import copy
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import Expr
from bayesfdr.engine.graph.terms import Terms
from bayesfdr.errors import InputError


def labelled(
    model: pm.Model, arrays: Iterable[tuple[str, Sequence[str | None], np.ndarray]], **coords: Any
) -> xr.Dataset:
    """Label arrays (chain, draw, ...), each with its name and own dims, as PyMC would."""
    variables = {}
    for name, own, values in arrays:
        dims = ["chain", "draw", *(dim or f"{name}_dim_{i}" for i, dim in enumerate(own))]
        variables[name] = dims, values
        for dim, length in zip(dims, values.shape, strict=True):
            if dim not in coords:
                coords[dim] = np.arange(length) if model.coords.get(dim) is None else list(model.coords[dim])
    return xr.Dataset(variables, coords)


class Space:
    """A point has ``size`` unbounded coordinates. A draw has a value for each of ``leaves``, on its own scale."""

    def __init__(self, model: pm.Model, terms: Terms, fixed: Callable[[Expr], Any]) -> None:
        self.model, self.terms, self.fixed = model, terms, fixed
        self.size = len(terms.free)
        self.leaves = {leaf: i for i, leaf in enumerate(terms.constrained)}
        self.log_prior = x.add(terms.jacobian, *terms.shared_priors.values())  # of the free coordinates
        self._moving, self._point = np.arange(self.size), np.zeros(self.size)

    def through(self, point: np.ndarray, moving: np.ndarray) -> "Space":
        """The space of some coordinates, with the others as they are at ``point``."""
        part = copy.copy(self)
        part.size, part._moving, part._point = len(moving), moving, point
        return part

    @property
    def unbounded(self) -> np.ndarray:
        """Which coordinates are parameters as they stand."""
        return np.array([self.terms.free[i] in self.terms.constrained.values() for i in self._moving])

    def name_of(self, coordinate: int) -> str:
        return self.terms.free[self._moving[coordinate]].data[0].partition("#")[0]

    def coordinates_in(self, e: Expr) -> set[Expr]:
        """The free coordinates on which an expression depends."""
        leaves = (n for n in x.walk(e) if n.op == "leaf" and n.level == x.DRAW)
        made = self.terms.constrained
        return set().union(*(self.coordinates_in(made[n]) if n in made else {n} for n in leaves))

    def draws(self, values: np.ndarray) -> Draws:
        return Draws(self.leaves, values, self.fixed)

    def constrain(self, free: np.ndarray) -> tuple[Draws, np.ndarray]:
        """The draws at points (draw, coordinate), and the log prior density of those points."""
        draws, log_prior = self.constrain_by_part(free, [self.log_prior])
        return draws, log_prior[:, 0]

    def constrain_by_part(
        self, free: np.ndarray, parts: Sequence[Expr], held: dict[Expr, float] | None = None
    ) -> tuple[Draws, np.ndarray]:
        """As `constrain`, with terms of the log prior as (draw, part). ``held`` fixes some leaves' own values."""
        whole, held = np.repeat(self._point[:, None], len(free), 1), held or {}
        whole[self._moving] = free.T
        evaluate = Evaluator(self.fixed, dict(zip(self.terms.free, whole, strict=True)))
        values, log_prior = np.empty((len(free), len(self.leaves))), np.empty((len(free), len(parts)))
        for column, (leaf, e) in zip(values.T, self.terms.constrained.items(), strict=True):
            column[:] = evaluate.known[leaf] = held[leaf] if leaf in held else evaluate(e)
        for column, part in zip(log_prior.T, parts, strict=True):
            column[:] = evaluate(part)
        return self.draws(values), np.where(np.isfinite(log_prior), log_prior, -np.inf)

    @property
    def _variables(self) -> list[str]:
        """What a posterior records of its model. It leaves out data and constants, so a fit can score other genes."""
        return [
            f"{rv.name} ~ {getattr(rv.owner.op, 'name', None) or 'custom'}" for rv in self.model.basic_RVs
        ]

    def read(self, posterior: xr.Dataset) -> Draws:
        """The draws of a posterior, chain after chain."""
        ours = self._variables
        if differing := set(json.loads(posterior.attrs.get("variables", "null")) or ours) ^ set(ours):
            owner = "The model" if (first := min(differing)) in ours else "The fitted model"
            raise InputError(
                f"This is the fit of another model. {owner} has {first}, and the other does not. Use the result of "
                "bf.fit or bf.analyze for this same model, with the same settings."
            )
        if not self.leaves:
            return self.draws(np.empty((1, 0)))
        columns = []
        for parameter in self.terms.shared:
            if parameter.name not in posterior:
                raise InputError(
                    f"The posterior has no variable {parameter.name!r}, only {', '.join(map(str, posterior))}. "
                    "Use the posterior of this same model, with the same settings."
                )
            variable = posterior.variables[parameter.name]
            named = [dim for dim in parameter.dims if dim in variable.dims]
            values = variable.transpose("chain", "draw", ..., *(named if all(parameter.dims) else ())).values
            if values.shape[2:] != parameter.values.shape or not np.isfinite(values).all():
                raise InputError(
                    f"The posterior of {parameter.name!r} must be finite, with the shape {parameter.values.shape} "
                    f"in each draw; it has {values.shape[2:]}. Use the posterior of this same model."
                )
            columns.append(values.reshape(-1, parameter.values.cells.size))
        return self.draws(np.concatenate(columns, 1, dtype=float))

    def dataset(self, draws: Draws, chains: int) -> xr.Dataset:
        """The shared parameters, and the Deterministics that depend on them alone."""
        summaries = (p for p in self.terms.deterministics.values() if x.add(*p.values.flat).level == x.DRAW)
        parameters = [*self.terms.shared, *summaries]
        arrays = []
        for parameter in (p for p in parameters if not any(p.values.axes)):
            values = np.stack([draws.evaluate(e) + np.zeros(len(draws)) for e in parameter.values.flat], 1)
            values = values.reshape(chains, -1, *parameter.values.shape)
            arrays.append((parameter.name, parameter.dims, values))
        return labelled(self.model, arrays).assign_attrs(variables=json.dumps(self._variables))
