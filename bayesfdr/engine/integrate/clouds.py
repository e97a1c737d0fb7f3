"""Weighted points that stand for the posterior of each gene's latents."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayesfdr.engine.compile.kernel import Density, Draws
from bayesfdr.engine.graph.plan import Integrand
from bayesfdr.engine.integrate import nested
from bayesfdr.engine.integrate.blocks import Block
from bayesfdr.engine.integrate.cells import cells
from bayesfdr.engine.integrate.integrator import Integrator, Masses
from bayesfdr.engine.integrate.peaks import locate
from bayesfdr.engine.integrate.quadrature import patches
from bayesfdr.engine.integrate.rules import Rule


@dataclass(frozen=True)
class Cloud:
    """The points of some genes of a block in one branch, at some draws."""

    branch: int
    draws: np.ndarray
    genes: np.ndarray
    density: Density
    nodes: np.ndarray
    log_weight: np.ndarray


class Clouds:
    """Lays points on an integrand of each branch, around the peaks that ``masses`` found if those suit.

    The ``integrands`` are the branches' ``conditional`` ones, unless others are given.
    """

    def __init__(
        self,
        integrator: Integrator,
        block: Block,
        draws: Draws,
        masses: Masses,
        rng: np.random.Generator,
        integrands: Sequence[Integrand] = (),
    ) -> None:
        self.integrands = integrands or [branch.conditional for branch in integrator.likelihood.plan.branches]
        self.integrator, self.block, self.draws, self.rng = integrator, block, draws, rng
        self.peaks = {i.density.kernel: [laid[:2] for laid in i.laid] for i in masses.integrals}

    @functools.cached_property
    def _densities(self) -> list[Density]:
        return self.integrator.likelihood.densities(self.block, self.integrands)

    @functools.cached_property
    def _chains(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return nested.points(self._densities, self.draws, 1, self.rng)

    def __call__(self, rules: dict[int, Rule], genes: np.ndarray) -> Iterator[Cloud]:
        """The clouds of these genes, in each branch that has a rule."""
        every = np.arange(len(self.draws))
        for b, rule in rules.items():
            density = self._densities[b]
            if self.integrator.nested:
                yield Cloud(b, every, genes, density.take(genes), *(a[..., genes] for a in self._chains[b]))
            elif not density.kernel.dimensions:
                nodes = np.empty((len(rule.nodes), 0, len(genes)))
                yield Cloud(b, every, genes, density.take(genes), nodes, nodes.sum(1))
            else:
                if density.kernel not in self.peaks:
                    found = cells(self.draws, density.kernel)
                    self.peaks[density.kernel] = [(cell, locate(density, cell.central)) for cell in found]
                for cell, peaks in self.peaks[density.kernel]:
                    for part, nodes, log_weight in patches(peaks, [rule], genes):
                        yield Cloud(b, cell.index, part, density.take(part), nodes, log_weight)
