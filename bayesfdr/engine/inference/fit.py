"""Sample the shared parameters, with every gene's own latents integrated out."""

import itertools
from typing import Literal

import numpy as np
import pymc as pm
import xarray as xr
from arviz_stats.base import array_stats

from bayesfdr.cores import workers
from bayesfdr.engine.inference.emulator import emulate
from bayesfdr.engine.inference.mode import SEARCH_GENES, find_mode, polish, sigma_points
from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.inference.proposal import Proposal
from bayesfdr.engine.inference.samplers import CHAINS, Pilot, metropolis, nuts
from bayesfdr.engine.integrate.likelihood import Likelihood, Method
from bayesfdr.errors import ConvergenceError, InputError

_SAMPLERS = {"auto": (metropolis, nuts), "metropolis": (metropolis,), "nuts": (nuts,)}
_CHAIN_LENGTHS = 400, 5000  # the limits on the first run, which is otherwise as long as ``min_ess``
_NESTED_ERROR = 0.25  # the most by which nested chains may shift a parameter, in posterior sds
_NESTED_ATTEMPTS = 4
_MARGIN = 0.15  # how far past their anchors nested chains are trusted, in free coordinates
_FURTHEST_ANCHOR = 1.5  # from the centre, in free coordinates
_UNRESOLVED = 0.05  # the share of genes on which quadrature may fail before the fit changes route


def fit(
    model: pm.Model,
    *,
    seed: int = 0,
    threads: int | None = None,
    method: Method = "auto",
    sampler: Literal["auto", "metropolis", "nuts"] = "auto",
    max_rhat: float = 1.01,
    min_ess: float = 400,
) -> xr.DataTree:
    """Sample the posterior of a model's shared parameters.

    Parameters
    ----------
    model
        A model built on :func:`bayesfdr.two_condition`.
    seed
        The same seed gives the same draws, whatever the number of threads.
    threads
        All available cores by default.
    method
        ``"nested"`` integrates every latent by MCMC, even where there is a closed form or quadrature.
    sampler
        ``"auto"`` runs independence Metropolis chains, and NUTS if those do not converge.
    max_rhat, min_ess
        Sampling goes on until every parameter's R-hat and bulk effective sample size meet these.

    Returns
    -------
    xarray.DataTree
        InferenceData with four chains. The attributes of ``sample_stats`` hold ``sampler``, ``method``,
        ``max_rhat``, ``min_ess``, ``interpolation_error`` (of the log density, where a polynomial stood in for
        it) and, on the nested route, ``nested_error``: the Monte Carlo error of the
        likelihood, as a shift in posterior standard deviations.

    Raises
    ------
    ModelError
        If the model is not of the two-condition form.
    ConvergenceError
        If no sampler meets the limits.
    """
    with workers(threads):
        return fit_shared(
            Likelihood(model, method), seed, sampler=sampler, max_rhat=max_rhat, min_ess=min_ess
        )


def fit_shared(
    likelihood: Likelihood, seed: int, *, sampler: str = "auto", max_rhat: float = 1.01, min_ess: float = 400
) -> xr.DataTree:
    """`fit`, for a model that is already bound."""
    if sampler not in _SAMPLERS:
        raise InputError(f"Unknown sampler {sampler!r}. Use one of {', '.join(_SAMPLERS)}.")
    rng = np.random.default_rng(checked_seed(seed))
    space = likelihood.space
    if not space.size:
        stats = xr.Dataset(attrs={"sampler": "none", "max_rhat": np.nan, "min_ess": np.nan})
        return xr.DataTree.from_dict({"posterior": xr.Dataset(), "sample_stats": stats})
    exact, pilot, attrs = _prepare(likelihood, seed, rng)
    if not (emulator := emulate(exact, space, pilot)):
        pilot.adapt(exact, rng)  # more points may settle it, or allow a higher degree
        emulator = emulate(exact, space, pilot)
    density, attrs["interpolation_error"] = (emulator, emulator.error) if emulator else (exact, 0.0)
    length = float(np.clip(min_ess, *_CHAIN_LENGTHS))
    runs = (run_chains(density, pilot, length, rng) for run_chains in _SAMPLERS[sampler])
    for sample in itertools.chain.from_iterable(runs):
        draws = space.constrain(sample.points.reshape(-1, space.size))[0]
        rhat, ess = _diagnostics(draws.values.T.reshape(len(space.leaves), CHAINS, -1))
        if rhat.max() <= max_rhat and ess.min() >= min_ess:
            break
    else:
        worst = list(space.leaves)[int(np.argmax(rhat))].data[0]
        raise ConvergenceError(
            f"The fit did not converge: R-hat is {rhat.max():.3f} for {worst!r} (limit {max_rhat:g}) and the "
            f"smallest effective sample size is {ess.min():.0f} (limit {min_ess:g}). The data may not "
            "identify that parameter: fix it, or give it a tighter prior."
        )
    posterior = space.dataset(draws, CHAINS)
    attrs |= {"sampler": sample.sampler, "max_rhat": float(rhat.max()), "min_ess": float(ess.min())}
    variables = {name: (("chain", "draw"), values) for name, values in sample.stats.items()}
    stats = xr.Dataset(variables, {dim: posterior.coords[dim] for dim in ("chain", "draw")}, attrs)
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})


def checked_seed(seed: int) -> int:
    """The seed, unless NumPy would refuse it."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    return seed


def _diagnostics(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R-hat and bulk ESS of each row of (element, chain, draw). Chains that never moved fail."""
    moving = np.ptp(chains, axis=(1, 2)) > 0
    rhat, ess = np.full(len(chains), 1.0 if moving.any() else np.inf), np.full(len(chains), np.inf)
    if moving.any():
        rhat[moving] = array_stats.rhat(chains[moving])
        ess[moving] = array_stats.ess(chains[moving], method="bulk")
    return np.nan_to_num(rhat, nan=np.inf), ess


def _approach(
    likelihood: Likelihood, centre: np.ndarray, root: np.ndarray, seed: int
) -> tuple[np.ndarray, ...]:
    """Climb on the accurate density of a share of the genes. Also give anchors that then span the posterior.

    Nodes for several latents are dear to lay, and each new set moves the sum over genes by enough to stop its
    interpolation. So the set for all genes is laid once, from close by.
    """
    genes = likelihood.observed.genes
    some = min(genes, max(1024, genes // 8))
    # The mode for a share of the genes is off by about sqrt(1 / share - 1) posterior standard deviations.
    anchors = sigma_points(centre, root, 2 + 2 * (genes / SEARCH_GENES) ** 0.5, _FURTHEST_ANCHOR)
    centre, root = polish(
        Posterior(likelihood, likelihood.space.constrain(anchors)[0], 1, seed, some), centre, root
    )
    return centre, root, sigma_points(centre, root, 4 + 1.5 * (genes / some - 1) ** 0.5, _FURTHEST_ANCHOR)


def _prepare(
    likelihood: Likelihood, seed: int, rng: np.random.Generator
) -> tuple[Posterior, Pilot, dict[str, object]]:
    """An accurate density, and a proposal adapted to it. Only nested chains can need a second attempt."""
    space = likelihood.space
    centre, root = find_mode(likelihood, seed)
    if likelihood.nested:
        points = sigma_points(centre, root, 2.5)
    elif likelihood.plan.dimensions > 1:
        centre, root, points = _approach(likelihood, centre, root, seed)
    else:
        points = sigma_points(centre, root, 3.5)
    effort = 1
    for attempt in range(_NESTED_ATTEMPTS):
        density = Posterior(likelihood, space.constrain(points)[0], effort, seed)
        if sum(part.unresolved for part in density.parts) > _UNRESOLVED * likelihood.observed.genes:
            likelihood.nested = True
            density = Posterior(likelihood, space.constrain(points)[0], effort, seed)
        centre, root = polish(density, centre, root)
        pilot = Pilot(Proposal.around(centre, root))
        pilot.adapt(density, rng)
        if not likelihood.nested:
            return density, pilot, {"method": "collapsed"}
        # The chains ran where the rough search put the posterior. Is that where it is?
        seen = pilot.resample(24, rng)[0]
        outside = (seen < points.min(0) - _MARGIN) | (seen > points.max(0) + _MARGIN)
        astray = not attempt and outside.mean(0).max() > 0.1
        error = density.nested_error(space.constrain(seen)[0])
        if error <= _NESTED_ERROR and not astray:
            return density, pilot, {"method": "nested", "nested_error": error}
        points, effort = np.vstack([seen.mean(0), seen]), effort * (1 if astray else 3)
        centre, root = pilot.proposal.centres[-1], pilot.proposal.roots[-1]
    raise ConvergenceError(
        f"Nested MCMC leaves an error of {error:.2g} posterior standard deviations in each shared parameter. "
        "The data say too little about them: fix the least certain parameter, or use fewer latents."
    )
