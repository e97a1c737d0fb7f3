"""Scores for a model in which sets of genes have parameters of their own.

An observed gene moves its set's parameters, which flatters its score. So a null gene must get the same help. Each
set's parameters are integrated anew by importance sampling, with those of all genes held at their posterior mean,
and by the same sum for observed and null genes.

A null gene's neighbours may be as they were observed, if the set truly changed, or resampled with it, if they only
share its noise. Either can give the higher score, and the null gene takes that one.
"""

import numpy as np

from bayesfdr.cores import in_parallel, slices
from bayesfdr.engine.compile.cache import kernel
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.compile.reduce import log_add
from bayesfdr.engine.compile.vector_math import exp, log, select
from bayesfdr.engine.inference.blockwise import Blocks
from bayesfdr.engine.inference.density_ratio import PriorUnchanged, log_ratio
from bayesfdr.engine.inference.thin import Thinned
from bayesfdr.engine.integrate.blocks import Block, Table
from bayesfdr.engine.integrate.gene_sets import GeneSets
from bayesfdr.errors import InputError
from bayesfdr.progress import Meter

_POINTS = 32  # from the prior and from the posterior, for a set's first parameter; each other doubles them
_VALUES_AT_ONCE = 1 << 19


class SetGrid:
    """Importance draws of every set's parameters, from an equal mixture of fits to their prior and their posterior."""

    def __init__(self, thinned: Thinned, sets: GeneSets, seed: int, prior: PriorUnchanged | None) -> None:
        self.likelihood, self.sets, self.seed = thinned.likelihood, sets, seed
        self.integrator, self.prior = thinned.integrator, prior
        self.blocks = Blocks.over(sets.coordinates)
        own = {self.likelihood.space.terms.free[i] for i in np.concatenate(sets.coordinates)}
        means = zip(thinned.draws.leaves, thinned.weights @ thinned.draws.values, strict=True)
        self.held = {e: mean for e, mean in means if own.isdisjoint(self.likelihood.space.coordinates_in(e))}
        count, genes = _POINTS << (self.blocks.index.shape[1] - 1), np.arange(len(sets.of_gene))

        def posterior(values: np.ndarray) -> np.ndarray:
            draws, log_prior = self._draws(values)
            by_gene = log_add(self._states(self.likelihood.observed, genes, slice(None), draws))[:, 0]
            return (log_prior + sets.totals(by_gene))[:, :-1]

        targets = posterior, lambda values: self._draws(values)[1][:, :-1]
        fits = [self.blocks.adapted(target, count) for target in targets]
        values = np.concatenate([fit.spread(count) for fit in fits])
        self.draws, self.log_weight = self._draws(values)
        self.log_weight[:, :-1] -= np.logaddexp(*(fit.log_density(values) for fit in fits))
        self.log_weight[:, -1] = 0  # genes of no set are the same at every point

        states = self._states(self.likelihood.observed, genes, slice(None), self.draws)
        self.given_observed = self._leave_one_out(log_add(states), genes)
        self.observed = self._scores(self.likelihood.observed.block(genes), states, [self.given_observed])[0]

    def _scores(self, block: Block, states: list[np.ndarray], log_weights: list[np.ndarray]) -> np.ndarray:
        """The highest score under any of these weights of the points, as (resample, gene)."""
        scores = [_odds(states, weight) for weight in log_weights]
        if self.prior:
            unchanged = self.prior.by_draw(block, self.draws)
            means = (_odds([np.zeros_like(unchanged), unchanged], weight) for weight in log_weights)
            scores = list(map(log_ratio, scores, means))
        return np.max(np.broadcast_arrays(*scores), axis=0)

    def _draws(self, values: np.ndarray) -> tuple[Draws, np.ndarray]:
        points = self.blocks.put(np.zeros(self.likelihood.space.size), values)
        return self.likelihood.space.constrain_by_part(points, self.sets.priors, self.held)

    def _states(self, table: Table, genes: np.ndarray, resamples: slice, draws: Draws) -> list[np.ndarray]:
        """The log masses of the unchanged and the changed state, as (point, resample or 1, gene)."""
        rng = np.random.default_rng([self.seed, genes[0], resamples.start or 0])
        weights = np.full(len(draws), 1 / len(draws))
        masses = self.integrator.masses(table.block(genes, resamples), draws, weights, rng)
        return [np.fmax(state, -1e100) for state in (masses.unchanged, masses.changed)]

    def _leave_one_out(self, whole: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Each draw's log weight for each gene: the posterior given the other genes of its set, over the proposal."""
        numbers, place = np.unique(self.sets.of_gene[genes], return_inverse=True)
        totals = whole @ (place[:, None] == np.arange(len(numbers))) + self.log_weight[:, None, numbers]
        return totals[..., place] - whole

    def null(self, table: Table, meter: Meter) -> np.ndarray:
        """Scores as (resample, gene)."""
        source, of_gene = self.likelihood.source, self.sets.of_gene
        covariates = (name for name, dims in source.dims.items() if "gene" in dims and "sample" not in dims)
        for name in covariates:
            if not np.array_equal(table.read(name, slice(1), slice(None))[0], source.data[name]):
                raise InputError(
                    f"The model has parameters for sets of genes, so the null data need the experiment's own genes, "
                    f"in order; their {name!r} differs."
                )
        # Whole sets go together, about 256 genes at a time.
        order = np.argsort(of_gene, kind="stable")
        ranked = of_gene[order]
        allowed = 1 + np.flatnonzero((np.diff(ranked) > 0) | (ranked[1:] == len(self.sets.coordinates)))
        cuts = allowed[np.unique(allowed // 256, return_index=True)[1][1:]]
        odds = np.empty((table.resamples, table.genes))

        def score(piece: tuple[slice, np.ndarray]) -> None:
            resamples, genes = piece
            states = self._states(table, genes, resamples, self.draws)
            weights = [self.given_observed[..., genes], self._leave_one_out(log_add(states), genes)]
            odds[resamples, genes] = self._scores(table.block(genes, resamples), states, weights)
            meter.advance(odds[resamples, genes].size)

        in_parallel(
            score,
            [
                (resamples, np.sort(genes))
                for genes in np.split(order, cuts)
                for resamples in slices(table.resamples, _VALUES_AT_ONCE // (len(self.draws) * len(genes)))
            ],
        )
        return odds


def _odds(states: list[np.ndarray], log_weight: np.ndarray) -> np.ndarray:
    """The log ratio of two weighted sums over the points."""
    sums = []
    for state in states:
        terms = np.ascontiguousarray(state + log_weight)
        sums.append(np.empty(terms.shape[1:]))
        _log_sum(terms.reshape(len(terms), -1), sums[-1].reshape(-1))
    return sums[1] - sums[0]


@kernel("void(f8[:, ::1], f8[::1])")
def _log_sum(terms: np.ndarray, out: np.ndarray) -> None:
    top, total = np.full(len(out), -1e300), np.zeros(len(out))
    for row in terms:
        for t in range(len(out)):
            top[t] = select(row[t] > top[t], row[t], top[t])
    for row in terms:
        for t in range(len(out)):
            total[t] += exp(row[t] - top[t])
    for t in range(len(out)):
        out[t] = top[t] + log(total[t])
