"""A sparse cubature rule for the posterior: a few weighted draws that stand in for all.

Scores are smooth in the shared parameters, and vary over the draws in only a few patterns. So draws are added one
at a time (orthogonal matching pursuit; Pati et al. 1993), until genes that span the range of scores come out as they do
under all the draws.
"""

import os
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr
from scipy.special import expit, log_expit

from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.inference.convergence import effective_size
from bayesfdr.engine.inference.emulator import MOST_ERROR
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.integrator import Integrator, Masses, odds_tolerance
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.errors import InputError

type Fitted = xr.DataTree | xr.Dataset | str | os.PathLike[str]
type Thinning = Literal["auto", "all"]

_POOL = 400  # draws to choose among
_PROBES = np.linspace(-5, 8, 66)  # the log-odds of the genes on which a choice is checked
_PROBABILITY_ERROR = 0.002  # allowed in those genes
_MEAN_ERROR = 0.25  # allowed in any parameter, in posterior sds
_MOMENT_ERROR = 0.03  # in its mean and variance, where no genes are probed
_MOST_CHOSEN = 80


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

    integrator: Integrator
    draws: Draws
    weights: np.ndarray
    shift: float = 0.0  # the most by which a posterior mean is off, in posterior sds
    spread: float = 0.0  # the largest posterior sd of a probed gene's probability p, over sqrt(p (1 - p))

    @property
    def likelihood(self) -> Likelihood:
        return self.integrator.likelihood

    def error(self, masses: Masses) -> np.ndarray:
        """A bound on the error that these draws, in place of the posterior, leave in each gene's probability."""
        each = np.nan_to_num(expit(masses.changed - masses.unchanged)[:, 0])
        p = np.clip(self.weights @ each, 0, 1)
        sd = np.sqrt(np.maximum(self.weights @ (each - p) ** 2, self.spread**2 * p * (1 - p)))
        return self.shift * sd + bool(self.spread) * np.minimum(2 * _PROBABILITY_ERROR, p * (1 - p) / 4)


def thin(likelihood: Likelihood, idata: Fitted, draws: Thinning = "auto") -> Thinned:
    """Choose the draws over which scores and effects are averaged."""
    if draws not in ("auto", "all"):
        raise InputError(f"draws must be 'auto' or 'all', not {draws!r}.")
    every = likelihood.space.read(posterior := posterior_of(idata))
    integrator = Integrator.choose(likelihood, every)
    z = _whitened(every)
    distance = (z**2).sum(1)

    # Three Monte Carlo standard errors, and what the fit's emulator is allowed.
    chains = z.T.reshape(z.shape[1], posterior.sizes.get("chain", 1), -1) if z.size else z
    effective = effective_size(chains).min() if z.size and chains.shape[2] > 3 else len(z)
    shift = 3 / effective**0.5 + MOST_ERROR

    def chosen(index: np.ndarray, weights: np.ndarray, spread: float = 0.0) -> Thinned:
        order = np.argsort(distance[index], kind="stable")
        return Thinned(integrator, every[index[order]], weights[order] / weights.sum(), shift, spread)

    if draws == "all" or len(every) <= 2 * every.values.shape[1] + 30:  # too few to be worth thinning
        return chosen(np.arange(len(every)), np.ones(len(every)))
    pool = spaced(len(every), _POOL)
    size = len(pool)
    pool = pool[np.argsort(distance[pool], kind="stable")]
    rows, columns = np.triu_indices(z.shape[1], 1)
    few = np.column_stack([np.ones(len(z)), z, z**2])
    fits = few.shape[1] + len(rows) <= size // 3
    moments = np.column_stack([few, z[:, rows] * z[:, columns]]).T if fits else few.T[: size // 3]
    # The reference rule is the whole pool, with calibration weights: the nearest to equal that match the moments.
    shortfall = moments.mean(1) - moments[:, pool].mean(1)
    reference = np.maximum(1 / size + np.linalg.lstsq(moments[:, pool], shortfall)[0], 0)
    reference /= reference.sum()
    spread = 0.0
    if likelihood.sets:  # no few genes can speak for every set
        weights = reference
    elif integrator.nested:  # its Monte Carlo error dwarfs that of the thinning
        weights = _matching_pursuit(few[pool, 1:].T / _MOMENT_ERROR, reference)
    else:
        probes, spread = _probes(integrator, every[pool], reference)
        weights = _matching_pursuit(np.vstack([z[pool].T / _MEAN_ERROR, probes]), reference)
    return chosen(pool[weights > 0], weights[weights > 0], spread)


def _probes(integrator: Integrator, pool: Draws, reference: np.ndarray) -> tuple[np.ndarray, float]:
    """Some genes' probabilities of their rarer state as (gene, draw), in allowed errors; and `Thinned.spread`."""
    rng, table = np.random.default_rng(0), integrator.likelihood.observed
    some = spaced(table.genes, integrator.most_items // 2 if integrator.likelihood.dimensions else 4096)
    odds = integrator.masses(table.block(some), pool.first, np.ones(1), rng).log_odds[0]
    nearest = np.abs(np.nan_to_num(odds) - _PROBES[:, None]).argmin(1)
    probes = some[np.unique([*nearest, *spaced(len(some), 16)])]
    masses = integrator.masses(table.block(probes), pool, reference, rng)
    odds = masses.log_odds[0, :, None]
    rarer = log_expit(-np.copysign(1, odds) * (masses.changed - masses.unchanged)[:, 0].T)
    mean, allowed = log_expit(-np.abs(odds)), odds_tolerance(odds)
    relative = np.minimum(-np.expm1(-allowed), _PROBABILITY_ERROR / np.exp(mean))
    p = np.exp(mean)
    spread = np.nan_to_num((np.exp(rarer) - p) ** 2 / (p * (1 - p))) @ reference
    return np.nan_to_num(np.exp(rarer - mean) / relative, posinf=0), float(spread.max() ** 0.5)


def _matching_pursuit(features: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Weights on few draws, under which each row of (feature, draw) is within 1 of its ``reference`` mean."""
    errors = features - (features @ reference)[:, None]
    lengths = np.vecdot(errors.T, errors.T)
    support, weights = np.array([lengths.argmin()]), np.ones(1)
    for _ in range(_MOST_CHOSEN):
        if np.abs(error := errors[:, support] @ weights).max(initial=0) < 1:
            return np.bincount(support, weights, len(reference))
        # Add the draw that would remove the most error, were the others free to take any weight.
        basis = np.linalg.qr(errors[:, support[1:]] - errors[:, support[:1]])[0]
        new = errors - errors[:, support[:1]]
        new -= basis @ (basis.T @ new)
        gains = -(error @ new) / (np.linalg.norm(new, axis=0) + 1e-6)
        support = np.append(support, gains.argmax())
        while (weights := _least_squares_weights(errors[:, support])).min() <= 0:
            support = np.delete(support, weights.argmin())
    return reference


def _least_squares_weights(errors: np.ndarray) -> np.ndarray:
    """The w that minimises |errors @ w| subject to sum(w) = 1."""
    others = np.linalg.lstsq(errors[:, 1:] - errors[:, :1], -errors[:, 0])[0]
    return np.r_[1 - others.sum(), others]


def _whitened(draws: Draws) -> np.ndarray:
    """The draws in uncorrelated coordinates of unit variance, without those that are constant or redundant."""
    centred = draws.values - draws.values.mean(0)
    centred = centred[:, np.ptp(centred, axis=0) > 0]
    axes, lengths, _ = np.linalg.svd(centred / centred.std(0), full_matrices=False)
    return axes[:, lengths > 1e-6 * lengths.max(initial=0)] * np.sqrt(len(draws))
