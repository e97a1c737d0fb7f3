"""The local false discovery rate, and the kernel density estimate behind it."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesfdr.errors import BayesFDRWarning
from bayesfdr.estimators.null_share import announced, estimate_pi0
from bayesfdr.estimators.values import probabilities, unsort

CELLS = 32  # grid cells to a bandwidth
REACH = 6  # bandwidths beyond which the kernel counts as zero
P_LIMIT = 1e-8  # keeps the normal quantiles finite; qvalue's default


def bandwidth(x: np.ndarray) -> float:
    """Silverman's rule of thumb, with the fallbacks of R's ``bw.nrd0`` for tied values."""
    low, high = np.quantile(x, [0.25, 0.75])
    sd = x.std(ddof=1) if np.ptp(x) > 0 else 0.0
    return 0.9 * float(min(sd, (high - low) / 1.34) or sd or abs(x[0]) or 1) * x.size**-0.2


def kernel_density(ordered: np.ndarray, width: float, sample: np.ndarray | None = None) -> np.ndarray:
    """The Gaussian kernel estimate of the density of sorted values, at those values.

    The values are binned linearly. Gaps that no kernel spans are closed first, so far outliers cost neither
    resolution nor memory. If the mask ``sample`` is given, only the values that it marks make up the density.
    """
    steps = np.minimum(np.diff(ordered, prepend=ordered[0]), (REACH + 1) * width)
    position = np.cumsum(steps) * (CELLS / width)
    cell = position.astype(np.intp)
    upper = position - cell
    size = cell[-1] + 2
    left, share = (cell, upper) if sample is None else (cell[sample], upper[sample])
    mass = np.bincount(left, 1 - share, size) + np.bincount(left + 1, share, size)
    half = REACH * CELLS
    smooth = np.convolve(mass, normal_density(np.arange(-half, half + 1) / CELLS))[half:-half]
    return (smooth[cell] * (1 - upper) + smooth[cell + 1] * upper) / (left.size * width)


def normal_density(x: np.ndarray) -> np.ndarray:
    """The standard normal density."""
    return np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi)


def local_fdr(p: ArrayLike, pi0: float | str | None = None) -> Any:
    r"""The probability that each test is null, given its p-value.

    .. math:: \min(1, \pi_0 \varphi(x) / f(x)), \quad x = \Phi^{-1}(p)

    Here :math:`f` is a Gaussian kernel estimate with 1.5 times Silverman's bandwidth. The result is made
    non-decreasing in p, as in R's ``qvalue::lfdr``.

    Parameters
    ----------
    p : array_like, Series or DataArray
        P-values, clipped to [1e-8, 1 - 1e-8]. NaN stays NaN. A single p-value gives NaN and a warning.
    pi0 : float or str, optional
        The share of true nulls, or the method of :func:`pi0` that estimates it (default ``"smoother"``).

    Returns
    -------
    The same kind of array as ``p``.
    """
    from scipy.special import ndtri  # not at the top: checking an option must not wait for SciPy

    values = probabilities(p)
    share = announced(estimate_pi0(values.known, pi0))
    if values.known.size == 1:
        warnings.warn("A single p-value has no local fdr; it is NaN.", BayesFDRWarning, stacklevel=2)
        return values.restore(np.array([np.nan]), "local_fdr")
    order = np.argsort(values.known)
    x = ndtri(np.clip(values.known[order], P_LIMIT, 1 - P_LIMIT))
    ratio = share * normal_density(x) / kernel_density(x, 1.5 * bandwidth(x))
    return values.restore(unsort(np.maximum.accumulate(np.minimum(ratio, 1)), order), "local_fdr")
