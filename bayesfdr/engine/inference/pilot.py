"""Warm up by adaptive multiple importance sampling (Cornuet et al. 2012), on a power of the density.

Chains that start from a mode are slow to find a long ridge, and no diagnostic misses what none has found. Under a
power below 1 the ridge holds more of the mass, and one draw of great weight is enough to move the proposal there.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayesfdr.engine.inference.proposal import Proposal

type LogDensity = Callable[[np.ndarray], np.ndarray]

_DRAWS, _MOST_ROUNDS = 384, 10
_EFFICIENT = 0.4  # the effective share of a round's draws at which the proposal covers the flattened density
_SPREADING = 2.5  # standard errors, by which a coordinate's sd must have grown in a round


@dataclass(frozen=True)
class Pilot:
    """Importance draws, a ``proposal`` for their density, and a ``wide`` one for its power."""

    points: np.ndarray
    log_density: np.ndarray
    log_proposal: np.ndarray
    proposal: Proposal
    wide: Proposal

    def resample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        weight, _ = _weights(self.log_density - self.log_proposal, 32)
        return self.points[rng.choice(len(weight), count, p=weight)]


def explore(density: LogDensity, first: Proposal, modes: np.ndarray, rng: np.random.Generator) -> Pilot:
    """Draw and refit. Every draw is weighted against the equal mixture of all the proposals so far."""
    size = modes.shape[1]
    power = max(size / (size + 12), 0.25)  # nearer 1 in many dimensions, where the weights would degenerate
    wide, used, points, values = first.widened(power**-0.5), [], np.empty((0, size)), np.empty(0)
    efficiencies: list[float] = []
    sds, calm = np.zeros(size), 0
    for number in range(_MOST_ROUNDS):
        used.append(wide)
        points = np.vstack([points, new := wide.sample(_DRAWS, rng)])
        values = np.append(values, found := density(new))
        log_proposal = np.logaddexp.reduce([proposal.log_density(points) for proposal in used])
        efficiencies.append(_weights(power * found - wide.log_density(new), 0)[1] / _DRAWS)
        weight, effective = _weights(power * values - log_proposal, 8 * size)
        wide = wide.refitted(points, weight, effective, modes, None, rng)
        # A proposal can be efficient on the part of a ridge that it has reached. Then the draws are still spreading.
        before, sds = sds, np.sqrt(weight @ (points - weight @ points) ** 2)
        calm = 0 if (sds > before * (1 + _SPREADING / (2 * effective) ** 0.5)).any() else calm + 1
        stalled = number > 2 and max(efficiencies[-2:]) < 1.3 * max(efficiencies[:-2])
        if calm >= 2 and (stalled or efficiencies[-1] > _EFFICIENT):
            break
    proposal = first.refitted(points, *_weights(values - log_proposal, 8 * size), modes, wide, rng)
    return Pilot(points, values, log_proposal, proposal, wide)


def _weights(log_weight: np.ndarray, least: float) -> tuple[np.ndarray, float]:
    """Normalised weights, flattened until Kish's effective size is at ``least`` this, and that size."""
    least = min(least, np.isfinite(log_weight).sum() / 2)
    while (effective := 1 / ((weight := softmax(log_weight)) ** 2).sum()) < least:
        log_weight = 0.8 * log_weight
    return weight, effective
