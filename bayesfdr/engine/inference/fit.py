"""Sample the shared parameters, with every gene's own latents integrated out."""

import copy
import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
import pymc as pm
import xarray as xr

from bayesfdr.cores import workers
from bayesfdr.engine.inference.convergence import diagnostics
from bayesfdr.engine.inference.emulator import Emulator
from bayesfdr.engine.inference.prepare import prepare, prepare_sets
from bayesfdr.engine.inference.samplers import CHAINS, LogDensity, Pilot, Sample, metropolis, nuts
from bayesfdr.engine.inference.symmetry import require_no_rotation
from bayesfdr.engine.inference.walkers import WALKERS, walkers
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.integrator import Integrator
from bayesfdr.engine.integrate.likelihood import Likelihood, Method
from bayesfdr.errors import ConvergenceError, InputError
from bayesfdr.progress import Meter

type _Runs = Iterator[tuple[Sample, dict[str, Any]]]  # each with what is known of its accuracy

_STEP = "Fitting the shared parameters"
_SAMPLERS = "auto", "metropolis", "nuts"
_CHAIN_LENGTHS = 400, 5000  # the limits on the first run, which is otherwise as long as ``min_ess``
_MOST_KEPT = 1000  # draws of a chain, unless more are asked for; a longer one is thinned
_MOST_DRAWS = 100_000
_FAKE = 0.5  # an error in the log density at which a run is thrown away
_MOST_FAKES = 3  # such runs, after which the emulator is given up
_MOST_FOR_NUTS = 12  # parameters; each costs two evaluations in every gradient


def fit(
    model: pm.Model,
    *,
    draws: int | None = None,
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
    draws
        For each of the four chains. By default as many as convergence takes, from 600 to 1000.
    seed
        The same seed gives the same draws, whatever the number of threads.
    threads
        All available cores by default.
    method
        ``"nested"`` integrates every latent by MCMC, even where there is a closed form or quadrature.
    sampler
        ``"auto"`` runs Metropolis chains, and with up to 12 parameters NUTS if those do not converge.
    max_rhat, min_ess
        Sampling goes on until every parameter's R-hat and bulk effective sample size meet these.

    Returns
    -------
    xarray.DataTree
        InferenceData with four chains. The attributes of ``sample_stats`` hold ``sampler``, ``method``,
        ``max_rhat``, ``min_ess``, ``modes`` (the separate peaks of the posterior), ``interpolation_error`` (of
        the log density, where a few genes stood in for all) and, on the nested route, ``nested_error``: the Monte
        Carlo error of the likelihood, as a shift in posterior standard deviations.

    Raises
    ------
    ModelError
        If the model is not of the two-condition form.
    ConvergenceError
        If no sampler meets the limits.
    """
    with workers(threads):
        return fit_shared(Likelihood(model, method), seed, draws, sampler, max_rhat, min_ess)


def fit_shared(
    likelihood: Likelihood,
    seed: int,
    draws: int | None = None,
    sampler: str = "auto",
    max_rhat: float = 1.01,
    min_ess: float = 400,
) -> xr.DataTree:
    """`fit`, for a model that is already bound."""
    if sampler not in _SAMPLERS:
        raise InputError(f"Unknown sampler {sampler!r}. Use one of {', '.join(_SAMPLERS)}.")
    checked_seed(seed)
    space = likelihood.space
    wanted = max(int(np.clip(min_ess, *_CHAIN_LENGTHS)), 0 if draws is None else checked_draws(draws))
    if not space.size:
        stats = xr.Dataset(attrs={"sampler": "none", "max_rhat": np.nan, "min_ess": np.nan})
        return xr.DataTree.from_dict({"posterior": xr.Dataset(), "sample_stats": stats})
    for sample, attrs in _runs(likelihood, sampler, wanted, seed):  # noqa: B007 (the last are kept)
        kept = spaced(sample.points.shape[1], max(_MOST_KEPT, wanted))
        values = space.constrain(sample.points[:, kept].reshape(-1, space.size))[0].values
        chains = values.T.reshape(len(space.leaves), CHAINS, -1)
        rhat, ess = diagnostics(chains)
        if rhat.max() <= max_rhat and ess.min() >= min_ess:
            break
    else:
        worst = list(space.leaves)[int(np.argmax(rhat) if rhat.max() > max_rhat else np.argmin(ess))].data[0]
        raise ConvergenceError(
            f"The fit did not converge, least of all for {worst!r}: R-hat reaches {rhat.max():.3f} (limit "
            f"{max_rhat:g}) and the effective sample size falls to {ess.min():.0f} (limit {min_ess:g}). That "
            "parameter is probably not identified by the data: fix or constrain it, or give it a tighter prior."
        )
    if draws and draws < len(kept):
        fewer = spaced(len(kept), draws)
        kept, chains = kept[fewer], chains[:, :, fewer]
    posterior = space.dataset(space.draws(chains.reshape(len(chains), -1).T), CHAINS)
    attrs |= {"sampler": sample.sampler, "max_rhat": float(rhat.max()), "min_ess": float(ess.min())}
    if attrs["modes"] > 1:
        note = f"The posterior has {attrs['modes']} separate modes. Each counts by its probability."
        attrs["notes"] = json.dumps([note])
    variables = {name: (("chain", "draw"), values[:, kept]) for name, values in sample.stats.items()}
    stats = xr.Dataset(variables, {dim: posterior.coords[dim] for dim in ("chain", "draw")}, attrs)
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})


def _runs(likelihood: Likelihood, sampler: str, wanted: int, seed: int) -> _Runs:
    """Ever longer runs of ever more general samplers. There is always at least one."""
    rng, meter, sets = np.random.default_rng(seed), Meter(_STEP), likelihood.sets
    if sets and sets.coordinates and not Integrator.choose(likelihood).nested and sampler != "nuts":
        by_set, starts, attrs = prepare_sets(likelihood, sets, seed, rng, meter)
        samples = walkers(by_set, sets.coordinates, starts, wanted, rng, meter)
        runs: _Runs = ((sample, {"modes": 1}) for sample in samples)
    else:
        if likelihood.space.size > _MOST_FOR_NUTS:
            require_no_rotation(likelihood)
        density, pilot, attrs = prepare(likelihood, seed, rng, meter)
        runs = _checked(density, pilot, lambda d, p: _ladder(d, p, sampler, wanted, rng, meter))
    for number, (sample, found) in enumerate(runs, 2):
        yield sample, attrs | found
        meter.label = f"{_STEP}, run {number}, as the last did not converge"


def _checked(
    density: LogDensity, pilot: Pilot, ladder: Callable[[LogDensity, Pilot], Iterator[Sample]]
) -> _Runs:
    """The runs of a ladder. `prepare` has tried an emulator only where the first one goes.

    A later run may find a peak that is not there. The emulator learns from that, but the chains and the pilot would
    keep to the peak, so the ladder starts over: in the end on the exact density.
    """
    first = True
    for restart in itertools.count():
        if restart == _MOST_FAKES and isinstance(density, Emulator):
            density = density.exact
        own, error = copy.deepcopy(pilot), 0.0
        for sample in ladder(density, own):
            points = np.concatenate(sample.points)
            if not first and isinstance(density, Emulator):
                error = max(error, density.learn(points[spaced(len(points), 24)]))
            if error >= _FAKE:
                break
            measured = {} if first else {"interpolation_error": error}
            yield sample, measured | {"modes": own.peaks(density, points)}
            first = False
        else:
            return


def _ladder(
    density: LogDensity, pilot: Pilot, sampler: str, wanted: int, rng: np.random.Generator, meter: Meter
) -> Iterator[Sample]:
    if sampler != "nuts":
        yield from metropolis(density, pilot, wanted, rng)
        starts, _ = pilot.dispersed(WALKERS, rng)
        yield from walkers(lambda points: density(points)[:, None], [], starts, wanted, rng, meter)
    if sampler == "nuts" or (sampler == "auto" and pilot.proposal.centres.shape[1] <= _MOST_FOR_NUTS):
        yield from nuts(density, pilot, wanted, rng, meter)


def checked_draws(draws: int) -> int:
    if isinstance(draws, bool) or not isinstance(draws, int | np.integer) or not 1 <= draws <= _MOST_DRAWS:
        raise InputError(f"draws must be a whole number from 1 to {_MOST_DRAWS:,}, not {draws!r}.")
    return draws


def checked_seed(seed: int) -> int:
    """The seed, unless NumPy would refuse it."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    return seed
