"""Draw the per-gene latents that the fit integrated out."""

from collections.abc import Hashable, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.traversal import ancestors

from bayesfdr.cores import in_parallel, slices, workers
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import Expr
from bayesfdr.engine.graph.source import Source, redrawn
from bayesfdr.engine.graph.terms import Parameter
from bayesfdr.engine.inference.fit import checked_seed
from bayesfdr.engine.inference.points import evaluate_at, normalised
from bayesfdr.engine.inference.thin import Fitted, posterior_of
from bayesfdr.engine.integrate.laws import innovations
from bayesfdr.engine.integrate.likelihood import Likelihood, Method
from bayesfdr.engine.integrate.pieces import by_branch
from bayesfdr.engine.integrate.rules import scattered
from bayesfdr.engine.integrate.space import labelled
from bayesfdr.errors import InputError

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
    rng = np.random.default_rng(checked_seed(seed))
    posterior = posterior_of(idata)
    with workers(threads):
        likelihood = Likelihood(model, method, absorb=False)
        terms, source = likelihood.plan.terms, likelihood.source
        rows = _rows(source.genes, genes)
        draws = likelihood.space.read(posterior)
        shape = _NO_SHARED_DRAWS
        if likelihood.space.leaves:
            shape = posterior.sizes["chain"], posterior.sizes["draw"]
        draws = draws[np.arange(np.prod(shape)) % len(draws)]
        latents, summaries = _recoverable(likelihood)
        parameters = [*latents, *summaries]
        cells = [e for parameter in parameters for e in parameter.values.flat]
        if len(cells) * len(draws) * len(rows) > _MOST_VALUES:
            raise InputError(
                f"{len(draws)} draws of {len(cells)} values for {len(rows)} genes are past the limit of "
                f"{_MOST_VALUES:,}. Pass the genes that you need as genes=[...]."
            )
        parts = in_parallel(
            lambda part: _draw(likelihood, rows[part], draws, cells, [seed, part.start]),
            slices(len(rows), 64 if likelihood.plan.dimensions < 2 and not likelihood.nested else 16),
        )
        values = _by_parameter(parameters, np.concatenate(parts, 2))
        dataset = likelihood.space.dataset(draws, shape[0])
        shared = {p.name: dataset[p.name].values.reshape(len(draws), *p.values.shape) for p in terms.shared}
        gene_axes = {p.name: p.values.axes.index("gene") for p in latents}
        _fill_idle(source, rows, shared, {p.name: values[p.name] for p in latents}, gene_axes, rng)
    arrays = []
    for parameter in parameters:
        array = values[parameter.name].reshape(*shape, *values[parameter.name].shape[1:])
        arrays.append(
            (parameter, array if np.isnan(array).any() else array.astype(model[parameter.name].dtype))
        )
    return xr.DataTree.from_dict(
        {"posterior": dataset.assign(labelled(model, arrays, gene=source.genes[rows]))}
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


def _rows(ids: np.ndarray, genes: Hashable | Sequence[Hashable] | None) -> np.ndarray:
    if genes is None:
        return np.arange(len(ids))
    rows: dict[Hashable, list[int]] = {gene: [] for gene in np.atleast_1d(np.asarray(genes, object))}
    for row in (row for row, gene in enumerate(ids) if gene in rows):
        rows[ids[row]].append(row)
    unknown = [gene for gene, found in rows.items() if not found]
    if unknown or not rows:
        raise InputError(f"No tested gene has the id {(unknown or [None])[0]!r}. Ids look like {ids[0]!r}.")
    return np.concatenate(list(rows.values()))


def _pick(probabilities: np.ndarray, axis: int, rng: np.random.Generator) -> np.ndarray:
    """Draw one position along an axis."""
    cumulative = probabilities.cumsum(axis)
    top = cumulative.take([-1], axis)
    return (cumulative < rng.random(top.shape) * top).sum(axis)


def _draw(
    likelihood: Likelihood, rows: np.ndarray, draws: Draws, cells: list[Expr], seed: list[int]
) -> np.ndarray:
    """Values as (cell, draw, gene), NaN where the branch that was drawn has no use for the latent."""
    rng, branches = np.random.default_rng(seed), likelihood.plan.branches
    data = likelihood.observed.block(rows)
    masses = likelihood.over(by_branch(likelihood.plan)).masses(
        data, draws, np.full(len(draws), 1 / len(draws)), rng
    )
    drawn = _pick(normalised(np.array(masses.pieces)[:, :, 0], 0), 0, rng)
    sizes = {int(b): len(branches[b].conditional.coordinates) for b in np.unique(drawn)}
    rules = {b: scattered(_POINTS if size else 2, size)[0] for b, size in sizes.items()}
    result = np.full((len(cells), *drawn.shape), np.nan)
    for cloud in likelihood.clouds(data, draws, rules, rng):
        branch = branches[cloud.branch]
        own = [x.substitute(cell, branch.values) for cell in cells]
        idle = x.add(*cells).latents - branch.values.keys()
        known = [i for i, cell in enumerate(own) if idle.isdisjoint(cell.latents)]
        expressions = [own[i] for i in known]
        # Each run of quasi-random points is balanced, so with few coordinates the draws can take turns among runs.
        runs = 1 if likelihood.nested else {1: 16, 2: 4}.get(sizes[cloud.branch], 1)
        run_of_node = np.arange(len(cloud.nodes)) % _POINTS * runs // _POINTS
        for turn, part in enumerate(slices(len(cloud.draws), 64)):
            which, mine = cloud.draws[part], run_of_node == turn % runs
            nodes = cloud.nodes[mine]
            log_weight = cloud.density.at(draws[which], nodes) + cloud.log_weight[mine]
            node = _pick(normalised(log_weight, 1), 1, rng)
            points = nodes[node, :, np.arange(len(cloud.genes))]
            latents = dict(zip(branch.conditional.coordinates, np.moveaxis(points, 2, 0), strict=True))
            latents |= {e: rng.standard_normal(node.shape) for e in innovations(branch, expressions)}
            block = np.ix_(which, cloud.genes)
            values = evaluate_at(expressions, data, cloud.genes, draws, which[:, None], latents)
            for i, value in zip(known, values, strict=True):
                result[i][block] = np.where(drawn[block] == cloud.branch, value, result[i][block])
    return result


def _fill_idle(
    source: Source,
    rows: np.ndarray,
    shared: dict[str, np.ndarray],
    values: dict[str, np.ndarray],
    gene_axes: dict[str, int],
    rng: np.random.Generator,
) -> None:
    """Draw what is NaN from its prior, through the model's own graph."""
    model = source.model
    stand_ins = {
        model[name]: pt.tensor(name, dtype=model[name].dtype, shape=(None,) * model[name].ndim)
        for name in shared | values
    }
    inputs = set(stand_ins.values())
    for name in [name for name, value in values.items() if np.isnan(value).any()]:
        # A prior that reads the data may summarise all genes, so it is drawn for all of them.
        reads_data = not set(model.data_vars).isdisjoint(
            ancestors(model[name].owner.inputs, blockers=stand_ins)
        )
        length = source.length("gene") if reads_data else len(rows)
        spread = np.zeros(length, int)
        spread[place := rows if reads_data else np.arange(length)] = np.arange(len(rows))
        output = redrawn(
            model[name], stand_ins | {model.dim_lengths["gene"]: pt.constant(length, dtype="int64")}
        )
        needed = [v for v in ancestors([output]) if v in inputs]
        function = pm.pytensorf.compile(
            needed, output, random_seed=int(rng.integers(2**31)), mode="FAST_COMPILE"
        )

        for i in np.flatnonzero(np.isnan(values[name]).reshape(len(values[name]), -1).any(1)):
            given = (
                shared[v.name][i] if v.name in shared else values[v.name][i].take(spread, gene_axes[v.name])
                for v in needed
            )
            try:
                fresh = function(
                    *(np.asarray(value, v.dtype) for value, v in zip(given, needed, strict=True))
                )
            except NotImplementedError:  # a flat prior has no draws
                break
            values[name][i] = np.where(
                np.isnan(values[name][i]), fresh.take(place, gene_axes[name]), values[name][i]
            )
