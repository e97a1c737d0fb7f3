"""The groups that ArviZ needs to compare models and to measure the weight of the priors."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import xarray as xr
from scipy.special import logsumexp

from bayesfdr.cores import workers
from bayesfdr.engine.graph.expr import ZERO
from bayesfdr.engine.graph.terms import UNBOUNDED
from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.inference.thin import posterior_of, thin
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.integrator import Integrator
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.engine.integrate.pieces import Piece, merged
from bayesfdr.errors import InputError, ModelError


def add_log_density(
    model: pm.Model, idata: xr.DataTree, *, flat: str | Sequence[str] = (), threads: int | None = None
) -> xr.DataTree:
    """Return a copy of a fit with the groups ``log_likelihood`` and ``log_prior``.

    The likelihood is each gene's own, with its latents and indicator integrated out, so ``az.loo`` leaves out
    one gene at a time. The prior is that of the shared parameters. Models can be compared only if they observe
    the same values.

    Parameters
    ----------
    model
        The model that was fitted.
    idata
        The result of :func:`bayesfdr.fit`, :func:`bayesfdr.analyze` or ``pm.sample``.
    flat
        Per-gene variables whose prior is left out, such as each gene's level. A flat prior adds an arbitrary constant
        to the likelihood, so a model that has one must name it here. Name the same variable in every model of a
        comparison: they are then compared on all but their priors for it.
    threads
        All available cores by default.
    """
    posterior = posterior_of(idata)
    with workers(threads):
        likelihood = Likelihood(model)
        if Integrator.choose(likelihood, draws := likelihood.space.read(posterior)).nested:
            raise ModelError(
                "This model needs nested MCMC, which gives each gene's likelihood only up to a constant. "
                "Write per-observation latents into the likelihood, as pm.StudentT or pm.NegativeBinomial do."
            )
        names = {flat} if isinstance(flat, str) else set(flat)
        if unnamed := sorted(flat_priors(likelihood) - names):
            raise ModelError(
                f"{unnamed[0]!r} has a flat prior, whose arbitrary height would decide any comparison with a model "
                f"that has a proper one. Pass flat={unnamed!r}, and name the same variable for each model that "
                "you compare."
            )
        by_gene = _marginal(_flattened(likelihood, names), posterior).by_gene(draws)
        priors = {
            name: draws.evaluate(e) + np.zeros(len(draws))
            for name, e in likelihood.plan.terms.shared_priors.items()
        }
    coords = {
        dim: posterior[dim].values if dim in posterior.dims else np.arange(1) for dim in ("chain", "draw")
    }
    shape = tuple(map(len, coords.values()))
    result = idata.copy()
    result["log_likelihood"] = xr.Dataset(
        {model.observed_RVs[0].name: ((*coords, "gene"), by_gene.reshape(*shape, -1))},
        coords | {"gene": likelihood.source.genes},
        {"flat": json.dumps(sorted(names))},
    )
    result["log_prior"] = xr.Dataset(
        {name: (tuple(coords), v.reshape(shape)) for name, v in priors.items()}, coords
    )
    return result


def flat_priors(likelihood: Likelihood) -> set[str]:
    """The per-gene variables whose priors are improper."""
    return {p.name for p in likelihood.plan.terms.priors if p.flat and set(p.bounds) & set(UNBOUNDED)}


def gene_elpd(model: pm.Model, idata: xr.DataTree, draws: int) -> tuple[np.ndarray, set[str]]:
    """Each gene's expected log predictive density by WAIC (Watanabe 2010), and `flat_priors`.

    That is log E p(y | psi) - Var log p(y | psi) over the posterior. It is NaN where quadrature cannot give p.
    """
    with workers():
        likelihood, posterior = Likelihood(model), posterior_of(idata)
        every = likelihood.space.read(posterior)
        if (
            Integrator.choose(likelihood, every).nested
            or (density := _marginal(likelihood, posterior)).unresolved
        ):
            return np.full(likelihood.observed.genes, np.nan), set()
        values = density.by_gene(every[spaced(len(every), draws)])
    return logsumexp(values, 0) - np.log(len(values)) - values.var(0), flat_priors(likelihood)


def _marginal(likelihood: Likelihood, posterior: xr.Dataset) -> Posterior:
    """The genes' marginal likelihoods, with nodes that suit this posterior."""
    thinned = thin(likelihood, posterior)
    return Posterior(thinned.integrator, thinned.draws, 1, 0)


def _flattened(likelihood: Likelihood, names: set[str]) -> Likelihood:
    """The likelihood with flat priors on some latents."""
    plan, pieces = likelihood.plan, []
    if not (names := names - flat_priors(likelihood)):
        return likelihood
    for branch in plan.branches:
        priors = branch.case.priors
        if absent := sorted(names - {prior.name for prior in priors}):
            raise InputError(
                f"flat= takes continuous per-gene variables that every gene uses, changed or not; {absent[0]!r} is "
                f"not one. The model has: {', '.join(p.name for p in plan.terms.latents)}."
            )
        priors = tuple(replace(p, density=ZERO, flat=True) if p.name in names else p for p in priors)
        pieces.append(Piece(plan.integrate(replace(branch.case, priors=priors)).marginal, branch.changed))
    return likelihood.over(merged(tuple(pieces)))
