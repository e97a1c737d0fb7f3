"""What a sampler starts from: an accurate log density of the shared parameters, and where its mass lies."""

import copy
from typing import Any

import numpy as np

from bayesfdr.engine.inference.blockwise import Blocks
from bayesfdr.engine.inference.emulator import MOST_ERROR, Emulator, worthwhile
from bayesfdr.engine.inference.mode import find_modes, finish, sigma_points
from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.inference.samplers import LogDensity, Pilot
from bayesfdr.engine.inference.walkers import WALKERS
from bayesfdr.engine.integrate.climb import Frames
from bayesfdr.engine.integrate.gene_sets import GeneSets
from bayesfdr.engine.integrate.integrator import Integrator
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.errors import ConvergenceError
from bayesfdr.progress import Meter

_ANCHORS = 2.5  # the sds from a mode at which nodes are checked, or nested chains run
_NESTED_ERROR = 0.25  # the most by which nested chains may shift a parameter, in posterior sds
_NESTED_ATTEMPTS = 4
_MARGIN = 0.15  # how far past their anchors nested chains are trusted, in free coordinates
_WIDEST = 0.6  # an sd, in free coordinates, beyond which it is the prior that sets it
_CHECKS = 24, 24, 96, 192  # posterior draws at which an emulator is tried, and from which it may learn


def prepare(
    likelihood: Likelihood, seed: int, rng: np.random.Generator, meter: Meter
) -> tuple[LogDensity, Pilot, dict[str, Any]]:
    """An accurate density, and a proposal adapted to it. Only nested chains can need a second attempt."""
    space = likelihood.space
    meter.expect(2 * Emulator.points_needed(space.size))
    modes, searched = find_modes(likelihood, seed, meter)
    integrator = Integrator.choose(likelihood, space.constrain(modes.centre.T)[0])
    points, effort = sigma_points(modes, _ANCHORS), 1
    for attempt in range(_NESTED_ATTEMPTS):
        exact = Posterior(integrator, space.constrain(points)[0], effort, seed, meter)
        if exact.unresolved:
            integrator = Integrator(likelihood, nested=True)
            exact = Posterior(integrator, exact.anchors, effort, seed, meter)
        density, pilot, attrs = _adapt(exact, modes, searched, rng)
        if not integrator.nested:
            return density, pilot, attrs | {"method": "collapsed"}
        # The chains ran where the rough search put the posterior. Is that where it is?
        seen = pilot.resample(24, rng)
        outside = (seen < points.min(0) - _MARGIN) | (seen > points.max(0) + _MARGIN)
        astray = not attempt and outside.mean(0).max() > 0.1
        error = exact.nested_error(space.constrain(seen)[0])
        if error <= _NESTED_ERROR and not astray:
            return density, pilot, attrs | {"method": "nested", "nested_error": error}
        points, effort = np.vstack([seen.mean(0), seen]), effort * (1 if astray else 3)
        modes, searched = Frames.around(*pilot.moments(), 1), exact.count
    raise ConvergenceError(
        f"Nested MCMC leaves an error of {error:.2g} posterior standard deviations in each shared parameter. "
        "The data say too little about them: fix the least certain parameter, or use fewer latents."
    )


def _adapt(
    exact: Posterior, modes: Frames, searched: int, rng: np.random.Generator
) -> tuple[LogDensity, Pilot, dict[str, Any]]:
    """Adapt a proposal on an emulator, if one proves accurate at fresh draws, and otherwise on the exact density."""
    if worthwhile(exact):
        emulator = _emulator(exact, modes, searched, rng)
        for number, checks in enumerate(_CHECKS):
            pilot = Pilot(modes := finish(emulator, modes))
            pilot.adapt(emulator, rng)
            if (error := emulator.learn(pilot.resample(checks, rng))) <= MOST_ERROR:
                return emulator, pilot, {"interpolation_error": error}
            if not number and error < 1 and exact.has_seams:  # the posterior is found, and one may cross it
                exact = exact.around(sigma_points(modes, _ANCHORS))
                emulator = _emulator(exact, modes, exact.count, rng)
    pilot = Pilot(finish(exact, modes))
    pilot.adapt(exact, rng)
    return exact, pilot, {"interpolation_error": 0.0}


def _emulator(exact: Posterior, modes: Frames, searched: int, rng: np.random.Generator) -> Emulator:
    # Modes from a share of the genes are off by about sqrt(1 / share) sds, where the data set those.
    axes, lengths, _ = np.linalg.svd(modes.root.transpose(2, 0, 1))
    lengths = np.clip(_WIDEST, lengths, lengths * (exact.count / searched) ** 0.5)
    turns = np.arange(len(axes) * Emulator.points_needed(exact.space.size)) % len(axes)
    steps = np.matvec(axes[turns], lengths[turns] * rng.standard_t(8, lengths[turns].shape))
    return Emulator(exact, modes.centre.T[turns] + steps)


def prepare_sets(
    likelihood: Likelihood, sets: GeneSets, seed: int, rng: np.random.Generator, meter: Meter
) -> tuple[LogDensity, np.ndarray, dict[str, Any]]:
    """The log density as (point, set and the rest), and a start for each walker.

    The sets' parameters start from their prior, and the others from their modes given the centre of that prior.
    """
    space, blocks = likelihood.space, Blocks.over(sets.coordinates)

    def log_prior(values: np.ndarray) -> np.ndarray:
        return space.constrain_by_part(blocks.put(np.zeros(space.size), values), sets.priors[:-1])[1]

    meter.expect(60 * WALKERS)
    prior = blocks.adapted(log_prior, WALKERS)
    spread = np.linalg.norm(prior.root, axis=2)
    centre = np.where(spread > 30, 0, prior.centre)  # that of a vague prior says nothing
    starts = blocks.put(
        np.zeros(space.size), centre + np.minimum(spread, 1) * rng.normal(size=(WALKERS, *centre.shape))
    )
    attrs = {"method": "collapsed", "interpolation_error": 0.0}
    if len(rest := np.setdiff1d(np.arange(space.size), blocks.index)):
        held = copy.copy(likelihood)
        held.space = space.through(blocks.put(starts[0], centre[None])[0], rest)
        modes, _ = find_modes(held, seed, meter)
        turns = modes.take(np.arange(WALKERS) % len(modes.height))
        starts[:, rest] = turns.centre.T + np.matvec(
            turns.root.transpose(2, 0, 1), rng.normal(size=(WALKERS, len(rest)))
        )
    exact = Posterior(
        Integrator.choose(likelihood), space.constrain(np.vstack([starts.mean(0), starts]))[0], 1, seed, meter
    )

    def by_set(points: np.ndarray) -> np.ndarray:
        draws, priors = space.constrain_by_part(points, sets.priors)
        return np.fmax(priors + sets.totals(exact.by_gene(draws)), -np.inf)

    return by_set, starts, attrs
