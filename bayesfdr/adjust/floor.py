"""Genes that follow no sample's loading, because they lie at the floor of an array's background correction."""

import numpy as np

from bayesfdr.design import Design
from bayesfdr.linear.regression import regress
from bayesfdr.linear.values import evenly, levels

# A flat gene has under this share of the usual variance, and a crowd is over this share of the genes. By chance about
# 1% are so flat with four samples, and fewer with more.
_FLAT = 0.02


def at_floor(values: np.ndarray, design: Design) -> np.ndarray:
    """Mark a crowd of low genes at one level that vary far less than any measurement.

    Normalising would turn them all into changes.
    """
    level, none = levels(values), np.zeros(len(values), bool)
    several = (~np.isnan(values)).sum(axis=1) >= 4
    if several.sum() < 2 / _FLAT:  # a crowd is more than two
        return none
    # With the samples' mean differences out, so that unequal loading does not raise the bar.
    some = values[evenly(np.flatnonzero(several), 2000)]
    some = some - levels((some - levels(some)[:, None]).T)
    usual = np.nanquantile(regress(some, design).variance, 0.75)
    flat = several & (levels((values - level[:, None]) ** 2) < _FLAT * usual)
    if flat.mean() <= _FLAT or (floor := np.median(level[flat])) > np.median(level) + np.sqrt(usual):
        return none
    crowd = flat & (np.abs(level - floor) < 2 * np.sqrt(usual))
    return crowd if crowd.sum() > flat.sum() / 2 else none
