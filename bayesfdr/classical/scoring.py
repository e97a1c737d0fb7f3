"""Put observed and null genes through one statistic."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import xarray as xr

from bayesfdr.cores import in_parallel
from bayesfdr.data.screening.status import enough_values
from bayesfdr.data.view import Experiment
from bayesfdr.design import Design, Hypothesis
from bayesfdr.errors import InputError
from bayesfdr.estimators.null_record import Null, null_scores
from bayesfdr.linear.regression import Fit, regress
from bayesfdr.linear.subjects import common_ratio


class Statistic(Protocol):
    """A way to score genes without a model. `bf.compare` and `bf.calibrate` know one by its parameter ``null``."""

    def __call__(self, data: xr.Dataset, null: xr.Dataset) -> xr.Dataset:
        """Return the scores of the observed and the null genes, as `scores` does."""
        ...


def is_statistic(function: Callable[..., Any]) -> bool:
    """Whether a function is a `Statistic`, and not a model."""
    return list(inspect.signature(function).parameters)[1:2] == ["null"]


def scores(
    data: xr.Dataset, null: xr.Dataset, score: Callable[[xr.Dataset], Any], **attrs: Any
) -> xr.Dataset:
    """Score an experiment, and each resample of its null data, by one function.

    Parameters
    ----------
    data, null : Dataset
        The experiment and its null data.
    score : callable
        From an experiment to one number for each gene, larger meaning more changed. NaN leaves a gene out.
    **attrs
        Kept as attributes.

    Returns
    -------
    Dataset
        ``observed(gene)`` and ``null(resample, null_gene)``, for :func:`bayesfdr.significance`.
    """
    if "resample" not in getattr(null, "dims", ()):
        raise InputError(
            "The null data must be a Dataset with a 'resample' dim, such as bf.nulls.auto(data)."
        )
    values = np.empty((null.sizes["resample"], null.sizes["gene"]))

    def fill(resample: int) -> None:
        values[resample] = score(null.isel(resample=resample))

    in_parallel(fill, range(len(values)))
    variables = {"observed": ("gene", np.asarray(score(data), float)), "null": null_scores(values, null)}
    return xr.Dataset(variables, coords=data["gene"].coords, attrs=null.attrs | attrs)


def fitter(data: xr.Dataset) -> Callable[[xr.Dataset], Fit]:
    """Least squares for an experiment and its resamples, all with the observed correlation within subjects."""
    ratio = common_ratio(Experiment.of(data).log2, Design.of(data))

    def fit(one: xr.Dataset) -> Fit:
        values, design = Experiment.of(one).log2, Design.of(one)
        found = regress(values, design, ratio=ratio)
        if "present" not in one:
            return found
        enough = enough_values(~np.isnan(values), design, censored=False)
        return replace(found, effect=np.where(enough[:, None], found.effect, np.nan))

    return fit


def plain_parts(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's effect, and its standard error from the gene's own variance."""
    effect, unscaled = fit.single
    return effect, np.sqrt(unscaled * fit.variance)


def ratio(effect: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """``effect / scale``, where 0 / 0 is 0 and anything else over 0 is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((effect == 0) & (scale == 0), 0, effect / scale)


def ratio_scores(
    data: xr.Dataset,
    null: xr.Dataset,
    parts: Callable[[xr.Dataset], tuple[np.ndarray, np.ndarray]],
    **attrs: Any,
) -> xr.Dataset:
    """Score by how many of its errors an effect lies beyond the null's threshold. ``parts`` gives the two."""
    threshold = Null.of(null).rules.threshold if isinstance(null, xr.Dataset) else 0.0

    def score(one: xr.Dataset) -> np.ndarray:
        effect, error = parts(one)
        return ratio(np.abs(effect) - threshold, error)

    return scores(data, null, score, **attrs).assign(statistic=("gene", ratio(*parts(data))))


def refuse_beyond_one_effect(name: str, data: xr.Dataset, null: xr.Dataset) -> None:
    """For a statistic that can only ask whether a single effect is zero."""
    if Hypothesis.of(data).size > 1 or "subject" in data or Null.of(null).rules.threshold:
        raise InputError(f"{name} takes no joint test, subjects or min_lfc. Use moderated_t, which does.")
