"""The groups that ArviZ needs to compare models and to measure the weight of the priors."""

import numpy as np
import pymc as pm
import xarray as xr

from bayesfdr.cores import workers
from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.inference.thin import posterior_of, thin
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.errors import ModelError
from bayesfdr.progress import Meter


def add_log_density(model: pm.Model, idata: xr.DataTree, *, threads: int | None = None) -> xr.DataTree:
    """Return a copy of a fit with the groups ``log_likelihood`` and ``log_prior``.

    The likelihood is each gene's own, with its latents and indicator integrated out, so ``az.loo`` leaves out
    one gene at a time. The prior is that of the shared parameters. Models can be compared only if they observe
    the same values, and if their per-gene priors are proper or flat in the same way.

    Parameters
    ----------
    model
        The model that was fitted.
    idata
        The result of :func:`bayesfdr.fit`, :func:`bayesfdr.analyze` or ``pm.sample``.
    threads
        All available cores by default.
    """
    posterior = posterior_of(idata)
    with workers(threads):
        likelihood = Likelihood(model)
        if likelihood.nested:
            raise ModelError(
                "This model needs nested MCMC, which gives each gene's likelihood only up to a constant. "
                "Write per-observation latents into the likelihood, as pm.StudentT or pm.NegativeBinomial do."
            )
        draws = likelihood.space.read(posterior)
        by_gene = Posterior(
            likelihood, thin(likelihood, posterior).draws, 1, 0, Meter("Evaluating each gene")
        ).by_gene(draws)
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
    )
    result["log_prior"] = xr.Dataset(
        {name: (tuple(coords), v.reshape(shape)) for name, v in priors.items()}, coords
    )
    return result
