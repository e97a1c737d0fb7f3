"""Start the walkers: at the modes of the shared parameters, on a log density that is accurate there."""

import copy
from typing import Any

import numpy as np

from bayesfdr.engine.inference.blockwise import Blocks
from bayesfdr.engine.inference.emulator import Emulator, worthwhile
from bayesfdr.engine.inference.metropolis import WALKERS, Metropolis
from bayesfdr.engine.inference.mode import find_modes, finish, sigma_points
from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.inference.proposal import Proposal
from bayesfdr.engine.integrate.climb import Frames
from bayesfdr.engine.integrate.gene_sets import GeneSets
from bayesfdr.engine.integrate.integrator import Integrator
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.errors import ConvergenceError

_ANCHORS = 2.5  # the sds from a mode at which nodes are checked, or nested chains run
_NESTED_ERROR = 0.25  # the most by which nested chains may shift a parameter, in posterior sds
_NESTED_ATTEMPTS = 4
_MARGIN = 0.15  # how far past their anchors nested chains are trusted, in free coordinates
_WIDEST = 0.6  # an sd, in free coordinates, beyond which it is the prior that sets it


def prepare(likelihood: Likelihood, seed: int, rng: np.random.Generator) -> tuple[Metropolis, dict[str, Any]]:
    """Walkers that have warmed up, and how their density is integrated. Only nested chains can need a second try."""
    space, sets = likelihood.space, likelihood.sets
    if sets and sets.coordinates and not Integrator.choose(likelihood).nested:
        return _by_set(likelihood, sets, seed, rng), {"method": "collapsed"}
    modes, searched = find_modes(likelihood, seed)
    integrator = Integrator.choose(likelihood, space.constrain(modes.centre.T)[0])
    points, effort = sigma_points(modes, _ANCHORS), 1
    if not integrator.nested:
        if not (exact := Posterior(integrator, space.constrain(points)[0], effort, seed)).unresolved:
            return _started(exact, modes, searched, rng), {"method": "collapsed"}
        integrator = Integrator(likelihood, nested=True)
    for attempt in range(_NESTED_ATTEMPTS):
        exact = Posterior(integrator, space.constrain(points)[0], effort, seed)
        walkers = _started(exact, modes, searched, rng)
        # The nested chains ran where the rough search put the posterior. Is that where it is?
        seen = walkers.points[:24]
        outside = (seen < points.min(0) - _MARGIN) | (seen > points.max(0) + _MARGIN)
        astray = not attempt and outside.mean(0).max() > 0.1
        error = exact.nested_error(space.constrain(seen)[0])
        if error <= _NESTED_ERROR and not astray:
            return walkers, {"method": "nested", "nested_error": error}
        points, effort = np.vstack([seen.mean(0), seen]), effort * (1 if astray else 3)
        root = np.linalg.cholesky(np.atleast_2d(np.cov(walkers.pilot.resample(1024, rng).T)))
        modes, searched = Frames.around(walkers.points.mean(0), root, 1), exact.count
    raise ConvergenceError(
        f"Nested MCMC leaves an error of {error:.2g} posterior standard deviations in each shared parameter. "
        "The data say too little about them: fix the least certain parameter, or use fewer latents."
    )


def _started(exact: Posterior, modes: Frames, searched: int, rng: np.random.Generator) -> Metropolis:
    """Walkers on an emulator, if the genes are many. The modes were found from ``searched`` genes."""
    density: Posterior | Emulator = exact
    if worthwhile(exact):
        # Modes from a share of the genes are off by about sqrt(1 / share) sds, where the data set those.
        axes, lengths, _ = np.linalg.svd(modes.root.transpose(2, 0, 1))
        lengths = np.clip(_WIDEST, lengths, lengths * (exact.count / searched) ** 0.5)
        turns = np.arange(len(axes) * Emulator.points_needed(exact.space.size)) % len(axes)
        steps = np.matvec(axes[turns], lengths[turns] * rng.standard_t(8, lengths[turns].shape))
        density = Emulator(exact, modes.centre.T[turns] + steps)
    return Metropolis(density, Proposal.around(finish(density, modes)), rng)


def _by_set(likelihood: Likelihood, sets: GeneSets, seed: int, rng: np.random.Generator) -> Metropolis:
    """The sets' parameters start from their prior, and the others from their modes given the centre of that prior."""
    space, blocks = likelihood.space, Blocks.over(sets.coordinates)

    def log_prior(values: np.ndarray) -> np.ndarray:
        return space.constrain_by_part(blocks.put(np.zeros(space.size), values), sets.priors[:-1])[1]

    prior, proposal = blocks.adapted(log_prior, WALKERS), None
    spread = np.linalg.norm(prior.root, axis=2)
    centre = np.where(spread > 30, 0, prior.centre)  # that of a vague prior says nothing
    values = centre + np.minimum(spread, 1) * rng.normal(size=(WALKERS, *centre.shape))
    starts, weights = blocks.put(np.zeros(space.size), values), np.full(values.shape[:2], 1 / WALKERS)
    blocks = blocks.fitted(values, weights).fitted(
        values, weights
    )  # the centre, and then the spread about it
    if len(rest := np.setdiff1d(np.arange(space.size), blocks.index)):
        held = copy.copy(likelihood)
        held.space = space.through(blocks.put(starts[0], centre[None])[0], rest)
        proposal = Proposal.around(find_modes(held, seed)[0])
        starts[:, rest] = proposal.sample(WALKERS, rng)
    anchors = space.constrain(np.vstack([starts.mean(0), starts]))[0]
    exact = Posterior(Integrator.choose(likelihood), anchors, 1, seed)

    def by_set(points: np.ndarray) -> np.ndarray:
        draws, priors = space.constrain_by_part(points, sets.priors)
        return np.fmax(priors + sets.totals(exact.by_gene(draws)), -np.inf)

    return Metropolis(by_set, proposal, rng, blocks, starts)
