"""Null data that keep the design and mix the residuals. They need complete log2 values."""

from functools import partial

import numpy as np
import xarray as xr

from bayesfdr.data.view import Experiment
from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.nulls import lazy
from bayesfdr.nulls.checks import checked_resamples, refuse_threshold
from bayesfdr.nulls.labels import blocks, condition, sample_order


def freedman_lane(
    data: xr.Dataset, resamples: int | None = None, seed: int = 0, *, min_lfc: float = 0.0
) -> xr.Dataset:
    r"""Permute the residuals of the blocks and covariates (Freedman & Lane 1983).

    .. math:: y^* = H y + P (I - H) y

    :math:`H` projects on the nuisance design, and :math:`P` is a random permutation within blocks.

    Parameters
    ----------
    data
        The experiment.
    resamples
        The number of null data sets, by default 100.
    seed
        Seeds the draws.
    min_lfc
        Must be 0.

    Returns
    -------
    xarray.Dataset
        The experiment, with ``expression(resample, gene, sample)`` computed when it is read.
    """
    resamples = _check(data, resamples, "freedman_lane", min_lfc)
    rng, label = np.random.default_rng(seed), condition(data)
    hat = _hat(Design.of(data).nuisance)
    sources = np.empty((0, len(label)), int)
    for _ in range(20):
        drawn = np.empty((resamples, len(label)), int)
        for members in blocks(data):
            drawn[:, members] = rng.permuted(np.tile(members, (resamples, 1)), axis=1)
        # The observed split and its mirror image would hand the true effects back.
        sources = np.vstack([sources, drawn[np.ptp(label[drawn] ^ label, axis=1) > 0]])[:resamples]
        if len(sources) == resamples:
            break
    else:
        raise InputError("Too few blocks hold both conditions for the null 'freedman_lane'. Use 'auto'.")
    notes = "permutations of the residuals of the model without the condition."
    return _mixed(
        data, data["expression"].values, hat + (np.eye(len(hat)) - hat)[sources], "freedman_lane", notes
    )


def residual_bootstrap(
    data: xr.Dataset, resamples: int | None = None, seed: int = 0, *, min_lfc: float = 0.0
) -> xr.Dataset:
    """Draw whole samples of residuals with replacement, and add them to the fit without the condition.

    Residuals are divided by the square root of one minus their leverage (Storey et al. 2007). With few
    samples many draws repeat one, and the null is poor.

    Parameters
    ----------
    data, resamples, seed, min_lfc
        As for :func:`freedman_lane`.

    Returns
    -------
    xarray.Dataset
        As for :func:`freedman_lane`.
    """
    resamples = _check(data, resamples, "residual_bootstrap", min_lfc)
    others, order = Design.of(data).nuisance, sample_order(data)
    residual = np.eye(len(order)) - _hat(np.column_stack([others, condition(data)]))
    freedom = residual.diagonal()
    if freedom.min() < 1e-9:
        raise InputError(
            f"The design fits sample {str(data['sample'].values[freedom.argmin()])!r} exactly, so it has no "
            "residual for the null 'residual_bootstrap' to draw. Use 'auto'."
        )
    sources = np.empty((resamples, len(order)), int)
    sources[:, order] = np.random.default_rng(seed).choice(order, sources.shape)
    maps = _hat(others) + (residual / np.sqrt(freedom)[:, None])[sources]
    return _mixed(
        data, data["expression"].values, maps, "residual_bootstrap", "bootstrap draws of the residuals."
    )


def _check(data: xr.Dataset, resamples: int | None, name: str, min_lfc: float) -> int:
    """Sums of counts are not counts, and a missing cell would spread. Gives the number of resamples."""
    refuse_threshold(name, min_lfc)
    counts = Experiment.of(data).counts
    if counts or "present" in data or Experiment.of(data).further:
        found = "are counts" if counts else "have missing cells or further matrices"
        raise InputError(f"The null {name!r} needs complete log2 values, but these data {found}. Use 'auto'.")
    if "subject" in data or Design.of(data).hypothesis.groups is None:
        raise InputError(f"The null {name!r} is for two groups of independent samples. Use 'auto'.")
    return checked_resamples(resamples)


def _hat(design: np.ndarray) -> np.ndarray:
    return design @ np.linalg.pinv(design)


def _apply(values: np.ndarray, maps: np.ndarray, resample: int) -> np.ndarray:
    return values @ maps[resample].T


def _mixed(data: xr.Dataset, values: np.ndarray, maps: np.ndarray, method: str, notes: str) -> xr.Dataset:
    """Null data in which resample b of a gene y is ``maps[b] @ y``."""
    sizes = {"resample": len(maps), "gene": len(values), "sample": values.shape[1]}
    expression = lazy.variable(partial(_apply, values, maps), sizes)
    return data.assign(expression=expression).assign_attrs(
        null_method=method, null_notes=f"Null data: {len(maps)} {notes}"
    )
