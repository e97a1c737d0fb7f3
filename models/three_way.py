"""Unchanged, up or down, as in BGmix (Lewin et al. 2007), with one variance for each gene."""

import numpy as np
import pymc as pm
import xarray as xr

import bayesfdr as bf


def three_way(
    data: xr.Dataset, *, p_r: bf.Setting = None, p_up: bf.Setting = None, shape: bf.Setting = 1.5
) -> pm.Model:
    """Normal noise, and gamma effects whose share and size are learned apart for rises and falls.

    ``p_up`` is the share of changed genes that go up. By default the three states are equally likely a priori.
    One change in a hundred is thirty times as large. A joint test has no direction, so there the gamma sets the sd
    of a normal slab.
    """
    with bf.two_condition(data, p_r=pm.Beta.dist(2, 1) if p_r is None else p_r) as model:
        typical = bf.typical_variance(data)
        model.add_coord("direction", ["down", "up"])
        p_up = bf.prior("p_up", p_up, default=pm.Uniform.dist())
        rate = pm.LogNormal("rate", -np.log(typical) / 2, 0.7, dims="direction")
        df = pm.LogNormal("prior_df", np.log(5), 1.5)
        scale = pm.LogNormal("prior_variance", np.log(typical), 2)
        shape, directed = bf.prior("shape", shape), "treated" in data

        sd = pm.math.sqrt(pm.InverseGamma("variance", df / 2, df / 2 * scale, dims="gene"))
        up = pm.Bernoulli("up", p_up, dims="gene") if directed else 1
        usual = shape / rate[up] * (1 + 29 * pm.Bernoulli("huge", 0.01, dims="gene"))
        size = pm.Gamma("size", shape, shape / bf.widened(model, usual, typical), dims="gene")
        if directed:
            slope = (2 * up - 1) * size * bf.effect_unit(model)
            effect = pm.Deterministic("effect", model["r"] * slope, dims="gene")
        else:
            effect = bf.gene_effect(model, size)
        mu = bf.baseline(model, pm.Flat.dist(), noise=sd) + bf.signal(model, effect)
        noise = sd[:, None] * bf.noise_level(model)
        pm.Normal("y", mu, noise, observed=model["expression"], dims=("gene", "sample"))
    return model
