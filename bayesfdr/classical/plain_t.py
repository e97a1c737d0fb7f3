"""Student's and Welch's t, which borrow nothing from other genes."""

import numpy as np
import xarray as xr

from bayesfdr.classical.scoring import fitter, plain_parts, ratio_scores
from bayesfdr.data.view import Experiment
from bayesfdr.design import Design, Hypothesis
from bayesfdr.errors import InputError
from bayesfdr.linear.regression import regress


def student_t(data: xr.Dataset, null: xr.Dataset) -> xr.Dataset:
    r"""Score genes by the ordinary t, :math:`d / \sqrt{k s^2}`, with one variance for both groups.

    Every design is allowed; with pairs this is the paired t, and for a joint test the root of F.

    Parameters
    ----------
    data, null : Dataset
        The experiment and its null data.

    Returns
    -------
    Dataset
        Scores, which are :math:`|t|`, with the signed ``statistic(gene)``.
    """
    fit = fitter(data)
    return ratio_scores(data, null, lambda one: plain_parts(fit(one)))


def _welch_parts(one: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    values, treated = Experiment.of(one).log2, one.variables["treated"].values == 1
    control, treatment = (
        regress(values[:, side], Design(Hypothesis(np.empty((side.sum(), 0)))))
        for side in (~treated, treated)
    )
    variance = sum(fit.variance / (fit.df + 1) for fit in (control, treatment))
    equal = np.isclose(treatment.level, control.level, rtol=1e-13, atol=0)  # or rounding over 0 is infinite
    return np.where(equal, 0, treatment.level - control.level), np.sqrt(variance)


def welch(data: xr.Dataset, null: xr.Dataset) -> xr.Dataset:
    r"""Score genes by Welch's t, :math:`d / \sqrt{s_x^2 / m + s_y^2 / g}`, with a variance for each group.

    Missing cells are allowed. Blocks and covariates are refused.

    Parameters
    ----------
    data, null : Dataset
        The experiment and its null data.

    Returns
    -------
    Dataset
        Scores, which are :math:`|t|`, with the signed ``statistic(gene)``.
    """
    if terms := [name for name in ("block", "covariates", "subject") if name in data]:
        raise InputError(
            f"Welch's t compares two independent groups and cannot adjust for the experiment's "
            f"{' and '.join(terms)}. Use student_t or moderated_t, which can."
        )
    if Hypothesis.of(data).groups is None:
        raise InputError("Welch's t compares two groups only. Use student_t or moderated_t for this design.")
    return ratio_scores(data, null, _welch_parts)
