"""Each gene's likelihood with its own latents integrated out: all that inference needs from a model."""

import copy
import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pymc as pm
import xarray as xr

from bayesfdr.engine.compile.kernel import Density, Draws, kernel_for
from bayesfdr.engine.compile.reduce import log_add, log_odds
from bayesfdr.engine.graph.plan import Integrand, plan_for
from bayesfdr.engine.graph.source import Source, read
from bayesfdr.engine.integrate import nested
from bayesfdr.engine.integrate.blocks import Block, Table, spaced
from bayesfdr.engine.integrate.gene_sets import GeneSets, find_sets
from bayesfdr.engine.integrate.pieces import THRESHOLD, Piece, by_branch, by_threshold, merged
from bayesfdr.engine.integrate.quadrature import Quadrature
from bayesfdr.engine.integrate.rules import MOST_DIMENSIONS, ROUGH_DIMENSIONS
from bayesfdr.engine.integrate.space import Space
from bayesfdr.errors import ConvergenceError, InputError, ModelError

type Method = Literal["auto", "nested"]
type Genes = slice | np.ndarray

_UNRESOLVED = 5  # tolerances by which a gene's last two rules differ, if quadrature has failed on it
# Rounds of nested chains: as the only route, and as a second try after quadrature.
_ROUNDS, _FALLBACK_ROUNDS = 200, 10
NO_EFFECT = "The model has no 'effect'. Declare pm.Deterministic('effect', ..., dims='gene')."


def checked_threshold(min_lfc: float) -> float:
    if isinstance(min_lfc, bool) or not isinstance(min_lfc, Real) or not 0 <= min_lfc < math.inf:
        raise InputError(f"min_lfc must be a log2 fold change, 0 or more, not {min_lfc!r}. Twofold is 1.")
    return min_lfc


def odds_tolerance(odds: np.ndarray) -> np.ndarray:
    """The error that is allowed in log-odds, however small it is as one of the probability."""
    return np.maximum(0.1, 0.02 * np.abs(odds))


@dataclass(frozen=True)
class Masses:
    """Each piece's log mass as (draw, resample or 1, gene). The nested route leaves out a constant of each item.

    ``error`` is that of the probability of a change, and ``nested`` marks the items that took that route.
    ``integrals`` know where each piece's mass lies.
    """

    pieces: list[np.ndarray]
    unchanged: np.ndarray
    changed: np.ndarray
    log_odds: np.ndarray
    error: np.ndarray
    nested: np.ndarray
    integrals: list[Quadrature]


class Likelihood:
    """A model's plan, bound to its data. ``method`` is as for `fit`, and ``absorb`` as for `split`."""

    def __init__(self, model: pm.Model, method: Method = "auto", absorb: bool = True) -> None:
        if method not in ("auto", "nested"):
            raise InputError(f"Unknown method {method!r}. Use 'auto' or 'nested'.")
        self.source = source = read(model)
        self.plan = plan_for(source, closed_forms=method == "auto", absorb=absorb)
        self.pieces, self.min_lfc = merged(by_branch(self.plan)), 0.0
        self.nested = method == "nested" or self.dimensions > MOST_DIMENSIONS
        terms = self.plan.terms
        self._fixed: dict[str, Any] = dict(source.numbers.values())
        self._fixed |= {f"#{axis}": source.length(axis) for axis in ("gene", "sample")}
        self._fixed |= terms.freeze(source.data | self._fixed)
        self.observed = self.table(None)
        self.space = Space(model, terms, self.observed.constants)
        for name, value in terms.discrete_data:
            if np.any((values := self.observed.block(slice(None))(value)) % 1 > 0):
                raise ModelError(
                    f"{name!r} has a discrete likelihood, but the data hold fractions such as "
                    f"{values[values % 1 > 0][0]:.4g}. Read counts with values='counts', and declare the model "
                    "with bf.two_condition(data, values='counts')."
                )

    @property
    def dimensions(self) -> int:
        """The most latents that any piece leaves to numerical integration."""
        return max(len(piece.integrand.coordinates) for piece in self.pieces)

    @property
    def most_items(self) -> int:
        """How many to integrate numerically at once. A search for peaks holds the cube of `dimensions` for each."""
        return 512 if self.nested else min(2048, 2**23 // max(self.dimensions, 1) ** 3)

    @functools.cached_property
    def sets(self) -> GeneSets | None:
        """The sets of genes that have parameters of their own, if there are any."""
        return find_sets(
            self.source, self.space, lambda s: self.densities(self.table(None, s).block(slice(None)))
        )

    def choose_route(self, draws: Draws) -> None:
        """Go over to nested MCMC if the latents are many, and for many genes the first two rules disagree."""
        if self.dimensions > ROUGH_DIMENSIONS and not self.nested:
            for density in self.densities(self.observed.block(spaced(self.observed.genes, 64))):
                (integral := Quadrature(density, draws.first, "fit"))(draws.first)
                self.nested |= integral.far_from_normal

    def over(self, pieces: tuple[Piece, ...]) -> "Likelihood":
        """The same model and data, with the likelihood cut into other pieces."""
        other = copy.copy(self)
        other.pieces = pieces
        other.nested |= other.dimensions > MOST_DIMENSIONS
        return other

    def beyond(self, min_lfc: float) -> "Likelihood":
        """The same likelihood, in which a gene counts as changed only if its effect is larger than this."""
        if not checked_threshold(min_lfc):
            return self
        if not self.plan.has_effect:
            raise ModelError(f"min_lfc is a threshold on the model's 'effect'. {NO_EFFECT}")
        if self.plan.coefficients:
            raise InputError(
                "min_lfc needs one fold change for each gene, and a joint test has several. Test one contrast."
            )
        other = self.over(merged(by_threshold(self.plan)))
        other.min_lfc, other._fixed = float(min_lfc), self._fixed | {THRESHOLD.data[0]: min_lfc}
        other.observed = other.table(None)
        other.space = Space(self.source.model, self.plan.terms, other.observed.constants)
        return other

    def table(self, null: xr.Dataset | None, source: Source | None = None) -> Table:
        return Table(source or self.source, self.plan.terms, self._fixed, null)

    def densities(self, block: Block, integrands: Iterable[Integrand] | None = None) -> list[Density]:
        """Each piece's integrand, or these, bound to a block's data."""
        integrands = integrands or (piece.integrand for piece in self.pieces)
        densities = [kernel_for(integrand).bind(block, block.genes) for integrand in integrands]
        if not block.is_null and (lost := np.any([np.isnan(d.item).any(0) for d in densities], 0)).any():
            raise ModelError(
                f"Something that the model computes from the data of gene {self.source.genes[block.rows][lost][0]!r} "
                "is not a number. If cells are missing, use bf.gene_mean(model), or mask them with "
                "pm.math.where(model['present'], ...)."
            )
        return densities

    def near(self, genes: Genes, anchors: Draws, effort: int, rng: np.random.Generator) -> "Local":
        """Prepare some observed genes for many draws near ``anchors``, of which the first is central.

        Effort 0 is enough to steer a search, and 1 for a posterior; more lengthens the nested chains.
        """
        densities = self.densities(self.observed.block(genes))
        if self.nested:
            whole, half = nested.prepare(densities, anchors, effort, rng)
            return Local(whole, half)
        first = genes.start if isinstance(genes, slice) else genes[0]
        integrals = [
            Quadrature(density, anchors.first, "fit" if effort else "search", first) for density in densities
        ]
        local = Local(list(integrals), [])
        if effort and self.dimensions:
            local(anchors)
            local.unresolved = int(np.any([i.error > _UNRESOLVED * i.tolerance for i in integrals], 0).sum())
        return local

    def masses(self, block: Block, draws: Draws, weights: np.ndarray, rng: np.random.Generator) -> Masses:
        """Integrate a block. An item whose quadrature does not settle goes on to nested MCMC, if that does better."""
        count, densities = block.genes, self.densities(block)
        shape = max(map(len, densities)) // count, count
        error, redo, integrals = np.zeros(shape), np.full(shape, self.nested), []
        if self.nested:
            branches = [np.empty((len(draws), *shape)) for _ in densities]
        else:
            integrals = [Quadrature(density, draws.first, "score") for density in densities]
            branches = [integral(draws).reshape(len(draws), -1, count) for integral in integrals]
            odds = log_odds(*(states := self._by_state(branches)), weights)
            if self.dimensions:
                error = self._quadrature_error(integrals, branches) + error
                redo = error > odds_tolerance(odds)
                error *= 0.25 / np.cosh(odds / 2) ** 2  # p (1 - p), which carries it over to the probability
                redo |= error > nested.PROMISED
        if redo.any():
            index = np.flatnonzero(redo)
            subset = [density.take(index % len(density)) for density in densities]
            found, standard = self._nested_masses(subset, draws, weights, rng)
            better = self.nested | (standard <= np.maximum(error[redo], nested.PROMISED))
            redo.flat[index] = better
            found, error[redo] = found[:, :, better], standard[better]
            branches = [np.broadcast_to(branch, (len(draws), *shape)).copy() for branch in branches]
            for branch, values in zip(branches, found, strict=True):
                branch[:, redo] = values
            odds = log_odds(*(states := self._by_state(branches)), weights)
        return Masses(branches, *states, odds, error, redo, integrals)

    def _nested_masses(
        self, densities: list[Density], draws: Draws, weights: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        rounds = _ROUNDS if self.nested else _FALLBACK_ROUNDS
        found, error = nested.masses(densities, [p.changed for p in self.pieces], draws, weights, rng, rounds)
        if self.nested and error.max() > nested.PROMISED:
            raise ConvergenceError(
                f"Nested MCMC left a standard error of {error.max():.2g} on the probability of a change. "
                "The chains do not mix, as when a gene's posterior has peaks far apart. Try another model."
            )
        return found, error

    def _by_state(self, branches: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The log masses of the unchanged and of the changed state."""
        no, yes = (
            [b for b, p in zip(branches, self.pieces, strict=True) if p.changed == state]
            for state in (False, True)
        )
        return log_add(no), log_add(yes)

    def _quadrature_error(self, integrals: list[Quadrature], branches: list[np.ndarray]) -> Any:
        """The error of the log-odds: that of each branch, times its share of its state."""
        states = self._by_state([branch[:1] for branch in branches])
        return sum(
            np.nan_to_num(
                np.exp(branch[0] - states[piece.changed][0])
                * np.expm1(integral.error).reshape(branch[0].shape)
            )
            for integral, branch, piece in zip(integrals, branches, self.pieces, strict=True)
            if integral.dimensions
        )


@dataclass
class Local:
    """Called with draws, gives each gene's log likelihood as (draw, gene).

    On the nested route ``half`` has the same from half of the chains, which shows the Monte Carlo error.
    """

    branches: list[Callable[[Draws], np.ndarray]]
    half: list[Callable[[Draws], np.ndarray]]
    unresolved: int = 0  # genes on which quadrature failed

    def __call__(self, draws: Draws, half: bool = False) -> np.ndarray:
        return log_add([branch(draws)[:, None] for branch in (self.half if half else self.branches)])[:, 0]
