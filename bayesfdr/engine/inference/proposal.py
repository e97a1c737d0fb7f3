"""The proposal of the Metropolis chains: a mixture of multivariate t distributions, fitted to their past draws."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, softmax

from bayesfdr.engine.integrate.climb import Frames

_DEGREES = 12.0  # of the fitted components; more in many dimensions, where a t is a shell of uncertain radius
# A wide, heavy-tailed component bounds the ratio of density to proposal (a defensive mixture; Hesterberg 1995).
_DEFENSIVE_DEGREES, _DEFENSIVE_SHARE, _DEFENSIVE_WIDTH = 4.0, 0.2, 1.6
_LEAST_SHARE = 0.05  # of the first proposals, for each mode
_MOST_COMPONENTS, _EM_STEPS = 8, 8


def crank_nicolson(
    z: np.ndarray,
    degrees: np.ndarray | float,
    size: np.ndarray | int,
    step: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    r"""Move points (..., coordinate) reversibly under a standard t distribution in ``size`` dimensions.

    .. math:: z' = \sqrt{1 - h^2} z + h \epsilon / \sqrt{w}, \quad w \sim \chi^2_{\nu + d} / (\nu + |z|^2)

    This is the preconditioned Crank-Nicolson step (Cotter et al. 2013), given the t's mixing precision.
    """
    precision = rng.chisquare(degrees + size, z.shape[:-1]) / (degrees + (z**2).sum(-1))
    noise = rng.standard_normal(z.shape) / np.sqrt(precision)[..., None]
    return np.sqrt(1 - step**2)[..., None] * z + step[..., None] * noise


@dataclass(frozen=True)
class Proposal:
    """Each array runs over the components. ``roots`` are the Cholesky factors of their scale matrices."""

    shares: np.ndarray
    centres: np.ndarray
    roots: np.ndarray
    degrees: np.ndarray

    @classmethod
    def around(cls, modes: Frames) -> "Proposal":
        """A component for each mode, a little wider than Laplace's approximation."""
        size, shares = len(modes.centre), np.maximum(softmax(modes.log_mass), _LEAST_SHARE)
        roots = (1 + 0.3 / max(size, 9) ** 0.5) * modes.root.transpose(2, 0, 1)
        return cls(shares / shares.sum(), modes.centre.T, roots, np.full(len(shares), max(6.0, size - 4)))

    @classmethod
    def mixed(cls, parts: Sequence["Proposal"], shares: Sequence[float]) -> "Proposal":
        arrays = [(s * p.shares, p.centres, p.roots, p.degrees) for p, s in zip(parts, shares, strict=True)]
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    def widened(self, factor: float) -> "Proposal":
        return replace(self, roots=factor * self.roots)

    @functools.cached_property
    def _inverses(self) -> np.ndarray:
        return np.linalg.inv(self.roots)

    @functools.cached_property
    def _constants(self) -> np.ndarray:
        size, nu = self.centres.shape[1], self.degrees
        normaliser = gammaln((nu + size) / 2) - gammaln(nu / 2) - size / 2 * np.log(math.pi * nu)
        return normaliser + np.log(self.shares) - np.log(np.einsum("kii->ki", self.roots)).sum(1)

    def by_component(self, points: np.ndarray) -> np.ndarray:
        """The log of each share times its density, as (component, point)."""
        z, nu = self._inverses @ (points.T - self.centres[:, :, None]), self.degrees[:, None]
        return self._constants[:, None] - (nu + points.shape[1]) / 2 * np.log1p((z * z).sum(1) / nu)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(self.by_component(points), 0)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        k = rng.choice(len(self.shares), count, p=self.shares)
        z = rng.standard_normal((count, self.centres.shape[1]))
        z *= np.sqrt(self.degrees[k] / rng.chisquare(self.degrees[k]))[:, None]
        return self.centres[k] + np.matvec(self.roots[k], z)

    def step(self, points: np.ndarray, step: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A move that is reversible under the mixture: draw each point's component, and step within that."""
        k = np.argmax(self.by_component(points) + rng.gumbel(size=(len(self.shares), len(points))), 0)
        z = np.matvec(self._inverses[k], points - self.centres[k])
        z = crank_nicolson(z, self.degrees[k], points.shape[1], step, rng)
        return self.centres[k] + np.matvec(self.roots[k], z)

    def refitted(
        self,
        points: np.ndarray,
        weight: np.ndarray,
        effective: float,
        modes: np.ndarray,
        wide: "Proposal | None",
        rng: np.random.Generator,
    ) -> "Proposal":
        """A fit by EM to draws worth ``effective`` independent ones, if it beats this one by Akaike's criterion.

        The components start from the ``modes`` and from random draws, and are as many as the draws can fit.
        """
        size, mean = points.shape[1], weight @ points
        whole = (weight * (points - mean).T) @ (points - mean) + 1e-24 * np.eye(size)
        root, each = np.linalg.cholesky(whole)[None], (size + 1) * (size + 2) / 2
        count = max(len(modes), int(min(effective / (3 * each + 20), _MOST_COMPONENTS)))
        centres = np.vstack([modes, points[rng.choice(len(points), count - len(modes), p=weight)]])
        degrees = np.full(count, max(_DEGREES, 2 * size - 8))
        fit = Proposal(np.full(count, 1 / count), centres, 0.5 * root.repeat(count, 0), degrees)
        for _ in range(_EM_STEPS if count > 1 else 1):
            owned = softmax(fit.by_component(points), 0) * weight + 1e-300
            shares = owned.sum(1)
            centres = owned @ points / shares[:, None]
            apart = points - centres[:, None]
            sums = (apart.swapaxes(1, 2) * owned[:, None]) @ apart
            # Shrink each covariance toward the pooled one at its own scale, as if by a few more draws.
            pooled = sums.sum(0) + 1e-12 * whole
            scales = np.einsum("ij,kji->k", np.linalg.inv(pooled), sums) / shares / size
            pull = (size + 2) / effective / count
            covariances = sums + pull * np.maximum(scales, 0.05)[:, None, None] * pooled
            roots = np.linalg.cholesky(covariances / (shares + pull)[:, None, None])
            fit = Proposal(shares / shares.sum(), centres, roots, degrees)
        heavy = replace(fit.widened(_DEFENSIVE_WIDTH), degrees=np.full(count, _DEFENSIVE_DEGREES))
        fit = Proposal.mixed([fit, wide or heavy], [1 - _DEFENSIVE_SHARE, _DEFENSIVE_SHARE])
        gain = weight @ (fit.log_density(points) - self.log_density(points))
        return fit if count > 1 or gain > count * each / effective else self
