"""Samplers of a density in a few dimensions. Each yields ever longer chains until its caller is content."""

import contextvars
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayesfdr.engine.inference.convergence import diagnostics
from bayesfdr.engine.inference.mode import WHOLE_STENCIL, finish, valley
from bayesfdr.engine.inference.proposal import Proposal, effective_size
from bayesfdr.engine.integrate.climb import Frames
from bayesfdr.errors import ConvergenceError
from bayesfdr.progress import Meter

type LogDensity = Callable[[np.ndarray], np.ndarray]

CHAINS = 4
_PILOT = 200, 2400  # the fewest and the most draws in a round of adaptation
_MOST_ROUNDS = 6  # of adaptation
_EFFICIENT, _HOPELESS = 0.35, 0.03  # the effective shares of a round's draws at which adaptation stops
_POWERS = 0.4, 0.4, 0.7  # of the density, in the rounds that explore it
_CLIMBS = 4  # in each of those rounds
_FAIR_SHARE = 0.01  # of the posterior, below which a mode gets no chain and no mention
_RESTARTS = 4  # of Metropolis chains, each twice as long as the last
_TUNING, _LEAPS = 300, 6  # of NUTS: the draws that tune a chain, and the gradients that a draw usually takes
_STUCK = 0.1  # an acceptance rate below which another sampler does better


@dataclass
class Sample:
    """Points (chain, draw, coordinate), and statistics (chain, draw)."""

    sampler: str
    points: np.ndarray
    stats: dict[str, np.ndarray]


def _around(modes: Frames) -> list[Proposal]:
    return [
        Proposal.around(*mode) for mode in zip(modes.centre.T, modes.root.transpose(2, 0, 1), strict=True)
    ]


class Pilot:
    """Importance draws around some modes, and the proposal that they suggest."""

    def __init__(self, modes: Frames) -> None:
        self.modes = _around(modes)
        self.proposal = Proposal.mixed(self.modes, softmax(modes.log_mass))
        self.used: list[tuple[Proposal, int]] = []
        self.batches: list[tuple[np.ndarray, np.ndarray]] = []
        self.efficiency = 1.0  # the effective share of the last round of adaptation

    def basins(self, points: np.ndarray) -> np.ndarray:
        """The mode to which each point belongs."""
        return np.argmax([mode.log_density(points) for mode in self.modes], 0)

    def peaks(self, density: LogDensity, points: np.ndarray) -> int:
        """How many modes hold a fair share of some draws, and have valleys between them."""
        held = np.flatnonzero(np.bincount(self.basins(points)) > _FAIR_SHARE * len(points))
        centres = np.array([self.modes[mode].centres[0] for mode in held])
        centres = centres[np.argsort(-density(centres))] if len(held) > 1 else centres
        return sum(
            all(valley(density, centre, higher) for higher in centres[:i]) for i, centre in enumerate(centres)
        )

    def draw(self, density: LogDensity, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Points from the proposal, their log density, and their log importance weights."""
        points = self.proposal.sample(count, rng)
        self.used.append((self.proposal, count))
        self.batches.append((points, values := density(points)))
        return points, values, values - self.proposal.log_density(points)

    def weighted(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All draws so far, weighted against the mixture of the proposals that made them."""
        points, values = map(np.concatenate, zip(*self.batches, strict=True))
        made = np.logaddexp.reduce(
            [np.log(count) + proposal.log_density(points) for proposal, count in self.used]
        )
        return points, values, values - made

    def resample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Roughly, draws from the density."""
        points, _, log_weight = self.weighted()
        return points[rng.choice(len(points), count, p=softmax(log_weight))]

    def dispersed(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Starts and their values, from each mode in turn. Chains that cannot cross between modes then disagree."""
        points, values, log_weight = self.weighted()
        basins, whole = self.basins(points), np.logaddexp.reduce(log_weight)
        members = [np.flatnonzero(basins == mode) for mode in range(len(self.modes))]
        members = [m for m in members if np.logaddexp.reduce(log_weight[m]) > whole + np.log(_FAIR_SHARE)]
        index = [rng.choice(m, count, p=softmax(log_weight[m])) for m in members]
        chosen = np.array(index)[np.arange(count) % len(members), np.arange(count)]
        return points[chosen], values[chosen]

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The proposal's mean, and a root of its covariance, were its components normal."""
        shares, centres, roots = self.proposal.shares, self.proposal.centres, self.proposal.roots
        apart = centres - shares @ centres
        covariances = roots @ roots.swapaxes(1, 2) + apart[:, :, None] * apart[:, None]
        return shares @ centres, np.linalg.cholesky(np.tensordot(shares, covariances, 1))

    def fitted(self, rng: np.random.Generator, power: float = 1.0) -> Proposal:
        """A proposal for a power of the density. Each mode is fitted to its own draws, which also weigh it."""
        points, values, log_weight = self.weighted()
        log_weight = log_weight + (power - 1) * np.maximum(values, -1e300)
        basins, parts = self.basins(points), []
        for number, mode in enumerate(self.modes):
            own = (basins == number) & np.isfinite(log_weight)
            enough = own.sum() > 4 * points.shape[1]
            parts.append(Proposal.fitted(points[own], log_weight[own], rng) if enough else mode)
        return Proposal.mixed(parts, np.bincount(basins, softmax(log_weight), len(parts)))

    def explore(self, density: LogDensity, rng: np.random.Generator) -> None:
        """Follow a flattened density, to find the funnels and shoulders that the proposal has missed.

        A draw of great weight may lie near a peak that the search missed, so climb from the heaviest.
        """
        for power in _POWERS:
            points, _, log_weight = self.weighted()
            starts = Frames.around(points[0], 0.3 * self.modes[0].roots[0], _CLIMBS)
            starts.centre = points[np.argsort(-log_weight)[:_CLIMBS]].T.copy()
            for peak in _around(finish(density, starts)) if points.shape[1] <= WHOLE_STENCIL else ():
                if all(max(mode.distance(peak), peak.distance(mode)) > 3 for mode in self.modes):
                    self.modes.append(peak)
            self.proposal = self.fitted(rng, power)
            self.draw(density, _PILOT[1], rng)
        self.proposal = Proposal.mixed([self.fitted(rng), self.proposal], np.array([0.7, 0.3]))

    def adapt(self, density: LogDensity, rng: np.random.Generator) -> None:
        """Draw and refit until the proposal suits the density, or plainly never will."""
        count = int(np.clip(60 * self.proposal.centres.shape[1], *_PILOT))
        for attempt in range(_MOST_ROUNDS):
            *_, log_weight = self.draw(density, count, rng)
            self.proposal = self.fitted(rng)
            self.efficiency = effective_size(log_weight) / count
            if self.efficiency > _EFFICIENT or (attempt and self.efficiency < _HOPELESS):
                break


def metropolis(
    density: LogDensity, pilot: Pilot, wanted: float, rng: np.random.Generator
) -> Iterator[Sample]:
    """Independence Metropolis. Proposals do not depend on the state, so a whole run is evaluated at once.

    Chains that are slow to converge start again, longer, from a proposal that has explored further.
    """
    for attempt in range(_RESTARTS if pilot.efficiency > _HOPELESS else 0):
        if attempt:
            pilot.explore(density, rng)
        state, value = pilot.dispersed(CHAINS, rng)
        batches: list[tuple[np.ndarray, ...]] = [
            (state[None], value[None], (value - pilot.proposal.log_density(state))[None])
        ]
        thresholds = np.empty((0, CHAINS))
        for share in (1.5, 1):
            length = int(share * wanted * 2**attempt)
            drawn = pilot.draw(density, length * CHAINS, rng)
            batches.append(tuple(a.reshape(length, CHAINS, *a.shape[1:]) for a in drawn))
            thresholds = np.concatenate([thresholds, rng.standard_exponential((length, CHAINS))])
            points, values, log_weight = map(np.concatenate, zip(*batches, strict=True))
            visited = np.array(
                [_visit(w.tolist(), u.tolist()) for w, u in zip(log_weight.T, thresholds.T, strict=True)]
            )
            accepted = visited == np.arange(1, len(thresholds) + 1)
            index = visited, np.arange(CHAINS)[:, None]
            yield Sample(
                "independence Metropolis", points[index], {"lp": values[index], "accepted": accepted}
            )
            if accepted.mean() < _STUCK:
                return


def _visit(log_weight: list[float], thresholds: list[float]) -> list[int]:
    """The proposal at which one chain stands after each step. Thresholds are standard exponential variates."""
    at, visited = 0, []
    for step, threshold in enumerate(thresholds, 1):
        at = step if log_weight[step] > log_weight[at] - threshold else at
        visited.append(at)
    return visited


def nuts(
    density: LogDensity, pilot: Pilot, wanted: float, rng: np.random.Generator, meter: Meter
) -> Iterator[Sample]:
    """NUTS by nutpie, in the pilot's whitened coordinates, with gradients by central differences."""
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    starts, _ = pilot.dispersed(200, rng)
    centre, root = pilot.moments()
    size, step = len(centre), 1e-3
    stencil = step * np.concatenate([np.zeros((1, size)), np.eye(size), -np.eye(size)])

    # nutpie calls from threads of its own, which would know neither the caller's workers nor its NumPy settings.
    context = contextvars.copy_context()

    def differences(z: np.ndarray) -> tuple[float, np.ndarray]:
        values = density(centre + (z + stencil) @ root.T)
        return float(values[0]), (values[1 : size + 1] - values[size + 1 :]) / (2 * step)

    def with_gradient(z: np.ndarray) -> tuple[float, np.ndarray]:
        return context.copy().run(differences, z)

    model = from_pyfunc(
        size,
        lambda: with_gradient,
        lambda *_: lambda z: {"z": z.copy()},
        [np.dtype(float)],
        [(size,)],
        ["z"],
        make_initial_point_fn=lambda seed: np.linalg.solve(root, starts[seed % len(starts)] - centre),
    )
    for draws, accept in ((1.25 * wanted, 0.8), (5 * wanted, 0.95)):
        seed = int(rng.integers(2**31))
        meter.expect(CHAINS * (_TUNING + draws) * _LEAPS * len(stencil))
        options = {"chains": CHAINS, "cores": 1, "tune": _TUNING, "maxdepth": 6, "progress_bar": False}
        try:
            # Left to wait by itself, nutpie would swallow Ctrl-C and return the draws so far.
            running = nutpie.sample(
                model, draws=int(draws), seed=seed, target_accept=accept, blocking=False, **options
            )
            try:
                trace = running.wait()
            except KeyboardInterrupt:
                running.cancel()
                raise
        except RuntimeError as error:
            raise ConvergenceError(
                f"NUTS could not sample the shared parameters ({str(error).splitlines()[0]}). Their posterior "
                "may be improper: give each a proper prior."
            ) from error
        stats = {"lp": trace.sample_stats["logp"].values, "diverging": trace.sample_stats["diverging"].values}
        yield Sample("NUTS", centre + trace.posterior["z"].values @ root.T, stats)
        if diagnostics(np.moveaxis(trace.posterior["z"].values, 2, 0))[0].max() > 1.1:
            return  # so far off that a longer run would only keep the user waiting
