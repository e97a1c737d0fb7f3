"""Student t noise, so that one wild value neither makes nor hides a change."""

import numpy as np
import pymc as pm
import xarray as xr

import bayesfdr as bf


def student(
    data: xr.Dataset, *, p_r: bf.Setting = None, nu: bf.Setting = 4.0, slab_sd: bf.Setting = None
) -> pm.Model:
    """Student t noise on ``nu`` degrees of freedom, which tolerates outliers, with lognormal scales.

    Effects have the tails of a t, so that large ones stay whole; ``slab_sd`` is their scale.
    """
    with bf.two_condition(data, p_r=p_r) as model:
        typical = bf.typical_variance(data)
        log_sd = np.log(typical) / 2
        slab_sd = bf.prior("slab_sd", slab_sd, default=pm.LogNormal.dist(log_sd + np.log(2), 0.4))
        centre = pm.Normal("log_noise_mean", log_sd, 1)
        spread = pm.LogNormal("log_noise_sd", np.log(0.4), 0.4)

        noise = pm.LogNormal("noise", centre, spread, dims="gene")
        effect = bf.gene_effect(model, bf.widened(model, slab_sd, typical), nu=3)
        mu = bf.baseline(model, noise=noise) + bf.signal(model, effect, centred=True)
        nu, sigma = bf.prior("nu", nu), noise[:, None] * bf.noise_level(model)
        pm.StudentT("y", nu, mu=mu, sigma=sigma, observed=model["expression"], dims=("gene", "sample"))
    return model
