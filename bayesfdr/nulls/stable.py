"""Score more null data until the list of genes no longer depends on the seed."""

from collections.abc import Callable

import xarray as xr

from bayesfdr.estimators.significance import is_stable
from bayesfdr.nulls import generator
from bayesfdr.nulls.checks import further_matrices
from bayesfdr.nulls.cleaned import usual_resamples

MOST_DOUBLINGS = 5


def stages(
    data: xr.Dataset, name: str, resamples: int | None, seed: int, min_lfc: float, *, costly: bool = False
) -> list[xr.Dataset]:
    """Null data in the batches in which to score them. Only the default has more than one, each as long as the rest.

    Where scores are ``costly``, the first is a quarter as long.
    """
    make = generator(name)
    if resamples is not None or name != "auto" or further_matrices(data):
        return [make(data, resamples, seed, min_lfc=min_lfc)]
    first = max(usual_resamples(data) // (16 if costly else 4), 2)
    null = make(data, first << MOST_DOUBLINGS, seed, min_lfc=min_lfc)
    ends = [0, *(first << doublings for doublings in range(MOST_DOUBLINGS + 1))]
    return [null.isel(resample=slice(*pair)) for pair in zip(ends, ends[1:], strict=False)]


def until_stable(
    batches: list[xr.Dataset],
    score: Callable[[xr.Dataset, int], xr.DataArray],
    judge: Callable[[xr.DataArray], xr.Dataset],
) -> tuple[xr.DataArray, xr.Dataset]:
    """The scores of as many batches as it takes, and the significance that ``judge`` gives them."""
    parts: list[xr.DataArray] = []
    for number, batch in enumerate(batches):
        parts.append(score(batch, number))
        found = judge(scores := _joined(parts))
        if is_stable(found):
            break
    return scores, found


def _joined(parts: list[xr.DataArray]) -> xr.DataArray:
    """Null scores of several batches, as one."""
    whole = xr.concat(parts, "resample", coords="minimal", compat="override") if parts[1:] else parts[0]
    return whole.assign_attrs(nested=sum(part.attrs.get("nested", 0) for part in parts))
