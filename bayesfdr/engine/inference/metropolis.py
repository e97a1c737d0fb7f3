r"""Adaptive Metropolis-Hastings, with many walkers that step together.

A walker proposes either an independent draw from a mixture :math:`q`, or a Crank-Nicolson step that is reversible
under :math:`q`. Both are accepted with probability

.. math:: \min(1, \pi(x') q(x) / \pi(x) q(x'))

so the error of :math:`q` sets the efficiency, and the dimension does not. Independent draws cross between modes,
and short steps follow funnels and ridges. :math:`q` is refitted to the walkers' past at ever longer intervals.
Parameters that belong to sets of genes move in a second Gibbs step, all sets at once, each accepted by itself.
"""

import math

import numpy as np

from bayesfdr.engine.inference.blockwise import Blocks
from bayesfdr.engine.inference.pilot import LogDensity, explore
from bayesfdr.engine.inference.proposal import Proposal
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.progress import Meter

CHAINS, WALKERS = 4, 128  # a reported chain is a quarter of the walkers, one after another
KEPT = 0.8  # the last share of the steps, which give the draws
_ACCEPTANCE = 0.3  # to which the length of a step is tuned
_ENOUGH = 0.5  # an acceptance rate of independent draws, at which short steps add little
_MOST_AHEAD = 24  # steps whose independent draws are evaluated in one call
_FIRST_STEPS, _MOST_WARM_UPS = 6, 30
_MOST_FITTED = 4096  # draws


class Metropolis:
    """``density`` gives a value for each point or, with ``sets``, a term for each set and one for the rest.

    ``proposal`` is for the coordinates that belong to no set, and has a component at each of their modes.
    """

    def __init__(
        self,
        density: LogDensity,
        proposal: Proposal | None,
        rng: np.random.Generator,
        sets: Blocks | None = None,
        starts: np.ndarray | None = None,
    ) -> None:
        self.proposal, self.laplace, self.sets, self.rng = proposal, proposal, sets, rng
        self.points = np.empty((0, 0)) if starts is None else starts
        self.step, self.set_steps = 0.7, np.full(len(sets.index) if sets else 0, 0.7)
        self.acceptance, self._owed = _ENOUGH, 0.0  # of independent draws; and the short steps that are due
        self._wide: Proposal | None = None
        self.restart(density)

    def restart(self, density: LogDensity, afresh: bool = True) -> None:
        """Forget the draws so far, and go on under this density: ``afresh``, or from where the walkers are."""
        self.density, self.steps, self._stride = density, 0, 1
        self._history: list[np.ndarray] = []
        if afresh and self.proposal and self.laplace and not self.sets:
            self.pilot = explore(density, self.proposal, self.laplace.centres, self.rng)
            self.proposal, self._wide = self.pilot.proposal, self.pilot.wide
            self.points = self.pilot.resample(WALKERS, self.rng)
        self.common = np.setdiff1d(np.arange(self.points.shape[1]), self.sets.index if self.sets else [])
        self._terms = self._evaluate(self.points)
        for _ in range(_MOST_WARM_UPS if self.sets else 0):  # these walkers come from the prior
            self.advance(_FIRST_STEPS, Meter(""))
            drifting = self.drifting
            self.adapt()
            self.steps, self._history = 0, []
            if not drifting:
                break

    def advance(self, steps: int, meter: Meter, most_kept: int = 64) -> None:
        """Step every walker. The record is thinned once it holds twice ``most_kept`` steps."""
        self._ready: list[tuple[np.ndarray, np.ndarray]] = []
        for left in range(steps, 0, -1):
            self.steps += 1
            gain = (
                1.5 / self.steps**0.5
            )  # adaptation that diminishes keeps the target (Roberts & Rosenthal 2007)
            if self.proposal:
                self._move_common(self.proposal, gain, left)
            if self.sets:
                self._move_sets(self.sets, gain)
            if self.steps % self._stride == 0:
                self._history.append(np.column_stack([self.points, self._terms.sum(1)]))
            if len(self._history) >= 4 * most_kept:
                self._history, self._stride = self._history[1::2], 2 * self._stride
            meter.advance()

    @property
    def draws(self) -> np.ndarray:
        """As (walker, step, coordinate), with the log density as a last coordinate."""
        return np.stack(self._history[-round(KEPT * len(self._history)) :], 1)

    def some(self, count: int) -> np.ndarray:
        """Draws from many walkers, as (draw, coordinate)."""
        points = np.concatenate(self.draws)[:, :-1]
        return points[spaced(len(points), count)]

    @property
    def importance_draws(self) -> tuple[np.ndarray, np.ndarray]:
        """Points, and the log density from which they were drawn: the pilot's, until the walkers have their own."""
        if not self.steps:
            return self.pilot.points, self.pilot.log_proposal
        draws = np.concatenate(self.draws)
        return draws[spaced(len(draws), 1024), :-1], draws[spaced(len(draws), 1024), -1]

    @property
    def drifting(self) -> bool:
        """Whether the walkers still move or spread out together, by a paired z test as in Geweke (1992).

        R-hat cannot see that, as each of its chains holds the early and the late steps of many walkers.
        """
        draws = self.draws
        values = np.concatenate([draws, np.abs(draws - draws.mean((0, 1)))], 2)
        early, late = (half.mean(1) for half in np.array_split(values, 2, 1))
        limit = 1 + np.sqrt(2 * np.log(2 * values.shape[2]))  # beyond the largest z that chance gives
        return bool((np.abs((late - early).mean(0)) > limit * (late - early).std(0) / WALKERS**0.5).any())

    def adapt(self) -> None:
        """Refit the proposals, after moving walkers that lag far below the others onto some of those."""
        heights, draws = self._terms.sum(1), self.draws[..., :-1]
        lagging = ~(heights >= np.median(heights) - 12 - 4 * self.points.shape[1] ** 0.5)
        leaders = self.rng.choice(np.flatnonzero(~lagging), lagging.sum())
        self.points[lagging], self._terms[lagging] = self.points[leaders], self._terms[leaders]
        draws = draws[~lagging][:, spaced(draws.shape[1], _MOST_FITTED // WALKERS)]
        if self.proposal and self.laplace:
            own = draws[..., self.common]
            points = np.concatenate(own)
            # The effective size of an AR(1) process, whose autocorrelation follows from the mean squared jump.
            jump = min(np.mean(np.diff(own, axis=1) ** 2 / (points.var(0) + 1e-300)), 2)
            effective = len(own) * (1 + (own.shape[1] - 1) * jump / (4 - jump))
            self.proposal = self.proposal.refitted(
                points,
                np.full(len(points), 1 / len(points)),
                effective,
                self.laplace.centres,
                self._wide,
                self.rng,
            )
        if self.sets:
            values = self.sets.take(np.concatenate(draws))
            self.sets = self.sets.fitted(values, np.full(values.shape[:2], 1 / len(values)))

    def _evaluate(self, points: np.ndarray) -> np.ndarray:
        return self.density(points).reshape(len(points), -1)

    def _accepted(self, log_ratio: np.ndarray) -> np.ndarray:
        return log_ratio > -self.rng.standard_exponential(log_ratio.shape)

    def _move_common(self, proposal: Proposal, gain: float, left: int) -> None:
        """Short steps are taken as often as independent draws fail."""
        old, share = self.points[:, self.common], np.clip(1 - self.acceptance / _ENOUGH, 0.1, 0.8)
        self._owed += share
        if local := self._owed >= 1:
            self._owed -= 1
            self._ready.append(self._proposed(proposal.step(old, np.array(self.step), self.rng))[0])
        elif (
            not self._ready
        ):  # independent draws need not wait for the walkers, so many steps are evaluated at once
            steps = 1 if self.sets else min(math.ceil((1 - share) * left), _MOST_AHEAD)
            self._ready = self._proposed(proposal.sample(steps * WALKERS, self.rng))
        points, terms = self._ready.pop()
        before, after = proposal.log_density(np.vstack([old, points[:, self.common]])).reshape(2, -1)
        accepted = self._accepted(terms.sum(1) - self._terms.sum(1) + before - after)
        self.points[accepted], self._terms[accepted] = points[accepted], terms[accepted]
        if local:
            self.step = min(self.step * np.exp(gain * (accepted.mean() - _ACCEPTANCE)), 0.95)
        else:
            self.acceptance += min(gain, 1) / 2 * (accepted.mean() - self.acceptance)

    def _proposed(self, values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each step, the walkers' points with these values of the common coordinates, and their density."""
        points = np.tile(self.points, (steps := len(values) // WALKERS, 1))
        points[:, self.common] = values
        return list(zip(np.split(points, steps), np.split(self._evaluate(points), steps), strict=True))

    def _move_sets(self, sets: Blocks, gain: float) -> None:
        old = sets.take(self.points)
        new = sets.step(old, self.set_steps, self.rng)
        terms = self._evaluate(sets.put(self.points, new))
        accepted = self._accepted(
            (terms - self._terms)[:, :-1] + sets.log_density(old) - sets.log_density(new)
        )
        self.points = sets.put(self.points, np.where(accepted[..., None], new, old))
        self._terms[:, :-1][accepted] = terms[:, :-1][accepted]
        self.set_steps = np.minimum(self.set_steps * np.exp(gain * (accepted.mean(0) - _ACCEPTANCE)), 1)
