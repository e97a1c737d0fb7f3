"""Each gene's effect under the whole design, with no prior on it, as limma estimates it."""

import numpy as np
import xarray as xr

from bayesfdr.design import Design
from bayesfdr.linear.regression import regress
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.values import log2_values
from bayesfdr.linear.variance_prior import fit_prior


def raw_effects(data: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """limma's ``logFC`` and its moderated standard error (with a trend for counts), as (gene, coefficient)."""
    values, design = log2_values(data), Design.of(data)
    fit = regress(values, design, ratio=common_ratio(values, design))
    variance = fit_prior(fit, trend="size_factor" in data).variance(fit)
    return fit.effect, np.sqrt(np.einsum("gii->gi", fit.unscaled) * variance[:, None])
