"""The model of Cao et al. (2009), with the two priors of Cao & Zhang (2010)."""

import pymc as pm
import xarray as xr

import bayesfdr as bf


def cao(
    data: xr.Dataset,
    *,
    prior: int = 1,
    slab_sd: bf.Setting = None,
    mean_sd: bf.Setting = 10.0,
    p_r: bf.Setting = None,
    a_sigma: bf.Setting = None,
    b_sigma: bf.Setting = None,
    a_0: bf.Setting = None,
    b_0: bf.Setting = None,
) -> pm.Model:
    """Normal noise whose variance is either common to many genes or a gene's own.

    ``prior`` sets the four inverse-gamma constants that are not given: under Prior 1 the shapes are 2 and the
    scales the mean within-group variance; under Prior 2 all are 0.01. ``slab_sd`` is HalfNormal(2) by default.
    """
    if prior not in (1, 2):
        raise bf.InputError(f"The setting prior is {prior!r}, but must be 1 or 2.")
    with bf.two_condition(data, p_r=p_r) as model:
        a, b = (2.0, bf.typical_variance(data)) if prior == 1 else (0.01, 0.01)
        a_0, b_0 = bf.prior("a_0", a_0, default=a), bf.prior("b_0", b_0, default=b)
        a_sigma, b_sigma = bf.prior("a_sigma", a_sigma, default=a), bf.prior("b_sigma", b_sigma, default=b)
        p_v = pm.Uniform("p_v")
        common_variance = pm.InverseGamma("common_variance", a_0, b_0)
        slab_sd = bf.prior("slab_sd", slab_sd, default=pm.HalfNormal.dist(2))

        has_own = pm.Bernoulli("has_own_variance", p_v, dims="gene")
        own_variance = pm.InverseGamma("own_variance", a_sigma, b_sigma, dims="gene")
        sd = pm.math.sqrt(pm.math.where(has_own, own_variance, common_variance))

        mean = bf.baseline(model, pm.Normal.dist(0, bf.prior("mean_sd", mean_sd)), noise=sd)
        mu = mean + bf.signal(model, bf.gene_effect(model, slab_sd))
        pm.Normal("y", mu, sd[:, None], observed=model["expression"], dims=("gene", "sample"))
    return model
