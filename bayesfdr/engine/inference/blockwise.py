"""A multivariate t distribution for each of several blocks of coordinates, all handled at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, gammaln, ndtri, softmax

from bayesfdr.engine.inference.proposal import crank_nicolson

_DEGREES = 5.0
_MOST_ROUNDS = 12
_EFFICIENT = 0.3  # the effective share of the points at which adaptation stops


@dataclass(frozen=True)
class Blocks:
    """Values have the shape (..., block, slot). A block with fewer coordinates has zeros in its spare slots."""

    index: np.ndarray  # the coordinate in each (block, slot), or -1
    centre: np.ndarray
    root: np.ndarray

    @classmethod
    def over(cls, coordinates: Sequence[np.ndarray]) -> "Blocks":
        """Standard distributions."""
        slots = max(map(len, coordinates))
        index = np.array([np.pad(c, (0, slots - len(c)), constant_values=-1) for c in coordinates])
        return cls(index, np.zeros(index.shape), np.tile(np.eye(slots), (len(index), 1, 1)))

    @property
    def used(self) -> np.ndarray:
        return self.index >= 0

    def take(self, points: np.ndarray) -> np.ndarray:
        return points[:, self.index] * self.used

    def put(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A copy of one point or many, with these values in the blocks."""
        points = np.broadcast_to(points, (len(values), points.shape[-1])).copy()
        points[:, self.index[self.used]] = values[:, self.used]
        return points

    def _standard(self, values: np.ndarray) -> np.ndarray:
        return np.matvec(np.linalg.inv(self.root), values - self.centre)

    def _placed(self, z: np.ndarray) -> np.ndarray:
        return self.centre + np.matvec(self.root, z * self.used)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        half = self.used.sum(1) / 2
        constant = gammaln(_DEGREES / 2 + half) - half * np.log(_DEGREES * np.pi) - gammaln(_DEGREES / 2)
        squares = (self._standard(values) ** 2).sum(-1)
        return (
            constant - np.linalg.slogdet(self.root)[1] - (_DEGREES / 2 + half) * np.log1p(squares / _DEGREES)
        )

    def spread(self, count: int) -> np.ndarray:
        """Quasi-random values; ``count`` is a power of 2."""
        from scipy.stats import qmc

        uniform = qmc.Sobol(1 + self.index.shape[1], rng=0).random(count)
        z = ndtri(uniform[:, 1:]) * np.sqrt(_DEGREES / chdtri(_DEGREES, uniform[:, :1]))
        return self._placed(z[:, None])

    def step(self, values: np.ndarray, size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A move of this ``size`` in each block, which is reversible under its distribution."""
        return self._placed(crank_nicolson(self._standard(values), _DEGREES, self.used.sum(1), size, rng))

    def fitted(self, values: np.ndarray, weights: np.ndarray) -> "Blocks":
        """Fit values with weights (draw, block), drawn a little toward the present spread.

        Their spread is taken about the present centre. That stretches it along the way that they are travelling,
        where it would otherwise shrink before they arrive.
        """
        centre = np.einsum("nb,nbs->bs", weights, values)
        apart = (values - self.centre).swapaxes(0, 1)
        covariance = (apart.swapaxes(1, 2) * weights.T[:, None]) @ apart
        pull = (0.1 * self.used.sum(1) * (weights**2).sum(0))[:, None, None]
        covariance = (covariance + pull * self.root @ self.root.swapaxes(1, 2)) / (1 + pull)
        covariance = np.where(self.used[:, :, None], covariance, np.eye(self.index.shape[1]))
        return replace(self, centre=centre, root=np.linalg.cholesky(covariance))

    def adapted(self, density: Callable[[np.ndarray], np.ndarray], count: int) -> "Blocks":
        """Fit each block to its own log density, which maps values to (draw, block), by importance sampling."""
        blocks = self
        for _ in range(_MOST_ROUNDS):
            values = blocks.spread(count)
            weights = softmax(np.fmax(density(values) - blocks.log_density(values), -1e300), 0)
            blocks = blocks.fitted(values, weights)
            if (weights**2).sum(0).max() * _EFFICIENT * count < 1:
                break
        return blocks
