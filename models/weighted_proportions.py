"""A quasi-binomial model of successes out of totals, such as methylated reads."""

import numpy as np
import pymc as pm
import xarray as xr

import bayesfdr as bf


def weighted_proportions(
    data: xr.Dataset, *, p_r: bf.Setting = None, slab_ratio: bf.Setting = None, prior_df: bf.Setting = None
) -> pm.Model:
    """Log odds, each weighted by its own number of trials. The default for proportions and counts with a ``total``.

    The values and their expected variances are those of ``bf.working_odds``. Each gene scales the variances by a
    factor of its own, shrunk toward a learned trend in its odds. Effects are as in ``normal``, in log2 odds.
    """
    with bf.two_condition(data, p_r=p_r, values="counts" if "size_factor" in data else "log2") as model:
        odds, expected, lacking = bf.working_odds(model)
        df = bf.prior("prior_df", prior_df, default=pm.LogNormal.dist(np.log(5), 1.5))
        scale = pm.LogNormal("prior_factor", 0, 1) * pm.math.exp(bf.trend("trend", bf.gene_mean(model, odds)))

        factor = pm.InverseGamma("variance_factor", df / 2, df / 2 * scale, dims="gene")
        pm.Potential("rare_outcome", -lacking / (2 * factor), dims="gene")
        sd = pm.math.sqrt(factor * bf.gene_mean(model, expected))
        effect = bf.gene_effect(model, sd * bf.slab_scale(model, ratio=slab_ratio))
        mu = bf.baseline(model, pm.Flat.dist(), noise=sd) + bf.signal(model, effect)
        pm.Normal("y", mu, pm.math.sqrt(factor[:, None] * expected), observed=odds, dims=("gene", "sample"))
    return model
