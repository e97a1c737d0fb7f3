"""Each gene's marginal likelihood, by quadrature or by nested MCMC: all that inference needs from a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfdr.engine.compile.kernel import Density, Draws
from bayesfdr.engine.compile.reduce import log_add, log_odds
from bayesfdr.engine.integrate import nested
from bayesfdr.engine.integrate.blocks import Block, spaced
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.engine.integrate.pieces import Piece
from bayesfdr.engine.integrate.quadrature import Quadrature
from bayesfdr.engine.integrate.rules import MOST_DIMENSIONS, ROUGH_DIMENSIONS
from bayesfdr.errors import ConvergenceError

type Genes = slice | np.ndarray

_CELLS_AT_ONCE = 1 << 20
_UNRESOLVED = 5  # tolerances by which a gene's last two rules differ, if quadrature has failed on it
# Rounds of nested chains: as the only route, and as a second try after quadrature.
_ROUNDS, _FALLBACK_ROUNDS = 200, 10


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


@dataclass(frozen=True)
class Integrator:
    """A likelihood, and the way in which its latents are integrated out: by quadrature, or all by ``nested`` MCMC."""

    likelihood: Likelihood
    nested: bool

    @classmethod
    def choose(cls, likelihood: Likelihood, draws: Draws | None = None) -> "Integrator":
        """Quadrature, unless the latents are too many for it, or many and far from normal at the first draw."""
        if likelihood.method == "nested" or likelihood.dimensions > MOST_DIMENSIONS:
            return cls(likelihood, True)
        if draws is not None and likelihood.dimensions > ROUGH_DIMENSIONS:
            table = likelihood.observed
            for density in likelihood.densities(table.block(spaced(table.genes, 64))):
                (integral := Quadrature(density, draws.first, "fit"))(draws.first)
                if integral.far_from_normal:
                    return cls(likelihood, True)
        return cls(likelihood, False)

    def over(self, pieces: tuple[Piece, ...]) -> "Integrator":
        """For the same likelihood, cut into other pieces."""
        other = self.likelihood.over(pieces)
        return Integrator(other, self.nested or other.dimensions > MOST_DIMENSIONS)

    @property
    def most_items(self) -> int:
        """How many to integrate numerically at once. A search for peaks holds the cube of `dimensions` for each."""
        return 512 if self.nested else min(2048, 2**23 // max(self.likelihood.dimensions, 1) ** 3)

    @property
    def most_rows(self) -> int:
        """How many rows of data to read at once. A density keeps many temporary arrays of their size."""
        return max(64, _CELLS_AT_ONCE // self.likelihood.source.length("sample"))

    def near(self, genes: Genes, anchors: Draws, effort: int, rng: np.random.Generator) -> "Local":
        """Prepare some observed genes for many draws near ``anchors``, of which the first is central.

        Effort 0 is enough to steer a search, and 1 for a posterior; more lengthens the nested chains.
        """
        densities = self.likelihood.densities(self.likelihood.observed.block(genes))
        if self.nested:
            whole, half = nested.prepare(densities, anchors, effort, rng)
            return Local(whole, half)
        first = genes.start if isinstance(genes, slice) else genes[0]
        integrals = [
            Quadrature(density, anchors.first, "fit" if effort else "search", first) for density in densities
        ]
        local = Local(list(integrals), [])
        if effort and self.likelihood.dimensions:
            local(anchors)
            local.unresolved = int(np.any([i.error > _UNRESOLVED * i.tolerance for i in integrals], 0).sum())
        return local

    def masses(self, block: Block, draws: Draws, weights: np.ndarray, rng: np.random.Generator) -> Masses:
        """Integrate a block. An item whose quadrature does not settle goes on to nested MCMC, if that does better."""
        count, densities = block.genes, self.likelihood.densities(block)
        shape = max(map(len, densities)) // count, count
        error, redo, integrals = np.zeros(shape), np.full(shape, self.nested), []
        if self.nested:
            branches = [np.empty((len(draws), *shape)) for _ in densities]
        else:
            integrals = [Quadrature(density, draws.first, "score") for density in densities]
            branches = [integral(draws).reshape(len(draws), -1, count) for integral in integrals]
            odds = log_odds(*(states := self._by_state(branches)), weights)
            if self.likelihood.dimensions:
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
        found, error = nested.masses(
            densities, [p.changed for p in self.likelihood.pieces], draws, weights, rng, rounds
        )
        if self.nested and error.max() > nested.PROMISED:
            raise ConvergenceError(
                f"Nested MCMC left a standard error of {error.max():.2g} on the probability of a change. "
                "The chains do not mix, as when a gene's posterior has peaks far apart. Try another model."
            )
        return found, error

    def _by_state(self, branches: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The log masses of the unchanged and of the changed state."""
        no, yes = (
            [b for b, p in zip(branches, self.likelihood.pieces, strict=True) if p.changed == state]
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
            for integral, branch, piece in zip(integrals, branches, self.likelihood.pieces, strict=True)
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
