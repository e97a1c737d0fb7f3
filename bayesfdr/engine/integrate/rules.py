"""Ladders of ever finer rules for an integrand that is roughly a standard normal density."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtri, roots_genlaguerre, softmax, stdtrit

GRID_DIMENSIONS = 3  # beyond this a grid has too many nodes, and rules have random parts
# Beyond the first, latents go to nested MCMC unless they are nearly normal; beyond the second, in any case.
ROUGH_DIMENSIONS, MOST_DIMENSIONS = 12, 40
_MOST_RUNGS = 10
_VARIANTS = 32  # of each random rule up to rung 2, where most genes stop
# By dimension, from rung -1: the points along each axis. The first, a scale if there is one, has more: the shared
# parameters move its prior most, and its nodes cost least.
_HERMITE = {1: ([8], [5], [8]), 2: ([10, 3], [6, 5], [10, 7]), 3: ([10, 3, 3], [6, 4, 4], [10, 6, 6])}
_COARSE = {2: [4, 3], 3: [4, 3, 3]}  # a rule to try before those, where nodes are costly
# In more dimensions, from rung -1: the points along the first axis, and the spheres.
_SHELLS = (6, 1), (4, 1), (8, 2)
_STRETCH = 3.0  # standard deviations, beyond which a trapezoid rule's steps grow exponentially
_DEGREES = 7.0  # of the Student distribution that quasi-random points follow


@dataclass(frozen=True)
class Rule:
    """The integral of f is about the sum of ``exp(log_weight) * f(nodes)``; nodes are (node, coordinate)."""

    nodes: np.ndarray
    log_weight: np.ndarray


def _exact_for_normal(nodes: np.ndarray, log_weight: np.ndarray) -> Rule:
    """Scale the weights so that a standard normal density integrates to 1."""
    normal = -0.5 * (nodes**2).sum(1) - 0.5 * nodes.shape[1] * math.log(math.tau)
    return Rule(np.ascontiguousarray(nodes), log_weight - logsumexp(log_weight + normal))


def _grid(axes: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


def _hermite(counts: Sequence[int]) -> Rule:
    nodes, weights = map(_grid, zip(*map(np.polynomial.hermite_e.hermegauss, counts), strict=True))
    return _exact_for_normal(nodes, (np.log(weights) + nodes**2 / 2).sum(1))


def _shells(count: int, shells: int, size: int, variant: int) -> Rule:
    """Gauss-Hermite in the first coordinate, times points on spheres in the others, which are nearer normal.

    With the centre, the radii are Gauss-Radau's for a normal density. Each sphere has a pair of points along each of
    its own random axes.
    """
    rest, rng = size - 1, np.random.default_rng([count, variant])
    halves, shares = roots_genlaguerre(shells, rest / 2)  # of the squared radii
    shares = np.repeat(shares / shares.sum() / (4 * halves), 2 * rest)
    turns = np.linalg.qr(rng.standard_normal((count, shells, rest, rest)))[0]
    axes = np.sqrt(2 * halves)[:, None, None] * turns
    others = np.pad(np.stack([axes, -axes], 2).reshape(count, -1, rest), [(0, 0), (0, 1), (0, 0)])
    shares = np.append(shares, 1 - shares.sum())
    first, weights = np.polynomial.hermite_e.hermegauss(count)
    nodes = np.column_stack([first.repeat(len(shares)), others.reshape(-1, rest)])
    return _exact_for_normal(nodes, np.log(np.outer(weights, shares)).ravel() + (nodes**2).sum(1) / 2)


def _trapezoid(step: float, reach: float, size: int) -> Rule:
    """Equal steps inside a ball, stretched by sinh to cover heavy tails."""
    t = _grid([step * np.arange(-(n := int(reach / step)), n + 1)] * size)
    t = t[(t**2).sum(1) <= reach**2] / _STRETCH
    return _exact_for_normal(_STRETCH * np.sinh(t), np.log(np.cosh(t)).sum(1))


@functools.cache
def scattered(count: int, size: int, extra: int = 0, variant: int = 0) -> tuple[Rule, np.ndarray]:
    """Quasi-random points with Student tails, and ``extra`` standard normal columns to go with them.

    The weights are adjusted to give a normal density its low moments. Variants have independent errors.
    """
    from scipy.stats import qmc

    half = qmc.Sobol(max(size + extra, 1), rng=count + variant).random(count // 2).clip(1e-9, 1 - 1e-9)
    uniform = np.stack([half, 1 - half], 1).reshape(count, -1)
    z = stdtrit(_DEGREES, uniform[:, :size])
    log_weight = (_DEGREES + 1) / 2 * np.log1p(z**2 / _DEGREES).sum(1)
    rows, columns = np.triu_indices(size, 1)
    # Control variates, whose means under a normal are zero; at most one for every eight points.
    errors = np.column_stack([z**2 - 1, z**4 - 3, z[:, rows] * z[:, columns]])[:, : count // 8]
    normal = softmax(log_weight - 0.5 * (z**2).sum(1))
    correction = errors @ np.linalg.solve((errors.T * normal) @ errors, normal @ errors)
    log_weight += np.log(np.maximum(1 - correction, 0.2))  # the floor keeps every weight positive
    return _exact_for_normal(z, log_weight), ndtri(uniform[:, size : size + extra])


@functools.cache
def rung(size: int, level: int) -> tuple[Rule, ...]:
    """The variants of one rule on the ladder for ``size`` coordinates. Rung -1 is only good enough for a search."""
    if size > GRID_DIMENSIONS:
        if level < 2:
            return tuple(_shells(*_SHELLS[level + 1], size, variant) for variant in range(_VARIANTS))
        count = 512 if level == 2 else 1024 * 4 ** (level - 3)
        return tuple(scattered(count, size, 0, v)[0] for v in range(_VARIANTS if level == 2 else 1))
    if level < 2:
        return (_hermite(_HERMITE[size][level + 1]),)
    # What Gauss-Hermite missed has a kink or a heavy tail, so each rung takes finer steps and reaches further.
    return (_trapezoid(0.85 / 1.6 ** (level - 2), min(5.2 + 1.3 * (level - 2), 14), size),)


@functools.cache
def coarse_rung(size: int) -> tuple[Rule, ...]:
    """A rule below rung 0, if there is one."""
    return (_hermite(_COARSE[size]),) if size in _COARSE else ()


def rungs(size: int, most_nodes: int) -> int:
    """How many rungs there are, if none may have much more than ``most_nodes``."""
    if size > GRID_DIMENSIONS:
        return 4 + int(math.log(most_nodes / 1024, 4))
    count, growth = 2, {1: 2, 2: 3.5, 3: 7}[size]  # of the nodes, from one rung to the next
    while count < _MOST_RUNGS and len(rung(size, count - 1)[0].nodes) * growth <= most_nodes:
        count += 1
    return count
