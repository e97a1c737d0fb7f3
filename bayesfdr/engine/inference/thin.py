"""Stand a few weighted draws in for the whole posterior.

Scores are smooth in the shared parameters, so draws that match the posterior's moments give almost the same
mean. That is checked on genes that span the range of scores; where it fails, as under a skewed posterior,
the weights also match the main patterns in which those genes' scores vary over the draws.
"""

import os
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr
from scipy.optimize import nnls
from scipy.special import expit

from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.compile.reduce import log_odds
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.errors import InputError

type Fitted = xr.DataTree | xr.Dataset | str | os.PathLike[str]
type Thinning = Literal["auto", "all"]

_POOL = 400  # draws to choose among
_PROBES = np.linspace(-5, 8, 27)  # the log-odds of the genes on which a choice is checked
_PROBABILITY_ERROR = 0.002  # allowed in those genes
_ODDS_ERROR, _RELATIVE_ODDS_ERROR = 0.1, 0.02  # likewise, in their log-odds


def posterior_of(idata: Fitted) -> xr.Dataset:
    """The posterior, with the dims ``chain`` and ``draw``, from any form of a fit."""
    if isinstance(idata, str | os.PathLike):
        if not os.path.isfile(idata):
            raise InputError(f"The posterior file {os.fspath(idata)!r} does not exist. Check the path.")
        with xr.open_datatree(idata) as opened:
            return posterior_of(opened).load()
    if isinstance(idata, xr.DataTree):
        idata = (idata["posterior"] if "posterior" in idata.children else idata).to_dataset()
    if not isinstance(idata, xr.Dataset):
        raise InputError(
            f"Expected the result of bf.fit or pm.sample, or its file, not {type(idata).__name__}."
        )
    return idata.expand_dims([dim for dim in ("chain", "draw") if idata and dim not in idata.dims])


@dataclass(frozen=True)
class Thinned:
    """A bound model, and weighted draws of its shared parameters. The first draw is the most central."""

    likelihood: Likelihood
    draws: Draws
    weights: np.ndarray


def thin(likelihood: Likelihood, idata: Fitted, draws: Thinning = "auto") -> Thinned:
    """Choose the draws over which scores and effects are averaged."""
    if draws not in ("auto", "all"):
        raise InputError(f"draws must be 'auto' or 'all', not {draws!r}.")
    every = likelihood.space.read(posterior_of(idata))
    z = _whitened(every)
    distance = (z**2).sum(1)

    def chosen(index: np.ndarray, weights: np.ndarray) -> Thinned:
        order = np.argsort(distance[index], kind="stable")
        return Thinned(likelihood, every[index[order]], weights[order] / weights.sum())

    if draws == "all" or len(every) <= 2 * every.values.shape[1] + 30:  # too few to be worth thinning
        return chosen(np.arange(len(every)), np.ones(len(every)))
    pool = spaced(len(every), _POOL)
    size = len(pool)
    pool = pool[np.argsort(distance[pool], kind="stable")]
    rows, columns = np.triu_indices(z.shape[1], 1)
    moments = np.column_stack([np.ones(len(z)), z, z**2, z[:, rows] * z[:, columns]]).T
    target, moments = moments.mean(1), moments[:, pool]
    few = 1 + 2 * z.shape[1]  # the total, the means and the variances
    # The whole pool, with the smallest change of weights that matches the moments, is the standard.
    matched = slice(None) if len(moments) <= size // 3 else slice(min(few, size // 3))
    shortfall = (target - moments.mean(1))[matched]
    standard = np.maximum(1 / size + np.linalg.lstsq(moments[matched], shortfall)[0], 0)
    standard /= standard.sum()

    if likelihood.nested:  # its Monte Carlo error dwarfs that of the thinning
        weights = _matching(moments[matched], target[matched])
    else:
        weights = _checked_weights(likelihood, every[pool], moments[:few], standard)
    return chosen(pool[weights > 0], weights[weights > 0])


def _matching(features: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Weights that give (feature, draw) these means. No more of them are positive than there are features."""
    weights = nnls(features, goal, maxiter=100_000)[0]
    return weights / weights.sum()


def _checked_weights(
    likelihood: Likelihood, pool: Draws, moments: np.ndarray, standard: np.ndarray
) -> np.ndarray:
    """The sparsest weights found that score the probe genes as the ``standard`` weights do."""
    rng, table = np.random.default_rng(0), likelihood.observed
    some = spaced(table.genes, 1024)
    odds = likelihood.masses(table.block(some), pool.first, np.ones(1), rng).log_odds[0]
    nearest = np.abs(np.nan_to_num(odds) - _PROBES[:, None]).argmin(1)
    probes = some[np.unique([*nearest, *spaced(len(some), 8)])]
    masses = likelihood.masses(table.block(probes), pool, standard, rng)
    gaps = np.nan_to_num(masses.changed - masses.unchanged)[:, 0].T
    # Each state's probability counts relative to its mean, so that the rarer state is matched too.
    responses = np.vstack([expit(gaps), expit(-gaps)])
    responses = responses / np.maximum(responses @ standard, _PROBABILITY_ERROR)[:, None]
    centred = responses - (responses @ standard)[:, None]
    patterns = np.linalg.svd(centred, full_matrices=False)[2] * len(pool) ** 0.5
    for count in (0, 3, 6, 12, 24):
        features = np.vstack([moments, patterns[:count]])
        weights = _matching(features, features @ standard)
        odds = log_odds(masses.unchanged, masses.changed, weights)
        close = np.abs(expit(odds) - expit(masses.log_odds)) < _PROBABILITY_ERROR
        allowed = np.maximum(_ODDS_ERROR, _RELATIVE_ODDS_ERROR * np.abs(odds))
        if np.all(close & (np.abs(odds - masses.log_odds) < allowed)):
            return weights
    return standard


def _whitened(draws: Draws) -> np.ndarray:
    """The draws in uncorrelated coordinates of unit variance, without those that are constant or redundant."""
    centred = draws.values - draws.values.mean(0)
    centred = centred[:, np.ptp(centred, axis=0) > 0]
    axes, lengths, _ = np.linalg.svd(centred / centred.std(0), full_matrices=False)
    return axes[:, lengths > 1e-6 * lengths.max(initial=0)] * np.sqrt(len(draws))
