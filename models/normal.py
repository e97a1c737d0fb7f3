"""The normal and inverse-gamma model of Lönnstedt & Speed (2002), with a mean-variance trend."""

import numpy as np
import pymc as pm
import xarray as xr

import bayesfdr as bf


def normal(
    data: xr.Dataset,
    *,
    p_r: bf.Setting = None,
    slab_ratio: bf.Setting = None,
    prior_df: bf.Setting = None,
    prior_variance: bf.Setting = None,
    trend: bool = True,
    trust: bf.Setting = None,
) -> pm.Model:
    """Normal noise, with variances shrunk toward a learned trend in the mean. The default for log2 values.

    A gene's variance is worth ``prior_df`` observations of ``prior_variance``, times the trend. Effects come
    in several widths, from about ``slab_ratio`` times the gene's sd; see ``bf.slab_scale``. All are learned
    unless given. Unless ``p_r`` is given, the chance of a change follows the gene's level. A share ``trust`` of
    the genes follow any earlier study; see ``bf.share_by_earlier``.
    """
    with bf.two_condition(data, p_r=lambda model: bf.share_by_earlier(model, p_r, trust)) as model:
        typical = bf.typical_variance(data)
        df = bf.prior("prior_df", prior_df, default=pm.LogNormal.dist(np.log(5), 1.5))
        scale = bf.prior("prior_variance", prior_variance, default=pm.LogNormal.dist(np.log(typical), 2))
        if trend:
            scale = scale * bf.variance_trend(model)

        sd = pm.math.sqrt(pm.InverseGamma("variance", df / 2, df / 2 * scale, dims="gene"))
        own, widening = bf.own_effects(model, sd)
        slab = sd * widening * bf.slab_scale(model, ratio=slab_ratio)
        effect = bf.earlier_effect(model, slab, typical, noise=sd)
        mu = bf.baseline(model, pm.Flat.dist(), noise=sd) + bf.signal(model, effect + own)
        noise = sd[:, None] * bf.noise_level(model)
        pm.Normal("y", mu, noise, observed=model["expression"], dims=("gene", "sample"))
    return model
