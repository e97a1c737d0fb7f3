"""A mixture of multivariate t distributions, fitted to weighted draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

_DEGREES = 12.0  # of the fitted components; more in many dimensions, where a t is a shell of uncertain radius
# One wide, heavy-tailed component keeps the importance weights bounded where the others fall short.
_GUARD_DEGREES, _GUARD_SHARE, _GUARD_WIDTH = 4.0, 0.08, 1.3
_LEAST_SHARE = 0.05  # of the proposals, for each mode


def effective_size(log_weight: np.ndarray) -> float:
    """Kish's effective number of weighted draws."""
    return float(1 / (softmax(log_weight) ** 2).sum())


@dataclass(frozen=True)
class Proposal:
    """Each array runs over the components."""

    shares: np.ndarray
    centres: np.ndarray
    roots: np.ndarray
    degrees: np.ndarray

    @classmethod
    def around(cls, centre: np.ndarray, root: np.ndarray) -> "Proposal":
        """One component, a little wider than a normal approximation."""
        width = 1 + 0.3 / max(len(centre), 9) ** 0.5
        return cls(np.ones(1), centre[None], width * root[None], np.array([max(6.0, len(centre) - 4)]))

    @classmethod
    def mixed(cls, parts: Sequence["Proposal"], shares: np.ndarray) -> "Proposal":
        """A mixture of mixtures, in which none is so rare that it is never tried."""
        shares = np.maximum(shares, _LEAST_SHARE)
        weighted = zip(parts, shares / shares.sum(), strict=True)
        arrays = [(share * p.shares, p.centres, p.roots, p.degrees) for p, share in weighted]
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    def distance(self, other: "Proposal") -> float:
        """How many of this first component's sds lie between its centre and the other's."""
        return float(np.linalg.norm(np.linalg.solve(self.roots[0], other.centres[0] - self.centres[0])))

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        k = rng.choice(len(self.shares), count, p=self.shares)
        z = rng.standard_normal((count, self.centres.shape[1]))
        z *= np.sqrt(self.degrees[k] / rng.chisquare(self.degrees[k]))[:, None]
        return self.centres[k] + np.matvec(self.roots[k], z)

    def _parts(self, points: np.ndarray) -> np.ndarray:
        """The log of each share times its density, as (component, point)."""
        size, nu = points.shape[1], self.degrees
        z = np.linalg.inv(self.roots) @ (points.T - self.centres[:, :, None])
        constant = gammaln((nu + size) / 2) - gammaln(nu / 2) - size / 2 * np.log(math.pi * nu)
        constant += np.log(self.shares) - np.log(np.einsum("kii->ki", self.roots)).sum(1)
        return constant[:, None] - ((nu + size) / 2)[:, None] * np.log1p((z * z).sum(1) / nu[:, None])

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(self._parts(points), 0)

    @classmethod
    def fitted(cls, points: np.ndarray, log_weight: np.ndarray, rng: np.random.Generator) -> "Proposal":
        """Weighted EM, plus one wide component that guards the tails."""
        size = points.shape[1]
        while effective_size(log_weight) < min(8 * size, np.isfinite(log_weight).sum() / 2):
            log_weight = 0.8 * log_weight  # too few draws carry the weight: fit a flatter target for now
        weight, effective = softmax(log_weight), effective_size(log_weight)
        mean = weight @ points
        whole = (weight * (points - mean).T) @ (points - mean) + 1e-12 * np.eye(size)
        count = int(np.clip(effective / (12 * size + 20), 1, 8))  # as many components as the draws can fit
        centres = points[rng.choice(len(points), count, replace=False, p=weight)]
        root, degrees = np.linalg.cholesky(whole)[None], np.full(count, max(_DEGREES, 2 * size - 8))
        mixture = cls(np.full(count, 1 / count), centres, root.repeat(count, 0), degrees)
        for _ in range(12 if count > 1 else 1):
            owned = softmax(mixture._parts(points), 0) * weight + 1e-300
            shares = owned.sum(1)
            centres = owned @ points / shares[:, None]
            apart = points - centres[:, None]
            pull = (size + 2) / effective  # toward the overall covariance, as if by a few more draws
            covariances = (apart.swapaxes(1, 2) * owned[:, None]) @ apart + pull * whole
            roots = np.linalg.cholesky(covariances / (shares + pull)[:, None, None])
            mixture = cls(shares, centres, roots, degrees)
        return cls(
            np.append((1 - _GUARD_SHARE) * mixture.shares / mixture.shares.sum(), _GUARD_SHARE),
            np.vstack([mixture.centres, mean]),
            np.concatenate([mixture.roots, _GUARD_WIDTH * root]),
            np.append(degrees, _GUARD_DEGREES),
        )
