"""A surrogate for the log likelihood: a regression of the sum over all genes on a few of them.

As functions of the shared parameters, the log likelihoods of thousands of genes are much alike. So their sum is
very nearly a linear combination of a few, chosen by pivoted QR to be as different as possible (an interpolative
decomposition; Cheng et al. 2005). Unlike a polynomial, these bend as the sum does, however the model is parametrised.
The prior stays exact.
"""

import numpy as np
import scipy.linalg
from scipy.special import logsumexp

from bayesfdr.cores import slices
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.integrate.blocks import spaced

MOST_ERROR = 0.05  # the posterior rms error of the log density; no mean can move by more sds than this
_AIM = 0.003  # no more genes are taken than give this error at the points that were fitted
_TRUSTED = (
    0.25  # a standard error of prediction, beyond which the density is lowered so that it fakes no peak
)
_CHECKED, _MOST_FAILURES = 24, 6  # the draws of a check, and the failures after which it is given up
_ASTRAY = 0.05  # an error in one gene, at which the regressors get nodes that follow the draws
_POINTS_PER_GENE = 1.8
_GENES_AT_ONCE = 4096
_CANDIDATES = 4  # for each gene that may be chosen


def genes_needed(size: int) -> int:
    """Enough to span a quadratic in this many coordinates, and to bend beyond it."""
    return 20 + size * (size + 3) // 2


def worthwhile(exact: Posterior) -> bool:
    """Whether the genes are many enough to repay an emulator."""
    return exact.count > _CANDIDATES * genes_needed(exact.space.size)


class Emulator:
    """The log posterior density, learned from exact values. ``error`` is what the last check found."""

    def __init__(self, exact: Posterior, points: np.ndarray, effort: int = 0) -> None:
        """``points`` cover the posterior; `points_needed` says how many. ``effort`` is as for `Posterior.of`."""
        self.effort = effort
        self.exact, self.space, self.noise, self.error, self.failures = exact, exact.space, 0.0, np.inf, 0
        density, by_gene = exact.with_genes(points)
        kept = np.isfinite(density)
        self.points, self.density, self.totals = points[kept], density[kept], by_gene.sum(1)[kept]
        # The candidates are the genes that a plane fits worst, and a spread of the others.
        half = _CANDIDATES * genes_needed(self.space.size) // 2
        pieces = (by_gene[kept, genes] for genes in slices(by_gene.shape[1], _GENES_AT_ONCE))
        order = np.argsort(-np.concatenate([(self._nonlinear_part(piece) ** 2).sum(0) for piece in pieces]))
        self.genes = np.r_[order[:half], order[half:][spaced(len(order) - half, half)]]
        self.candidates = exact.of(self.genes, effort)
        self.values = self.candidates(self.space.constrain(self.points)[0])
        self._fit()

    @staticmethod
    def points_needed(size: int) -> int:
        return int(_POINTS_PER_GENE * (genes_needed(size) + size))

    def checked(
        self, pool: np.ndarray, log_proposal: np.ndarray, rng: np.random.Generator
    ) -> "Emulator | Posterior":
        r"""Measure the `error` from importance draws, and give the density with which to go on.

        .. math:: \epsilon^2 = 4 \int (\sqrt{\pi} - \sqrt{\hat\pi})^2

        This is twice the Hellinger distance. It is the rms error of the log density while that is small, and it
        also counts mass that the emulator hides from the walkers. Half the checks go where it is least sure, and
        are weighted back (Hansen & Hurwitz 1943). After a failure it learns at such points.
        """
        value, doubt = self._predicted(pool)
        log_proposal = log_proposal + logsumexp((own := _lowered(value, doubt)) - log_proposal)
        possible = np.exp(np.fmin(value + np.fmin(2 * doubt, 3), own.max()) - log_proposal)
        stake = np.nan_to_num(np.minimum(possible, 0.02) * np.fmin(doubt, 1) ** 2) + 1e-300
        chance = (np.exp(own - log_proposal) + stake / stake.sum()) / 2
        index = rng.choice(len(pool), _CHECKED, p=chance)
        roots = np.exp((np.array([own[index], self.exact(pool[index])]) - log_proposal[index]) / 2)
        self.error = float(2 * np.sqrt(np.mean(np.subtract(*roots) ** 2 / chance[index])))
        if self.error <= MOST_ERROR:
            return self
        self.failures, exact, count = self.failures + 1, self.exact, self.points_needed(self.space.size)
        if self.failures == _MOST_FAILURES:
            return exact
        further = np.argsort(-np.log(chance) - rng.gumbel(size=len(pool)))[:count]  # without replacement
        points = pool[np.r_[index, further]]
        (density, by_gene), (draws, log_prior) = exact.with_genes(points), self.space.constrain(points)
        values, kept = self.candidates(draws), np.isfinite(density)
        # The regressors' fixed nodes may suit only part of the posterior, or a seam of the sum's may cross it.
        gaps = (values - by_gene[:, self.genes])[:_CHECKED]
        astray = not (self.effort or exact.integrator.nested or gaps.std(0).max() < _ASTRAY)
        if seam := self.failures == 2 and self.error < 1 and exact.has_seams:
            exact = exact.around(np.vstack([np.median(points, 0), points]))
        if astray or seam:
            fresh = Emulator(exact, np.vstack([self.points[-count:], points]), self.effort or int(astray))
            fresh.failures = self.failures
            return fresh
        new = points, density, density - log_prior, values
        old = self.points, self.density, self.totals, self.values
        self.points, self.density, self.totals, self.values = (
            np.concatenate([a, b[kept]]) for a, b in zip(old, new, strict=True)
        )
        self._fit()
        return self

    @property
    def _weights(self) -> np.ndarray:
        """Points far below the peak count for less, as a column."""
        depth = np.maximum(self.density.max() - self.density - self.space.size, 0)
        return 1 / (1 + (depth[:, None] / 4) ** 2)

    def _plane(self, points: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(points)), points - self.points[0]])

    def _nonlinear_part(self, values: np.ndarray) -> np.ndarray:
        """What is left of columns (point, gene) once a plane is fitted to each."""
        basis, values = np.linalg.qr(self._weights * self._plane(self.points))[0], self._weights * values
        return np.nan_to_num(values - basis @ (basis.T @ values), posinf=0, neginf=0)

    def _fit(self) -> None:
        """Order the genes by what each adds to those before, and stop by the leave-one-out error."""
        triangle, order = scipy.linalg.qr(self._nonlinear_part(self.values), mode="r", pivoting=True)
        distinct = max(1, int((np.abs(triangle.diagonal()) > 1e-7).sum()))
        order = order[: min(distinct, int(len(self.points) / _POINTS_PER_GENE))]
        basis, _, residuals = self._regress(self.values[:, order])
        left_out = np.sqrt(np.mean((residuals / (1 - np.cumsum(basis**2, 1))) ** 2, 0))[-len(order) :]
        count = 1 + np.argmax(left_out <= max(_AIM, np.nanmin(left_out)))
        # On their own the chosen genes get other nodes, so their values are taken again.
        self.chosen = self.exact.of(self.genes[order[:count]], self.effort)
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

    def _predicted(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density, and its standard error."""
        draws, log_prior = self.space.constrain(points)
        features = self._features(points, draws)
        distance = np.linalg.norm(
            features, axis=1
        )  # far out, what was left out grows faster than what was fitted
        return log_prior + features @ self.parts, self.noise * distance * (1 + distance / 10)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return _lowered(*self._predicted(points))


def _lowered(value: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    return np.fmax(value - 3 * np.maximum(doubt - _TRUSTED, 0), -np.inf)
