"""The collapsed posterior of the shared parameters, as a function of their free coordinates."""

from collections.abc import Callable

import numpy as np

from bayesfdr.cores import in_parallel, slices
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.integrator import Integrator, Local
from bayesfdr.engine.integrate.quadrature import Quadrature
from bayesfdr.progress import Meter

_DRAWS_AT_ONCE = 400_000  # times the genes of a piece; keeps its arrays to a few megabytes
_UNRESOLVED = 0.05  # the share of the genes on which quadrature may fail
_EXTREME = 12.0  # in free coordinates; a point further out is checked for lost digits


def _piece_size(integrator: Integrator, genes: int) -> int:
    """The genes that a thread takes at a time. Larger pieces spend less of their time holding the GIL."""
    if integrator.nested:
        return 256
    if integrator.likelihood.dimensions > 1:
        return min(max(genes // 2, 128), integrator.most_items // 2)
    return min(4096 if genes > 16_384 else 2048, integrator.most_rows)


class Posterior:
    """The log density at points (draw, coordinate), accurate near ``anchors``.

    With ``most`` it reads only that many genes, each standing for several, which is enough to find the mode.
    """

    def __init__(
        self,
        integrator: Integrator,
        anchors: Draws,
        effort: int,
        seed: int,
        most: int | None = None,
    ) -> None:
        self.integrator, self.space = integrator, integrator.likelihood.space
        self.anchors, self.effort, self.seed = anchors, effort, seed
        self.count = count = integrator.likelihood.observed.genes
        self.genes = used = min(count, most or count)
        parts: list[slice] | list[np.ndarray] = slices(used, _piece_size(integrator, used))
        if used < count:
            parts = [spaced(count, used)[part] for part in parts]
        self.share = count / used
        self.parts = in_parallel(
            lambda i: integrator.near(parts[i], anchors, effort, np.random.default_rng([seed, i])),
            range(len(parts)),
        )

    @property
    def has_seams(self) -> bool:
        """Whether draws take different nodes, so that the density has small steps."""
        branches = (branch for part in self.parts for branch in part.branches)
        return any(isinstance(branch, Quadrature) and len(branch.laid) > 1 for branch in branches)

    @property
    def unresolved(self) -> bool:
        """Whether quadrature has failed on so many genes that their sum cannot be trusted."""
        return sum(part.unresolved for part in self.parts) > _UNRESOLVED * self.count

    def around(self, points: np.ndarray) -> "Posterior":
        """The same density, with its nodes laid afresh for these anchors."""
        return Posterior(self.integrator, self.space.constrain(points)[0], self.effort, self.seed)

    def of(self, genes: np.ndarray, effort: int) -> Local:
        """Some genes alone. At effort 0 their nodes never move, so that each is a smooth function of the draws."""
        return self.integrator.near(genes, self.anchors, effort, np.random.default_rng(self.seed))

    def _each(self, draws: Draws, reduce: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
        """For each piece of the genes, a function of its log likelihoods as (draw, gene)."""
        cuts = slices(len(draws), _DRAWS_AT_ONCE * len(self.parts) // self.genes)
        batches = [draws] if len(cuts) == 1 else [draws[cut] for cut in cuts]
        meter = Meter("Evaluating each gene's likelihood", len(draws) * self.genes)

        def run(part: Local, batch: Draws) -> np.ndarray:
            values = part(batch)
            meter.advance(values.size)
            return reduce(values)

        return in_parallel(lambda part: np.concatenate([run(part, batch) for batch in batches]), self.parts)

    def by_gene(self, draws: Draws) -> np.ndarray:
        """Each gene's log likelihood, as (draw, gene)."""
        return np.concatenate(self._each(draws, np.asarray), 1)

    def log_likelihood(self, draws: Draws) -> np.ndarray:
        return self.share * np.sum(self._each(draws, lambda values: values.sum(1)), 0)

    def nested_error(self, draws: Draws) -> float:
        """How far the Monte Carlo error of nested chains shifts each parameter, in posterior sds.

        That is the sd over posterior draws of the error in the log likelihood, to which genes add independently.
        """
        variances = in_parallel(lambda part: (part(draws) - part(draws, half=True)).var(0).sum(), self.parts)
        return float(np.sqrt(sum(variances) / self.space.size))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        draws, density = self.space.constrain(points)
        valid = np.flatnonzero(density > -np.inf)
        if len(valid):
            density[valid] += self.log_likelihood(draws if len(valid) == len(draws) else draws[valid])
        return self._trusted(points, density)

    def with_genes(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The density, and `by_gene`."""
        draws, log_prior = self.space.constrain(points)
        by_gene = self.by_gene(draws)
        return self._trusted(points, log_prior + self.share * by_gene.sum(1)), by_gene

    def _trusted(self, points: np.ndarray, density: np.ndarray) -> np.ndarray:
        # Where a scale is absurdly small, closed forms cancel away all their digits and can fake a peak. A true
        # value does not move when its point barely does.
        extreme = np.flatnonzero((density > -np.inf) & (np.abs(points).max(1, initial=0) > _EXTREME))
        if len(extreme):
            nudged, log_prior = self.space.constrain(points[extreme] * (1 + 1e-11))
            moved = np.abs(log_prior + self.log_likelihood(nudged) - density[extreme])
            density[extreme[~(moved < 0.5)]] = -np.inf
        # A gene with no mass at all comes out of the kernels as a huge negative number.
        return np.where(np.abs(density) < 1e200, density, -np.inf)
