"""A normal model of log counts with precision weights, in the manner of voom (Law et al. 2014)."""

import numpy as np
import pymc as pm
import xarray as xr

import bayesfdr as bf


def weighted_counts(
    data: xr.Dataset,
    *,
    p_r: bf.Setting = None,
    slab_ratio: bf.Setting = None,
    slab_power: bf.Setting = None,
    prior_df: bf.Setting = None,
) -> pm.Model:
    """Log counts, each weighted by its expected precision. The default for counts.

    A cell's expected variance is that of well-measured genes plus the counting noise at the gene's mean in a
    library of that size. Each gene scales this by a factor of its own, shrunk toward a learned trend.
    Effects are as in ``normal``.
    """
    with bf.two_condition(data, p_r=p_r, values="counts") as model:
        log_counts = pm.math.log((model["expression"] + 0.5) / model["size_factor"]) / np.log(2)
        level = bf.gene_mean(model, log_counts)
        biological, counting = bf.typical_variance(data), 2.0**-level / np.log(2) ** 2
        expected = biological * bf.noise_level(model) ** 2 + counting[:, None] / model["size_factor"]

        df = bf.prior("prior_df", prior_df, default=pm.LogNormal.dist(np.log(5), 1.5))
        scale = pm.LogNormal("prior_factor", 0, 1) * pm.math.exp(bf.trend("trend", level))

        factor = pm.InverseGamma("variance_factor", df / 2, df / 2 * scale, dims="gene")
        usual = biological + counting
        slab = bf.slab_scale(
            model, biological, ratio=slab_ratio, power=slab_power, values=log_counts, expected=usual
        )
        shift = pm.Normal("shift", 0, slab * pm.math.sqrt(factor * usual), dims="gene")
        effect = pm.Deterministic("effect", model["r"] * shift, dims="gene")
        mu = bf.baseline(model, pm.Flat.dist()) + effect[:, None] * model["treated"]
        pm.Normal(
            "y", mu, pm.math.sqrt(factor[:, None] * expected), observed=log_counts, dims=("gene", "sample")
        )
    return model
