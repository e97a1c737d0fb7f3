"""Simulate the data from a model's prior or posterior, as groups that ArviZ and `plots.predictive` read."""

import warnings
from collections.abc import Hashable, Sequence

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.basic import Variable

from bayesfdr.cores import workers
from bayesfdr.engine.graph.source import dims_of
from bayesfdr.engine.inference.fit import checked_draws, checked_seed
from bayesfdr.engine.inference.forward import Values, forward
from bayesfdr.engine.inference.recover import draw_latents, gene_axes, require_room, rows_of
from bayesfdr.engine.inference.thin import posterior_of
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.engine.integrate.space import labelled
from bayesfdr.errors import BayesFDRWarning, InputError, ModelError
from bayesfdr.progress import Meter

type Ids = Hashable | Sequence[Hashable] | None

_FLAT_DRAWS = 33  # over which a latent with a flat prior takes its median


def prior_predictive(
    model: pm.Model,
    idata: xr.DataTree | None = None,
    genes: Ids = None,
    *,
    draws: int = 100,
    seed: int = 0,
    threads: int | None = None,
) -> xr.DataTree:
    """Simulate parameters and data from the prior.

    A flat prior has no draws. A per-gene variable that has one, such as each gene's level in the default models,
    stays where the gene's data put it.

    Parameters
    ----------
    model
        A model built on :func:`bayesfdr.two_condition`.
    idata
        A fit or a result, whose groups are kept, so that prior and posterior can be compared.
    genes
        Gene ids; all genes by default.
    draws, seed, threads
        How many draws to make, their seed, and the threads to use.

    Returns
    -------
    xarray.DataTree
        With the groups ``prior``, ``prior_predictive``, ``observed_data`` and ``constant_data``. The data's
        dims are ``gene`` and ``sample_id``, since ArviZ keeps the name ``sample`` for itself.
    """
    with workers(threads):
        job = _Simulation(model, genes, draws, seed)
        terms = job.likelihood.plan.terms
        if model.potentials:
            warnings.warn(
                f"The Potential {model.potentials[0].name!r} cannot be drawn from, so the draws ignore it.",
                BayesFDRWarning,
                stacklevel=2,
            )
        shared = [model[p.name] for p in terms.shared]
        values = job.run(shared, {}, draws)
        given = dict(values)
        if flat := {prior.name for prior in terms.priors if prior.flat}:
            every = job.likelihood.space.read(job.dataset(values))
            some = every[np.arange(_FLAT_DRAWS) % len(every)]
            latents = draw_latents(job.likelihood, some, job.rows, seed)
            given |= {name: np.median(latents[name], 0)[None].repeat(draws, 0) for name in flat}
        others = [model[name] for name in job.axes if name in model.named_vars and name not in given]
        values = given | job.run(others, given, draws)
        observed = {rv.name: values.pop(rv.name) for rv in model.observed_RVs}
        return job.added(idata, {"prior": job.dataset(values)}, "prior_predictive", observed)


def posterior_predictive(
    model: pm.Model,
    idata: xr.DataTree,
    genes: Ids = None,
    *,
    draws: int = 100,
    seed: int = 0,
    threads: int | None = None,
) -> xr.DataTree:
    """Simulate each gene's data again, from the posterior of its own latents.

    Use this, and not ``pm.sample_posterior_predictive``: a fit holds only the shared parameters, so PyMC would draw
    every gene from its prior. Latents with a value for each cell count as noise, and are drawn afresh.
    The parameters are those of :func:`bayesfdr.prior_predictive`.

    Returns
    -------
    xarray.DataTree
        A copy of ``idata`` with the groups ``posterior_predictive``, ``observed_data`` and ``constant_data``.
        Cells that are missing from the data are missing from every draw. For ``az.plot_loo_pit``, ``log_likelihood``
        is that of each cell given the same draws, unless cells have latents of their own or are dependent.
    """
    with workers(threads):
        job = _Simulation(model, genes, draws, seed)
        every = job.likelihood.space.read(posterior_of(idata))
        chosen = every[np.resize(spaced(len(every), draws), draws)]
        given = draw_latents(job.likelihood, chosen, job.rows, seed)
        kept = (rv.name for rv in model.free_RVs if not {"gene", "sample"} <= set(dims_of(model, rv)))
        given = {name: given[name] for name in kept if name in given}
        observed = job.run(model.observed_RVs, given, draws)
        groups = (
            {"log_likelihood": job.log_likelihood(given, draws)} if job.cells_have_densities(given) else {}
        )
        return job.added(idata, groups, "posterior_predictive", observed)


class _Simulation:
    """Draws for some genes of a model."""

    def __init__(self, model: pm.Model, genes: Ids, draws: int, seed: int) -> None:
        self.model, self.rng = model, np.random.default_rng(checked_seed(seed))
        self.likelihood = Likelihood(model, absorb=False)
        self.source, terms = self.likelihood.source, self.likelihood.plan.terms
        self.rows = rows_of(self.source.genes, genes)
        require_room(checked_draws(draws), self.source.length("sample"), len(self.rows))
        summaries = [p for p in terms.deterministics.values() if "sample" not in p.dims + p.values.axes]
        self.dims = {p.name: p.dims for p in (*terms.shared, *terms.latents, *summaries)}
        self.axes = gene_axes([*terms.latents, *summaries])
        for rv in model.observed_RVs:
            undeclared = self.source.dims[self.source.roles.response][: rv.ndim]
            self.dims[rv.name] = dims = dims_of(model, rv) if any(dims_of(model, rv)) else undeclared
            self.axes[rv.name] = dims.index("gene")

    def run(self, outputs: list[Variable], given: Values, draws: int) -> dict[str, np.ndarray]:
        """Each output as (draw, its own dims)."""
        if not outputs:
            return {}
        draw = forward(self.source, outputs, given, self.rows, self.axes, self.rng)
        meter, found = Meter("Simulating", draws), []
        for i in range(draws):
            try:
                found.append(draw({name: values[i] for name, values in given.items()}))
            except (NotImplementedError, ValueError) as error:
                raise ModelError(
                    f"PyMC cannot draw all of {', '.join(repr(v.name) for v in outputs)}: "
                    f"{str(error).splitlines()[0]} Shared parameters need proper priors that are not absurdly wide, "
                    "and a CustomDist needs random= or dist=."
                ) from error
            meter.advance()
        return {v.name: np.array(values) for v, values in zip(outputs, zip(*found, strict=True), strict=True)}

    def cells_have_densities(self, given: Values) -> bool:
        known = all(rv.name in given for rv in self.model.free_RVs)
        return known and not any(rv.owner.op.ndim_supp for rv in self.model.observed_RVs)

    def log_likelihood(self, given: Values, draws: int) -> xr.Dataset:
        model = self.model
        terms = [
            pm.logp(rv, model.rvs_to_values[rv], warn_rvs=False).copy(rv.name) for rv in model.observed_RVs
        ]
        return self.dataset(self.run(terms, given, draws))

    def dataset(self, values: Values) -> xr.Dataset:
        """Arrays (draw, ...) as one chain."""
        arrays = ((name, self.dims[name], array[None]) for name, array in values.items())
        return labelled(self.model, arrays, gene=self.source.genes[self.rows])

    def added(
        self, idata: xr.DataTree | None, groups: dict[str, xr.Dataset], name: str, simulated: Values
    ) -> xr.DataTree:
        """A copy of ``idata`` with these groups, the simulated data as ``name``, and the real data."""
        model, source = self.model, self.source
        if not isinstance(idata, xr.DataTree | None):
            raise InputError(f"Expected the result of bf.fit or bf.analyze, not {type(idata).__name__}.")
        real = {}
        for rv in model.observed_RVs:
            values = model.rvs_to_values[rv].eval(mode="FAST_COMPILE")
            real[rv.name] = values.take(self.rows, self.axes[rv.name])[None]
        gaps = {key: np.isnan(values) for key, values in real.items()}
        groups[name] = self.dataset(
            {
                key: np.where(gaps[key], np.nan, values) if gaps[key].any() else values
                for key, values in simulated.items()
            }
        )
        groups["observed_data"] = self.dataset(real).isel(chain=0, draw=0, drop=True)
        if source.roles[source.roles.response].convert and not any((v <= 0).any() for v in real.values()):
            groups["observed_data"].attrs["scale"] = "linear"
        design = {key: (dims, source.data[key]) for key, dims in source.dims.items() if "gene" not in dims}
        groups["constant_data"] = xr.Dataset(design)
        result = xr.DataTree() if idata is None else idata.copy()
        for key, group in groups.items():
            by_cell = key not in ("prior", "constant_data") and "sample" in group.dims
            result[key] = group.rename(sample="sample_id") if by_cell else group  # ArviZ has its own "sample"
        return result
