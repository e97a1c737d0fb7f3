"""Each gene's effect under the whole design, with no prior on it, as limma estimates it."""

import numpy as np

from bayesfdr.design import Design
from bayesfdr.linear.regression import regress
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.variance_prior import fit_prior


def raw_effects(values: np.ndarray, design: Design, *, trend: bool) -> tuple[np.ndarray, np.ndarray]:
    """limma's ``logFC`` and its moderated standard error, as (gene, coefficient)."""
    fit = regress(values, design, ratio=common_ratio(values, design))
    variance = fit_prior(fit, trend=trend).variance(fit)
    return fit.effect, np.sqrt(np.einsum("gii->gi", fit.unscaled) * variance[:, None])
