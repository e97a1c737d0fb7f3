"""Nested MCMC (Algorithm 1 of Cao & Zhang), for latents that quadrature cannot reach.

Every item runs its own chains. A chain's state is a standardised point z, which stands for the latents
``mean + sd * z`` of each branch at once, so the indicators never have to jump a valley: they are summed out, as in
Carlin & Chib (1995). The probability of each branch given the state, averaged along the chain, is the score.
States serve as weighted nodes, which carries them to nearby values of the shared parameters.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bayesfdr.cores import slices
from bayesfdr.engine.compile.kernel import Density, Draws
from bayesfdr.engine.integrate.blocks import spaced

CHAINS = 16
_WARM_UP, _WARM_UP_CHAINS = 360, 4  # the sweeps and chains that measure each branch's mean and sd
_TUNING = 40  # sweeps that tune the steps of the chains proper
_ACCEPTANCE = 0.44  # the best rate for a random walk in one coordinate
_MOST_ANCHORS = 9  # each one costs an evaluation at every step
_SWEEPS, _MOST_ITEMS = 40, 512  # in one round of `masses`
_THIN = 3  # sweeps between the states that serve as nodes
_TARGET, PROMISED = 0.007, 0.01  # aim lower, because the standard error is itself an estimate


def _log_sum(values: np.ndarray) -> np.ndarray:
    if len(values) == 1:
        return values[0]
    top = np.maximum(values.max(0), -1e300)
    return top + np.log(np.exp(values - top).sum(0))


def _accepted(proposed: np.ndarray, current: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Metropolis's rule. A chain that is off the support takes any step."""
    return (proposed > current - rng.standard_exponential(current.shape)) | (current == -np.inf)


def _moments(density: Density, draw: Draws, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd of each coordinate within one branch, from adaptive Metropolis chains."""
    shape = _WARM_UP_CHAINS, density.kernel.dimensions, len(density)
    state, step = np.zeros(shape), np.ones(shape)
    current = density.at(draw, state)[0]
    first, second, kept = np.zeros(shape), np.zeros(shape), _WARM_UP // 2
    for sweep in range(_WARM_UP if shape[1] else 0):
        gain = 0.6 if sweep < _WARM_UP // 3 else 0.1  # find the order of magnitude, then settle
        for i in range(shape[1]):
            old = state[:, i].copy()
            state[:, i] += step[:, i] * rng.standard_normal(old.shape)
            proposed = density.at(draw, state)[0]
            accept = _accepted(proposed, current, rng)
            state[:, i], current = np.where(accept, state[:, i], old), np.where(accept, proposed, current)
            step[:, i] = np.minimum(step[:, i] * np.exp(gain * (accept - _ACCEPTANCE)), 1e15)
        if sweep >= _WARM_UP - kept:
            first, second = first + state / kept, second + state**2 / kept
    mean = first.mean(0)
    return mean, np.sqrt(np.maximum(second.mean(0) - mean**2, 1e-24))


class Chains:
    """``CHAINS`` chains for each item, on the mixture of its branches and of a few ``anchors``."""

    def __init__(self, densities: Sequence[Density], anchors: Draws, rng: np.random.Generator) -> None:
        self.densities, self.rng = list(densities), rng
        self.anchors = anchors[spaced(len(anchors), _MOST_ANCHORS)]
        self.moments = [_moments(density, anchors.first, rng) for density in densities]
        # Latents of the same name share a coordinate, so that a state suits every branch.
        names = list(dict.fromkeys(u for density in densities for u in density.kernel.coordinates))
        self.columns = [[names.index(u) for u in density.kernel.coordinates] for density in densities]
        self.state = rng.standard_normal((CHAINS, len(names), len(densities[0])))
        self.step = np.full(self.state.shape[1:], 2.0)
        self.advance(_TUNING, adapt=True)

    def keep(self, index: np.ndarray) -> None:
        """Drop all items but these."""
        self.densities = [density.take(index) for density in self.densities]
        self.moments = [(mean[:, index], sd[:, index]) for mean, sd in self.moments]
        self.state, self.step = self.state[:, :, index], self.step[:, index]

    def _branch(self, b: int) -> tuple[np.ndarray, np.ndarray]:
        """The latents of a branch, and the log of the Jacobian times the density of the coordinates it ignores."""
        (mean, sd), own = self.moments[b], self.columns[b]
        idle = np.delete(self.state, own, 1)
        offset = np.log(sd).sum(0) - 0.5 * (idle**2 + np.log(2 * np.pi)).sum(1)
        return mean + sd * self.state[:, own], offset

    def advance(self, sweeps: int, adapt: bool = False, thin: int = 1) -> list[tuple[np.ndarray, np.ndarray]]:
        """Run on. For each branch, return nodes (kept sweep, chain, coordinate, item) and their log weights."""
        branches = range(len(self.densities))
        points, offsets = map(list, zip(*map(self._branch, branches), strict=True))

        def height(b: int) -> np.ndarray:
            return _log_sum(self.densities[b].at(self.anchors, points[b]))

        def move(b: int, i: int, z: np.ndarray) -> None:
            (mean, sd), j = self.moments[b], self.columns[b].index(i)
            points[b][:, j] = mean[j] + sd[j] * z

        heights = np.array([height(b) for b in branches]) + offsets
        current, kept = _log_sum(heights), []
        for sweep in range(sweeps):
            for i in range(len(self.step)):
                old, trial = self.state[:, i], heights.copy()
                new = old + self.step[i] * self.rng.standard_normal(old.shape)
                for b in branches:
                    if i in self.columns[b]:
                        move(b, i, new)
                        trial[b] = height(b) + offsets[b]
                    else:  # to this branch the coordinate is a standard normal variate
                        trial[b] += 0.5 * (old**2 - new**2)
                proposed = _log_sum(trial)
                accept = _accepted(proposed, current, self.rng)
                new = np.where(accept, new, old)
                for b in branches:
                    if i in self.columns[b]:
                        move(b, i, new)
                    else:
                        offsets[b] = offsets[b] + 0.5 * (old**2 - new**2)
                self.state[:, i] = new
                heights, current = np.where(accept, trial, heights), np.where(accept, proposed, current)
                if adapt:
                    self.step[i] *= np.exp(0.5 * (accept.mean(0) - _ACCEPTANCE))
            if not adapt and sweep % thin == thin - 1:
                kept.append([(points[b].copy(), offsets[b] - current) for b in branches])
        return [(np.array([k[b][0] for k in kept]), np.array([k[b][1] for k in kept])) for b in branches]


def points(
    densities: Sequence[Density], anchors: Draws, effort: int, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each branch, nodes (node, coordinate, item) and log weights; the first half is from half the chains."""
    kept = 32 * effort if effort else 8  # states of each chain
    return [
        (np.concatenate(nodes.swapaxes(0, 1)), np.concatenate(log_weight.swapaxes(0, 1)))
        for nodes, log_weight in Chains(densities, anchors, rng).advance(_THIN * kept, thin=_THIN)
    ]


def prepare(
    densities: Sequence[Density], anchors: Draws, effort: int, rng: np.random.Generator
) -> tuple[list[Callable[[Draws], np.ndarray]], ...]:
    """Each branch's log mass as a function of the draws: from all chains, and from half of them."""
    whole: list[Callable[[Draws], np.ndarray]] = []
    half: list[Callable[[Draws], np.ndarray]] = []
    for density, (nodes, log_weight) in zip(densities, points(densities, anchors, effort, rng), strict=True):
        middle = len(nodes) // 2
        whole.append(partial(density.integral, nodes=nodes, log_weight=log_weight))
        half.append(partial(density.integral, nodes=nodes[:middle], log_weight=log_weight[:middle]))
    return whole, half


def masses(
    densities: Sequence[Density],
    changed: Sequence[bool],
    draws: Draws,
    weights: np.ndarray,
    rng: np.random.Generator,
    rounds: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Log masses as (branch, draw, item), and the standard error of each item's probability of a change.

    An item's chains run until that error, by the jackknife over chains, is below the target, or for ``rounds``.
    """
    count = len(densities[0])
    result, error = np.empty((len(densities), len(draws), count)), np.empty(count)
    for part in slices(count, _MOST_ITEMS):
        pending = np.arange(part.start, part.stop)
        chains = Chains([density.take(pending) for density in densities], draws, rng)
        sums = np.full((CHAINS, len(densities), len(draws), len(pending)), -np.inf)
        for _ in range(rounds):
            # As items finish, the rest run for longer between checks.
            found = chains.advance(min(_SWEEPS * (part.stop - part.start) // len(pending), 4 * _SWEEPS))
            for b, (density, (nodes, log_weight)) in enumerate(zip(chains.densities, found, strict=True)):
                for c in range(CHAINS):
                    sums[c, b] = np.logaddexp(
                        sums[c, b], density.integral(draws, nodes[:, c], log_weight[:, c])
                    )
            result[:, :, pending] = _log_sum(sums)
            error[pending] = _jackknife(sums, changed, weights)
            going = np.flatnonzero(error[pending] > _TARGET)
            if not len(going):
                break
            chains.keep(going)
            pending, sums = pending[going], sums[..., going]
    return result, error


def _jackknife(sums: np.ndarray, changed: Sequence[bool], weights: np.ndarray) -> np.ndarray:
    """The standard error of the probability of a change, from log masses (chain, branch, draw, item)."""
    shares = np.exp(sums - sums.max((0, 1)))
    others = shares.sum(0) - shares
    left_out = np.einsum("d,cdt->ct", weights, others[:, list(changed)].sum(1) / others.sum(1))
    return np.nan_to_num(left_out.std(0) * np.sqrt(CHAINS - 1), nan=1.0)
