"""The posterior of each gene's effect: a mixture, over branches and nodes, of normals and of points."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from numpy.polynomial.hermite_e import hermegauss

from bayesfdr.cores import slices, workers
from bayesfdr.engine.compile.cache import kernel
from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.compile.reduce import log_add
from bayesfdr.engine.compile.vector_math import exp
from bayesfdr.engine.graph.expr import ZERO, Expr
from bayesfdr.engine.graph.plan import Branch, Integrand
from bayesfdr.engine.inference.fit import checked_seed
from bayesfdr.engine.inference.points import evaluate_at, normalised
from bayesfdr.engine.inference.score import score_table
from bayesfdr.engine.inference.thin import Fitted, Thinned, Thinning, thin
from bayesfdr.engine.integrate.blocks import Block
from bayesfdr.engine.integrate.clouds import Cloud, Clouds
from bayesfdr.engine.integrate.integrator import Masses
from bayesfdr.engine.integrate.laws import Normal, Student, innovations, law_of
from bayesfdr.engine.integrate.likelihood import NO_EFFECT, Likelihood, Method
from bayesfdr.engine.integrate.pieces import by_branch
from bayesfdr.engine.integrate.rules import Rule, rung, scattered
from bayesfdr.errors import ModelError
from bayesfdr.progress import Meter

_POINTS = 512  # for an effect that is not normal at each node
_MORE_POINTS = 4096  # if there are also many latents, and those are far from normal
_LINE = 7  # the rung for one latent alone: steps of 0.08 sd, stretched to reach 70 sds
# What the interval leaves out on each side: of the whole posterior, and of that given a change. The second keeps it
# as narrow as two standard errors with three samples in a group; see benchmarks/intervals.py.
_OUTSIDE, _OUTSIDE_IF_CHANGED = 0.025, 0.03
_PRECISIONS = 4  # normals that stand for a Student's t
_MOST_VALUES = 1 << 18  # draws times nodes times genes, at a time
_COLUMNS = ("log2fc", "log2fc_low", "log2fc_high", "prob_up", "prob_down")


def effects(
    model: pm.Model,
    idata: Fitted,
    *,
    draws: Thinning = "auto",
    method: Method = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> xr.Dataset:
    """Summarise the posterior of the model's ``effect``, the log2 fold change of treatment over control.

    The posterior includes the chance that the gene is unchanged, so the mean shrinks. The interval says how large the
    change could be. It spans the central 95% of the whole posterior, so it reaches 0 once no change has a chance of
    2.5%, and the central 94% of the posterior given that the gene did change. The parameters are those of
    :func:`bayesfdr.score`.

    Returns
    -------
    xarray.Dataset
        By gene: the mean ``log2fc``, the 95% interval ``log2fc_low`` to ``log2fc_high``, and
        ``prob_up`` and ``prob_down``. For a joint test they have the dims (gene, coefficient).
    """
    checked_seed(seed)
    with workers(threads):
        thinned = thin(Likelihood(model, method), idata, draws)
        found, table = Effects(thinned), thinned.likelihood.observed
        score_table(thinned, table, Meter("Estimating effects", table.genes), [seed], found.add)
        return found.dataset()


class Effects:
    """Gathers the result of `effects` block by block, from the integrals that gave the scores."""

    def __init__(self, thinned: Thinned) -> None:
        self.thinned, self.plan = thinned, thinned.likelihood.plan
        if not self.plan.has_effect:
            raise ModelError(NO_EFFECT)
        self.integrator = thinned.integrator.over(by_branch(self.plan))
        self.likelihood = self.integrator.likelihood
        size = len(self.plan.branches[0].effects)
        self.columns = np.empty((len(_COLUMNS), self.likelihood.observed.genes, size))

    def add(self, block: Block, masses: Masses, rng: np.random.Generator) -> None:
        draws, weights = self.thinned.draws, self.thinned.weights
        if self.likelihood.pieces != self.thinned.likelihood.pieces:
            masses = self.integrator.masses(block, draws, weights, rng)
        # The floor leaves a gene that is surely unchanged some size, had it changed.
        shares = (normalised(np.array(masses.pieces)[:, :, 0], 0) + 1e-200) * weights[:, None]
        evidence = log_add([masses.unchanged, masses.changed])[:, 0]
        clouds = Clouds(self.integrator, block, draws, masses, rng, [*map(_integrand, self.plan.branches)])
        points = _MORE_POINTS if any(i.far_from_normal for i in masses.integrals) else _POINTS
        for c, columns in enumerate(self.columns[:, block.rows].transpose(2, 0, 1)):
            rules = self._rules(c, points)
            nodes = sum(len(rule.nodes) for rule in rules.values()) + _POINTS * self.integrator.nested
            for part in slices(block.genes, max(16, _MOST_VALUES // max(nodes * len(draws), 1))):
                genes = np.arange(part.start, part.stop)
                parts = list(self._components(c, block, genes, clouds(rules, genes), shares, evidence))
                columns[:, part] = _summary([mixture for _, mixture in parts], _OUTSIDE)
                if changes := [
                    each for branch, each in parts if branch.changed and branch.effects[c] is not ZERO
                ]:
                    _, low, high, *_ = _summary(changes, _OUTSIDE_IF_CHANGED)
                    columns[1, part], columns[2, part] = (
                        np.fmin(columns[1, part], low),
                        np.fmax(columns[2, part], high),
                    )

    def _rules(self, c: int, points: int) -> dict[int, Rule]:
        """A rule for each branch in which coefficient ``c`` has no closed form."""
        rules = {}
        for b, branch in enumerate(self.plan.branches):
            effect, size = branch.effects[c], len(_integrand(branch).coordinates)
            if effect is ZERO or isinstance(law := law_of(branch, effect), Student):
                continue
            if law:
                rules[b] = rung(size, 1)[0] if size else scattered(2, 0)[0]
            elif (extra := len(innovations(branch, [effect]))) or size != 1:
                rules[b] = scattered(points, size, extra)[0]
            else:  # a line reaches the far tail of a bound; it is shuffled, since runs of nodes share out the draws
                line = rung(1, _LINE)[0]
                order = np.argsort(np.arange(len(line.nodes)) * 0.618034 % 1)
                rules[b] = Rule(line.nodes[order], line.log_weight[order])
        return rules

    def _components(
        self,
        c: int,
        block: Block,
        genes: np.ndarray,
        clouds: Iterable[Cloud],
        shares: np.ndarray,
        evidence: np.ndarray,
    ) -> Iterator[tuple[Branch, np.ndarray]]:
        """The mixtures of a run of genes, in parts ([weight, mean, sd], component, gene), each with its branch."""
        draws, weights, branches = self.thinned.draws, self.thinned.weights, self.plan.branches
        for branch, share in zip(branches, shares[..., genes], strict=True):
            if branch.effects[c] is ZERO:
                yield branch, np.multiply.outer([[1], [0], [0]], share.sum(0))
            elif isinstance(law := law_of(branch, branch.effects[c]), Student):
                yield branch, _students(law, block, genes, draws, share)
        alike: dict[tuple[int, int, int], np.ndarray] = {}  # clouds that differ only in their genes
        for cloud in clouds:
            branch, share = branches[cloud.branch], shares[cloud.branch][cloud.draws][:, cloud.genes]
            if isinstance(law := law_of(branch, branch.effects[c]), Normal):
                total, centre, spread = _normals(cloud, branch, law, block, draws, share)
            else:
                total, centre = _points(cloud, branch, branch.effects[c], block, draws, weights, evidence)
                total, spread = total * share.sum(0), np.zeros(1)
            if (key := (cloud.branch, cloud.draws[0], len(cloud.nodes))) not in alike:
                alike[key] = np.zeros((3, len(cloud.nodes), len(genes)))
            alike[key][:, :, cloud.genes - genes[0]] = np.broadcast_arrays(total, centre, spread)
        yield from ((branches[key[0]], mixture) for key, mixture in alike.items())

    def dataset(self) -> xr.Dataset:
        source = self.likelihood.source
        coords: dict[str, Any] = {"gene": source.genes}
        if dim := self.plan.coefficients:
            coords[dim] = list(source.model.coords[dim])
        named = zip(_COLUMNS, self.columns if dim else self.columns[..., 0], strict=True)
        return xr.Dataset({name: (tuple(coords), values) for name, values in named}, coords)


def _summary(parts: list[np.ndarray], outside: float) -> np.ndarray:
    """The `_COLUMNS` of mixtures that are given in parts, whatever their total weight."""
    mixtures = np.concatenate(parts, 1).transpose(2, 1, 0).copy()
    mixtures[..., 0] /= mixtures[..., 0].sum(axis=1, keepdims=True)
    _describe(mixtures, outside, out := np.empty((len(_COLUMNS), len(mixtures))))
    return out


def _integrand(branch: Branch) -> Integrand:
    """The integrand with the fewest latents that still determine the branch's effects."""
    needed = set().union(*(effect.latents for effect in branch.effects))
    return branch.marginal if needed and needed <= set(branch.marginal.coordinates) else branch.conditional


def _students(law: Student, data: Block, genes: np.ndarray, draws: Draws, share: np.ndarray) -> np.ndarray:
    """Normals that mix to one t, which has the moments of all the draws: ([weight, mean, sd], node, gene)."""
    which = np.arange(len(draws))[:, None]
    mean, spread, shape = evaluate_at([law.mean, law.spread, law.shape], data, genes, draws, which, {})
    total = share.sum(0)
    centre, pooled = ((share * value).sum(0) / total for value in (mean, shape))
    variance = (share * (spread / shape + (mean - centre) ** 2)).sum(0) / total
    # The cube root of a gamma variate is nearly normal (Wilson & Hilferty).
    z, weights = hermegauss(_PRECISIONS)
    precision = np.maximum(1 - 1 / (9 * pooled) + z[:, None] / (3 * pooled**0.5), 0.1) ** 3
    return np.array(
        np.broadcast_arrays(weights[:, None] / weights.sum() * total, centre, np.sqrt(variance / precision))
    )


def _latents(cloud: Cloud, branch: Branch) -> dict[Expr, np.ndarray]:
    return dict(zip(_integrand(branch).coordinates, cloud.nodes.swapaxes(0, 1), strict=True))


def _normals(
    cloud: Cloud, branch: Branch, law: Normal, data: Evaluator, draws: Draws, share: np.ndarray
) -> np.ndarray:
    """One normal for each node, with the mean and variance of all its draws: ([weight, mean, sd], node, gene)."""
    density = cloud.density.at(draws[cloud.draws], cloud.nodes)
    which, latents = cloud.draws[:, None, None], _latents(cloud, branch)
    moments = evaluate_at([law.mean, law.variance], data, cloud.genes, draws, which, latents)
    mean, variance = (np.broadcast_to(m, density.shape) for m in moments)
    arrays, merged = (density, cloud.log_weight, share, mean, variance), np.zeros((3, *density.shape[1:]))
    _merge(*(np.require(array, float, ["C", "W"]) for array in arrays), merged)
    return merged


def _points(
    cloud: Cloud,
    branch: Branch,
    effect: Expr,
    data: Evaluator,
    draws: Draws,
    weights: np.ndarray,
    evidence: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The probability and the effect at each (node, gene). Nodes share out the draws, by the draws' weights."""
    nodes, own, latents = len(cloud.nodes), draws[cloud.draws], _latents(cloud, branch)
    cumulative = np.cumsum(weights[cloud.draws])
    picks = np.searchsorted(cumulative, (np.arange(nodes) + 0.5) / nodes * cumulative[-1])
    which = cloud.draws[picks]
    density = np.concatenate(
        [cloud.density.at(own[[i]], cloud.nodes[picks == i])[0] for i in np.unique(picks)]
    )
    standards = innovations(branch, [effect])
    extra = scattered(_POINTS, len(latents), len(standards))[1]
    latents |= {e: np.resize(column, nodes)[:, None] for e, column in zip(standards, extra.T, strict=True)}
    (values,) = evaluate_at([effect], data, cloud.genes, draws, which[:, None], latents)
    return normalised(density + cloud.log_weight - evidence[which][:, cloud.genes], 0), values


@kernel("void(f8[:, :, ::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], f8[:, :, ::1])")
def _merge(
    density: np.ndarray,
    rule: np.ndarray,
    share: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    out: np.ndarray,
) -> None:
    """Merge normals (draw, node, gene) over the draws, into ``out``: ([weight, mean, sd], node, gene).

    A draw's ``share`` goes to its nodes in proportion to ``exp(density + rule)``.
    """
    draws, nodes, genes = density.shape
    top, whole, weight = np.empty(genes), np.empty(genes), np.empty((nodes, genes))
    for d in range(draws):
        top[:], whole[:] = -1e300, 1e-300
        for q in range(nodes):
            for t in range(genes):
                top[t] = max(top[t], density[d, q, t] + rule[q, t])
        for q in range(nodes):
            for t in range(genes):
                weight[q, t] = exp(density[d, q, t] + rule[q, t] - top[t])
                whole[t] += weight[q, t]
        for q in range(nodes):
            total, first, second = out[0, q], out[1, q], out[2, q]
            for t in range(genes):
                w = weight[q, t] * share[d, t] / whole[t]
                gap = mean[d, q, t] - mean[0, q, t]  # moments about one of the means keep their digits
                total[t] += w
                first[t] += w * gap
                second[t] += w * (variance[d, q, t] + gap * gap)
    for q in range(nodes):
        for t in range(genes):
            gap = out[1, q, t] / out[0, q, t]
            out[1, q, t] = mean[0, q, t] + gap
            out[2, q, t] = math.sqrt(max(out[2, q, t] / out[0, q, t] - gap * gap, 0.0))


@kernel("void(f8[:, :, ::1], f8, f8[:, ::1])")
def _describe(mixtures: np.ndarray, outside: float, out: np.ndarray) -> None:
    """Summarise mixtures given as (gene, component, [weight, mean, sd])."""
    for gene in range(len(mixtures)):
        parts, count = mixtures[gene], 0
        for k in range(len(parts)):  # keep those that matter
            if parts[k, 0] > 1e-7:
                parts[count, 0], parts[count, 1], parts[count, 2] = parts[k, 0], parts[k, 1], parts[k, 2]
                count += 1
        parts = parts[:count]
        whole = mean = square = up = down = 0.0
        for k in range(len(parts)):
            weight, centre, sd = parts[k, 0], parts[k, 1], parts[k, 2]
            tail = 0.5 * math.erfc(abs(centre) / sd * 0.5**0.5) if sd > 0 else 0.0
            whole += weight
            mean += weight * centre
            square += weight * (centre**2 + sd**2)
            if centre != 0 or sd > 0:
                up += weight * (1 - tail if centre > 0 else tail)
                down += weight * (tail if centre > 0 else 1 - tail)
        out[0, gene], out[3, gene], out[4, gene] = mean / whole, up / whole, down / whole
        for row, side in ((1, -1.0), (2, 1.0)):
            # Solve for the point beyond which, on this side, the share ``outside`` of the mass lies.
            target, beyond, before = outside * whole, up if side > 0 else down, down if side > 0 else up
            if beyond <= target <= whole - before:  # it falls on the point at zero
                out[row, gene] = 0.0
                continue
            far = 6.4 * math.sqrt(square / whole)  # Chebyshev's bound, as 1 / 6.4**2 < 2.5%
            low, high = (0.0, far) if beyond > target else (-far, 0.0)
            # Newton's method from a little above the mean of the changes, bisecting where it leaves the bracket.
            moved = max(up + down, 1e-300)
            point = side * mean / moved + 1.5 * math.sqrt(max(square / moved - (mean / moved) ** 2, 0.0))
            for _ in range(60):
                point = point if low < point < high else 0.5 * (low + high)
                excess, density = -target, 1e-300
                for k in range(len(parts)):
                    weight, gap, sd = parts[k, 0], point - side * parts[k, 1], parts[k, 2]
                    if sd > 0:
                        excess += weight * 0.5 * math.erfc(gap / sd * 0.5**0.5)
                        density += weight * math.exp(-0.5 * (gap / sd) ** 2) / (sd * math.sqrt(2 * math.pi))
                    elif gap < 0:
                        excess += weight
                low, high = (point, high) if excess > 0 else (low, point)
                if high - low < 1e-5 * far:
                    break
                point += excess / density
                if abs(excess) < 1e-4 * far * density:
                    break
            out[row, gene] = side * point
