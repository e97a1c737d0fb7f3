"""The statistics of limma: the moderated t and the B of Lönnstedt & Speed."""

import math

import numpy as np
import xarray as xr
from scipy.special import fdtrc, stdtr, stdtrit

from bayesfdr.classical.scoring import fitter, ratio, ratio_scores, refuse_beyond_one_effect, scores
from bayesfdr.data.view import Experiment
from bayesfdr.design import Hypothesis
from bayesfdr.errors import InputError
from bayesfdr.linear.regression import Fit
from bayesfdr.linear.variance_prior import VariancePrior, fit_prior

EFFECT_VARIANCE_LIMITS = np.array([0.01, 16])  # of a changed gene's log2 fold change, as in limma


def _prior(data: xr.Dataset, fit: Fit, trend: bool | None) -> VariancePrior:
    return fit_prior(fit, trend=Experiment.of(data).counts if trend is None else trend)


def _parts(fit: Fit, prior: VariancePrior) -> tuple[np.ndarray, np.ndarray]:
    effect, unscaled = fit.single
    return effect, np.sqrt(unscaled * prior.variance(fit))


def moderated_t(data: xr.Dataset, null: xr.Dataset, *, trend: bool | None = None) -> xr.Dataset:
    r"""Score genes by the moderated t of Smyth (2004).

    .. math:: \tilde t = d / \sqrt{k \tilde s^2}, \quad \tilde s^2 = (d_0 s_0^2 + \nu s^2) / (d_0 + \nu)

    The prior :math:`(d_0, s_0^2)` is fitted to the observed genes and then held fixed for the null genes.
    Every design is allowed; for a joint test this is the root of the moderated F.

    Parameters
    ----------
    data, null : Dataset
        The experiment and its null data.
    trend : bool, optional
        Let :math:`s_0^2` follow the gene's mean level. The default is to do so for counts only.

    Returns
    -------
    Dataset
        Scores, which are :math:`|\tilde t|`, with the signed ``statistic(gene)``. The attributes
        ``prior_df`` and ``prior_variance`` (the median, under a trend) hold the prior.
    """
    fit = fitter(data)
    prior = _prior(data, observed := fit(data), trend)
    scale = float(np.median(prior.scale(observed.level)))
    return ratio_scores(
        data, null, lambda one: _parts(fit(one), prior), prior_df=prior.df, prior_variance=scale
    )


def limma_p_values(data: xr.Dataset, *, trend: bool | None = None, min_lfc: float = 0.0) -> xr.DataArray:
    """The two-sided p-values that limma reports: the moderated t, referred to Student's t.

    They assume normal noise and use no null data.

    Parameters
    ----------
    data : Dataset
        The experiment.
    trend : bool, optional
        As for :func:`moderated_t`.
    min_lfc : float
        A threshold on the size of the effect, as in limma's ``treat``.

    Returns
    -------
    DataArray
        One p-value for each gene.
    """
    if (size := Hypothesis.of(data).size) > 1 and min_lfc:
        raise InputError(f"min_lfc needs a single effect, but {size} are tested jointly. Leave it out.")
    prior = _prior(data, fit := fitter(data)(data), trend)
    (effect, error), df = _parts(fit, prior), prior.total_df(fit)
    if size > 1:
        p = fdtrc(size, df, ratio(effect, error) ** 2)
    else:
        p = sum(stdtr(df, -ratio(np.abs(effect) + edge, error)) for edge in (-min_lfc, min_lfc))
    return xr.DataArray(p, coords=data["gene"].coords, dims="gene", name="p_value")


def _effect_variance(fit: Fit, prior: VariancePrior, share: float) -> float:
    """Choose v0 so that the largest statistics sit at their expected quantiles of the mixture."""
    t, df = np.abs(ratio(*_parts(fit, prior))), prior.total_df(fit)
    known = ~np.isnan(t)
    t, df, unscaled = t[known], df[known], fit.single[1][known]
    most = df.max()
    fewer = df < most
    t[fewer] = np.abs(stdtrit(most, stdtr(df[fewer], -t[fewer])))

    top = np.argsort(-t, kind="stable")[: math.ceil(t.size / 2 * share)]
    share = max(share, top.size / t.size)
    null_tail = 2 * stdtr(most, -t[top])
    changed_tail = ((np.arange(top.size) + 0.5) / t.size - (1 - share) * null_tail) / share
    inflation = (t[top] / stdtrit(most, changed_tail / 2)) ** 2
    estimates = np.where(changed_tail > null_tail, unscaled[top] * (inflation - 1), 0)
    return float(np.clip(estimates, *(EFFECT_VARIANCE_LIMITS / np.median(prior.scale(fit.level)))).mean())


def b_statistic(
    data: xr.Dataset, null: xr.Dataset, *, proportion: float = 0.01, trend: bool | None = None
) -> xr.Dataset:
    r"""Score genes by the log-odds of a change of Lönnstedt & Speed (2002), in limma's form.

    .. math::

        B = \ln \frac{p}{1 - p} - \frac{\ln R}{2}
            + \frac{f + 1}{2} \ln \frac{\tilde t^2 + f}{\tilde t^2 / R + f}

    Here :math:`R = 1 + v_0 / k` and :math:`f` is the df of the moderated t. With complete data B ranks genes
    as :func:`moderated_t` does. Blocks, covariates and missing cells are allowed.

    Parameters
    ----------
    data, null : Dataset
        The experiment and its null data.
    proportion : float
        The assumed share :math:`p` of changed genes.
    trend : bool, optional
        As for :func:`moderated_t`.

    Returns
    -------
    Dataset
        Scores, with :math:`v_0` as the attribute ``effect_variance``.
    """
    if not 0 < proportion < 1:
        raise InputError(f"The proportion of changed genes must lie between 0 and 1, but is {proportion}.")
    refuse_beyond_one_effect("The B statistic", data, null)
    fit_of = fitter(data)
    prior = _prior(data, observed := fit_of(data), trend)
    v0 = _effect_variance(observed, prior, proportion)

    def log_odds(one: xr.Dataset) -> np.ndarray:
        fit = fit_of(one)
        square, df, spread = ratio(*_parts(fit, prior)) ** 2, prior.total_df(fit), 1 + v0 / fit.single[1]
        if prior.df > 1e6:  # the limit for infinite df, from where limma takes it
            evidence = square * (1 - 1 / spread) / 2
        else:
            evidence = (df + 1) / 2 * np.log((square + df) / (square / spread + df))
        return math.log(proportion / (1 - proportion)) - np.log(spread) / 2 + evidence

    return scores(data, null, log_odds, effect_variance=v0)
