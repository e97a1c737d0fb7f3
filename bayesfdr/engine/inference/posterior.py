"""The collapsed posterior of the shared parameters, as a function of their free coordinates."""

import numpy as np

from bayesfdr.cores import in_parallel, slices
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.engine.integrate.rules import GRID_DIMENSIONS

_DRAWS_AT_ONCE = 192  # keeps a piece's (draw, gene) arrays to a few megabytes
_EXTREME = 12.0  # in free coordinates; a point further out is checked for lost digits


def _piece_size(likelihood: Likelihood, genes: int) -> int:
    """The genes that a thread takes at a time. Larger pieces spend less of their time holding the GIL."""
    if likelihood.nested:
        return 256
    if likelihood.plan.dimensions > GRID_DIMENSIONS:
        return int(np.clip(genes // 2, 128, 512))
    if likelihood.plan.dimensions > 1:
        return 1024
    return 4096 if genes > 16_384 else 2048


class Posterior:
    """The log density at points (draw, coordinate), accurate near ``anchors``.

    With ``most`` it reads only that many genes, each standing for several, which is enough to find the mode.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        anchors: Draws,
        effort: int,
        seed: int,
        most: int | None = None,
    ) -> None:
        self.space = likelihood.space
        count = likelihood.observed.genes
        used = min(count, most or count)
        parts: list[slice] | list[np.ndarray] = slices(used, _piece_size(likelihood, used))
        if used < count:
            parts = [spaced(count, used)[part] for part in parts]
        self.share = count / used
        self.parts = in_parallel(
            lambda i: likelihood.near(parts[i], anchors, effort, np.random.default_rng([seed, i])),
            range(len(parts)),
        )

    def _batches(self, draws: Draws) -> list[Draws]:
        parts = slices(len(draws), _DRAWS_AT_ONCE)
        return [draws] if len(parts) == 1 else [draws[part] for part in parts]

    def by_gene(self, draws: Draws) -> np.ndarray:
        """Each gene's log likelihood, as (draw, gene)."""
        batches = self._batches(draws)
        return np.concatenate(
            in_parallel(lambda part: np.concatenate([part(b) for b in batches]), self.parts), 1
        )

    def log_likelihood(self, draws: Draws) -> np.ndarray:
        batches = self._batches(draws)
        sums = in_parallel(lambda part: np.concatenate([part(batch).sum(1) for batch in batches]), self.parts)
        return self.share * np.sum(sums, 0)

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
        # Where a scale is absurdly small, closed forms cancel away all their digits and can fake a peak. A true
        # value does not move when its point barely does.
        extreme = valid[np.abs(points[valid]).max(1, initial=0) > _EXTREME]
        if len(extreme):
            nudged, log_prior = self.space.constrain(points[extreme] * (1 + 1e-11))
            moved = np.abs(log_prior + self.log_likelihood(nudged) - density[extreme])
            density[extreme[~(moved < 0.5)]] = -np.inf
        # A gene with no mass at all comes out of the kernels as a huge negative number.
        return np.where(np.abs(density) < 1e200, density, -np.inf)
