"""Successes out of totals as the working values of a logistic regression, for a model with normal noise."""

from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesfdr.design import Design
from bayesfdr.errors import ModelError
from bayesfdr.linear.logistic import Trials, common_overdispersion, probability
from bayesfdr.linear.regression import LeastSquares
from bayesfdr.linear.values import LN2, PRIOR_COUNT
from bayesfdr.modelling.fitted import noise_level, summarised
from bayesfdr.modelling.generic import experiment_of, log2_values


class WorkingOdds(NamedTuple):
    """See `working_odds`."""

    values: TensorVariable
    variances: TensorVariable
    lacking: TensorVariable


def _tables(stacked: np.ndarray, design: Design, weights: np.ndarray | float, ratio: float) -> np.ndarray:
    """The working value of no success and what each success adds, the variance, and what the squares lack."""
    logits, total, rho = stacked
    trials = Trials.of(logits, total, design)
    null, full = (trials.fit(rho, tested=tested) for tested in (False, True))
    slope = LN2 * (p := probability(null)) * (1 - p)
    precision, step = trials.worth(rho) * slope * LN2, (trials.shares - p) / slope
    model = LeastSquares(trials.design, precision)
    fit = model.solve(step)[0]
    # Both are squared sizes in standard errors, so the 1 leaves alone an effect that is within its error.
    stretch = np.sqrt(np.nan_to_num((model.solve(full)[0].explained + 1) / (fit.explained + 1), nan=1))[
        :, None
    ]
    variances = stretch**2 / np.where(precision > 0, precision, 1)
    gain = stretch * trials.gain / slope
    lacking = (fit.df / (trials.rarer + 1))[:, None]
    return np.array(
        np.broadcast_arrays(null + stretch * step - gain * trials.successes, gain, variances, lacking)
    )


def working_odds(model: pm.Model) -> WorkingOdds:
    r"""Successes out of ``total`` as log2 odds whose mean does not depend on the total, with their variances.

    They are the working values of a quasi-binomial regression without the tested terms, as in Rao's score test:

    .. math:: \log_2 \frac{p}{1 - p} + s \frac{k / n - p}{p (1 - p) \ln 2}

    One such step falls short of a large effect, so each gene's :math:`s` stretches it to the size of the full fit.
    That stretches the noise alike, and changes no test.

    Returns
    -------
    values, variances
        As (gene, sample). The variances are those at the overdispersion of a typical gene.
    lacking
        By gene, what the weighted residual sum of squares falls short by where one outcome is rare or absent.
    """
    experiment = experiment_of(model)
    if "total" not in model.named_vars:
        raise ModelError(
            "The model reads successes out of totals. Give the totals as the further matrix 'total'."
        )
    logits, rho = (
        log2_values(model),
        common_overdispersion(experiment.log2, experiment.further["total"], experiment.design),
    )
    rho = rho * noise_level(model) ** 2 + pt.zeros_like(logits)
    table = summarised(model, _tables, pt.stack([logits, model["total"], rho]), 4, None, None)
    # Each value reads its own successes, by which the engine knows to leave it out if they are missing.
    successes = pt.sigmoid(LN2 * logits) * (model["total"] + 2 * PRIOR_COUNT) - PRIOR_COUNT
    return WorkingOdds(table[0] + table[1] * successes, abs(table[2]), abs(table[3]).mean(axis=1))
