"""Negative binomial counts, with the dispersion trend of DESeq2 (Love et al. 2014)."""

import numpy as np
import pymc as pm
import xarray as xr

import bayesfdr as bf


def negative_binomial(
    data: xr.Dataset, *, p_r: bf.Setting = None, slab_sd: bf.Setting = None, dispersion_sd: bf.Setting = None
) -> pm.Model:
    """Negative binomial counts whose dispersions scatter around a learned trend, ``floor + rise / mean``.

    ``slab_sd`` is the scale of the log2 effects, which have the tails of a t, and ``dispersion_sd`` the sd of the log
    dispersions about the trend.
    """
    with bf.two_condition(data, p_r=p_r, values="counts") as model:
        slab_sd = bf.prior("slab_sd", slab_sd, default=pm.LogNormal.dist(0, 0.4))
        typical = bf.typical_variance(data)
        # Below these bounds all values fit nearly Poisson counts alike, and a posterior that roams there is slow.
        at_least_half = pm.Truncated.dist(pm.LogNormal.dist(np.log(0.7), 0.3), lower=0.5)
        spread = bf.prior("dispersion_sd", dispersion_sd, default=at_least_half)
        floor = pm.Truncated("dispersion_floor", pm.LogNormal.dist(np.log(typical / 2), 1.5), lower=0.0005)
        rise = pm.Truncated("dispersion_rise", pm.LogNormal.dist(0, 1.5), lower=0.05)
        mean_count = bf.gene_mean(model, model["expression"] / model["size_factor"]) + 0.1

        dispersion = pm.LogNormal("dispersion", pm.math.log(floor + rise / mean_count), spread, dims="gene")
        effect = bf.gene_effect(model, bf.widened(model, slab_sd, typical + 2 / mean_count), nu=3)
        log2_mu = bf.baseline(model) + bf.signal(model, effect, centred=True)
        mu, alpha = model["size_factor"] * 2**log2_mu, 1 / dispersion[:, None]
        pm.NegativeBinomial("y", mu=mu, alpha=alpha, observed=model["expression"], dims=("gene", "sample"))
    return model
