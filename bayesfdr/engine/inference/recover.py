"""Draw the per-gene latents that the fit integrated out, by sampling-importance-resampling (Rubin 1988)."""

import contextlib
import itertools
from collections.abc import Hashable, Sequence

import numpy as np
import pymc as pm
import xarray as xr

from bayesfdr.cores import slices, workers
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import Expr
from bayesfdr.engine.graph.source import Source
from bayesfdr.engine.graph.terms import Parameter
from bayesfdr.engine.inference.fit import checked_seed
from bayesfdr.engine.inference.forward import forward
from bayesfdr.engine.inference.points import evaluate_at, normalised
from bayesfdr.engine.inference.thin import Fitted, posterior_of
from bayesfdr.engine.integrate.clouds import Clouds
from bayesfdr.engine.integrate.integrator import Integrator
from bayesfdr.engine.integrate.laws import innovations
from bayesfdr.engine.integrate.likelihood import Likelihood, Method
from bayesfdr.engine.integrate.pieces import by_branch
from bayesfdr.engine.integrate.rules import scattered
from bayesfdr.engine.integrate.space import labelled
from bayesfdr.errors import InputError
from bayesfdr.progress import tracked

_POINTS = 1024  # quasi-random nodes, among which each draw picks a gene's latents
_MOST_VALUES = 250_000_000  # 2 GB
_NO_SHARED_DRAWS = (4, 250)  # the chains and draws of a model that has no shared parameters


def recover(
    model: pm.Model,
    idata: Fitted,
    genes: Hashable | Sequence[Hashable] | None = None,
    *,
    method: Method = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> xr.DataTree:
    """Draw each gene's latents and Deterministics, once for each posterior draw of the shared parameters.

    A latent that the likelihood ignores in a draw, such as the shift of an unchanged gene, is drawn from its
    prior, as ``pm.sample`` would; a Deterministic that then depends on it is NaN. Indicators and Deterministics
    with a value for each observation are not returned.

    Parameters
    ----------
    model, idata, method, seed, threads
        As for :func:`bayesfdr.score`.
    genes
        Gene ids; all genes by default. A repeated id gives each of its rows.

    Returns
    -------
    xarray.DataTree
        InferenceData whose ``posterior`` holds the shared parameters and the per-gene variables.
    """
    checked_seed(seed)
    posterior = posterior_of(idata)
    with workers(threads):
        likelihood = Likelihood(model, method, absorb=False)
        rows, draws = rows_of(likelihood.source.genes, genes), likelihood.space.read(posterior)
        shape = (posterior.sizes["chain"], posterior.sizes["draw"]) if draws.leaves else _NO_SHARED_DRAWS
        draws = draws[np.arange(np.prod(shape)) % len(draws)]
        values = draw_latents(likelihood, draws, rows, seed)
        shared = likelihood.space.dataset(draws, shape[0])
    arrays = []
    for parameter in itertools.chain(*_recoverable(likelihood)):
        array = values[parameter.name].reshape(*shape, *values[parameter.name].shape[1:])
        array = array if np.isnan(array).any() else array.astype(model[parameter.name].dtype)
        arrays.append((parameter.name, parameter.dims, array))
    by_gene = labelled(model, arrays, gene=likelihood.source.genes[rows])
    return xr.DataTree.from_dict({"posterior": shared.assign(by_gene)})


def draw_latents(likelihood: Likelihood, draws: Draws, rows: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """The shared parameters, and what `recover` draws for these genes, each as (draw, its own dims)."""
    latents, summaries = _recoverable(likelihood)
    cells = [e for parameter in (*latents, *summaries) for e in parameter.values.flat]
    require_room(len(draws), len(cells), len(rows))
    integrator = Integrator.choose(likelihood, draws)
    most = max(64, 32_000 // len(draws)) if likelihood.dimensions < 2 and not integrator.nested else 16
    parts = tracked(
        "Drawing the genes' latents",
        lambda part: _draw(integrator, rows[part], draws, cells, [seed, part.start]),
        slices(len(rows), most),
    )
    values = _by_parameter([*latents, *summaries], np.concatenate(parts, 2))
    shared = likelihood.space.dataset(draws, 1)
    given = {p.name: shared[p.name].values[0] for p in likelihood.plan.terms.shared}
    given |= {p.name: values[p.name] for p in latents}
    _draw_unused_from_prior(likelihood.source, rows, given, gene_axes(latents), np.random.default_rng(seed))
    return given | values


def gene_axes(parameters: list[Parameter]) -> dict[str, int]:
    """The axis of the genes, in each parameter that has one."""
    return {p.name: p.values.axes.index("gene") for p in parameters if "gene" in p.values.axes}


def require_room(draws: int, each: int, genes: int) -> None:
    if draws * each * genes > _MOST_VALUES:
        raise InputError(
            f"{draws} draws of {each} values for {genes} genes are past the limit of {_MOST_VALUES:,}. Pass the "
            "genes that you need as genes=[...]."
        )


def _recoverable(likelihood: Likelihood) -> tuple[list[Parameter], list[Parameter]]:
    """The latents that can be drawn, and the per-gene Deterministics that need no others."""
    terms = likelihood.plan.terms
    solved = set().union(*(branch.values for branch in likelihood.plan.branches))
    latents = [p for p in terms.latents if x.add(*p.values.flat).latents <= solved or "sample" not in p.dims]
    drawn = x.add(*(e for parameter in latents for e in parameter.values.flat)).latents
    by_gene = (
        p for p in terms.deterministics.values() if "gene" in p.values.axes and "sample" not in p.values.axes
    )
    return latents, [p for p in by_gene if x.add(*p.values.flat).latents <= drawn]


def _by_parameter(parameters: list[Parameter], cells: np.ndarray) -> dict[str, np.ndarray]:
    """Gather (cell, draw, gene) into an array for each parameter, as (draw, its own dims)."""
    columns, values = iter(cells), {}
    for parameter in parameters:
        stacked = np.array([next(columns) for _ in parameter.values.flat])
        stacked = np.moveaxis(stacked.reshape(*parameter.values.cells.shape, *stacked.shape[1:]), -2, 0)
        # The genes are last, and the parameter's own gene axis has length 1.
        values[parameter.name] = stacked.swapaxes(1 + parameter.values.axes.index("gene"), -1)[..., 0]
    return values


def rows_of(ids: np.ndarray, genes: Hashable | Sequence[Hashable] | None) -> np.ndarray:
    """The rows that hold some genes, or all of them."""
    if genes is None:
        return np.arange(len(ids))
    rows: dict[Hashable, list[int]] = {gene: [] for gene in np.atleast_1d(np.asarray(genes, object))}
    for row in (row for row, gene in enumerate(ids) if gene in rows):
        rows[ids[row]].append(row)
    unknown = [gene for gene, found in rows.items() if not found]
    if unknown or not rows:
        raise InputError(f"No tested gene has the id {(unknown or [None])[0]!r}. Ids look like {ids[0]!r}.")
    return np.concatenate(list(rows.values()))


def _categorical(probabilities: np.ndarray, axis: int, rng: np.random.Generator) -> np.ndarray:
    """Draw one position along an axis."""
    cumulative = probabilities.cumsum(axis)
    top = cumulative.take([-1], axis)
    return (cumulative < rng.random(top.shape) * top).sum(axis)


def _draw(
    integrator: Integrator, rows: np.ndarray, draws: Draws, cells: list[Expr], seed: list[int]
) -> np.ndarray:
    """Values as (cell, draw, gene), NaN where the branch that was drawn has no use for the latent."""
    likelihood = integrator.likelihood
    rng, branches = np.random.default_rng(seed), likelihood.plan.branches
    data = likelihood.observed.block(rows)
    weights = np.full(len(draws), 1 / len(draws))
    masses = integrator.over(by_branch(likelihood.plan)).masses(data, draws, weights, rng)
    drawn = _categorical(normalised(np.array(masses.pieces)[:, :, 0], 0), 0, rng)
    sizes = {int(b): len(branches[b].conditional.coordinates) for b in np.unique(drawn)}
    rules = {b: scattered(_POINTS if size else 2, size)[0] for b, size in sizes.items()}
    result = np.full((len(cells), *drawn.shape), np.nan)
    for cloud in Clouds(integrator, data, draws, masses, rng)(rules, np.arange(len(rows))):
        branch = branches[cloud.branch]
        own = [x.substitute(cell, branch.values) for cell in cells]
        unused = x.add(*cells).latents - branch.values.keys()
        known = [i for i, cell in enumerate(own) if unused.isdisjoint(cell.latents)]
        expressions = [own[i] for i in known]
        # Each run of quasi-random points is balanced, so with few coordinates the draws can take turns among runs.
        runs = 1 if integrator.nested else {1: 16, 2: 4}.get(sizes[cloud.branch], 1)
        run_of_node = np.arange(len(cloud.nodes)) % _POINTS * runs // _POINTS
        for turn, part in enumerate(slices(len(cloud.draws), 64)):
            which, mine = cloud.draws[part], run_of_node == turn % runs
            nodes = cloud.nodes[mine]
            log_weight = cloud.density.at(draws[which], nodes) + cloud.log_weight[mine]
            node = _categorical(normalised(log_weight, 1), 1, rng)
            points = nodes[node, :, np.arange(len(cloud.genes))]
            latents = dict(zip(branch.conditional.coordinates, np.moveaxis(points, 2, 0), strict=True))
            latents |= {e: rng.standard_normal(node.shape) for e in innovations(branch, expressions)}
            block = np.ix_(which, cloud.genes)
            values = evaluate_at(expressions, data, cloud.genes, draws, which[:, None], latents)
            for i, value in zip(known, values, strict=True):
                result[i][block] = np.where(drawn[block] == cloud.branch, value, result[i][block])
    return result


def _draw_unused_from_prior(
    source: Source,
    rows: np.ndarray,
    values: dict[str, np.ndarray],
    axes: dict[str, int],
    rng: np.random.Generator,
) -> None:
    """Draw what is NaN from its prior."""
    for name, array in values.items():
        unused = np.flatnonzero(np.isnan(array).reshape(len(array), -1).any(1))
        if not len(unused):
            continue
        draw = forward(
            source, [source.model[name]], (other for other in values if other != name), rows, axes, rng
        )
        with contextlib.suppress(NotImplementedError):  # a flat prior has no draws
            for i in unused:
                (fresh,) = draw({other: value[i] for other, value in values.items()})
                array[i] = np.where(np.isnan(array[i]), fresh, array[i])
