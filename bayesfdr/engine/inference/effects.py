"""The posterior of each gene's effect: a mixture, over branches and nodes, of normals and of points."""

import math

import numpy as np
import pymc as pm
import xarray as xr

from bayesfdr.cores import in_parallel, slices, workers
from bayesfdr.engine.compile.cache import kernel
from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.compile.reduce import log_add
from bayesfdr.engine.compile.vector_math import exp
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.collect import polynomial
from bayesfdr.engine.graph.expr import ONE, ZERO, Expr
from bayesfdr.engine.graph.plan import Branch
from bayesfdr.engine.inference.fit import checked_seed
from bayesfdr.engine.inference.points import evaluate_at, innovations, normalised
from bayesfdr.engine.inference.thin import Fitted, Thinned, Thinning, thin
from bayesfdr.engine.integrate.likelihood import Cloud, Likelihood, Method
from bayesfdr.engine.integrate.rules import rung, scattered
from bayesfdr.errors import ModelError

_POINTS = 512  # for an effect that is not normal at each node
_MOST_GENES = 4096  # in a piece of work, with up to a dozen draws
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

    The posterior includes the chance that the gene is unchanged, so the mean shrinks and the interval may end
    at exactly 0. The parameters are those of :func:`bayesfdr.score`.

    Returns
    -------
    xarray.Dataset
        By gene: the mean ``log2fc``, the central 95% interval ``log2fc_low`` to ``log2fc_high``, and
        ``prob_up`` and ``prob_down``.
    """
    checked_seed(seed)
    with workers(threads):
        return summarise_effects(thin(Likelihood(model, method), idata, draws), seed)


def summarise_effects(thinned: Thinned, seed: int) -> xr.Dataset:
    """`effects`, for a model that is already bound."""
    likelihood, chosen, weights = thinned.likelihood, thinned.draws, thinned.weights
    if not likelihood.plan.has_effect:
        raise ModelError("The model has no 'effect'. Declare pm.Deterministic('effect', ..., dims='gene').")
    forms = {
        b: _normal_form(branch)
        for b, branch in enumerate(likelihood.plan.branches)
        if branch.effect is not ZERO
    }
    few_nodes = likelihood.plan.dimensions < 2 and not likelihood.nested and all(forms.values())
    most = _MOST_GENES if few_nodes else _MOST_GENES // 16
    parts = slices(likelihood.observed.genes, min(most, max(16, 12 * most // len(chosen))))
    summaries = in_parallel(lambda genes: _summarise(likelihood, forms, genes, chosen, weights, seed), parts)
    columns = zip(_COLUMNS, np.concatenate(summaries, 1), strict=True)
    return xr.Dataset({name: ("gene", values) for name, values in columns}, {"gene": likelihood.source.genes})


def _normal_form(branch: Branch) -> list[Expr] | None:
    """The mean and variance of a branch's effect, if that is normal at each node."""
    effect, standards = branch.effect, innovations(branch, [branch.effect])
    form = polynomial(effect, standards, 1) if standards else None
    return None if form is None else [form.pop(ONE, ZERO), x.add(*(slope**2 for slope in form.values()))]


def _summarise(
    likelihood: Likelihood,
    forms: dict[int, list[Expr] | None],
    genes: slice,
    draws: Draws,
    weights: np.ndarray,
    seed: int,
) -> np.ndarray:
    """The columns of the result for some genes, as (column, gene). ``forms`` has each branch with an effect."""
    rng, branches = np.random.default_rng([seed, genes.start]), likelihood.plan.branches
    data = likelihood.observed.block(genes)
    masses = likelihood.masses(data, draws, weights, rng)
    shares = normalised(np.array(masses.branches)[:, :, 0], 0) * weights[:, None]
    evidence = log_add(masses.branches)[:, 0]
    rules = {}
    for b, form in forms.items():
        size = len(branches[b].conditional.coordinates)
        standards = innovations(branches[b], [branches[b].effect])
        grid = rung(size, 1)[0] if size else scattered(2, 0)[0]
        rules[b] = grid if form else scattered(_POINTS, size, len(standards))[0]

    # Components are rows of (weight, mean, sd) by gene. The first is the point at zero.
    components = [np.zeros((3, 1, data.genes))]
    components[0][0, 0] = shares[[b not in forms for b in range(len(branches))]].sum((0, 1))
    for cloud in likelihood.clouds(data, draws, rules, rng):
        b = cloud.branch
        share = shares[b][cloud.draws][:, cloud.genes]
        if form := forms[b]:
            total, centre, spread = _normals(cloud, branches[b], form, data, draws, share)
        else:
            total, centre = _points(cloud, branches[b], data, draws, weights, evidence)
            total, spread = total * share.sum(0), np.zeros(1)
        components.append(np.zeros((3, len(cloud.nodes), data.genes)))
        components[-1][:, :, cloud.genes] = np.where(total > 0, np.broadcast_arrays(total, centre, spread), 0)
    summary = np.empty((len(_COLUMNS), data.genes))
    _describe(np.concatenate(components, 1).transpose(2, 1, 0).copy(), summary)
    return summary


def _latents(cloud: Cloud, branch: Branch) -> dict[Expr, np.ndarray]:
    return dict(zip(branch.conditional.coordinates, cloud.nodes.swapaxes(0, 1), strict=True))


def _normals(
    cloud: Cloud, branch: Branch, form: list[Expr], data: Evaluator, draws: Draws, share: np.ndarray
) -> np.ndarray:
    """One normal for each node, with the mean and variance of all its draws: ([weight, mean, sd], node, gene)."""
    density = cloud.density.at(draws[cloud.draws], cloud.nodes)
    moments = evaluate_at(form, data, cloud.genes, draws, cloud.draws[:, None, None], _latents(cloud, branch))
    mean, variance = (np.broadcast_to(m, density.shape) for m in moments)
    arrays, merged = (density, cloud.log_weight, share, mean, variance), np.zeros((3, *density.shape[1:]))
    _merge(*(np.require(array, float, ["C", "W"]) for array in arrays), merged)
    return merged


def _points(
    cloud: Cloud, branch: Branch, data: Evaluator, draws: Draws, weights: np.ndarray, evidence: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The probability and the effect at each (node, gene). Nodes share out the draws, by the draws' weights."""
    nodes, own, latents = len(cloud.nodes), draws[cloud.draws], _latents(cloud, branch)
    cumulative = np.cumsum(weights[cloud.draws])
    picks = np.searchsorted(cumulative, (np.arange(nodes) + 0.5) / nodes * cumulative[-1])
    which = cloud.draws[picks]
    density = np.concatenate(
        [cloud.density.at(own[[i]], cloud.nodes[picks == i])[0] for i in np.unique(picks)]
    )
    standards = innovations(branch, [branch.effect])
    extra = scattered(_POINTS, len(latents), len(standards))[1]
    latents |= {e: np.resize(column, nodes)[:, None] for e, column in zip(standards, extra.T, strict=True)}
    (effect,) = evaluate_at([branch.effect], data, cloud.genes, draws, which[:, None], latents)
    return normalised(density + cloud.log_weight - evidence[which][:, cloud.genes], 0), effect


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


@kernel("void(f8[:, :, ::1], f8[:, ::1])")
def _describe(mixtures: np.ndarray, out: np.ndarray) -> None:
    """Summarise mixtures given as (gene, component, [weight, mean, sd])."""
    for gene in range(len(mixtures)):
        parts = mixtures[gene]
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
            # Solve for the point beyond which, on this side, 2.5% of the mass lies.
            target, beyond, before = 0.025 * whole, up if side > 0 else down, down if side > 0 else up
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
