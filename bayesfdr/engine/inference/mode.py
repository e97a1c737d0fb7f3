"""Find the modes of the shared parameters by Newton's method, from dispersed starts."""

from collections.abc import Callable, Sequence

import numpy as np

from bayesfdr.engine.inference.metropolis import Metropolis
from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.integrate.climb import Frames, climb
from bayesfdr.engine.integrate.integrator import Integrator
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.engine.integrate.space import Space
from bayesfdr.errors import ConvergenceError

_GENES = 256  # in a search, or twice as many, where they are cheap
_ROUNDS = 25  # the most times that nodes are laid on one climb
_LOWER = 3.0  # a fall of the log mass that is more than the error of its estimate
_SAME_PEAK = 4  # standard deviations, within which two climbs have met
_NEGLIGIBLE = 12  # a mode with less than exp(-12) of the mass is ignored
_WHOLE_STENCIL = 12  # with more coordinates, the genes' slopes stand in for the mixed differences
# Offsets along one axis, in free coordinates: across a plateau, and in search of a location's other values.
_FAR_SCAN, _NEAR_SCAN = np.arange(-30, 30.5, 0.75), np.arange(-4, 4.5, 0.5)
_FAIR_SHARE = 0.01  # of the posterior, below which a mode gets no mention
_MOST_BUMPS = 2  # of those scans, that are climbed


def sigma_points(modes: Frames, distance: float) -> np.ndarray:
    """Each centre, and points this many sds out along its principal axes."""
    axes, lengths, _ = np.linalg.svd(modes.root.transpose(2, 0, 1))
    steps = (axes * distance * np.minimum(lengths, 1.0)[:, None]).transpose(2, 0, 1)
    return np.concatenate(modes.centre.T + np.concatenate([0 * steps[:1], steps, -steps]))


def _joined(parts: Sequence[Frames]) -> Frames:
    return Frames(*(np.concatenate([getattr(f, a) for f in parts], -1) for a in ("centre", "root", "height")))


def _apart(frames: Frames) -> list[Frames]:
    return [frames.take(np.array([i])) for i in range(len(frames.height))]


def _at(density: Callable[[np.ndarray], np.ndarray], points: np.ndarray) -> np.ndarray:
    """Values (node, item) at points (node, coordinate, item)."""
    return density(points.transpose(0, 2, 1).reshape(-1, points.shape[1])).reshape(len(points), -1)


def _along_axes(density: Posterior, points: np.ndarray) -> np.ndarray:
    """As `_at` for the stencil of `climb`, with the likelihood evaluated along its axes alone.

    Off the axes it is filled in as if the curvatures were correlated as the genes' slopes are.
    """
    _, size, items = points.shape
    prior = _at(lambda flat: density.space.constrain(flat)[1], points)
    exact, genes = density.with_genes(points[: 1 + 2 * size].transpose(0, 2, 1).reshape(-1, size))
    exact, genes = exact.reshape(-1, items), genes.reshape(1 + 2 * size, items, -1)
    own = exact - prior[: len(exact)]
    rises = (own[1:] - own[0]).reshape(size, 2, items)
    slopes = (genes[1::2] - genes[2::2]).swapaxes(0, 1)
    slopes -= slopes.mean(2, keepdims=True)
    slopes *= np.sqrt(np.maximum(-rises.sum(1).T, 0) / (np.vecdot(slopes, slopes) + 1e-300))[..., None]
    i, j = np.triu_indices(size, 1)
    mixed = own[0] + rises[i] + rises[j] - (slopes @ slopes.swapaxes(1, 2))[:, i, j].T[:, None]
    values = np.concatenate([exact, mixed.reshape(-1, items) + prior[len(exact) :]])
    return np.where(np.isfinite(values), values, -np.inf)


def _bound(values: np.ndarray, frames: Frames) -> np.ndarray:
    """The variational lower bound of each frame, E log p + entropy, from the values at its centre and +-1 sd."""
    rises = values[1 : 1 + 2 * len(frames.centre)] - values[0]
    return np.fmax(values[0] + rises.sum(0) / 2 + frames.log_volume, -np.inf)


def _climb(at: Callable[[np.ndarray], np.ndarray], start: Frames, iterations: int) -> Frames:
    """`climb`, but not down a funnel, where the density grows without limit and the mass shrinks.

    The frame with the highest `_bound` on the way is taken, if it beats the last by far.
    """
    best, (highest, last) = _joined([start]), np.full((2, len(start.height)), -np.inf)

    def watched(items: np.ndarray, points: np.ndarray) -> np.ndarray:
        values, size = at(points), points.shape[1]
        here = Frames(points[0], (points[1 : 1 + 2 * size : 2] - points[0]).swapaxes(0, 1), values[0])
        last[items] = bound = _bound(values, here)
        better = np.flatnonzero(bound > highest[items])
        best.put(items[better], here.take(better))
        highest[items[better]] = bound[better]
        return values

    frames = climb(watched, start, iterations, reach=1.0)
    fallen = np.flatnonzero(last < highest - _LOWER)
    frames.put(fallen, best.take(fallen))
    return frames


def polish(density: Callable[[np.ndarray], np.ndarray], start: Frames, iterations: int) -> Frames:
    """Climb from each frame."""
    return _climb(lambda points: _at(density, points), start, iterations)


def finish(density: Callable[[np.ndarray], np.ndarray], modes: Frames) -> Frames:
    """Take the last steps from rough modes, on an accurate density."""
    return polish(density, modes, 12 if len(modes.centre) <= _WHOLE_STENCIL else 2)


def _ascend(density: Posterior, frames: Frames, iterations: int) -> Frames:
    """As `polish`, at a cost that grows only with the number of coordinates, and not with its square."""
    if len(frames.centre) <= _WHOLE_STENCIL:
        return polish(density, frames, iterations)
    masses = np.full(len(frames.height), -np.inf)
    for _ in range(iterations // 4):  # such frames may never settle, so stop when they no longer rise
        frames = _climb(lambda points: _along_axes(density, points), frames, 4)
        if not (frames.log_mass > masses + 1).any():
            break
        masses = frames.log_mass
    return frames


def valley(density: Callable[[np.ndarray], np.ndarray], lower: np.ndarray, higher: np.ndarray) -> bool:
    """Whether the density dips on the straight way up from one peak to another."""
    path = density(np.linspace(lower, higher, 9))
    return bool((np.maximum.accumulate(path) - path)[:-1].max() > 1)


def separate_modes(walkers: Metropolis) -> int:
    """How many of the modes that were found hold a fair share of the draws, and have valleys between them."""
    if walkers.sets or not walkers.laplace or len(walkers.laplace.shares) == 1:
        return 1
    basins = walkers.laplace.by_component(walkers.some(2048)).argmax(0)
    centres = walkers.laplace.centres[np.flatnonzero(np.bincount(basins) > _FAIR_SHARE * len(basins))]
    centres = centres[np.argsort(-walkers.density(centres))]
    return sum(
        all(valley(walkers.density, c, higher) for higher in centres[:i]) for i, c in enumerate(centres)
    )


def _distance(frames: Frames, centre: np.ndarray) -> float:
    return float(np.abs(frames.standardise(centre)).max())


class _Search:
    """Climbs on a rough density, from a sample of the genes."""

    def __init__(self, likelihood: Likelihood, seed: int) -> None:
        self.likelihood, self.seed = likelihood, seed
        self.integrator = Integrator.choose(likelihood)
        self.nested = self.integrator.nested
        self.closed = not (self.nested or likelihood.dimensions)
        self.genes = _GENES if self.nested or likelihood.dimensions > 1 else 2 * _GENES
        self._last: Posterior | None = None

    def near(self, frames: Frames) -> Posterior:
        likelihood = self.likelihood
        if not (self.closed and self._last and self._last.genes == min(self.genes, self._last.count)):
            anchors = likelihood.space.constrain(sigma_points(frames, 2.0))[0]
            self._last = Posterior(self.integrator, anchors, 0, self.seed, self.genes)
        return self._last

    def settle(self, starts: list[Frames], known: Sequence[Frames] = ()) -> list[Frames]:
        """Climb from each start. Give the distinct peaks among those and the known ones, highest first."""
        found = list(known)
        if self.closed and starts:
            found += _apart(_ascend(self.near(starts[0]), _joined(starts), 80))
        else:
            for start in starts:
                found.append(self._follow(start, found))
        peaks: list[Frames] = []
        for frames in sorted(found, key=lambda frames: -frames.height[0]):
            if np.isfinite(frames.height[0]) and all(self._parted(peak, frames) for peak in peaks):
                peaks.append(frames)
        return peaks

    def _follow(self, frames: Frames, known: Sequence[Frames]) -> Frames:
        """Nodes suit only the neighbourhood in which they were laid, so lay them again every few steps.

        A step that loses mass, as fresh nodes give it, went further than the old ones could be trusted.
        """
        limit, last, best, highest = 4.0, np.zeros_like(frames.centre), frames, -np.inf
        axes = np.vstack([np.zeros(len(last)), np.eye(len(last)), -np.eye(len(last))])
        for _ in range(_ROUNDS):
            density = self.near(frames)
            bound = 0 if self.nested else _bound(_at(density, frames.place(axes)), frames)[0]
            if bound < highest - _LOWER * density.share**0.5:
                frames, limit, last = best, np.abs(last).max() / 3, 0 * last
                if limit < 0.2:
                    return polish(self.near(best), best, 1)
                density = self.near(frames)
            elif bound >= highest:
                best, highest = frames, bound
            before, frames = frames.centre, _ascend(density, frames, 4)
            step = frames.centre - before
            limit /= 3 if np.sum(step * last) < -0.5 * np.sum(last**2) else 1  # it swung back
            last = step * min(1, limit / max(np.abs(step).max(), 1e-300))
            frames.centre = before + last
            moved = _distance(frames, before) > 3 and np.abs(last).max() > 0.1
            if not moved or any(_distance(other, frames.centre) < _SAME_PEAK for other in known):
                break
        return frames

    def _parted(self, higher: Frames, lower: Frames) -> bool:
        apart = _distance(higher, lower.centre) >= _SAME_PEAK
        return apart and valley(self.near(higher), lower.centre[:, 0], higher.centre[:, 0])

    def bumps(self, frames: Frames) -> list[Frames]:
        """Starts where the density rises again along an axis.

        A component that fits nothing leaves its parameters on a plateau, and a location may suit other genes. So may a
        scale, which is scanned only in a closed form, since nodes do not reach that far.
        """
        centre, axes = frames.centre[:, 0], np.eye(len(frames.centre))
        loose = np.linalg.norm(frames.root[:, :, 0], axis=1) > 0.7
        scanned = np.flatnonzero(loose | self.closed | (self.likelihood.space.unbounded & (not self.nested)))
        offsets = [_FAR_SCAN if loose[i] else _NEAR_SCAN * max(1, abs(centre[i])) for i in scanned]
        if not offsets:
            return []
        points = np.vstack(
            [centre + np.outer(along, axes[i]) for i, along in zip(scanned, offsets, strict=True)]
        )
        values, along = self.near(frames)(points), np.concatenate(offsets)
        inner = np.r_[False, (along[:-2] < along[1:-1]) & (along[1:-1] < along[2:]), False]
        rises = (values > np.roll(values, 1) + 0.5) & (values >= np.roll(values, -1))
        tops = inner & rises & (abs(along) > 1e-9)
        better = (values == values.max()) & (values > values[along == 0][0] + 2)
        best = sorted(np.flatnonzero(tops | better), key=lambda k: -values[k])[:_MOST_BUMPS]
        return [Frames.around(points[k], 0.05 * axes, 1) for k in best]

    def contenders(self, peaks: list[Frames]) -> list[Frames]:
        """The peaks that might hold some mass, for all that this sample of the genes can tell."""
        peaks = sorted(peaks, key=lambda frames: -frames.log_mass[0])
        if len(peaks) < 2 or self.nested:  # whose heights each have a constant of their own
            return peaks[:1]
        top, *others = ((density := self.near(peak)).with_genes(peak.centre.T)[1][0] for peak in peaks)
        errors = [np.std(top - other) * np.sqrt(density.count * (density.share - 1)) for other in others]
        floors = peaks[0].log_mass[0] - _NEGLIGIBLE - 4 * np.array([0, *errors])
        return [peak for peak, floor in zip(peaks, floors, strict=True) if peak.log_mass[0] > floor]


def _starts(space: Space, seed: int) -> list[Frames]:
    """Narrow frames at the prior's mode, and at two opposite corners about it."""
    guess = Frames.around(np.zeros(space.size), 0.3 * np.eye(space.size), 1)
    guess = polish(lambda points: space.constrain(points)[1], guess, 30)
    spread = np.linalg.norm(guess.root[:, :, 0], axis=1)
    guess.centre[spread > 4] = 0  # a vague prior's mode says nothing
    spread = np.minimum(spread, 1.0)
    offset = spread * np.random.default_rng(seed).choice([-1.0, 1.0], space.size)
    return [
        Frames.around(guess.centre[:, 0] + sign * offset, 0.05 * np.diag(spread), 1) for sign in (0, 1, -1)
    ]


def find_modes(likelihood: Likelihood, seed: int) -> tuple[Frames, int]:
    """Each mode that matters, heaviest first, and the size of the sample of genes from which they were found."""
    search, starts = _Search(likelihood, seed), _starts(likelihood.space, seed)
    peaks = search.settle(starts[:1] if search.nested else starts)
    peaks = search.contenders(search.settle([b for peak in peaks for b in search.bumps(peak)], peaks))
    # Look again with more genes: to choose among peaks, or to spare steps on a density that costs far more.
    count = likelihood.observed.genes
    again = search.nested or count > 8 * search.genes
    while search.genes < count and (again or len(peaks) > 1):
        again, search.genes = False, 8 * search.genes
        peaks = search.contenders(search.settle(peaks))
    if not peaks:
        raise ConvergenceError(
            "The data have no probability under this model at any starting point: some value lies outside the "
            "support of the likelihood, or a prior is improper. Check the scale of the data, and run bf.check."
        )
    return _joined(peaks), min(search.genes, count)
