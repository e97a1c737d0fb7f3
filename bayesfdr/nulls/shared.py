"""Noise that many genes share, and how it lies relative to a labelling.

Genes vary together from sample to sample. Under a labelling that happens to follow such a pattern, hundreds
of unchanged genes differ at once; under the others, very few do. The limits here were chosen by simulation.
"""

import numpy as np
from scipy.special import stdtrit

from bayesfdr.data.contrast import Contrast

NOTABLE_WIDTH = 1.25  # below this, the observed labelling is treated like any other
HEADROOM = 1.3  # a shared pattern widens the tails of the statistics more than their middle
WIDEST_RESAMPLE = 1.5  # relative to the observed statistics


def width(genes: Contrast, residuals: np.ndarray) -> float:
    """How much wider than usual the unchanged genes' statistics may be under the observed labelling.

    The sign of a pattern that follows the condition is that the genes' residuals predict their effects.
    """
    t = genes.effect / genes.error
    weights = 1 / (1 + (t / 5) ** 2)
    weights /= weights.sum()
    patterns = residuals / np.sqrt(genes.variance)[:, None]
    cross = (weights * t) @ patterns
    slopes, _, rank, _ = np.linalg.lstsq((patterns.T * weights) @ patterns, cross, rcond=1e-8)
    explained = cross @ slopes - rank * np.sum((weights * t) ** 2)  # less what chance explains
    # Residuals measure a pattern with error, so they predict about half of its variance, or less if few.
    predicted = np.sqrt(1 + max(2, 32 / max(rank, 1) ** 2) * max(explained, 0))
    seen = np.median(np.abs(t)) / stdtrit(np.median(genes.df), 0.75)
    return float(min(predicted, HEADROOM * seen)) if min(predicted, seen) > NOTABLE_WIDTH else 1.0


def damping(genes: Contrast, residuals: np.ndarray, noise: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """The factor by which to shrink each resample's differences between the groups.

    The observed statistics, changed genes included, bound the width of the unchanged ones. A resample that is
    far wider follows a pattern that the observed labelling plainly does not, and would only cost power.

    Parameters
    ----------
    genes, residuals
        The observed fit.
    noise
        The same genes without their effects, levels and blocks, as (gene, sample).
    contrasts
        Each resample's contrast, as unit vectors (resample, sample).
    """
    prior = genes.df * genes.variance - np.vecdot(residuals, residuals)
    between = (contrasts @ noise.T) ** 2
    squares = between * genes.df / np.maximum(prior + np.vecdot(noise, noise) - between, 1e-300)
    squares.sort(axis=1)
    widths = np.sqrt(squares[:, len(noise) // 2])
    limit = WIDEST_RESAMPLE * max(np.median(np.abs(genes.effect / genes.error)), 1e-9)
    return limit / np.maximum(widths, limit) if len(noise) >= 200 else np.ones(len(contrasts))
