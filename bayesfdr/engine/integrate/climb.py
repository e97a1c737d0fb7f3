"""Find the peaks of many log densities at once, and a normal approximation at each.

Newton's method on differences taken one standard deviation apart. That needs no derivatives, and it measures a
peak at the scale on which it will be integrated, whether or not the density has kinks.
"""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesfdr.engine.compile.cache import kernel

_FULL_STEPS = 35  # a frame that is still moving after these is probably swinging, and takes half steps


@dataclass
class Frames:
    """Normal approximations: ``centre`` (coordinate, item) and a lower triangular root of each covariance."""

    centre: np.ndarray
    root: np.ndarray
    height: np.ndarray

    @classmethod
    def around(cls, centre: np.ndarray, root: np.ndarray, count: int) -> "Frames":
        return cls(
            np.repeat(centre[:, None], count, 1), np.repeat(root[:, :, None], count, 2), np.zeros(count)
        )

    def take(self, index: np.ndarray) -> "Frames":
        return Frames(self.centre.take(index, 1), self.root.take(index, 2), self.height.take(index))

    def put(self, index: np.ndarray, other: "Frames") -> None:
        self.centre[:, index], self.root[:, :, index] = other.centre, other.root
        self.height[index] = other.height

    @property
    def widths(self) -> np.ndarray:
        """The sd of each coordinate given those before it, as (coordinate, item)."""
        return np.einsum("iit->it", self.root)

    @property
    def log_volume(self) -> np.ndarray:
        return np.log(self.widths).sum(0)

    @property
    def log_mass(self) -> np.ndarray:
        """Laplace's approximation, up to a constant."""
        return self.height + self.log_volume

    def standardise(self, points: np.ndarray) -> np.ndarray:
        """Points (..., coordinate, item) in standard deviations from the centre."""
        return self.in_units(points - self.centre)

    def in_units(self, z: np.ndarray) -> np.ndarray:
        """Turn steps (..., coordinate, item) into standard deviations, in place."""
        for i in range(len(self.centre)):
            z[..., i, :] = (z[..., i, :] - (self.root[i, :i] * z[..., :i, :]).sum(-2)) / self.root[i, i]
        return z

    def place(self, z: np.ndarray) -> np.ndarray:
        """Standard points (node, coordinate) in every frame, as (node, coordinate, item)."""
        size, count = self.centre.shape
        if size == 1:
            points = z[:, :, None] * self.root[0]
        else:
            points = (z @ self.root.transpose(1, 0, 2).reshape(size, -1)).reshape(len(z), size, count)
        points += self.centre
        return points


@functools.cache
def _stencil(size: int) -> np.ndarray:
    """The centre, then a step each way along every axis, then along the diagonal of every pair of axes."""
    axes = np.eye(size)
    steps = [*axes, *(axes[i] + axes[j] for i, j in itertools.combinations(range(size), 2))]
    return np.array([np.zeros(size), *(sign * step for step in steps for sign in (1, -1))])


def climb(
    density: Callable[[np.ndarray, np.ndarray], np.ndarray],
    start: Frames,
    iterations: int = 80,
    reach: float = 2.0,
    tolerance: float = 0.5,
    mixed: bool = True,
) -> Frames:
    """Move each frame to a peak. ``density(items, points)`` gives (node, item) for points (node, coordinate, item).

    A frame is done when its last step was within ``tolerance`` standard deviations and barely changed its shape.
    ``reach`` limits the first step in each coordinate; the limit doubles whenever it binds. Without ``mixed``
    differences a step is far cheaper, and takes the coordinates of the frame to be independent.
    """
    size, count = start.centre.shape
    frames = Frames(start.centre.copy(), start.root.copy(), np.full(count, -np.inf))
    best, last = frames.centre.copy(), np.zeros((size, count))
    radius, active = np.full(count, float(reach)), np.arange(count)
    stencil = _stencil(size)[: None if mixed else 1 + 2 * size]
    for iteration in range(iterations):
        points = (frames if len(active) == count else frames.take(active)).place(stencil)
        values = np.ascontiguousarray(density(active, points))
        damping = 1.0 if iteration < _FULL_STEPS else 0.5
        state = frames.centre, frames.root, frames.height, best, last, radius
        active = active[: _advance(values, points, active, *state, damping, tolerance)]
        if not len(active):
            break
    return frames


@kernel(
    "i8(f8[:, ::1], f8[:, :, ::1], i8[::1], f8[:, ::1], f8[:, :, ::1], f8[::1], f8[:, ::1], f8[:, ::1], "
    "f8[::1], f8, f8)"
)
def _advance(
    values: np.ndarray,
    points: np.ndarray,
    active: np.ndarray,
    centre: np.ndarray,
    root: np.ndarray,
    height: np.ndarray,
    best: np.ndarray,
    last: np.ndarray,
    radius: np.ndarray,
    damping: float,
    tolerance: float,
) -> int:
    """Step each active item, move the unfinished ones to the front of ``active``, and count them.

    ``best`` is the last centre that did not overshoot, ``last`` the step from it, and ``radius`` the limit on a step.
    """
    size, remaining = len(centre), 0
    a, slope, step = np.empty((size, size)), np.empty(size), np.empty(size)
    for column in range(len(active)):
        t, here = active[column], values[0, column]
        active[remaining] = t
        remaining += 1
        top, lowest = 0, here
        for n in range(1, len(values)):
            top = n if values[n, column] > values[top, column] else top
            lowest = min(lowest, values[n, column])
        if here < height[t] - 1:  # overshot: go back most of the way
            radius[t] = 0.0
            for i in range(size):
                centre[i, t] = 0.7 * best[i, t] + 0.3 * centre[i, t]
                radius[t] = max(radius[t], abs(centre[i, t] - best[i, t]))
                last[i, t] = 0.0
            continue
        if not lowest > here - 1e3 * (1 + abs(values[top, column] - here)) or here == -np.inf:
            # Part of the stencil is off the support, or over a cliff. If all of it is, look further out.
            lost = values[top, column] == -np.inf
            remaining -= lost and root[0, 0, t] > 1e3
            for i in range(size):
                centre[i, t] = points[top, i, column]
                for j in range(i + 1):
                    root[i, j, t] *= 2.0 if lost else 0.3
            continue
        height[t] = here

        # The slope and the curvature ``a`` (minus the Hessian), in the frame's own standard deviations.
        n = 1 + 2 * size
        for i in range(size):
            slope[i] = 0.5 * (values[1 + 2 * i, column] - values[2 + 2 * i, column])
            a[i, i] = 2 * here - values[1 + 2 * i, column] - values[2 + 2 * i, column]
        for i in range(size):
            for j in range(i + 1, size):
                a[i, j] = 0.0
                if n < len(values):
                    a[i, j] = here - 0.5 * (values[n, column] + values[n + 1, column] + a[i, i] + a[j, j])
                n += 2
        # Factor the curvature as U U' with U upper triangular, so that the new root stays lower triangular.
        # Flat or convex directions get a floor, and their correlations a cap.
        settled = True
        for j in range(size - 1, -1, -1):
            pivot = max(abs(a[j, j]), 0.1)
            for i in range(j):
                pivot = max(pivot, a[i, j] ** 2 / (4 * max(abs(a[i, i]), 1.0)))
            a[j, j] = math.sqrt(pivot)
            slope[j] /= a[j, j]
            settled &= 0.6 < pivot < 1.7 or root[j, j, t] > 1e13  # flat for ever, as under a flat prior
            for i in range(j - 1, -1, -1):
                a[i, j] /= a[j, j]
                slope[i] -= a[i, j] * slope[j]
                settled &= abs(a[i, j]) < 0.5
                for k in range(i, j):
                    a[i, k] -= a[i, j] * a[k, j]
        # Divide the root by U', which fits the frame to the curvature, and take Newton's step in it.
        length = longest = along = before = 0.0
        for i in range(size):
            step[i] = 0.0
            for j in range(i, -1, -1):
                for k in range(j + 1, i + 1):
                    root[i, j, t] -= root[i, k, t] * a[j, k]
                root[i, j, t] = min(root[i, j, t] / a[j, j], 1e15)
                step[i] += root[i, j, t] * slope[j]
            length += slope[i] ** 2
            longest = max(longest, abs(step[i]))
            along, before = along + step[i] * last[i, t], before + last[i, t] ** 2
        # On an exponential wall Newton's steps keep one length however far the peak is. Stretch those.
        stretch = 2.0 if length > 25 and 0.4 * before < along else damping
        scale = min(stretch, radius[t] / max(longest, 1e-300))
        radius[t] *= 2.0 if scale < stretch else 1.0
        for i in range(size):
            best[i, t], last[i, t] = centre[i, t], scale * step[i]
            centre[i, t] += last[i, t]
        if settled and length < tolerance**2:
            height[t] += 0.5 * length  # what the last step gains on a parabola
            remaining -= 1
    return remaining
