"""Null data that keep the design and mix the residuals. They need complete log2 values."""

from functools import partial

import numpy as np
import xarray as xr

from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.nulls import cleaning, lazy
from bayesfdr.nulls.relabel import blocks, check_resamples


def freedman_lane(data: xr.Dataset, resamples: int = 100, seed: int = 0) -> xr.Dataset:
    r"""Permute the residuals of the blocks and covariates (Freedman & Lane 1983).

    .. math:: y^* = H y + P (I - H) y

    :math:`H` projects on the nuisance design, and :math:`P` is a random permutation within blocks.

    Parameters
    ----------
    data
        The experiment.
    resamples
        The number of null data sets.
    seed
        Seeds the draws.

    Returns
    -------
    xarray.Dataset
        The experiment, with ``expression(resample, gene, sample)`` computed when it is read.
    """
    _check(data, resamples, "freedman_lane")
    rng, label = np.random.default_rng(seed), cleaning.condition(data)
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


def residual_bootstrap(data: xr.Dataset, resamples: int = 100, seed: int = 0) -> xr.Dataset:
    """Draw whole samples of residuals with replacement, and add them to the fit without the condition.

    Residuals are divided by the square root of one minus their leverage (Storey et al. 2007). With few
    samples many draws repeat one, and the null is poor.

    Parameters
    ----------
    data, resamples, seed
        As for :func:`freedman_lane`.

    Returns
    -------
    xarray.Dataset
        As for :func:`freedman_lane`.
    """
    _check(data, resamples, "residual_bootstrap")
    others, order = Design.of(data).nuisance, cleaning.sample_order(data)
    residual = np.eye(len(order)) - _hat(np.column_stack([others, cleaning.condition(data)]))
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


def rotation(data: xr.Dataset, resamples: int = 100, seed: int = 0) -> xr.Dataset:
    r"""Remove the effects, then rotate the noise at random, weighted for unequal groups.

    .. math:: y^* = S (H + Q R Q^T) S^{-1} y

    :math:`S` holds each sample's sd, :math:`H` projects on the weighted nuisance design, :math:`Q` spans the
    rest and :math:`R` is uniformly orthogonal. Resamples are unlimited, but the noise must be normal.

    Parameters
    ----------
    data, resamples, seed
        As for :func:`freedman_lane`.

    Returns
    -------
    xarray.Dataset
        As for :func:`freedman_lane`.
    """
    _check(data, resamples, "rotation")
    rng, order = np.random.default_rng(seed), cleaning.sample_order(data)
    cleaned = cleaning.clean(data, rng)
    spread, others = cleaned.spread, Design.of(data).nuisance
    hat = _hat(others / spread[:, None])
    rest = np.linalg.svd(hat)[0][:, others.shape[1] :]
    gaussian = np.empty((resamples, *hat.shape))
    gaussian[:, order[:, None], order] = rng.normal(size=gaussian.shape)
    # The orthogonal factor of a Gaussian matrix is uniform, and this one does not depend on the basis.
    left, _, right = np.linalg.svd(rest.T @ gaussian @ rest)
    maps = spread[:, None] * (hat + rest @ left @ right @ rest.T) / spread
    notes = "rotations of the noise, after removing the estimated effects."
    notes += cleaning.notes(data, cleaned, unequal=bool(np.ptp(spread)))
    return _mixed(data, cleaned.expression, maps, "rotation", notes).assign_attrs(cleaning.RULES)


def applies(data: xr.Dataset) -> bool:
    """Whether samples can be mixed: sums of counts are not counts, and a missing cell would spread."""
    return "size_factor" not in data and "present" not in data


def _check(data: xr.Dataset, resamples: int, name: str) -> None:
    check_resamples(resamples)
    if not applies(data):
        found = "are counts" if "size_factor" in data else "have missing cells"
        raise InputError(f"The null {name!r} needs complete log2 values, but these data {found}. Use 'auto'.")


def _hat(design: np.ndarray) -> np.ndarray:
    return design @ np.linalg.pinv(design)


def _apply(values: np.ndarray, maps: np.ndarray, resamples: lazy.Index, genes: lazy.Index) -> np.ndarray:
    return values[genes] @ maps[resamples].mT


def _mixed(data: xr.Dataset, values: np.ndarray, maps: np.ndarray, method: str, notes: str) -> xr.Dataset:
    """Null data in which resample b of a gene y is ``maps[b] @ y``."""
    expression = lazy.expression(partial(_apply, values, maps), len(maps), data)
    return data.assign(expression=expression).assign_attrs(
        null_method=method, null_notes=f"Null data: {len(maps)} {notes}"
    )
