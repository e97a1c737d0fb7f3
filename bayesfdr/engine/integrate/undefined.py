"""Name the variable that leaves a gene without a score.

Kernels read NaN as no mass, since that is what a density's formula gives outside its support. Here the densities are
evaluated as PyMC writes them, at scattered values of the latents, and NaN passes through every comparison.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.graph.exact import unbounded
from bayesfdr.engine.graph.expr import DRAW, LATENT, Expr
from bayesfdr.engine.integrate.blocks import Block
from bayesfdr.engine.integrate.space import Space

_SPREADS = np.geomspace(0.1, 10, 32)[:, None, None]  # of the points, in free coordinates
_NEARLY_ALL = 0.9  # of them; a huge power is a whole number, which even a negative base can take


class _Strict(Evaluator):
    def _compute(self, e: Expr) -> Any:
        if e.op == "leaf":
            return self.lookup(e)
        value = super()._compute(e)
        if e.op in ("positive", "nonzero", "where", "guard"):
            return np.where(np.isnan(self(e.args[0])), np.nan, value)
        return value


def _at_points(space: Space, block: Block, r: int) -> Evaluator:
    """Evaluates any density of the model, as (point, gene, sample), for changed genes if ``r`` is 1."""
    rng, terms = np.random.default_rng(0), space.terms
    draws, _ = space.constrain(rng.normal(size=(len(_SPREADS), space.size)) * _SPREADS[:, 0].clip(max=1))
    priors = {unknown: prior for prior in terms.priors for unknown in prior.unknowns}

    def lookup(leaf: Expr) -> Any:
        if leaf.level & DRAW:
            return draws.evaluate(leaf)[:, None, None]
        if not leaf.level & LATENT:
            return block(leaf)
        if (prior := priors.get(leaf)) is None:  # one of each cell's own
            return np.ones((1, 1, 1))
        if prior.name == terms.roles.indicator:
            return np.full((1, 1, 1), float(r))
        if prior.states:
            return prior.first_state + rng.integers(prior.states, size=_SPREADS.shape).astype(float)
        u, value, _ = unbounded(leaf, prior.bounds)
        evaluate.known[u] = rng.normal(size=_SPREADS.shape) * _SPREADS
        return evaluate(value)

    evaluate = _Strict(lookup, constants=block.constants)
    return evaluate


def _densities(space: Space, block: Block, r: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each log density with its variable's name, as (point, gene)."""
    evaluate, terms = _at_points(space, block, r), space.terms
    for name, density in [*((prior.name, prior.density) for prior in terms.priors), *terms.observed]:
        with np.errstate(all="ignore"):
            values = np.sum(evaluate(density) + np.zeros((len(_SPREADS), block.genes, 1)), -1)
        yield name, values


def not_a_number(space: Space, block: Block) -> tuple[str, int, int] | None:
    """A variable whose log density is NaN at nearly every point, with the state of ``r`` and the block's gene."""
    for r in (1, 0):
        for name, values in _densities(space, block, r):
            if (lost := np.isnan(values).mean(0) > _NEARLY_ALL).any():
                return name, r, int(lost.argmax())
    return None


def without_support(space: Space, block: Block) -> str:
    """The variable that is impossible most often, for genes that have no probability at all."""
    lost = {name: np.mean(~np.isfinite(values)) for name, values in _densities(space, block, 0)}
    return max(lost, key=lost.__getitem__)
