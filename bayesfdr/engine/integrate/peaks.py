"""Where each item's integrand lives: its peak, a rival peak if it has one, and how its width varies."""

import itertools
from dataclasses import dataclass

import numpy as np

from bayesfdr.engine.compile.cache import kernel
from bayesfdr.engine.compile.kernel import Density, Draws
from bayesfdr.engine.compile.vector_math import exp
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.climb import Frames, climb
from bayesfdr.engine.integrate.rules import Rule

_TYPICAL = 16  # items whose peaks give all the others their start
_FIRST_STEPS = 10  # along a typical item's axes alone, which bring most items to their peaks
_PROBES = 96  # items on which a rival peak is sought before it is sought on all
_APART = 2.0  # standard deviations between peaks that are not the same one
_CLAIM_DEGREES = 8  # of the Student densities by which two peaks divide an integrand
_MOST_GROWTH = 0.4  # of a funnel; it is measured at two points only, and is raised to a power in the tails
_SCAN = 5 * 2.5 ** np.arange(5)  # in the standard deviations of a typical item
_RISE = 0.5  # of the log density, from one point of that scan to the next
_NEGLIGIBLE = 9.0  # a rival with less than exp(-9) of the mass is ignored


@dataclass
class Peaks:
    """``funnel[i, j]`` is the growth of the log width of coordinate i with the scale coordinate j."""

    frames: Frames
    funnel: np.ndarray
    rival: Frames | None = None
    has_rival: np.ndarray | None = None

    def groups(self, index: np.ndarray) -> list[np.ndarray]:
        """Split items into those with one peak and those with two."""
        parts = [index]
        if self.has_rival is not None:
            parts = [index[~self.has_rival[index]], index[self.has_rival[index]]]
        return [part for part in parts if len(part)]

    def nodes(self, rule: Rule, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and log weights for one of the ``groups``."""
        frames = self.frames if len(index) == len(self.frames.height) else self.frames.take(index)
        if self.rival is not None and self.has_rival is not None and self.has_rival[index[0]]:
            return _shared_between(rule, frames, self.rival.take(index))
        log_weight = rule.log_weight[:, None] + frames.log_volume
        if not self.funnel.size:
            return frames.place(rule.nodes), log_weight
        nodes = np.empty((*rule.nodes.shape, len(index)))
        _widen(rule.nodes, frames.centre, frames.root, self.funnel.take(index, 2), nodes, log_weight)
        return nodes, log_weight


def _shared_between(rule: Rule, *both: Frames) -> tuple[np.ndarray, np.ndarray]:
    """Put the rule on both peaks, and split the integrand smoothly between the two."""
    power, nodes, weights = 0.5 * (_CLAIM_DEGREES + rule.nodes.shape[1]), [], []
    for own, other in (both, both[::-1]):
        nodes.append(own.place(rule.nodes))
        seen = Frames(
            other.standardise(own.centre),
            other.in_units(own.root.swapaxes(0, 1).copy()).swapaxes(0, 1),
            own.height,
        ).place(rule.nodes)
        here, there = (rule.nodes**2).sum(1)[:, None], np.einsum("qit,qit->qt", seen, seen)
        rivalry = (
            np.exp(other.height - own.height) * ((_CLAIM_DEGREES + here) / (_CLAIM_DEGREES + there)) ** power
        )
        weights.append(rule.log_weight[:, None] + own.log_volume - np.log1p(rivalry))
    return np.concatenate(nodes), np.concatenate(weights)


@kernel("void(f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], f8[:, :, ::1], f8[:, ::1])")
def _widen(
    z: np.ndarray,
    centre: np.ndarray,
    root: np.ndarray,
    funnel: np.ndarray,
    nodes: np.ndarray,
    log_weight: np.ndarray,
) -> None:
    """Fill ``nodes`` with the points ``z`` in each frame, stretched by its funnel; add the Jacobian to the weights."""
    size, count = centre.shape
    scales = funnel.shape[1]
    moved = np.zeros((size, count))
    shift = np.zeros((scales, count))  # wider slices hold more mass, which moves the scales' own peak
    for i in range(size - scales):
        for j in range(scales):
            for t in range(count):
                shift[j, t] += funnel[i, j, t]
    for q in range(len(z)):
        for i in range(size):
            own, here, into = moved[i], z[q, i], nodes[q, i]
            if i < scales:
                for t in range(count):
                    own[t] = here + shift[i, t]
            else:
                for t in range(count):
                    own[t] = 0.0
                for j in range(scales):
                    for t in range(count):
                        own[t] += funnel[i - scales, j, t] * moved[j, t]
                for t in range(count):
                    log_weight[q, t] += own[t]
                    own[t] = here * exp(own[t])
            for t in range(count):
                into[t] = centre[i, t]
            for j in range(i + 1):
                for t in range(count):
                    into[t] += root[i, j, t] * moved[j, t]


def _search(
    density: Density, draw: Draws, centre: np.ndarray, root: np.ndarray, rival: bool = False
) -> Frames:
    """Climb from one centre, or from each item's own as (coordinate, item).

    The first steps go along the axes, except toward a ``rival``: those steps would fall back to the known peak.
    """

    def at(index: np.ndarray, points: np.ndarray) -> np.ndarray:
        return (density if len(index) == len(density) else density.take(index)).at(draw, points)[0]

    start = Frames.around(np.zeros(len(root)), root, len(density))
    start.centre += centre.reshape(len(root), -1)
    return climb(at, climb(at, start, _FIRST_STEPS, mixed=False) if not rival and len(root) > 2 else start)


def locate(density: Density, draw: Draws, thorough: bool = True) -> Peaks:
    """Find the peaks at one draw. Every item is searched from the same start, that of a typical item."""
    size, scales = density.kernel.dimensions, density.kernel.scales
    typical = _search(density.take(spaced(len(density), _TYPICAL)), draw, np.zeros(size), 0.5 * np.eye(size))
    centre, root = np.median(typical.centre, 1), np.median(typical.root, 2)
    peaks = Peaks(_search(density, draw, centre, root), np.zeros((0, 0, 0)))
    if thorough:
        # Two peaks come from a conflict: either the noise is small and the data rule, or it is large and the
        # prior does. Start from each side, on the least ordinary items first.
        is_scale = np.arange(size) < scales
        probes = _unusual(peaks.frames)
        sides = [centre + np.where(is_scale, -3, 2), centre + np.where(is_scale, 3, 0)]
        for start in sides if scales else [*sides, centre - 2]:
            other = _search(density.take(probes), draw, start, root, rival=True)
            if _distinct(peaks.frames.take(probes), other).any():
                if len(probes) < len(density):
                    other = _search(density, draw, start, root, rival=True)
                _admit(peaks, other)
        suspects, starts = _far_rises(density, draw, peaks.frames, centre, root)
        if len(suspects):
            other = peaks.frames.take(np.arange(len(density)))
            other.put(suspects, _search(density.take(suspects), draw, starts, root, rival=True))
            _admit(peaks, other)
    if 0 < scales < size:
        peaks.funnel = _funnel(density, draw, peaks.frames, scales)
    return peaks


def _far_rises(
    density: Density, draw: Draws, frames: Frames, centre: np.ndarray, root: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The items whose density rises again far out along a location, and the highest such point of each.

    Heavy tails can explain a huge change away, as outliers or as cells lost at random. That leaves no slope toward
    the true peak. The scales are held at their typical values, since the peak that was found may have inflated them.
    """
    size, scales, every = len(centre), density.kernel.scales, np.arange(len(density))
    origin, best = frames.centre.copy(), np.full(len(density), -np.inf)
    origin[:scales] = centre[:scales, None]
    starts, here = origin.copy(), density.at(draw, origin[None])[0]
    for axis, side in itertools.product(range(scales, size), (1, -1)):
        points = origin + side * np.multiply.outer(_SCAN, np.diag(root.diagonal())[axis])[..., None]
        values = density.at(draw, points)[0]
        values[~(values > np.vstack([here, values[:-1]]) + _RISE)] = -np.inf
        top = values.argmax(0)
        higher = values[top, every] > best
        best[higher], starts[:, higher] = values[top, every][higher], points[top, :, every][higher].T
    suspects = np.flatnonzero(best > -np.inf)
    if len(suspects):
        # So far out, rounding can swamp the density. A true rise is still there a hair's breadth away.
        nearby = starts[:, suspects] + 1e-3 * root.diagonal()[:, None]
        suspects = suspects[abs(density.take(suspects).at(draw, nearby[None])[0, 0] - best[suspects]) < 1]
    return suspects, starts[:, suspects]


def _unusual(frames: Frames) -> np.ndarray:
    """The items with the least mass, the most extreme centres and the widest peaks, and some ordinary ones."""
    count = len(frames.height)
    if count <= 3 * _PROBES:
        return np.arange(count)
    rows = [frames.log_mass, *frames.centre, *-frames.centre, *-frames.widths]
    each = max(2, _PROBES // len(rows))
    extremes = [np.argpartition(row, each)[:each] for row in rows]
    return np.unique(np.concatenate([spaced(count, _PROBES // 2), *extremes]))


def _distinct(frames: Frames, other: Frames) -> np.ndarray:
    """Whether the other peak lies elsewhere and has some mass, or has nearly all of it."""
    squared_distance = np.maximum(
        (frames.standardise(other.centre) ** 2).sum(0), (other.standardise(frames.centre) ** 2).sum(0)
    )
    matters = other.log_mass > frames.log_mass - _NEGLIGIBLE
    dominates = other.log_mass > frames.log_mass + _NEGLIGIBLE
    return ((squared_distance > _APART**2) & matters) | dominates


def _admit(peaks: Peaks, other: Frames) -> None:
    """Take in newly found peaks, keeping the two heaviest of each item."""
    if peaks.rival is None or peaks.has_rival is None:
        count = len(other.height)
        peaks.rival, peaks.has_rival = other.take(np.arange(count)), np.zeros(count, bool)
    new = _distinct(peaks.frames, other) & (~peaks.has_rival | (other.log_mass > peaks.rival.log_mass))
    peaks.rival.put(np.flatnonzero(new), other.take(np.flatnonzero(new)))
    swap = np.flatnonzero(new & (other.log_mass > peaks.frames.log_mass))
    peaks.rival.put(swap, peaks.frames.take(swap))
    peaks.frames.put(swap, other.take(swap))
    peaks.has_rival = (peaks.has_rival | new) & (peaks.rival.log_mass > peaks.frames.log_mass - _NEGLIGIBLE)


def _funnel(density: Density, draw: Draws, frames: Frames, scales: int) -> np.ndarray:
    """Measure `Peaks.funnel`: compare each location's curvature a little way up and down each scale."""
    axes, out = np.eye(len(frames.centre)), 1.5
    combinations = itertools.product(axes[scales:], axes[:scales], (out, -out), (0, 1, -1))
    points = np.array([side * scale + step * location for location, scale, side, step in combinations])
    values = density.at(draw, frames.place(points))[0].reshape(-1, scales, 2, 3, len(density))
    curvature = 2 * values[:, :, :, 0] - values[:, :, :, 1] - values[:, :, :, 2]
    growth = np.log(curvature[:, :, 1] / curvature[:, :, 0]) / (4 * out)
    return np.nan_to_num(growth, posinf=0, neginf=0).clip(-_MOST_GROWTH, _MOST_GROWTH)
