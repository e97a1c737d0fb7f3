"""The SAM statistic of Tusher, Tibshirani & Chu (2001), and the choice of its fudge factor."""

import numpy as np
import xarray as xr

from bayesfdr.classical.scoring import fitter, plain_parts, ratio, ratio_scores
from bayesfdr.errors import InputError

MIN_GENES_TO_SEARCH = 500  # with fewer, samr takes the 5% quantile


def fudge_factor(effect: np.ndarray, error: np.ndarray) -> float:
    """The quantile of the standard errors at which the spread of the statistic depends least on them."""
    if error.size < MIN_GENES_TO_SEARCH or not error.any():
        return float(np.quantile(error, 0.05))
    order = np.argsort(error)
    effect, error = effect[order], error[order]
    edges = np.unique(np.quantile(error, np.linspace(0, 1, 101)))
    ends = np.unique(np.searchsorted(error, edges[1:], side="right"))
    levels = np.linspace(0, 1, 21)
    candidates = np.append(0, np.quantile(error, levels[1:]))[:, None]
    best = 0
    if ends.size > 1:
        spreads = []
        with np.errstate(invalid="ignore"):  # genes without variance are infinite at the candidate 0
            for members in map(slice, np.append(0, ends[:-1]), ends):
                d = ratio(effect[members], error[members] + candidates)
                spreads.append(np.median(np.abs(d - np.median(d, axis=1, keepdims=True)), axis=1))
            variation = np.std(spreads, axis=0) / np.mean(spreads, axis=0)
        best = int(np.argmin(np.nan_to_num(variation, nan=np.inf)))
    return float(np.quantile(error[error > 0], levels[best]))


def sam(data: xr.Dataset, null: xr.Dataset, *, s0: float | None = None) -> xr.Dataset:
    r"""Score genes by the SAM statistic, :math:`d / (\mathrm{se} + s_0)`.

    Blocks, covariates and missing cells are allowed: the effect and its standard error come from least
    squares on the cells that are present. With pairs this is samr's paired statistic.

    Parameters
    ----------
    data, null : Dataset
        The experiment and its null data.
    s0 : float, optional
        The fudge factor. By default it is chosen as samr does, on the observed genes alone.

    Returns
    -------
    Dataset
        Scores, which are the statistic's size, with the signed ``statistic(gene)`` and the attribute ``s0``.
    """
    fit = fitter(data)

    def parts(one: xr.Dataset, fudge: float) -> tuple[np.ndarray, np.ndarray]:
        effect, error = plain_parts(fit(one))
        return effect, error + fudge

    if s0 is None:
        effect, error = parts(data, 0)
        known = ~np.isnan(effect + error)
        s0 = fudge_factor(effect[known], error[known])
    elif not 0 <= s0 < np.inf:
        raise InputError(f"SAM's s0 must be finite and at least 0, but is {s0}. Leave it out to estimate it.")
    return ratio_scores(data, null, lambda one: parts(one, s0), s0=s0)
