"""False discovery rates of lists: for each test, the rate of the best list that holds it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesfdr.estimators.null_share import announced, estimate_pi0
from bayesfdr.estimators.values import probabilities, tie_ends, unsort


def step_up(rates: np.ndarray) -> np.ndarray:
    """From the FDR at each list length, the smallest FDR at that length or a greater one, at most 1."""
    return np.minimum(np.minimum.accumulate(rates[::-1])[::-1], 1)


def _adjusted(p: np.ndarray, *, pfdr: bool = False) -> np.ndarray:
    order = np.argsort(p)
    ordered = p[order]
    false_calls = p.size * ordered
    if pfdr:
        with np.errstate(divide="ignore"):
            any_call = -np.expm1(p.size * np.log1p(-ordered))
        false_calls = np.divide(false_calls, any_call, out=np.ones(p.size), where=ordered > 0)
    return unsort(step_up(false_calls / np.arange(1, p.size + 1)), order)


def bh(p: ArrayLike) -> Any:
    r"""Benjamini-Hochberg adjusted p-values, :math:`\min(1, \min_{j \ge i} n p_{(j)} / j)`.

    Parameters
    ----------
    p : array_like, Series or DataArray
        P-values. NaN stays NaN and is not counted as a test.

    Returns
    -------
    The same kind of array as ``p``.
    """
    values = probabilities(p)
    return values.restore(_adjusted(values.known), "bh")


def by(p: ArrayLike) -> Any:
    r"""Benjamini-Yekutieli adjusted p-values: :func:`bh` times :math:`\sum_{j \le n} 1 / j`, at most 1.

    They control the FDR under any dependence between tests. Input and output are as for :func:`bh`.
    """
    values = probabilities(p)
    harmonic = np.sum(1 / np.arange(1, values.known.size + 1))
    return values.restore(np.minimum(harmonic * _adjusted(values.known), 1), "by")


def q_values(p: ArrayLike, pi0: float | str | None = None, *, pfdr: bool = False) -> Any:
    r"""Storey's q-values: :func:`bh` times the share of true nulls.

    Parameters
    ----------
    p : array_like, Series or DataArray
        P-values. NaN stays NaN and is not counted as a test. Equal p-values get equal q-values.
    pi0 : float or str, optional
        The share of true nulls, or the method of :func:`pi0` that estimates it (default ``"smoother"``).
    pfdr : bool
        Estimate the positive FDR, which is conditional on at least one call: each term is divided by
        :math:`1 - (1 - p_{(j)})^n`.

    Returns
    -------
    The same kind of array as ``p``.
    """
    values = probabilities(p)
    share = announced(estimate_pi0(values.known, pi0))
    return values.restore(share * _adjusted(values.known, pfdr=pfdr), "q_value")


def bayesian_fdr(z: ArrayLike) -> Any:
    r"""The Bayesian FDR, equation (4) of Cao & Zhang (2010), of the shortest list that holds each test.

    .. math:: \mathrm{BFDR}_i = \operatorname{mean} \{ 1 - z_j : z_j \ge z_i \}

    Parameters
    ----------
    z : array_like, Series or DataArray
        Posterior probabilities of a change. NaN stays NaN.

    Returns
    -------
    The same kind of array as ``z``.
    """
    values = probabilities(z, "posterior probabilities")
    order = np.argsort(-values.known)
    ordered = values.known[order]
    ends = tie_ends(ordered)
    return values.restore(unsort(np.cumsum(1 - ordered)[ends] / (ends + 1), order), "bfdr")
