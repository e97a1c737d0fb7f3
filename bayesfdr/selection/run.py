"""The steps of a selection, in order."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bayesfdr.errors import InputError
from bayesfdr.estimators import bayesian_fdr
from bayesfdr.estimators.values import check_choice, check_level
from bayesfdr.notes import stored
from bayesfdr.selection.problem import prepare
from bayesfdr.selection.rules import RULES, null_probability

if TYPE_CHECKING:
    import pymc as pm

MIN_DRAWS = 200
MAX_STORED = 2e8  # draws of coefficients, in all


def model(X: Any, y: Any, **prior: Any) -> "pm.Model":
    """Declare the spike-and-slab regression on standardised data, as a plain PyMC model.

    Parameters
    ----------
    X, y, **prior
        The data, and ``tau``, ``c``, ``nu`` and ``p``, as for :func:`select`.

    Returns
    -------
    pymc.Model
        The model that :func:`select` samples. It also runs under ``pm.sample``.
    """
    problem = prepare(X, y, **prior)
    from bayesfdr.selection.regression import declare

    return declare(problem)


def select(
    X: Any,
    y: Any,
    fdr: float = 0.05,
    seed: int = 0,
    *,
    rule: str = "posterior_mean",
    tau: ArrayLike | None = None,
    c: ArrayLike | None = None,
    nu: float = 1.0,
    p: ArrayLike | None = None,
    draws: int = 1000,
    threads: int | None = None,
) -> xr.DataTree:
    r"""Select the predictors of a linear regression at a false discovery rate (Ghosh 2005).

    With y and the columns of X standardised, and a flat intercept:

    .. math::

        y \sim N(X \beta, \sigma^2 I), \quad
        \beta_l \sim (1 - \gamma_l) N(0, \tau_l^2) + \gamma_l N(0, c_l^2 \tau_l^2), \quad
        \gamma_l \sim \mathrm{Bernoulli}(p), \quad \sigma^2 \sim IG(\nu / 2, \nu / 2)

    Parameters
    ----------
    X : array_like or DataFrame
        Observations by predictors, without missing values. Predictors may be correlated, and may outnumber
        the observations. A constant one is reported as NaN and never selected.
    y : array_like or Series
        The response. If both are labelled, it is matched to X by label.
    fdr : float
        The false discovery rate of the selection.
    seed : int
        The same seed gives the same result, whatever ``threads`` is.
    rule : {"posterior_mean", "step_up"}
        The longest list whose mean probability of exclusion is at most ``fdr``, less any doubtful predictor
        that the data do not speak for; or the slides' step-up rule, which selects a subset of that list.
    tau, c : float or array_like, optional
        The spike's sd on the standardised scale, and the slab's sd over it. By default ``tau`` is a tenth of
        the least-squares standard error and ``c`` is 100. Without a sound least-squares fit, ``tau`` is
        ``0.1 / sqrt(max(X.shape))`` and the slab's sd is 0.5.
    nu : float
        The degrees of freedom of the prior on the noise variance.
    p : float or array_like, optional
        Fixed prior probabilities of inclusion. By default one shared probability is learned, under a uniform
        prior, which corrects for the number of predictors.
    draws : int
        Draws kept from each of four chains. The chains run longer, and are thinned, until they are accurate.
    threads : int, optional
        Chains run at a time. The default is to use every core.

    Returns
    -------
    DataTree
        ArviZ groups, on the standardised scale, and ``selection``. That holds, by ``predictor``:
        ``prob_included`` and its Monte Carlo error ``prob_error``; ``bfdr``; ``selected``;
        ``local_fdr_at_zero``; and the posterior mean ``coefficient`` in the data's units, with its 95%
        interval from ``coefficient_low`` to ``coefficient_high``.

    Raises
    ------
    ConvergenceError
        If the chains do not come to agree.
    """
    check_level(fdr)
    check_choice("rule", rule, RULES)
    problem = prepare(X, y, tau=tau, c=c, nu=nu, p=p)
    most = int(MAX_STORED / 4 / max(problem.tau.size, 50))
    if not MIN_DRAWS <= draws <= most:
        raise InputError(f"With these predictors, draws must be from {MIN_DRAWS} to {most:,}, not {draws}.")
    if seed < 0 or (threads is not None and threads < 1):
        raise InputError(
            f"seed must be at least 0 and threads at least 1, but they are {seed} and {threads}."
        )

    # Only now, so that bad input does not wait for PyMC.
    from bayesfdr.selection.posterior import sample
    from bayesfdr.selection.regression import declare

    posterior, summary = sample(declare(problem), draws, seed, threads)
    settings = {name: getattr(problem, name) for name in ("tau", "c", "p", "unscaled", "units")}
    by_predictor = {name: ("predictor", value) for name, value in settings.items() if value is not None}
    constants = xr.Dataset(by_predictor).assign(nu=problem.nu)

    included, beta = summary["prob_included"].values, posterior["beta"].values
    low, high = np.transpose([np.quantile(beta[..., j], [0.025, 0.975]) for j in range(included.size)])
    prior = posterior["p"].values.mean() if problem.p is None else problem.p
    columns = {
        "prob_included": included,
        "prob_error": summary["prob_error"].values,
        "bfdr": bayesian_fdr(included),
        "selected": RULES[rule](included, fdr, prior),
        "local_fdr_at_zero": null_probability(posterior, constants, lambda sd: -np.log(sd)),
        "coefficient": beta.mean(axis=(0, 1)) * problem.units,
        "coefficient_low": low * problem.units,
        "coefficient_high": high * problem.units,
    }
    attrs = {"fdr": fdr, "rule": rule, "scale": problem.scale} | stored(problem.notes)
    selection = (
        xr.Dataset({name: ("predictor", column) for name, column in columns.items()})
        .assign_attrs(attrs | summary.attrs)
        .assign_coords(predictor=np.flatnonzero(problem.varies))
        .reindex(predictor=np.arange(problem.names.size), fill_value={"selected": False})
        .assign_coords(predictor=problem.names)
    )
    fitted = {"predictor": problem.names[problem.varies]}
    return xr.DataTree.from_dict(
        {
            "/": xr.Dataset(attrs={"seed": seed}),
            "posterior": posterior.assign_coords(fitted),
            "constant_data": constants.assign_coords(fitted),
            "observed_data": xr.Dataset({"response": ("observation", problem.y)}),
            "selection": selection,
        }
    )
