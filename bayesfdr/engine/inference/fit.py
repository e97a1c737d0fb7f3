"""Sample the shared parameters, with every gene's own latents integrated out."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pymc as pm
import xarray as xr

from bayesfdr.cores import workers
from bayesfdr.engine.inference.convergence import diagnostics
from bayesfdr.engine.inference.emulator import MOST_ERROR, Emulator
from bayesfdr.engine.inference.metropolis import CHAINS, KEPT, WALKERS, Metropolis
from bayesfdr.engine.inference.mode import separate_modes
from bayesfdr.engine.inference.nuts import nuts
from bayesfdr.engine.inference.prepare import prepare
from bayesfdr.engine.inference.symmetry import require_no_rotation
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.likelihood import Likelihood, Method
from bayesfdr.engine.integrate.space import Space
from bayesfdr.errors import ConvergenceError, InputError
from bayesfdr.notes import Note, stored
from bayesfdr.progress import Meter

_STEP = "Fitting the shared parameters"
_SAMPLERS = "auto", "metropolis", "nuts"
_USUAL_DRAWS, _MOST_DRAWS = (600, 1000), 100_000  # of a chain; a longer one is thinned
_MOST_STEPS = 150  # of a walker, for each draw that it gives
_NEARLY = 0.2  # an error in the log density, below which the walkers are still about where they belong
_MANY = 12  # parameters, with which a rotation is looked for before sampling and not only after a failure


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
        ``"auto"`` and ``"metropolis"`` run adaptive Metropolis-Hastings. ``"nuts"`` goes on from there with PyMC's
        NUTS, as a check that takes far longer.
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
        If the draws do not meet the limits.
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
    space, rng = likelihood.space, np.random.default_rng(checked_seed(seed))
    wanted = max(
        int(np.clip(1.5 * min_ess, _USUAL_DRAWS[0], 7500)), 0 if draws is None else checked_draws(draws)
    )
    if not space.size:
        stats = xr.Dataset(attrs={"sampler": "none", "max_rhat": np.nan, "min_ess": np.nan})
        return xr.DataTree.from_dict({"posterior": xr.Dataset(), "sample_stats": stats})
    if space.size > _MANY and not likelihood.sets:
        require_no_rotation(likelihood)
    walkers, attrs = prepare(likelihood, seed, rng)
    limits, meter, variables = Limits(max_rhat, min_ess), Meter(_STEP), {}
    sample = converge(walkers, space, wanted, limits, meter)
    if sampler == "nuts" and limits.shortfall(sample) <= 1:
        for length in (wanted, 4 * wanted):
            points, variables["diverging"] = nuts(
                walkers.density, walkers.some(2000), length, rng, Meter(_STEP)
            )
            if limits.shortfall(sample := Sample.of(points, space)) <= 1:
                break
    if limits.shortfall(sample) > 1:
        require_no_rotation(likelihood)
        raise ConvergenceError(limits.complaint(sample, space))
    kept = spaced(sample.points.shape[1], draws or sample.points.shape[1])
    posterior = space.dataset(space.constrain(np.concatenate(sample.points[:, kept, :-1]))[0], CHAINS)
    attrs |= {
        "sampler": "NUTS" if sampler == "nuts" else "adaptive Metropolis",
        "max_rhat": float(sample.rhat.max()),
        "min_ess": float(sample.ess.min()),
        "interpolation_error": walkers.density.error if isinstance(walkers.density, Emulator) else 0.0,
        "modes": separate_modes(walkers),
    }
    if attrs["modes"] > 1:
        attrs |= stored([Note.of("modes", count=attrs["modes"])])
    variables["lp"] = sample.points[..., -1]
    stats = xr.Dataset(
        {name: (("chain", "draw"), values[:, kept]) for name, values in variables.items()},
        {dim: posterior.coords[dim] for dim in ("chain", "draw")},
        attrs,
    )
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})


@dataclass(frozen=True)
class Sample:
    """Points (chain, draw, coordinate and log density), and each parameter's R-hat and effective size."""

    points: np.ndarray
    rhat: np.ndarray
    ess: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, space: Space) -> "Sample":
        values = space.constrain(np.concatenate(points)[:, :-1])[0].values
        return cls(points, *diagnostics(values.T.reshape(len(space.leaves), CHAINS, -1)))


@dataclass(frozen=True)
class Limits:
    max_rhat: float
    min_ess: float

    def shortfall(self, sample: Sample) -> float:
        """How many times longer a run should be, as both R-hat - 1 and 1 / ESS fall in proportion to its length."""
        rhat = max(sample.rhat.max() - 1, 0) / (self.max_rhat - 1) if self.max_rhat > 1 else math.inf
        return max(rhat, self.min_ess / sample.ess.min())

    def complaint(self, sample: Sample, space: Space) -> str:
        worst = sample.rhat.argmax() if sample.rhat.max() > self.max_rhat else sample.ess.argmin()
        return (
            f"The fit did not converge, least of all for {list(space.leaves)[worst].data[0]!r}: R-hat reaches "
            f"{sample.rhat.max():.3f} (limit {self.max_rhat:g}) and the effective sample size falls to "
            f"{sample.ess.min():.0f} (limit {self.min_ess:g}). The sampler moves too slowly through this posterior, "
            "as it would along a narrow funnel or between peaks. Give that parameter a tighter prior, or fix it."
        )


def converge(walkers: Metropolis, space: Space, wanted: int, limits: Limits, meter: Meter) -> Sample:
    """Run until chains of ``wanted`` draws or more meet the limits on a checked density, or plainly never will."""
    each = math.ceil(wanted * CHAINS / WALKERS)
    least, most = math.ceil(each / KEPT), _MOST_STEPS * each
    needed = least
    while True:
        if not walkers.steps and not _verified(walkers):
            continue
        meter.total = meter.done + needed - walkers.steps
        walkers.advance(min(needed - walkers.steps, max(least, walkers.steps)), meter, max(each, 32))
        # A short run stays where the pilot's draws were, at which the density has been checked.
        if walkers.steps > least and not _verified(walkers):
            needed = least
            continue
        chains = walkers.draws.reshape(CHAINS, -1, space.size + 1)
        sample = Sample.of(chains[:, spaced(chains.shape[1], max(wanted, _USUAL_DRAWS[1]))], space)
        shortfall = limits.shortfall(sample)
        hopeless = walkers.steps >= most or (
            walkers.steps > most / 8 and shortfall * walkers.steps > 8 * most
        )
        if hopeless or (shortfall <= 1 and not walkers.drifting):
            return sample
        needed = math.ceil(min(most, walkers.steps * max(1.1 * shortfall, 1.4)))
        walkers.adapt()


def _verified(walkers: Metropolis) -> bool:
    """Check an emulator where the walkers are. If it fails, they start again on a better density."""
    if not isinstance(emulator := walkers.density, Emulator):
        return True
    better = emulator.checked(*walkers.importance_draws, walkers.rng)
    if emulator.error > MOST_ERROR:
        # The pilot is repeated too, since the worse density may have hidden the end of a ridge from it.
        walkers.restart(better, afresh=not walkers.steps or emulator.error > _NEARLY)
    return emulator.error <= MOST_ERROR


def checked_draws(draws: int) -> int:
    if isinstance(draws, bool) or not isinstance(draws, int | np.integer) or not 1 <= draws <= _MOST_DRAWS:
        raise InputError(f"draws must be a whole number from 1 to {_MOST_DRAWS:,}, not {draws!r}.")
    return draws


def checked_seed(seed: int) -> int:
    """The seed, unless NumPy would refuse it."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    return seed
