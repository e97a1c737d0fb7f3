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
    prior_df: bf.Setting = None,
    trust: bf.Setting = None,
) -> pm.Model:
    """Log counts, each weighted by its expected precision. The default for counts.

    A value's expected variance is that of well-measured genes plus the counting noise at its own expected count,
    from ``bf.null_means``. Each gene scales this by a factor of its own, shrunk toward a learned trend.
    Effects and their chance are as in ``normal``.
    """
    with bf.two_condition(
        data, p_r=lambda model: bf.share_by_earlier(model, p_r, trust), values="counts"
    ) as model:
        log_counts, (means, level) = bf.log2_values(model), bf.null_means(model)
        biological, counting = bf.typical_variance(data), 2.0**-level / np.log(2) ** 2
        expected = (
            biological * bf.noise_level(model) ** 2 + 2.0**-means / np.log(2) ** 2 / model["size_factor"]
        )

        df = bf.prior("prior_df", prior_df, default=pm.LogNormal.dist(np.log(5), 1.5))
        scale = pm.LogNormal("prior_factor", 0, 1) * pm.math.exp(bf.trend("trend", level))

        factor = pm.InverseGamma("variance_factor", df / 2, df / 2 * scale, dims="gene")
        sd = pm.math.sqrt(factor * (biological + counting))
        own, widening = bf.own_effects(model, sd)
        slab = sd * widening * bf.slab_scale(model, ratio=slab_ratio)
        effect = bf.earlier_effect(model, slab, biological + counting, noise=sd)
        baseline = bf.baseline(model, pm.Flat.dist(), noise=pm.math.sqrt(factor * biological))
        mu = baseline + bf.signal(model, effect + own)
        pm.Normal(
            "y", mu, pm.math.sqrt(factor[:, None] * expected), observed=log_counts, dims=("gene", "sample")
        )
    return model
