"""Student's and Welch's t, which borrow nothing from other genes."""

import numpy as np
import xarray as xr

from bayesfdr.classical.linear import (
    Block,
    centred,
    dot,
    group_sizes,
    least_squares,
    ratio,
    remainder,
    scores,
)
from bayesfdr.errors import InputError


def student_t(data: xr.Dataset, null: xr.Dataset) -> xr.Dataset:
    r"""Score genes by the ordinary t, :math:`d / \sqrt{k s^2}`, with one variance for both groups.

    Blocks, covariates and missing cells are allowed; with pairs this is the paired t.

    Parameters
    ----------
    data, null : Dataset
        The experiment and its null data.

    Returns
    -------
    Dataset
        Scores, which are :math:`|t|`, with the signed ``statistic(gene)``.
    """

    def statistic(block: Block) -> np.ndarray:
        fit = least_squares(block)
        return ratio(fit.effect, np.sqrt(fit.unscaled * fit.variance))

    return scores(data, null, statistic)


def welch_statistic(block: Block) -> np.ndarray:
    """Welch's t for each resample and gene of a block."""
    values, _ = centred(block)
    squares = values * values
    means, errors = [], []
    for size, members in zip(group_sizes(block), (1 - block.treated, block.treated), strict=True):
        means.append(dot(values, members) / size)
        errors.append(remainder(dot(squares, members), size * means[-1] ** 2) / (size * (size - 1)))
    return ratio(means[1] - means[0], np.sqrt(errors[0] + errors[1]))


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
    if terms := [name for name in ("block", "covariates") if name in data]:
        raise InputError(
            f"Welch's t compares two independent groups and cannot adjust for the experiment's "
            f"{' and '.join(terms)}. Use student_t or moderated_t, which can."
        )
    return scores(data, null, welch_statistic)
