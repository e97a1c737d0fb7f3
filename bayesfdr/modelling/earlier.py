r"""A prior from earlier studies: the robust mixture of Schmidli et al. (2014), one gene at a time.

With the probability ``trust`` a gene follows the earlier scores :math:`w_k`, and otherwise it has the model's usual
prior. With :math:`x_k` those scores over their root mean square, and :math:`h_k` the standardised
:math:`\sqrt{1 + w_k^2}`, a gene that follows has

.. math:: \operatorname{logit} p_r = \operatorname{logit} p_0 + \sum_k b_k h_k, \quad
    \text{shift} / \sigma \sim N\big(\sum_k c_k x_k, \; \sum_k s_k^2 (1 + x_k^2) / 2 + \text{floor}\big)

Each study's :math:`b`, :math:`c` and :math:`s` are learned, so one that is irrelevant or reversed does no harm.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bayesfdr.data.view import EARLIER
from bayesfdr.errors import InputError, ModelError
from bayesfdr.modelling.fitted import variances
from bayesfdr.modelling.generic import Setting, prior, share_by_level
from bayesfdr.modelling.means import effect_unit, gene_effect
from bayesfdr.modelling.slabs import NARROWEST

_EDGE = 1e-9  # keeps the logarithm of either choice finite
_FEW_LACKING = 0.05  # a table that lacks more of the genes may hold only those that changed


def share_by_earlier(model: pm.Model, p_r: Setting = None, trust: Setting = None) -> TensorVariable:
    """A setting for ``p_r`` under which the chance of a change follows the experiment's earlier studies, if it has any.

    It declares the latent ``follows_earlier``, and each study's ``earlier_chance``, a slope on the log-odds scale. If
    the studies lack many genes, ``earlier_listed`` is what being listed adds. A gene that all lack never follows.

    Parameters
    ----------
    model
        The model from :func:`bayesfdr.two_condition`.
    p_r
        The chance without them: :func:`bayesfdr.share_by_level` by default.
    trust
        The share of the genes that follow, from 0 to 1. By default 0.9; a ``.dist()`` has it learned.
    """
    usual = prior("p_r", p_r, default=share_by_level)
    if isinstance(usual, pt.TensorConstant) and not np.all((usual.data > 0) & (usual.data < 1)):
        raise InputError(f"p_r is {p_r}, but must lie strictly between 0 and 1.")
    if "earlier_score" not in model.named_vars:
        return usual
    trust = prior("trust", trust, default=0.9)
    if isinstance(trust, pt.TensorConstant) and not np.all((trust.data >= 0) & (trust.data <= 1)):
        raise InputError(f"The setting trust is {trust.data}, but must lie between 0 and 1.")

    known, strength = model["earlier_known"], pt.sqrt(1 + model["earlier_score"] ** 2)
    strength = known * (strength - _mean(model, strength))
    strength = strength / pt.sqrt(_mean(model, strength**2) + 0.01)
    gain = (strength * pm.Normal("earlier_chance", 0, 1.5, dims=EARLIER)).sum(axis=1)
    if known.get_value().mean(axis=0).min() < 1 - _FEW_LACKING:
        gain += (known * pm.Normal("earlier_listed", 0, 1.5, dims=EARLIER)).sum(axis=1)
    chance = _EDGE + (1 - 2 * _EDGE) * trust * (known.sum(axis=1) > 0)
    follows = pm.Bernoulli("follows_earlier", chance, dims="gene")
    return pt.where(follows, pm.math.sigmoid(pm.math.logit(usual) + gain), usual)


def earlier_effect(
    model: pm.Model,
    sd: TensorVariable | float,
    expected: TensorVariable | float,
    *,
    noise: TensorVariable | None = None,
    nu: float | None = None,
) -> TensorVariable:
    """As :func:`bayesfdr.gene_effect`, but a gene that follows the earlier studies changes as they suggest.

    It declares each study's ``earlier_slope`` and ``earlier_spread``, in noise sds. Where either test is a joint one,
    there is no direction to share and no slope. The model's ``p_r`` must come from :func:`bayesfdr.share_by_earlier`.

    Parameters
    ----------
    model, sd, nu
        As for :func:`bayesfdr.gene_effect`: the slab of the other genes.
    expected
        A gene's usual variance on the log2 scale, toward which its own is shrunk.
    noise
        Each gene's noise sd, if ``sd`` is a multiple of it. That keeps a conjugate variance in closed form.
    """
    if "earlier_score" not in model.named_vars:
        return gene_effect(model, sd, nu=nu)
    if "follows_earlier" not in model.named_vars:
        raise ModelError("bf.earlier_effect needs bf.two_condition(data, p_r=bf.share_by_earlier).")
    with model:
        follows, score = model["follows_earlier"], model["earlier_score"]
        x, (unscaled, variance) = score / pt.sqrt(_mean(model, score**2) + 0.01), variances(model, expected)
        spread = pm.LogNormal("earlier_spread", np.log(0.5), 0.7, dims=EARLIER)
        square = (spread**2 * (1 + x**2) / 2).sum(axis=1)
        noise = pt.sqrt(variance) if noise is None else noise
        if "tested" in model.named_vars or not model["earlier_signed"].get_value().any():
            return gene_effect(
                model, pt.where(follows, noise * pt.sqrt(square + NARROWEST**2 * unscaled), sd), nu=nu
            )
        centre = (x * model["earlier_signed"] * pm.Normal("earlier_slope", 0, 2, dims=EARLIER)).sum(axis=1)
        # A slab must differ from no change. One that lies standard errors away from 0 does so at any width.
        floor = NARROWEST**2 * unscaled / (1 + centre**2 / unscaled)
        mu, sd = (
            pt.where(follows, centre * pt.sqrt(variance), 0),
            pt.where(follows, noise * pt.sqrt(square + floor), sd),
        )
        shift = prior(
            "shift", pm.StudentT.dist(nu, mu=mu, sigma=sd) if nu else pm.Normal.dist(mu, sd), dims="gene"
        )
        return pm.Deterministic("effect", model["r"] * shift * effect_unit(model), dims="gene")


def borrows(model: pm.Model) -> bool:
    """Whether a model reads the earlier studies of its experiment."""
    held = {model[name] for name in ("earlier_score", "earlier_known") if name in model.named_vars}
    return bool(held) and not held.isdisjoint(ancestors([*model.basic_RVs, *model.potentials]))


def _mean(model: pm.Model, values: TensorVariable) -> TensorVariable:
    """Each study's mean over the genes that it has."""
    return (values * model["earlier_known"]).sum(axis=0) / pt.maximum(model["earlier_known"].sum(axis=0), 1)
