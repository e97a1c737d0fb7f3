"""Find the mode of the shared parameters, from several starts."""

from collections.abc import Callable, Sequence

import numpy as np

from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.integrate.climb import Frames, climb
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.engine.integrate.space import Space
from bayesfdr.errors import ConvergenceError

SEARCH_GENES = 256  # or twice as many, where they are cheap
_ROUNDS = 25  # the most times that nodes are laid on one climb
_SAME_PEAK = 8  # standard deviations, within which two climbs have met
_SCAN = np.arange(-30, 30.5, 0.75)  # offsets along a plateau, in free coordinates


def sigma_points(centre: np.ndarray, root: np.ndarray, distance: float, most: float = np.inf) -> np.ndarray:
    """The centre, and points this many sds out along each principal axis, but no further than ``most``."""
    axes, lengths, _ = np.linalg.svd(root)
    steps = (axes * np.minimum(distance * np.minimum(lengths, 1.0), most)).T
    return centre + np.concatenate([np.zeros((1, len(centre))), steps, -steps])


def _climb(density: Callable[[np.ndarray], np.ndarray], start: Frames, iterations: int) -> Frames:
    def at(_: np.ndarray, points: np.ndarray) -> np.ndarray:
        return density(points.transpose(0, 2, 1).reshape(-1, points.shape[1])).reshape(len(points), -1)

    return climb(at, start, iterations, reach=1.0)


def _distance(frames: Frames, centre: np.ndarray) -> float:
    return float(np.abs(frames.standardise(centre)).max())


def polish(density: Posterior, centre: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finish the climb on the accurate density."""
    frames = _climb(density, Frames.around(centre, root, 1), 12)
    return frames.centre[:, 0], frames.root[:, :, 0]


class _Search:
    """Climbs on a rough density, from a sample of the genes."""

    def __init__(self, likelihood: Likelihood, seed: int) -> None:
        self.likelihood, self.seed = likelihood, seed
        self.few = SEARCH_GENES if likelihood.nested or likelihood.plan.dimensions > 1 else 2 * SEARCH_GENES

    def near(self, frames: Frames, genes: int) -> Posterior:
        anchors = sigma_points(frames.centre[:, 0], frames.root[:, :, 0], 2.0)
        return Posterior(self.likelihood, self.likelihood.space.constrain(anchors)[0], 0, self.seed, genes)

    def settle(self, frames: Frames, genes: int, known: Sequence[Frames] = ()) -> Frames:
        """Climb to a peak, or until close to a known one."""
        if not (self.likelihood.nested or self.likelihood.plan.dimensions):
            return _climb(self.near(frames, genes), frames, 80)
        # Nodes suit only the neighbourhood in which they were laid, so lay them again every few steps.
        limit, last = 4.0, np.zeros_like(frames.centre)
        for _ in range(_ROUNDS):
            before, frames = frames.centre, _climb(self.near(frames, genes), frames, 4)
            step = frames.centre - before
            limit /= 3 if np.sum(step * last) < -0.5 * np.sum(last**2) else 1  # it swung back
            last = step * min(1, limit / max(np.abs(step).max(), 1e-300))
            frames.centre = before + last
            moved = _distance(frames, before) > 3 and np.abs(last).max() > 0.1
            if not moved or any(_distance(other, frames.centre) < _SAME_PEAK for other in known):
                break
        return frames

    def escape(self, frames: Frames) -> list[Frames]:
        """A component that fits nothing leaves its parameters on a plateau. Look along it for a better peak."""
        centre, loose = frames.centre[:, 0], np.linalg.norm(frames.root[:, :, 0], axis=1) > 0.7
        if not loose.any():
            return []
        axes = np.eye(len(centre))
        points = np.vstack([centre, centre + np.kron(axes[loose], _SCAN[:, None])])
        values = self.near(frames, self.few)(points)
        better = Frames.around(points[np.argmax(values)], 0.05 * axes, 1)
        return [self.settle(better, self.few)] if values.max() > values[0] + 2 else []


def _starts(space: Space, seed: int) -> list[Frames]:
    """Narrow frames at the prior's mode, and at two opposite corners about it."""
    guess = Frames.around(np.zeros(space.size), 0.3 * np.eye(space.size), 1)
    guess = _climb(lambda points: space.constrain(points)[1], guess, 30)
    spread = np.linalg.norm(guess.root[:, :, 0], axis=1)
    guess.centre[spread > 4] = 0  # a vague prior's mode says nothing
    spread = np.minimum(spread, 1.0)
    offset = spread * np.random.default_rng(seed).choice([-1.0, 1.0], space.size)
    return [
        Frames.around(guess.centre[:, 0] + sign * offset, 0.05 * np.diag(spread), 1) for sign in (0, 1, -1)
    ]


def find_mode(likelihood: Likelihood, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The mode in free coordinates and a root of the covariance there, roughly: from a sample of the genes."""
    search, starts = _Search(likelihood, seed), _starts(likelihood.space, seed)
    found: list[Frames] = []
    for start in starts[:1] if likelihood.nested else starts:
        frames = search.settle(start, search.few, found)
        new = all(
            _distance(old, frames.centre) >= _SAME_PEAK or frames.height[0] > old.height[0] + 20
            for old in found
        )
        if new and np.isfinite(frames.height[0]):
            found += [frames, *search.escape(frames)]
    # Look again with more genes: to choose among peaks, or to spare steps on a density that costs far more.
    many = likelihood.observed.genes > 8 * search.few and likelihood.plan.dimensions < 2
    if search.few < likelihood.observed.genes and (len(found) > 1 or likelihood.nested or many):
        found = [search.settle(frames, 8 * search.few) for frames in found]
    best = max(found, key=lambda frames: frames.log_mass[0], default=None)
    if best is None or not np.isfinite(best.height[0]):
        raise ConvergenceError(
            "The data have no probability under this model at any starting point: some value lies outside the "
            "support of the likelihood, or a prior is improper. Check the scale of the data, and run bf.check."
        )
    return best.centre[:, 0], best.root[:, :, 0]
