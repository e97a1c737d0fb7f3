"""Ladders of ever finer rules for an integrand that is roughly a standard normal density."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtri, softmax, stdtrit

GRID_DIMENSIONS = 3  # beyond this a grid has too many nodes, and rules are quasi-random
MOST_DIMENSIONS = 12  # beyond this latents go to nested MCMC
_MOST_RUNGS = 10
_VARIANTS = 32  # of each of the first quasi-random rungs, where most genes stop
_HERMITE = {1: (5, 8), 2: (5, 7), 3: (4, 6)}  # by dimension: the points along an axis on the first two rungs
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


def _grid(points: np.ndarray, size: int) -> np.ndarray:
    return np.stack(np.meshgrid(*[points] * size), -1).reshape(-1, size)


def _hermite(count: int, size: int) -> Rule:
    points, weights = np.polynomial.hermite_e.hermegauss(count)
    return _exact_for_normal(_grid(points, size), _grid(np.log(weights) + points**2 / 2, size).sum(1))


def _trapezoid(step: float, reach: float, size: int) -> Rule:
    """Equal steps inside a ball, stretched by sinh to cover heavy tails."""
    t = _grid(step * np.arange(-(n := int(reach / step)), n + 1), size)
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
        count = 256 * 2**level if level < 3 else 1024 * 4 ** (level - 2)
        return tuple(scattered(int(count), size, 0, v)[0] for v in range(_VARIANTS if level < 2 else 1))
    if level < 2:
        return (_hermite(_HERMITE[size][max(level, 0)], size),)
    # What Gauss-Hermite missed has a kink or a heavy tail, so each rung takes finer steps and reaches further.
    return (_trapezoid(0.85 / 1.6 ** (level - 2), min(5.2 + 1.3 * (level - 2), 14), size),)


@functools.cache
def varied_rung(size: int, level: int) -> tuple[Rule, ...]:
    """A quasi-random rung in more variants, for a sum over genes: each coordinate takes each other's points."""
    return tuple(Rule(np.roll(r.nodes, k, 1), r.log_weight) for k in range(size) for r in rung(size, level))


def rungs(size: int, most_nodes: int) -> int:
    """How many rungs there are, if none may have much more than ``most_nodes``."""
    count, growth = 2, {1: 2, 2: 3.5, 3: 7}.get(size, 4)  # of the nodes, from one rung to the next
    while count < _MOST_RUNGS and len(rung(size, count - 1)[0].nodes) * growth <= most_nodes:
        count += 1
    return count
