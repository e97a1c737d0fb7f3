"""Genes drawn from a model's own unchanged branch: a parametric bootstrap."""

import numpy as np
from pytensor.graph.traversal import ancestors

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.plan import Plan
from bayesfdr.engine.graph.source import dims_of
from bayesfdr.engine.inference.forward import forward
from bayesfdr.engine.inference.recover import draw_latents, gene_axes
from bayesfdr.engine.inference.thin import Fitted, posterior_of
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.errors import ModelError


def unchanged_genes_have_effects(plan: Plan) -> bool:
    """Whether the model's effect need not be zero when ``r`` is, as under a continuous spike."""
    named = {e for p in plan.terms.latents if p.name == plan.terms.roles.effect for e in p.values.flat}
    unchanged = (branch for branch in plan.branches if not branch.changed)
    return any(set(branch.effects) != {x.ZERO} or not named.isdisjoint(branch.values) for branch in unchanged)


def require_generative(likelihood: Likelihood) -> None:
    """Refuse a model from which the experiment's values cannot be drawn."""
    model, response = likelihood.source.model, likelihood.source.roles.response
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    read = {v for v in ancestors(observed) if v in model.data_vars}
    same = len(observed) == 1 and read == {model[response]}
    if (
        model.potentials
        or not same
        or not np.array_equal(
            observed[0].eval(mode="FAST_COMPILE"), likelihood.source.data[response], equal_nan=True
        )
    ):
        raise ModelError(
            f'null="model" draws genes from the model, so it needs one variable with observed=model[{response!r}], by '
            'gene and sample, and no Potential. Use null="cleaned_permutation", which tests for no effect at all.'
        )


def unchanged_genes(likelihood: Likelihood, idata: Fitted, resamples: int, seed: int) -> np.ndarray:
    """The response as (resample, gene, sample), each resample under one posterior draw.

    A gene keeps the latents whose prior does not depend on ``r``, such as its level and its noise. Pooled over genes,
    those are draws from their prior. Then ``r`` is set to 0, and all that depends on it is drawn afresh.
    """
    whole = Likelihood(likelihood.source.model, absorb=False)
    source, terms, rng = whole.source, whole.plan.terms, np.random.default_rng([2, seed])
    model, rows, r = source.model, np.arange(len(source.genes)), source.model[terms.roles.indicator]
    every = whole.space.read(posterior_of(idata))
    drawn = draw_latents(whole, every[np.resize(spaced(len(every), resamples), resamples)], rows, seed)
    kept = (
        rv
        for rv in model.free_RVs
        if r not in ancestors([rv]) and not {"gene", "sample"} <= set(dims_of(model, rv))
    )
    given = {rv.name: drawn[rv.name] for rv in kept if rv.name in drawn} | {r.name: 0 * drawn[r.name]}
    draw = forward(source, model.observed_RVs, given, rows, gene_axes(terms.latents), rng)
    try:
        values = np.array(
            [draw({name: v[i] for name, v in given.items()})[0] for i in range(resamples)], float
        )
    except NotImplementedError as error:
        raise ModelError(
            f'null="model" cannot draw from this model: {error} A CustomDist needs random= or dist=.'
        ) from error
    return np.where(np.isnan(source.data[terms.roles.response]), np.nan, values)
