"""Many short Metropolis chains that move together, for posteriors of many parameters.

Each step evaluates all the walkers in one call. It moves the parameters of every gene set at once, and accepts
each set's move by itself, so the number of sets hardly slows the mixing.
"""

from collections.abc import Callable, Iterator

import numpy as np

from bayesfdr.engine.inference.blockwise import Blocks
from bayesfdr.engine.inference.samplers import CHAINS, Sample
from bayesfdr.progress import Meter

WALKERS = 128
_ACCEPTANCE = 0.35
_WARM_UP, _MOST_WARM_UPS = 4, 40  # the sweeps between refits of the proposals, and the most refits
_RUNS = 5  # each twice as long as the last
_STUCK = 0.3  # the share of the variance within walkers, below which a longer run is no use


class _Swarm:
    """``density`` gives (point, part): a term for each set and one for the rest, or else the whole."""

    def __init__(
        self, density: Callable[[np.ndarray], np.ndarray], sets: list[np.ndarray], points: np.ndarray
    ) -> None:
        self.density, self.points, self.parts = density, points, density(points)
        rest = np.setdiff1d(np.arange(points.shape[1]), np.concatenate([[], *sets]))
        # The kinds of move: of the coordinates that all genes share, and of every set's own.
        groups = {"rest": [rest] if len(rest) else [], "sets": sets}
        self.moves = {kind: Blocks.over(blocks) for kind, blocks in groups.items() if blocks}
        self.sizes = {kind: np.full(len(blocks.index), 0.7) for kind, blocks in self.moves.items()}
        self.refit(points)  # finds the centre,
        self.refit(points)  # and then the spread about it

    def refit(self, points: np.ndarray) -> None:
        for kind, blocks in self.moves.items():
            weights = np.full((len(points), len(blocks.index)), 1 / len(points))
            self.moves[kind] = blocks.fitted(blocks.take(points), weights)

    def gather(self, rng: np.random.Generator) -> None:
        """Move walkers that lag far below the others onto some of those. This is for the warm-up alone."""
        heights = self.parts.sum(1)
        lagging = ~(heights >= np.median(heights) - 8 - 3 * self.points.shape[1] ** 0.5)
        leaders = rng.choice(np.flatnonzero(~lagging), lagging.sum())
        self.points[lagging], self.parts[lagging] = self.points[leaders], self.parts[leaders]

    def _move(self, kind: str, rng: np.random.Generator) -> np.ndarray:
        """Step every walker, and give each block's acceptance rate."""
        blocks = self.moves[kind]
        old = blocks.take(self.points)
        new = blocks.step(old, self.sizes[kind], rng)
        parts = self.density(blocks.put(self.points, new))
        gain = (parts - self.parts)[:, :-1] if kind == "sets" else (parts.sum(1) - self.parts.sum(1))[:, None]
        gain = gain + blocks.log_density(old) - blocks.log_density(new)
        accepted = gain > -rng.standard_exponential(gain.shape)
        self.points = blocks.put(self.points, np.where(accepted[..., None], new, old))
        self.parts = np.where(
            np.pad(accepted, [(0, 0), (0, 1)]) if kind == "sets" else accepted, parts, self.parts
        )
        return accepted.mean(0)

    def run(self, sweeps: int, rng: np.random.Generator, tune: bool = False) -> np.ndarray:
        """The points after each sweep, with their log density last: (walker, sweep, coordinate + 1)."""
        history = []
        for _ in range(sweeps):
            for kind in self.moves:
                rate = self._move(kind, rng)
                if tune:
                    self.sizes[kind] = np.minimum(self.sizes[kind] * np.exp(1.5 * (rate - _ACCEPTANCE)), 1)
            history.append(np.column_stack([self.points, self.parts.sum(1)]))
        return np.stack(history, 1)


def walkers(
    density: Callable[[np.ndarray], np.ndarray],
    sets: list[np.ndarray],
    starts: np.ndarray,
    wanted: float,
    rng: np.random.Generator,
    meter: Meter,
) -> Iterator[Sample]:
    """Yield ever longer runs. A chain is a quarter of the walkers, one after another."""
    swarm, sweeps = _Swarm(density, sets, starts), int(np.ceil(2 * CHAINS * wanted / WALKERS))
    before, settled = None, 0
    for _ in range(_MOST_WARM_UPS):
        meter.expect(WALKERS * len(swarm.moves) * (_WARM_UP + sweeps))
        history = swarm.run(_WARM_UP, rng, tune=True)
        swarm.gather(rng)
        swarm.refit(swarm.points)
        if before is not None:  # go on until the walkers stop drifting
            drift = history[:, -1] - before
            still = np.all(np.abs(drift.mean(0)) <= 4 * drift.std(0) / WALKERS**0.5)
            settled = settled + 1 if still else 0
        if settled == 2:
            break
        before = history[:, -1]
    for attempt in range(_RUNS):
        meter.expect(WALKERS * len(swarm.moves) * (sweeps << attempt))
        history = swarm.run(sweeps << attempt, rng)
        chains = history.reshape(CHAINS, -1, history.shape[-1])
        yield Sample("parallel Metropolis", chains[..., :-1], {"lp": chains[..., -1]})
        if attempt and (history.var(1).mean(0) < _STUCK * history.var((0, 1))).any():
            return
        swarm.refit(history[..., :-1].reshape(-1, starts.shape[1]))
        swarm.run(_WARM_UP, rng, tune=True)
