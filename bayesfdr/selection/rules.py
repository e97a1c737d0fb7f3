"""From the posterior to error rates and a list of predictors."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import expit, log_ndtr, logit

from bayesfdr.errors import InputError
from bayesfdr.estimators import bayesian_fdr, bh

MAX_DRAWS = 400


def posterior_mean(included: np.ndarray, fdr: float, prior: np.ndarray) -> np.ndarray:
    """The longest list whose mean probability of exclusion is at most ``fdr``, without its padding.

    Certain predictors leave room in that mean, which the plain rule fills with noise: the realised FDR is
    then half as large again as the nominal one. So a predictor that needs that room must also be more likely
    in than out, and more likely in than it was under the ``prior``.
    """
    supported = (included > np.maximum(0.5, prior)) | (1 - included <= fdr)
    return (bayesian_fdr(included) <= fdr) & supported


def step_up(included: np.ndarray, fdr: float, prior: np.ndarray) -> np.ndarray:
    """Ghosh's rule: the Benjamini-Hochberg step on the probabilities of exclusion."""
    return bh(1 - included) <= fdr


RULES = {"posterior_mean": posterior_mean, "step_up": step_up}


def null_probability(
    posterior: xr.Dataset, constants: xr.Dataset, log_evidence: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """P(gamma = 0 | an event about the estimate), averaged over the draws of p and sigma2.

    ``log_evidence`` gives the event's log probability, or log density, from the sd of the estimate.
    """
    step = max(1, posterior["sigma2"].size // MAX_DRAWS)
    noise = posterior["sigma2"].values.reshape(-1, 1)[::step] * constants["unscaled"].values
    p = posterior["p"].values.reshape(-1, 1)[::step] if "p" in posterior else constants["p"].values
    tau, c = constants["tau"].values, constants["c"].values
    spike, slab = log_evidence(np.sqrt(noise + tau**2)), log_evidence(np.sqrt(noise + (c * tau) ** 2))
    return expit(spike - slab - logit(p)).mean(axis=0)


def region_fdr(result: xr.DataTree, threshold: ArrayLike) -> xr.DataArray:
    r"""The FDR of calling a predictor when the size of its least-squares estimate exceeds ``threshold``.

    .. math:: \mathrm{FDR}(R) = \frac{(1 - p) P_0(R)}{(1 - p) P_0(R) + p P_1(R)}

    The estimate is :math:`N(0, \sigma_l^2 + \tau_l^2)` under :math:`P_0` and
    :math:`N(0, \sigma_l^2 + c_l^2 \tau_l^2)` under :math:`P_1`, with
    :math:`\sigma_l^2 = \sigma^2 [(X^T X)^{-1}]_{ll}`. Where least squares is not possible, the estimate is
    the one that knows the other coefficients, with :math:`\sigma_l^2 = \sigma^2 / x_l^T x_l`. The rate is
    averaged over the posterior of :math:`p` and :math:`\sigma^2`.

    Parameters
    ----------
    result : DataTree
        From :func:`select`.
    threshold : float or array_like
        In the units of ``coefficient``: one for all predictors, or one for each.

    Returns
    -------
    DataArray
        One rate for each predictor.
    """
    constants, included = result["constant_data"].to_dataset(), result["selection"].dataset["prob_included"]
    cut, varies = np.asarray(threshold, dtype=float), included.notnull().values
    if cut.shape not in ((), varies.shape) or not np.all((cut >= 0) & (cut < np.inf)):
        raise InputError(
            f"The threshold must be one finite number of at least 0, or {varies.size} such, but is {cut}."
        )
    cut = np.broadcast_to(cut, varies.shape)[varies] / constants["units"].values
    rates = np.full(varies.size, np.nan)
    rates[varies] = null_probability(
        result["posterior"].to_dataset(), constants, lambda sd: log_ndtr(-cut / sd)
    )
    return included.copy(data=rates).rename("region_fdr")
