"""What a generator of null data must check before it starts."""

import xarray as xr

from bayesfdr.data.view import Experiment
from bayesfdr.errors import InputError
from bayesfdr.files import limits


def checked_resamples(resamples: int | None) -> int:
    """The number of resamples, which is 100 unless it is given."""
    if resamples is not None and resamples < 1:
        raise InputError(
            f"resamples is {resamples}, but null data need at least 1. Leave it out for the default."
        )
    limits.check("resamples", resamples or 0, "The null")
    return resamples or 100


def refuse_threshold(name: str, min_lfc: float) -> None:
    """For a generator whose null genes have no effects at all."""
    if min_lfc:
        raise InputError(
            f"The null {name!r} has no effects within a threshold, so it cannot serve min_lfc. The default can, "
            "unless the experiment has further matrices."
        )


def further_matrices(data: xr.Dataset) -> list[str]:
    """The matrices that only a relabelling keeps consistent with the values: all but the trials behind them."""
    experiment = Experiment.of(data)
    return [name for name, matrix in experiment.further.items() if matrix is not experiment.total]
