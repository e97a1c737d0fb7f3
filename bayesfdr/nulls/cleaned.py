"""Null data from the working model: the default, and two forms of it that move whole samples."""

import numpy as np
import xarray as xr

from bayesfdr.design import Hypothesis
from bayesfdr.errors import InputError
from bayesfdr.estimators.null_record import Null, Rules
from bayesfdr.nulls import checks, lazy, relabel
from bayesfdr.nulls.resampler import Resampler

POOL = 100_000  # null genes that the default makes


def auto(
    data: xr.Dataset, resamples: int | None = None, seed: int = 0, *, min_lfc: float = 0.0
) -> xr.Dataset:
    """The default null: each gene's noise, exchanged among the samples as the design allows.

    Each gene is resampled on its own, with a preference for the tail that the coordinate ``weight`` undoes. So a
    resample is no plausible experiment; :func:`cleaned_permutation` gives those. An experiment with further matrices
    gets :func:`permutation`, which keeps them consistent.

    Parameters
    ----------
    data
        The experiment.
    resamples
        The number of null genes made from each real one. By default, enough for about 100,000 in all, from 8 to 200.
    seed
        Seeds the draws.
    min_lfc
        Null genes have effects up to this size, leaning toward it.

    Returns
    -------
    xarray.Dataset
        The experiment, with ``expression(resample, gene, sample)`` computed when it is read.
    """
    if checks.further_matrices(data):
        return relabel.permutation(data, resamples, seed, min_lfc=min_lfc)
    resamples = usual_resamples(data) if resamples is None else resamples
    return _null(data, resamples, seed, min_lfc, "auto", "each gene's noise, shuffled among the samples")


def usual_resamples(data: xr.Dataset) -> int:
    """How many resamples the default null has, unless it is told."""
    return int(np.clip(round(POOL / data.sizes["gene"]), 8, 200))


def cleaned_permutation(
    data: xr.Dataset, resamples: int | None = None, seed: int = 0, *, min_lfc: float = 0.0
) -> xr.Dataset:
    """The null of :func:`auto`, with whole samples moved, so that each resample keeps the correlation between genes.

    It has no preference for the tail, so it needs many more resamples for as steady a list; by default 100.
    The parameters and the result are those of :func:`auto`.
    """
    return _null(data, resamples, seed, min_lfc, "cleaned_permutation", "the samples' noise, relabelled")


def rotation(
    data: xr.Dataset, resamples: int | None = None, seed: int = 0, *, min_lfc: float = 0.0
) -> xr.Dataset:
    """As :func:`cleaned_permutation`, but the noise is also turned to a random direction, as suits normal noise."""
    return _null(data, resamples, seed, min_lfc, "rotation", "the samples' noise, rotated")


def _null(
    data: xr.Dataset, resamples: int | None, seed: int, min_lfc: float, method: str, how: str
) -> xr.Dataset:
    resamples = checks.checked_resamples(resamples)
    if names := checks.further_matrices(data):
        raise InputError(
            f"The null {method!r} cannot keep {names[0]!r} consistent with the values. Use 'auto'."
        )
    if not 0 <= min_lfc < np.inf or (min_lfc and Hypothesis.of(data).size > 1):
        raise InputError(f"min_lfc must be 0 or more, and 0 for a joint test, but is {min_lfc}.")
    whole = method != "auto"
    resampler = Resampler(data, seed, min_lfc, whole=whole, rotate=method == "rotation")
    joint = resampler.joint
    rules = Rules(
        whole,
        0.0 if min_lfc else joint.upper_half,
        float(min_lfc),
        levels=joint.levels,
        shares=joint.shares,
        floored=True,
    )

    sizes = {"resample": resamples} | {dim: data.sizes[dim] for dim in ("gene", "sample")}
    variables = {"expression": lazy.variable(resampler.expression, sizes)}
    if "present" in data:
        variables["present"] = lazy.variable(resampler.present, sizes, bool)
    weight = lazy.variable(resampler.weight, dict(list(sizes.items())[:2]), np.float32)
    record = Null(
        rules,
        None if whole and not {"present", "earlier_score"} & set(data) else weight,
        None if whole else resampler.own_weight(),
    )
    null = data.assign(variables).assign_coords(record.coords())
    return null.assign_attrs(null_method=method, null_notes=f"Null data: {how}{_kept(data, min_lfc)}")


def _kept(data: xr.Dataset, min_lfc: float) -> str:
    """Say what the null data keep of the experiment."""
    text = f", with any effect {f'brought within {min_lfc:g}' if min_lfc else 'removed'}."
    if "subject" in data:
        text += " Whole subjects are exchanged."
    elif "block" in data:
        text += " Samples are exchanged within their blocks."
    if "noise_level" in data and np.ptp(np.log(data["noise_level"].values)) > 0.2:
        text += " Noisier samples stay noisier."
    return text + " Low values go missing as they do in the experiment." * ("detection_limit" in data)
