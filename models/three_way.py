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
    """
    with bf.two_condition(data, p_r=pm.Beta.dist(2, 1) if p_r is None else p_r) as model:
        typical = bf.typical_variance(data)
        model.add_coord("direction", ["down", "up"])
        p_up = bf.prior("p_up", p_up, default=pm.Uniform.dist())
        rate = pm.LogNormal("rate", -np.log(typical) / 2, 0.7, dims="direction")
        df = pm.LogNormal("prior_df", np.log(5), 1.5)
        scale = pm.LogNormal("prior_variance", np.log(typical), 2)

        variance = pm.InverseGamma("variance", df / 2, df / 2 * scale, dims="gene")
        up = pm.Bernoulli("up", p_up, dims="gene")
        size = pm.Gamma("size", bf.prior("shape", shape), rate[up], dims="gene")
        effect = pm.Deterministic("effect", model["r"] * (2 * up - 1) * size, dims="gene")
        mu = bf.baseline(model, pm.Flat.dist()) + effect[:, None] * model["treated"]
        pm.Normal(
            "y",
            mu,
            pm.math.sqrt(variance)[:, None] * bf.noise_level(model),
            observed=model["expression"],
            dims=("gene", "sample"),
        )
    return model
