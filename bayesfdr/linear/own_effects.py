r"""Noise that cannot be exchanged: each independent unit has a tested effect of its own.

The estimate is a weighted sum :math:`a^T y`. A unit, which is a subject or else a sample, adds noise along its own part
:math:`a_u` of :math:`a`, as a random slope does in a mixed model. Whitened noise then has the covariance

.. math:: \Sigma_M \propto I + (M - 1) \sum_u h_u q_u q_u^T, \quad q_u = a_u / \|a_u\|

where :math:`h_u` is the unit's leverage :math:`\|a_u\|^2`, scaled to run from 0 to 1. For samples that is
heteroscedasticity which follows the leverage: the kind that misleads a t statistic (White 1980). Each gene has its own
multiple :math:`M`, whose distribution is learned across genes from the restricted likelihood (REML).

Where a gene is noisier on one *side* of a balanced comparison, its t keeps its variance but loses degrees of freedom
(Welch 1947). If genes differ in that way by more than relabelling explains, a gene may instead have a multiple on the
variance of either side.
"""

from dataclasses import dataclass

import numpy as np

from bayesfdr.design import Design
from bayesfdr.linear.basis import Basis

MULTIPLES = 2.0 ** np.array([0, -3, -2, -1, 1, 2, 3, 4, 5, 6, 7])  # the first is exchangeable noise
# A design is balanced if even an infinite multiple raises the variance of t by less than this, as 5 v 6 does.
BALANCED = 1.25
_RELABELLINGS, _LEVEL = 199, 0.05  # of the permutation test of the sides


@dataclass(frozen=True)
class Corrected:
    """What generalised least squares makes of an ordinary fit under each multiple, as (multiple, gene)."""

    rss: np.ndarray
    shift: (
        np.ndarray
    )  # (multiple, gene, direction): what it adds to the coordinates along the tested directions


class OwnEffects:
    """The covariances that a design allows. Each is scaled to a determinant of 1 over the residuals."""

    def __init__(self, design: Design, basis: Basis, *, by_side: bool = False) -> None:
        self.basis, size = basis, design.hypothesis.size
        self._axes, leverage = _unit_axes(design)
        self._columns = self._along(np.column_stack([basis.tested, basis.nuisance]).T).T  # (axis, column)
        self.df = design.samples - self._columns.shape[1]
        in_tested, in_fit = (np.sum(part**2, axis=1) for part in (self._columns[:, :size], self._columns))
        uneven = leverage @ in_tested / size > BALANCED * leverage @ (1 - in_fit) / max(self.df, 1)
        profiles = [(MULTIPLES if uneven and self.df > 1 else MULTIPLES[:1], leverage)]
        if by_side:
            profiles += [(MULTIPLES[MULTIPLES > 1][::2], side) for side in _sides(design)]
        self.multiples = np.concatenate([multiples for multiples, _ in profiles])
        self._variances = 1 + np.vstack([np.outer(m - 1, h) for m, h in profiles])  # (multiple, axis)
        self._discounts = 1 - 1 / self._variances
        # Woodbury's identity: the precision is the identity, less the discounts along the axes.
        normal = [
            np.eye(self._columns.shape[1]) - self._columns.T * d @ self._columns for d in self._discounts
        ]
        self._inverses = np.linalg.inv(normal)
        self._scales = np.exp(
            (np.log(self._variances).sum(axis=1) + np.linalg.slogdet(normal)[1]) / max(self.df, 1)
        )
        # The variance of the estimate, relative to that under exchangeable noise.
        self.unscaled = np.einsum("lii->l", self._inverses[:, :size, :size]) / size / self._scales

    @property
    def matter(self) -> bool:
        """Whether any covariance is allowed but that of exchangeable noise."""
        return len(self.multiples) > 1

    def _along(self, vectors: np.ndarray) -> np.ndarray:
        return vectors if self._axes is None else vectors @ self._axes

    def corrected(self, residuals: np.ndarray) -> Corrected:
        """Refit whitened ``residuals`` (gene, sample) under each multiple."""
        for part in (self.basis.tested, self.basis.nuisance):  # a gene's own weights leave a little in these
            residuals = residuals - residuals @ part @ part.T
        along = self._along(residuals)
        rss = np.vecdot(residuals, residuals) - self._discounts @ (along * along).T
        scores = along @ (-self._discounts[:, :, None] * self._columns)
        steps = scores @ self._inverses
        rss = np.maximum(rss - np.vecdot(scores, steps), 0) * self._scales[:, None]
        return Corrected(rss, steps[..., : self.basis.tested.shape[1]])

    def stretched(self, noise: np.ndarray, which: np.ndarray, power: float = 0.5) -> np.ndarray:
        """Multiply each row by a power of its covariance: 1/2 gives white noise own effects, and -1/2 undoes it."""
        if not self.matter:
            return noise
        extra = self._along(noise) * (self._variances**power - 1)[which]
        return (noise + (extra if self._axes is None else extra @ self._axes.T)) * (self._scales**-power)[
            which, None
        ]

    def whitened(self, noise: np.ndarray, which: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        """Undo the own effects. Noise along the nuisance terms cannot be seen, so that is ``fresh`` white noise."""
        white = self.stretched(noise, which, -0.5)
        for k in np.unique(which[which > 0]):
            terms = self.stretched(self.basis.nuisance.T, np.full(self.basis.nuisance.shape[1], k), -0.5)
            terms = np.linalg.qr(terms.T)[0]
            white[which == k] += (fresh[which == k] - white[which == k]) @ terms @ terms.T
        return white


def _unit_axes(design: Design) -> tuple[np.ndarray | None, np.ndarray]:
    """The units' own directions (sample, axis), or None for the samples themselves, and their scaled leverages."""
    tested = np.linalg.qr(design.adjusted)[0]
    if design.subject is None:
        leverage = np.vecdot(tested, tested).round(12)
        return None, (leverage - leverage.min()) / (np.ptp(leverage) or 1)
    axes, leverages = [], []
    for members in design.units == np.unique(design.units)[:, None]:
        directions, sizes, _ = np.linalg.svd(tested[members], full_matrices=False)
        axes.append(np.zeros((design.samples, np.count_nonzero(used := sizes > 1e-9))))
        axes[-1][members] = directions[:, used]
        leverages += list(sizes[used] ** 2)
    return np.hstack(axes), np.array(leverages) / max(leverages)


def _sides(design: Design) -> np.ndarray:
    """The samples that count for the effect and those that count against it, the first one's side first."""
    column = design.adjusted[:, 0]
    sign = np.sign((column / np.abs(column).max()).round(6)) * design.compared
    return np.equal.outer([1, -1], sign * sign[np.flatnonzero(sign)[0]]) * 1.0


def sides_differ(design: Design, noise: np.ndarray, rng: np.random.Generator) -> bool:
    """A permutation test of white ``noise`` (gene, sample), by the genes' variance in the sides' log variance ratio.

    Whole samples move, so neither heavy tails nor correlated genes can pass for such a difference. Beside a
    group that is not compared the answer is always yes: that group dilutes a noisy side's variance, however few the
    samples by which to test it.

    Ties count for the design's own split. Otherwise 3 v 3, which has ten splits, could never reach the level. 2 v 2
    would then pass a third of the time by chance, and is not tested.
    """
    if design.subject is not None or design.hypothesis.size > 1 or not (sides := _sides(design))[1].any():
        return False
    if not design.compared.all():
        return True
    if design.samples <= 4:
        return False
    first = sides[0]
    labels = np.vstack([first, rng.permuted(np.tile(first, (_RELABELLINGS, 1)), axis=1)]).T.astype(np.float32)
    squares = noise.astype(np.float32) ** 2 + np.float32(1e-30)
    spread = (np.log(squares @ labels) - np.log(squares @ (1 - labels))).var(axis=0)
    return bool(np.mean(spread > 1.0001 * spread[0]) < _LEVEL)
