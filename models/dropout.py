"""The default model with values that go missing when they are low, in the manner of proDA."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable

import bayesfdr as bf


def dropout(
    data: xr.Dataset,
    *,
    p_r: bf.Setting = None,
    slab_sd: bf.Setting = None,
    prior_df: bf.Setting = None,
    prior_variance: bf.Setting = None,
    erratic: bf.Setting = None,
    trend: bool = True,
) -> pm.Model:
    """As ``normal``, and a missing value is evidence of a low one. The default where values are missing by level.

    A value y is seen with the probability (1 - ``missing_at_random``) Phi((y - ``detection_limit``) /
    ``detection_width``), by the curves that the experiment has learned for its samples. Each missing cell adds
    its chance of not being seen, with its value integrated out. A share ``erratic`` of the proteins instead lose
    cells at a rate of their own, whatever their level, as those with few peptides do. Effects have the tails of a t,
    of scale ``slab_sd``: where a group has no value, the prior alone says how far below the limit it lies.
    """
    p_r = bf.share_by_level if p_r is None else p_r
    with bf.two_condition(data, p_r=p_r) as model:
        typical = bf.typical_variance(data)
        slab_sd = bf.prior("slab_sd", slab_sd, default=pm.LogNormal.dist(np.log(1.5 * typical**0.5), 0.5))
        df = bf.prior("prior_df", prior_df, default=pm.LogNormal.dist(np.log(5), 1.5))
        scale = bf.prior("prior_variance", prior_variance, default=pm.LogNormal.dist(np.log(typical), 2))
        if trend:
            scale = scale * bf.variance_trend(model)

        sd = pm.math.sqrt(pm.InverseGamma("variance", df / 2, df / 2 * scale, dims="gene"))
        # One floor for all: under a slab as wide as their own errors, a few low values would suggest a large change.
        floor = pt.median(bf.widened(model, 0.0, typical))
        effect = bf.gene_effect(model, pt.sqrt(slab_sd**2 + floor**2), nu=3)
        mu = bf.baseline(model, pm.Flat.dist(), noise=sd) + bf.signal(model, effect)
        noise = sd[:, None] * bf.noise_level(model)
        pm.Normal("y", mu, noise, observed=model["expression"], dims=("gene", "sample"))

        if "detection_limit" in data and "present" in data:
            erratic = bf.prior("erratic", erratic, default=pm.Beta.dist(2, 30))
            pm.Potential("missing", _pattern(model, effect, typical, erratic), dims="gene")
    return model


def _pattern(
    model: pm.Model, effect: TensorVariable, typical: float, erratic: TensorVariable
) -> TensorVariable:
    """The log probability of each protein's pattern of missing cells."""
    present, at_random = model["present"], model["missing_at_random"]

    def probit(mean: TensorVariable, variance: TensorVariable | float) -> TensorVariable:
        z = (mean - model["detection_limit"]) / pt.sqrt(variance + model["detection_width"] ** 2)
        return z * (1.5976 + 0.070566 * z**2)  # its sigmoid is Phi(z) within 0.0002, and far quicker

    def unseen(mean: TensorVariable, variance: TensorVariable) -> TensorVariable:
        return pt.log(at_random + (1 - at_random) * pt.sigmoid(-probit(mean, variance)))

    seen = pt.where(present, pt.log(1 - at_random) - pt.softplus(-probit(model["expression"], 0)), 0).sum(
        axis=1
    )
    by_level = seen + bf.missing_terms(model, effect, typical, unseen)
    kept, lost = present.sum(axis=1), (1 - present).sum(axis=1)
    by_chance = pt.gammaln(kept + 1) + pt.gammaln(lost + 1) - pt.gammaln(kept + lost + 2)  # at a uniform rate
    return pt.logaddexp(pt.log(1 - erratic) + by_level, pt.log(erratic) + by_chance)
