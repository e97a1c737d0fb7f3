"""The shared parameters: their prior, their free coordinates and their names."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import Expr
from bayesfdr.engine.graph.terms import Parameter, Terms
from bayesfdr.errors import InputError


def labelled(model: pm.Model, parameter: Parameter, values: np.ndarray, **coords: Any) -> xr.DataArray:
    """Name the axes of an array (chain, draw, ...) as PyMC would."""
    dims = ["chain", "draw", *(dim or f"{parameter.name}_dim_{i}" for i, dim in enumerate(parameter.dims))]
    for dim, length in zip(dims, values.shape, strict=True):
        if dim not in coords:
            coords[dim] = np.arange(length) if model.coords.get(dim) is None else list(model.coords[dim])
    return xr.DataArray(values, {dim: coords[dim] for dim in dims}, dims)


class Space:
    """A point has ``size`` unbounded coordinates. A draw has a value for each of ``leaves``, on its own scale."""

    def __init__(self, model: pm.Model, terms: Terms, fixed: Callable[[Expr], Any]) -> None:
        self.model, self.terms, self.fixed = model, terms, fixed
        self.size = len(terms.free)
        self.leaves = {leaf: i for i, leaf in enumerate(terms.constrained)}

    def draws(self, values: np.ndarray) -> Draws:
        return Draws(self.leaves, values, self.fixed)

    def constrain(self, free: np.ndarray) -> tuple[Draws, np.ndarray]:
        """The draws at points (draw, coordinate), and the log prior density of those points."""
        terms = self.terms
        evaluate = Evaluator(self.fixed, dict(zip(terms.free, free.T, strict=True)))
        values = np.empty((len(free), len(self.leaves)))
        for column, (leaf, e) in zip(values.T, terms.constrained.items(), strict=True):
            column[:] = evaluate.known[leaf] = evaluate(e)
        log_prior = sum(map(evaluate, (terms.jacobian, *terms.shared_priors.values())), np.zeros(len(free)))
        return self.draws(values), np.where(np.isfinite(log_prior), log_prior, -np.inf)

    def read(self, posterior: xr.Dataset) -> Draws:
        """The draws of a posterior, chain after chain."""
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
        variables = {}
        for parameter in (p for p in parameters if not any(p.values.axes)):
            values = np.stack([draws.evaluate(e) + np.zeros(len(draws)) for e in parameter.values.flat], 1)
            variables[parameter.name] = labelled(
                self.model, parameter, values.reshape(chains, -1, *parameter.values.shape)
            )
        return xr.Dataset(variables)
