"""A slab of learned shape, in the manner of ashr (Stephens 2017)."""

import numpy as np
import pymc as pm
import xarray as xr

import bayesfdr as bf


def adaptive(
    data: xr.Dataset, *, p_r: bf.Setting = None, weights: bf.Setting = None, prior_df: bf.Setting = None
) -> pm.Model:
    """Normal noise, and effects from a learned mixture of normals: many small ones and a few large, say.

    The four components have 0.5, 1.25, 3 and 8 times the typical noise sd, and Dirichlet ``weights``. One change
    in a hundred comes from a fifth, of 50 times that sd.
    """
    with bf.two_condition(data, p_r=p_r) as model:
        typical = bf.typical_variance(data)
        model.add_coord("width", widths := [0.5, 1.25, 3.0, 8.0])
        weights = bf.prior("weights", weights, default=pm.Dirichlet.dist(np.ones(4)), dims="width")
        df = bf.prior("prior_df", prior_df, default=pm.LogNormal.dist(np.log(5), 1.5))
        scale = pm.LogNormal("prior_variance", np.log(typical), 2)

        sd = pm.math.sqrt(pm.InverseGamma("variance", df / 2, df / 2 * scale, dims="gene"))
        part = pm.Categorical("slab_width", pm.math.concatenate([0.99 * weights, [0.01]]), dims="gene")
        width = pm.math.as_tensor(np.sqrt(typical) * np.array([*widths, 50]))[part]
        effect = bf.gene_effect(model, bf.widened(model, width, typical))
        mu = bf.baseline(model, pm.Flat.dist(), noise=sd) + bf.signal(model, effect)
        noise = sd[:, None] * bf.noise_level(model)
        pm.Normal("y", mu, noise, observed=model["expression"], dims=("gene", "sample"))
    return model
