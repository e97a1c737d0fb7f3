r"""Noise that follows the hypothesis by chance, and that few residuals cannot show.

Removing the effects removes such noise too. So with a small probability, a null gene gets more noise along the tested
directions. There are two kinds, and both fade geometrically with the residual degrees of freedom :math:`d`.

**A pattern that many genes share.** Let :math:`\alpha` be the rms correlation between genes (Efron 2010), which the
spread of the residuals' eigenvalues gives. If one factor holds that share of the variance, then along a new direction
the genes' t statistics have the variance

.. math:: V = 1 - \alpha + \alpha F, \quad F \sim F(1, d)

Real effects can give any :math:`V`. From even prior odds, the density of the observed :math:`V` gives the posterior
probability that it is all noise. That falls to nothing once the effects are beyond what the residuals allow.

**Genes with two states,** such as those of the Y chromosome, look changed if the labels happen to split their states.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, fdtri

from bayesfdr.linear.basis import Basis
from bayesfdr.linear.correlation import mean_square_correlation
from bayesfdr.linear.mixture import choose
from bayesfdr.linear.working import Draw

LARGEST_VARIANCE = 30.0  # under real effects, log V is uniform up to this
TWO_STATE_GENES = (
    3.0  # in an experiment of 1000 genes or more. The labels split one with the probability 2^-d.
)
TWO_STATE_SIZES, TWO_STATE_TAIL = (4.0, 40.0), 1.5  # in standard errors they follow a Pareto law, clipped


@dataclass(frozen=True)
class Confounding:
    """The probability that a null gene has each kind of noise, and the variance :math:`V` of the shared kind."""

    shared: float
    variance: float
    two_state: float

    @classmethod
    def learn(
        cls, draw: Draw, squares: np.ndarray, prior_df: float, basis: Basis, genes: int
    ) -> "Confounding":
        """From a draw for some of the ``genes``, whose variance prior adds these ``squares`` and df."""
        size, design = basis.tested.shape[1], draw.model.design
        df = min(draw.own.df, max(np.unique(design.units).size - 2, 2))
        residuals = (
            draw.noise - basis.along_tested(draw.noise) - draw.noise @ basis.nuisance @ basis.nuisance.T
        )
        moderated = (squares + np.vecdot(residuals, residuals) + 1e-300) / (prior_df + draw.own.df)
        variance = np.median(draw.explained / size / moderated) / fdtri(size, prior_df + draw.own.df, 0.5)
        noise = all_noise(variance, rms_correlation(residuals / np.sqrt(moderated)[:, None], draw.own.df), df)
        return cls(
            noise * 2 ** (-df / 2), max(float(variance), 1), TWO_STATE_GENES * 2.0**-df / max(genes, 1000)
        )

    def drawn(
        self, sd: np.ndarray, basis: Basis, rng: np.random.Generator, *, whole: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """White noise (gene, sample) to add, and the factor on each gene's weight.

        Both kinds are rare, so they are drawn with the roots of their probabilities, unless the resample is ``whole``.
        """
        target = np.array([1 - self.shared - self.two_state, self.shared, self.two_state])
        proposal = target if whole else np.sqrt(target) / np.sqrt(target).sum()
        kind = choose(np.broadcast_to(proposal[:, None], (3, len(sd))), rng)
        if whole:
            kind[kind < 2] = rng.random() < self.shared
        noise, rows = np.zeros((len(sd), len(basis.tested))), np.flatnonzero(kind)
        along = basis.along_tested(rng.standard_normal((len(rows), len(basis.tested))))
        split = (TWO_STATE_SIZES[0] * (1 + rng.pareto(TWO_STATE_TAIL, len(rows)))).clip(
            max=TWO_STATE_SIZES[1]
        )
        scale = np.where(kind[rows] == 1, np.sqrt(self.variance - 1), split / np.linalg.norm(along, axis=1))
        noise[rows] = (sd[rows] * scale)[:, None] * along
        return noise, target[kind] / proposal[kind]


def rms_correlation(residuals: np.ndarray, df: int) -> float:
    """Beyond what chance gives. With one df it is 1, and F(1, 1) has so heavy a tail that its value barely matters."""
    return float(np.clip(mean_square_correlation(residuals, df) - 1 / len(residuals), 0, 1) ** 0.5)


def all_noise(variance: float, correlation: float, df: float) -> float:
    """The posterior probability that noise alone gave the t statistics this ``variance``."""
    if variance <= 1 or not correlation:
        return 0.0
    f = (variance - 1) / correlation + 1
    log_density = -np.log(f * df) / 2 - (df + 1) / 2 * np.log1p(f / df) - betaln(0.5, df / 2)
    odds = np.exp(log_density) * variance / correlation * np.log(LARGEST_VARIANCE)  # on the scale of log V
    return float(odds / (1 + odds))
