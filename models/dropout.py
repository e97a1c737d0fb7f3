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
    erratic_decay: bf.Setting = None,
    trend: bool = True,
    trust: bf.Setting = None,
) -> pm.Model:
    """As ``normal``, and a missing value is evidence of a low one. The default where values are missing by level.

    A value y is seen with the probability (1 - ``missing_at_random``) Phi((y - ``detection_limit``) /
    ``detection_width``), by the curves that the experiment has learned for its samples. Each missing value adds
    its chance of not being seen, with the value integrated out. A share ``erratic`` of the faintest proteins instead
    lose values at a rate of their own, and its log falls by ``erratic_decay`` for each doubling above the limit.
    Effects have the tails of a t, of scale ``slab_sd``. Where a group has no value the scale grows with the fall
    to below the limit, so that a bright protein is as likely to vanish as a faint one.
    """
    p_r = _share if p_r is None else p_r
    with bf.two_condition(data, p_r=lambda model: bf.share_by_earlier(model, p_r, trust)) as model:
        typical = bf.typical_variance(data)
        slab_sd = bf.prior("slab_sd", slab_sd, default=pm.LogNormal.dist(np.log(1.5 * typical**0.5), 0.5))
        df = bf.prior("prior_df", prior_df, default=pm.LogNormal.dist(np.log(5), 1.5))
        scale = bf.prior("prior_variance", prior_variance, default=pm.LogNormal.dist(np.log(typical), 2))
        if trend:
            scale = scale * bf.variance_trend(model)

        sd = pm.math.sqrt(pm.InverseGamma("variance", df / 2, df / 2 * scale, dims="gene"))
        # One floor for all: under a slab as wide as their own errors, a few low values would suggest a large change.
        slab = pt.sqrt(slab_sd**2 + pt.median(bf.widened(model, 0.0, typical)) ** 2)
        if censored := "detection_limit" in data and "present" in data:
            height = _height(model)
            vanishing = _vanishing_slab(model, height, 3 * typical**0.5)
            slab = pt.where(bf.estimable(model), slab, vanishing)
        effect = bf.earlier_effect(model, slab, typical, nu=3)
        mu = bf.baseline(model, pm.Flat.dist(), noise=sd) + bf.signal(model, effect)
        noise = sd[:, None] * bf.noise_level(model)
        pm.Normal("y", mu, noise, observed=model["expression"], dims=("gene", "sample"))

        if censored:
            erratic = bf.prior("erratic", erratic, default=pm.Beta.dist(2, 10))
            decay = bf.prior("erratic_decay", erratic_decay, default=pm.LogNormal.dist(np.log(0.3), 0.5))
            erratic = erratic * pt.exp(-decay * height)
            if "tested" in model.named_vars:  # these keep the closed form of several effects
                if_changed = bf.missing_sites(model, effect, typical, vanishing)
                by_level = _seen(model) + pt.where(
                    model["r"], if_changed, _unseen(model, 0 * effect, typical)
                )
                pattern = pt.where(
                    pm.Bernoulli("is_erratic", erratic, dims="gene"), _by_chance(model), by_level
                )
            else:
                by_level = _seen(model) + _unseen(model, effect, typical)
                pattern = pt.logaddexp(pt.log(1 - erratic) + by_level, pt.log(erratic) + _by_chance(model))
            pm.Potential("missing", pattern, dims="gene")
    return model


def _share(model: pm.Model) -> TensorVariable:
    """The chance of a change follows the level, which is not known of a protein that a group lacks."""
    return pt.where(bf.estimable(model), bf.share_by_level(model), model["p_r"])


def _height(model: pm.Model) -> TensorVariable:
    """How far the compared samples lie above the limits of those without a value, or near 0 if they lie below."""
    lost, width = 1 + 1e-6 - model["present"], model["detection_width"].mean()
    limit = (lost * model["detection_limit"]).sum(axis=1) / lost.sum(axis=1)
    return width * pt.softplus((bf.null_means(model)[1] - limit) / width)


def _vanishing_slab(model: pm.Model, height: TensorVariable, least: float) -> TensorVariable:
    """The slab's scale where a group has no value. Above the detection curve it is in proportion to the fall.

    It is not learned: values go missing by group more often than the curves expect, and would stretch it without end.
    """
    width = model["detection_width"].mean()
    return least * pt.maximum(1, (height + width / 2) / (2 * pt.sqrt(least**2 + width**2)))


def _probit(model: pm.Model, mean: TensorVariable, variance: TensorVariable | float) -> TensorVariable:
    z = (mean - model["detection_limit"]) / pt.sqrt(variance + model["detection_width"] ** 2)
    return z * (1.5976 + 0.070566 * z**2)  # its sigmoid is Phi(z) within 0.0002, and far quicker


def _seen(model: pm.Model) -> TensorVariable:
    """The log probability that a protein's values are seen, by the detection curves."""
    cells = pt.log(1 - model["missing_at_random"]) - pt.softplus(-_probit(model, model["expression"], 0))
    return pt.where(model["present"], cells, 0).sum(axis=1)


def _unseen(model: pm.Model, effect: TensorVariable, typical: float) -> TensorVariable:
    """The log probability that its missing ones are not."""
    at_random = model["missing_at_random"]

    def log_chance(mean: TensorVariable, variance: TensorVariable) -> TensorVariable:
        return pt.log(at_random + (1 - at_random) * pt.sigmoid(-_probit(model, mean, variance)))

    return bf.missing_terms(model, effect, typical, log_chance)


def _by_chance(model: pm.Model) -> TensorVariable:
    """The log probability of its pattern, if it loses values at a rate of its own, which is uniform."""
    kept, lost = model["present"].sum(axis=1), (1 - model["present"]).sum(axis=1)
    return pt.gammaln(kept + 1) + pt.gammaln(lost + 1) - pt.gammaln(kept + lost + 2)
