"""Interpolate the log likelihood of the shared parameters between the pilot's exact values.

A sum over thousands of genes is very nearly a low polynomial across the posterior. Where leave-one-out residuals
show that it is, and at points among the pilot's, the polynomial replaces the sum. The prior stays exact.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.inference.samplers import LogDensity, Pilot
from bayesfdr.engine.integrate.space import Space

MOST_ERROR = 0.03  # the posterior rms error of the log density
_POINTS_PER_TERM = 2.2  # the fewest that are fitted
_MOST_LEVERAGE = 2  # beyond this a point would be extrapolated; the fitted ones have at most 1


@functools.cache
def _monomials(size: int, degree: int) -> np.ndarray:
    return np.array(list(itertools.combinations_with_replacement(range(size + 1), degree))).T


@dataclass(frozen=True)
class _Basis:
    centre: np.ndarray
    whiten: np.ndarray
    degree: int

    def __call__(self, points: np.ndarray) -> np.ndarray:
        z = np.vstack([np.ones(len(points)), self.whiten @ (points - self.centre).T])
        return functools.reduce(np.multiply, z[_monomials(len(self.centre), self.degree)])


@dataclass(frozen=True)
class Emulator:
    """The log posterior density, with a polynomial for the likelihood wherever the pilot has been."""

    exact: LogDensity
    space: Space
    natural: np.ndarray  # which variables are the parameters themselves, not their free coordinates
    basis: _Basis
    orthonormalise: np.ndarray
    coefficients: np.ndarray
    level: float
    error: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        draws, density = self.space.constrain(points)
        features = self.orthonormalise @ self.basis(_variables(self.natural, draws, points))
        density += self.level + self.coefficients @ features
        outside = ~((features**2).sum(0) < _MOST_LEVERAGE)
        if outside.any():
            density[outside] = self.exact(points[outside])
        return density


def emulate(exact: LogDensity, space: Space, pilot: Pilot) -> Emulator | None:
    """The first polynomial that is accurate enough, if any."""
    points, values, log_weight = pilot.weighted()
    relevant = values > values.max() - 10 - space.size  # the posterior has next to no mass further down
    points, weight = points[relevant], softmax(log_weight[relevant])
    draws, log_prior = space.constrain(points)
    target = values[relevant] - log_prior
    for degree, natural in itertools.product((3, 4), _scales(space)):
        where = _variables(natural, draws, points)
        if _POINTS_PER_TERM * math.comb(space.size + degree, degree) > len(points):
            continue
        try:
            basis = _Basis(where.mean(0), _inverse_root(np.atleast_2d(np.cov(where.T))), degree)
            raw = basis(where)
            orthonormalise = _inverse_root(raw @ raw.T)
        except np.linalg.LinAlgError:
            continue
        features = orthonormalise @ raw
        coefficients = features @ (target - target.mean())
        left_out = (target - target.mean() - coefficients @ features) / (1 - (features**2).sum(0))
        if (error := math.sqrt(weight @ left_out**2)) < MOST_ERROR:
            return Emulator(exact, space, natural, basis, orthonormalise, coefficients, target.mean(), error)
    return None


def _scales(space: Space) -> list[np.ndarray]:
    """The choices of `Emulator.natural`, likeliest first.

    A probability enters a mixture linearly, and a variance through its log. So first come the bounded parameters,
    which stop moving far out, then all, then none.
    """
    none = np.zeros(space.size, bool)
    if len(space.leaves) != space.size:  # as with a simplex, whose values and coordinates do not pair up
        return [none]
    far, further = (space.constrain(np.full((1, space.size), u))[0].values[0] for u in (40.0, 50.0))
    return [far == further, ~none, none]


def _variables(natural: np.ndarray, draws: Draws, points: np.ndarray) -> np.ndarray:
    return np.where(natural, draws.values, points) if natural.any() else points


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(matrix))
