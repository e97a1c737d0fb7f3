"""Each gene's least-squares fit, on the experiment and on every resample of its null data."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bayesfdr.data.status import MIN_PER_GROUP
from bayesfdr.design import Design
from bayesfdr.errors import InputError

BLOCK = 1 << 20  # numbers in one working array
PRIOR_COUNT = 0.5
ROUNDING = 1e-13  # a sum of squares this far below the one it was taken from is zero


class Block(NamedTuple):
    """Some genes, as (resample, gene, sample) arrays. An axis along which nothing varies has length 1."""

    values: np.ndarray  # log2; zero in missing cells
    present: np.ndarray
    treated: np.ndarray
    design: np.ndarray  # (resample, sample, term)


class Fit(NamedTuple):
    """Least-squares summaries that broadcast to (resample, gene). NaN marks a gene that cannot be tested."""

    effect: np.ndarray  # treatment minus control
    unscaled: np.ndarray  # variance of the effect, over that of the noise
    variance: np.ndarray
    df: np.ndarray
    level: np.ndarray  # mean over samples


def _read(data: xr.Dataset, name: str, genes: slice) -> np.ndarray:
    variable = data.variables[name].isel(gene=genes, missing_dims="ignore")
    axes = ("resample", "gene", "sample")
    loaded = xr.Variable(variable.dims, variable.values).transpose(*axes, missing_dims="ignore")
    return loaded.values.reshape([loaded.sizes.get(axis, 1) for axis in axes])


def _varies(data: xr.Dataset, *names: str) -> bool:
    return any("resample" in data.variables[name].dims for name in names if name in data)


def blocks(data: xr.Dataset) -> Iterator[tuple[slice, Block]]:
    """Read an experiment or null data a few genes at a time. Counts become log2((count + 1/2) / size)."""
    resamples, samples = data.sizes.get("resample", 1), data.sizes["sample"]
    if _varies(data, "block", "covariates"):
        design = np.stack([Design.of(data.isel(resample=index)).nuisance for index in range(resamples)])
    else:
        design = Design.of(data.isel(resample=0, missing_dims="ignore")).nuisance[None]
    treated = _read(data, "treated", slice(None)).astype(float)
    copies = resamples if _varies(data, "expression", "size_factor", "block", "covariates", "present") else 1
    terms = design.shape[-1] if "present" in data else 1
    step = max(1, BLOCK // (max(resamples, copies * samples) * terms))
    for start in range(0, data.sizes["gene"], step):
        genes = slice(start, start + step)
        values = _read(data, "expression", genes)
        if is_counts(data):
            values = np.log2((values + PRIOR_COUNT) / _read(data, "size_factor", genes))
        if "present" in data:
            present = _read(data, "present", genes).astype(float)
            values = np.where(present > 0, values, 0)
        else:
            present = np.ones((1, 1, samples))
        yield genes, Block(values, present, treated, design)


def is_counts(data: xr.Dataset) -> bool:
    """Whether ``expression`` holds raw counts."""
    return data.attrs.get("values", "counts" if "size_factor" in data else "log2") == "counts"


def dot(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Sum over samples of (resample, gene, sample) ``rows`` times (resample, 1, sample) ``vectors``."""
    if rows.shape[0] == 1:
        return vectors[:, 0] @ rows[0].T
    return (rows @ vectors.mT)[..., 0]


def group_sizes(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of control and of treated values; NaN where a group has too few to test."""
    sizes = dot(block.present, 1 - block.treated), dot(block.present, block.treated)
    testable = np.where(np.minimum(*sizes) >= MIN_PER_GROUP, 1, np.nan)
    return sizes[0] * testable, sizes[1] * testable


def remainder(total: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """The difference of two sums of squares, exactly zero where only rounding is left."""
    rest = total - explained
    return np.where(rest <= ROUNDING * total, 0, rest)


def centred(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's values less their mean, and that mean. A constant gene comes out as exact zeros."""
    ones = np.ones((1, 1, block.values.shape[-1]))
    level = dot(block.values, ones) / np.maximum(dot(block.present, ones), 1)
    values = block.values - level[..., None]
    if block.present.shape[1] > 1 or not block.present.all():
        values *= block.present
    values[np.einsum("rgs,rgs->rg", values, values) < (ROUNDING * level) ** 2] = 0
    return values, level


def least_squares(block: Block) -> Fit:
    """Regress each gene on the condition, the blocks and the covariates, using the cells that are present."""
    values, level = centred(block)
    # Missing cells give each gene a design of its own, which may have lost rank (a whole block absent).
    left, singular, _ = np.linalg.svd(block.present[..., None] * block.design[:, None], full_matrices=False)
    spans = singular > 1e-9 * singular[..., :1]
    basis = left * spans[..., None, :]
    if basis.shape[-1] > 1:
        if basis.shape[1] == 1:
            values = values - values @ basis[:, 0] @ basis[:, 0].mT
        else:
            values = values - np.matvec(basis, np.vecmat(values, basis))

    controls, cases = group_sizes(block)
    absorbed = sum(dot(basis[..., term], block.treated) ** 2 for term in range(basis.shape[-1]))
    information = remainder(cases, np.asarray(absorbed))
    unscaled = 1 / np.where(information > 0, information, np.nan)
    cross = dot(values, block.treated)
    effect = cross * unscaled
    df = controls + cases - spans.sum(axis=-1) - 1
    rss = remainder(np.einsum("rgs,rgs->rg", values, values), cross * effect)
    return Fit(effect, unscaled, rss / np.where(df > 0, df, np.nan), df, level)


def observed_fit(data: xr.Dataset) -> Fit:
    """The fit of the experiment itself, each summary with one value for each gene."""
    parts = [np.broadcast_arrays(*least_squares(block)) for _, block in blocks(data)]
    fit = Fit(*(np.concatenate(field, axis=1)[0] for field in zip(*parts, strict=True)))
    if np.isnan(fit.variance).all():
        raise InputError(
            f"No gene has residual degrees of freedom with these {data.sizes['sample']} samples. "
            "Add replicates, or leave out a block or a covariate."
        )
    return fit


def ratio(effect: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """``effect / scale``, where 0 / 0 is 0 and anything else over 0 is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((effect == 0) & (scale == 0), 0, effect / scale)


def scores(
    data: xr.Dataset,
    null: xr.Dataset,
    statistic: Callable[[Block], np.ndarray],
    *,
    signed: bool = True,
    **attrs: Any,
) -> xr.Dataset:
    """Put observed and null genes through one ``statistic``, whose size is the score if it is ``signed``."""
    if "resample" not in getattr(null, "dims", ()):
        raise InputError(
            "The null data must be a Dataset with a 'resample' dim, such as bf.nulls.auto(data)."
        )

    def evaluate(source: xr.Dataset) -> np.ndarray:
        result = np.empty((source.sizes.get("resample", 1), source.sizes["gene"]))
        for genes, block in blocks(source):
            result[:, genes] = statistic(block)
        return result

    observed, null_scores = evaluate(data)[0], evaluate(null)
    variables: dict[str, Any] = {
        "observed": ("gene", np.abs(observed) if signed else observed),
        "null": (("resample", "null_gene"), np.abs(null_scores, out=null_scores) if signed else null_scores),
    }
    if signed:
        variables["statistic"] = ("gene", observed)
    return xr.Dataset(variables, coords=data["gene"].coords, attrs=null.attrs | attrs)
