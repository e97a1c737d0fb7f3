"""Ladders of ever finer rules for an integrand that is roughly a standard normal density."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtri, stdtrit

MOST_DIMENSIONS = 12
_MOST_NODES = 70_000
_STRETCH = 3.0
_DEGREES = 7.0


@dataclass(frozen=True)
class Rule:
    """The integral of f is about the sum of ``exp(log_weight) * f(nodes)``; nodes are (node, coordinate)."""

    nodes: np.ndarray
    log_weight: np.ndarray


def _exact_for_normal(nodes: np.ndarray, log_weight: np.ndarray) -> Rule:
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
def _uniform(count: int, size: int, seed: int) -> np.ndarray:
    from scipy.stats import qmc

    half = qmc.Sobol(size, rng=seed).random(count // 2).clip(1e-9, 1 - 1e-9)
    return np.stack([half, 1 - half], 1).reshape(count, size)


@functools.cache
def scattered(count: int, size: int, extra: int = 0) -> tuple[Rule, np.ndarray]:
    """Quasi-random points with Student tails, and ``extra`` standard normal columns to go with them."""
    uniform = _uniform(count, max(size + extra, 1), count)
    nodes = stdtrit(_DEGREES, uniform[:, :size])
    rule = _exact_for_normal(nodes, (_DEGREES + 1) / 2 * np.log1p(nodes**2 / _DEGREES).sum(1))
    return rule, ndtri(uniform[:, size : size + extra])


@functools.cache
def rule(size: int, level: int) -> Rule | None:
    """The rule on this rung of the ladder for ``size`` coordinates, or None above the top."""
    if size > 3:
        count = 256 * 2**level if level < 3 else 1024 * 4 ** (level - 2)
        return scattered(count, size)[0] if count <= _MOST_NODES else None
    if level < 2:
        return _hermite(((5, 8), (5, 7), (4, 6))[size - 1][level], size)
    step, reach = 0.85 / 1.6 ** (level - 2), min(5.2 + 1.3 * (level - 2), 14)
    count = (1, math.pi / 2, 2 * math.pi / 3)[size - 1] * 2 * (reach / step) ** size
    return _trapezoid(step, reach, size) if count <= min(_MOST_NODES, 3000**size) else None
