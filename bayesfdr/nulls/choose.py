"""The default null."""

import xarray as xr

from bayesfdr.nulls import relabel, residual


def auto(data: xr.Dataset, resamples: int = 100, seed: int = 0) -> xr.Dataset:
    """Pick the null data that suit the design; ``attrs["null_notes"]`` says which.

    That is :func:`cleaned_permutation`, or :func:`rotation` if the blocks allow no relabelling.

    Parameters
    ----------
    data
        The experiment.
    resamples
        The most null data sets to return.
    seed
        Seeds the draws.

    Returns
    -------
    xarray.Dataset
        Null data: the experiment, with a ``resample`` dim on whatever changes.
    """
    if relabel.count(data) == 0 and residual.applies(data):
        return residual.rotation(data, resamples, seed)
    return relabel.cleaned_permutation(data, resamples, seed)
