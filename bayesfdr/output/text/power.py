"""How large a change an experiment could have found."""

import numpy as np
from scipy.special import fdtri, ndtr

from bayesfdr.linear.regression import regress
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.values import by_level, evenly
from bayesfdr.linear.variance_prior import fit_prior
from bayesfdr.output.findings import Findings

POWER = 0.8
MOST_GENES = 3000


def detectable(found: Findings) -> float:
    r"""The log2 fold change at which a share `POWER` of the genes would have joined the list, each on its own.

    To join :math:`R` calls among :math:`n` genes takes a p-value of :math:`\alpha = q (R + 1) / n`. With a
    moderated t standing in for the model, :math:`c` its critical value and :math:`s_g` a gene's standard error,
    the answer :math:`\delta` solves

    .. math:: \frac1n \sum_g \Phi((\delta - c s_g) / s_g) = 0.8

    It is counted from any threshold on the fold change. In a joint test it is the change of one coefficient.
    """
    experiment, design = found.experiment, found.design
    values = found.values[evenly(by_level(found.values), MOST_GENES)]
    weights = experiment.noise_level**-2.0
    fit = regress(values, design, weights, common_ratio(values, design, weights))
    prior, size = fit_prior(fit, trend=experiment.counts), design.hypothesis.size
    errors = np.sqrt(np.einsum("gii->gi", fit.unscaled).mean(axis=1) * prior.variance(fit))
    known = errors > 0
    if not known.any():
        return np.nan
    alpha = max(found.fdr * (found.calls + 1) / found.score.size, found.significance.attrs["smallest_p"])
    critical = np.sqrt(size * fdtri(size, np.median(prior.total_df(fit)[known]), 1 - min(alpha, 0.5)))
    errors = errors[known]
    changes = np.geomspace(errors.min(), errors.max() * (critical + 3), 100)
    share = ndtr(changes[:, None] / errors - critical).mean(axis=1)
    return found.min_lfc + float(np.interp(POWER, share, changes))
