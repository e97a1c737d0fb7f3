"""Stand a few genes in for the sum over all of them.

As functions of the shared parameters, the log likelihoods of thousands of genes are much alike. So their sum is
very nearly a linear combination of a few, chosen to be as different as possible. Unlike a polynomial, these bend
as the sum does, however the model is parametrised. The prior stays exact.
"""

import numpy as np
import scipy.linalg

from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.integrate.blocks import spaced

MOST_ERROR = 0.05  # the posterior rms error of the log density; no mean can move by more sds than this
_AIM = 0.003  # no more genes are taken than give this error at the points that were fitted
_DOUBT = 0.5  # the expected error beyond which a point that may matter is evaluated exactly
_POINTS_PER_GENE = 1.8
_CANDIDATES = 4  # for each gene that may be chosen


def genes_needed(size: int) -> int:
    """Enough to span a quadratic in this many coordinates, and to bend beyond it."""
    return 20 + size * (size + 3) // 2


def worthwhile(exact: Posterior) -> bool:
    """Whether the genes are many enough to repay an emulator."""
    return exact.count > _CANDIDATES * genes_needed(exact.space.size)


class Emulator:
    """The log posterior density, learned from exact values. Far from those it is exact itself."""

    def __init__(self, exact: Posterior, points: np.ndarray) -> None:
        """``points`` are draws that cover the posterior; `points_needed` says how many."""
        self.exact, self.space, self.noise = exact, exact.space, 0.0
        density, by_gene = exact.with_genes(points)
        kept = np.isfinite(density)
        self.points, self.density, self.totals = points[kept], density[kept], by_gene[kept].sum(1)
        # The candidates are the genes that a plane fits worst, and a spread of the others.
        half = _CANDIDATES * genes_needed(self.space.size) // 2
        order = np.argsort(-(self._bends(by_gene[kept]) ** 2).sum(0))
        self.genes = np.r_[order[:half], order[half:][spaced(len(order) - half, half)]]
        self.candidates = exact.of(self.genes)
        self.values = self.candidates(self.space.constrain(self.points)[0])
        self._fit()

    @staticmethod
    def points_needed(size: int) -> int:
        return int(_POINTS_PER_GENE * (genes_needed(size) + size))

    def learn(self, points: np.ndarray) -> float:
        """Give the rms error at new points. Unless that is small, fit them too."""
        draws, log_prior = self.space.constrain(points)
        totals = self.exact.log_likelihood(draws)
        error = float(np.nan_to_num(np.sqrt(np.mean((self(points) - log_prior - totals) ** 2)), nan=np.inf))
        if error > MOST_ERROR:
            kept = np.isfinite(totals + log_prior)
            new = points, totals + log_prior, totals, self.candidates(draws)
            old = self.points, self.density, self.totals, self.values
            self.points, self.density, self.totals, self.values = (
                np.concatenate([a, b[kept]]) for a, b in zip(old, new, strict=True)
            )
            self._fit()
        else:  # the residuals of the fit itself flatter it
            self.noise = max(self.noise, error / np.linalg.norm(self._features(points, draws), axis=1).mean())
        return error

    @property
    def _weights(self) -> np.ndarray:
        """Points far below the peak count for less, as a column."""
        depth = np.maximum(self.density.max() - self.density - self.space.size, 0)
        return 1 / (1 + (depth[:, None] / 4) ** 2)

    def _plane(self, points: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(points)), points - self.points[0]])

    def _bends(self, values: np.ndarray) -> np.ndarray:
        """What is left of columns (point, gene) once a plane is fitted to each."""
        basis, values = np.linalg.qr(self._weights * self._plane(self.points))[0], self._weights * values
        return np.nan_to_num(values - basis @ (basis.T @ values), posinf=0, neginf=0)

    def _fit(self) -> None:
        """Order the genes by what each adds to those before, and stop by the leave-one-out error."""
        triangle, order = scipy.linalg.qr(self._bends(self.values), mode="r", pivoting=True)
        distinct = max(1, int((np.abs(triangle.diagonal()) > 1e-7).sum()))
        order = order[: min(distinct, int(len(self.points) / _POINTS_PER_GENE))]
        basis, _, residuals = self._regress(self.values[:, order])
        left_out = np.sqrt(np.mean((residuals / (1 - np.cumsum(basis**2, 1))) ** 2, 0))[-len(order) :]
        count = 1 + np.argmax(left_out <= max(_AIM, np.nanmin(left_out)))
        # On their own the chosen genes get other nodes, so their values are taken again.
        self.chosen = self.exact.of(self.genes[order[:count]])
        basis, triangle, residuals = self._regress(self.chosen(self.space.constrain(self.points)[0]))
        self.inverse = scipy.linalg.solve_triangular(triangle, np.eye(len(triangle)))
        self.noise = residuals[:, -1].std()
        self.parts = (self._weights[:, 0] * self.totals) @ basis

    def _regress(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The QR factors of a plane and these columns, and the totals' residuals after each column."""
        weights, columns = self._weights, np.nan_to_num(values, posinf=0, neginf=0)
        basis, triangle = np.linalg.qr(weights * np.column_stack([self._plane(self.points), columns]))
        target = weights * self.totals[:, None]
        return basis, triangle, target - np.cumsum(basis * (basis * target).sum(0), 1)

    def _features(self, points: np.ndarray, draws: Draws) -> np.ndarray:
        """The regressors, scaled so that a row's length says how far it lies from the points that were fitted."""
        return np.column_stack([self._plane(points), self.chosen(draws)]) @ self.inverse

    def __call__(self, points: np.ndarray) -> np.ndarray:
        draws, density = self.space.constrain(points)
        features = self._features(points, draws)
        density += features @ self.parts
        doubt = self.noise * np.linalg.norm(features, axis=1)
        hopeless = density + 3 * doubt < self.density.max() - 15 - self.space.size
        if (unsure := ~((doubt < _DOUBT) | hopeless)).any():
            density[unsure] = self.exact(points[unsure])
        return density
