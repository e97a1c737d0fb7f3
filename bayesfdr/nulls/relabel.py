"""Null data by relabelling whole samples. Size factors and missing cells stay with their samples."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.nulls import cleaning, lazy

# Overdispersed counts are skewed on the log scale, the more so the noisier they are, but nearly normal as cube
# roots (Wilson & Hilferty 1931). Their noise is therefore rescaled as a cube root, in units of log2.
CUBE_ROOT = np.log(2) / 3


def permutation(data: xr.Dataset, resamples: int = 100, seed: int = 0) -> xr.Dataset:
    """Relabel the samples, as Storey & Tibshirani (2003) and Cao & Zhang (2010) do.

    Labels move within blocks. The observed labelling is left out, and a labelling and its mirror image
    count as one. The groups must be equally noisy.

    Parameters
    ----------
    data
        The experiment.
    resamples
        The most relabellings to return. When no more than this exist, each is used once.
    seed
        Seeds the choice among them.

    Returns
    -------
    xarray.Dataset
        The experiment, with ``treated(resample, sample)``.
    """
    labels = _relabellings(data, resamples, np.random.default_rng(seed))
    treated = labels ^ int(data["treated"].values[cleaning.sample_order(data)[0]])
    notes = f"Null data: {_describe(data, len(labels))}."
    return data.assign(treated=(("resample", "sample"), treated)).assign_attrs(
        null_method="permutation", null_notes=notes
    )


def cleaned_permutation(data: xr.Dataset, resamples: int = 100, seed: int = 0) -> xr.Dataset:
    """Remove the effects, then relabel the samples.

    The relabellings are those of :func:`permutation`. Covariates and their fitted effects move with the
    labels, so every resample has the observed design. If one group is noisier, a sample takes on the noise
    level of the group that it joins. If noise that many genes share follows the condition, it is left in, and
    the observed labelling is one of the resamples; if it follows a relabelling instead, it is damped there.
    A bias of weak genes toward one group, from missing values or unequal noise, moves with the labels too.

    Parameters
    ----------
    data, resamples, seed
        As for :func:`permutation`.

    Returns
    -------
    xarray.Dataset
        The experiment, with cleaned ``expression`` and a ``resample`` dim on whatever changes.
    """
    rng = np.random.default_rng(seed)
    labels = _relabellings(data, resamples, rng)
    cleaned = cleaning.clean(data, rng)
    observed = cleaning.condition(data)
    with_observed = cleaned.width > 1 and resamples > 1
    rows = _design_rows(data, labels[: resamples - with_observed], rng)
    notes = f"Null data: {_describe(data, len(rows))}, after removing the estimated effects."
    if with_observed:
        rows = np.vstack([rows, np.arange(len(observed))])

    changes: dict[str, Any] = {"treated": (("resample", "sample"), data["treated"].values[rows])}
    if "covariates" in data:
        changes["covariates"] = (("resample", "sample", "covariate"), data["covariates"].values[rows])
    others = Design.of(data).nuisance
    direction = observed - others @ np.linalg.lstsq(others, observed)[0]
    contrasts = direction[rows] / np.linalg.norm(direction)
    damping = cleaned.damping(contrasts)
    unequal = _matters(
        np.array([cleaned.spread[observed == side][0] for side in (0, 1)]) ** 2, np.bincount(observed)
    )
    if unequal or damping.min() < 1 or cleaned.drifts or "covariates" in data:
        even = cleaned if unequal else cleaned._replace(spread=np.ones(len(observed)))
        compute = partial(
            _reshaped, even, cleaning.size_factors(data), rows, contrasts * np.sqrt(1 - damping)[:, None]
        )
        changes["expression"] = lazy.expression(compute, len(rows), data)
    else:
        changes["expression"] = (("gene", "sample"), cleaned.expression)
    notes += cleaning.notes(data, cleaned, unequal=unequal)
    return data.assign(changes).assign_attrs(
        cleaning.RULES, null_method="cleaned_permutation", null_notes=notes
    )


def _matters(variances: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether unequal noise would move a pooled t: its variance by 2%, or its degrees of freedom by 4%."""
    pooled = np.average(variances, weights=sizes - 1) if sizes.sum() > 2 else variances.mean()
    inflation = (variances / sizes).sum() / (pooled * (1 / sizes).sum())
    return bool(abs(inflation - 1) > 0.02 or variances.max() > 1.5 * variances.min())


def _reshaped(
    cleaned: cleaning.Cleaned,
    depth: np.ndarray | None,
    rows: np.ndarray,
    excess: np.ndarray,
    resamples: lazy.Index,
    genes: lazy.Index,
) -> np.ndarray:
    """Take the noise's part along ``excess`` out, and give each sample the mean and sd of its new row."""
    baseline = cleaned.baseline[genes] @ cleaned.terms.T
    relative = np.exp2(baseline) if depth is not None else baseline

    def spread(row: lazy.Index) -> np.ndarray:
        if depth is None:
            return cleaned.spread[row]
        biological = np.outer(cleaned.biological[genes], cleaned.spread[row] ** 2)
        return np.sqrt(biological + cleaning.counting_variance(depth * relative[:, row]))

    noise = cleaning.log_values(cleaned.expression[genes], depth) - baseline
    noise = (noise if depth is None else np.expm1(CUBE_ROOT * noise) / CUBE_ROOT) / spread(slice(None))
    known = np.nan_to_num(noise)
    result = np.empty((len(rows[resamples]), *noise.shape))
    for values, row, along in zip(result, rows[resamples], excess[resamples], strict=True):
        np.multiply(noise - np.outer(known @ along, along) if along.any() else noise, spread(row), out=values)
        if depth is None:
            values += baseline[:, row]
        else:
            root = 1 + CUBE_ROOT * values
            np.rint(
                np.maximum(depth * relative[:, row] * root * root * root - cleaning.PRIOR_COUNT, 0),
                out=values,
            )
    return result


def _describe(data: xr.Dataset, used: int) -> str:
    which = f"all {used}" if used == count(data) else f"{used} random"
    return f"{which} relabellings of the samples" + (" within blocks" if "block" in data else "")


def blocks(data: xr.Dataset) -> list[np.ndarray]:
    """Give each block's sample positions, in an order that the order of the input does not change."""
    order = cleaning.sample_order(data)
    codes = data["block"].values[order] if "block" in data else np.zeros(len(order), int)
    return [order[codes == code] for code in dict.fromkeys(codes)]


def _mixed(data: xr.Dataset) -> list[tuple[np.ndarray, int]]:
    """Give the blocks that hold both conditions, each with its number of samples labelled 1."""
    observed = cleaning.condition(data)
    sized = [(members, int(observed[members].sum())) for members in blocks(data)]
    return [(members, ones) for members, ones in sized if 0 < ones < len(members)]


def count(data: xr.Dataset) -> int:
    """Count the relabellings other than the observed one, a mirror pair counting once."""
    mixed = _mixed(data)
    total = math.prod(math.comb(len(members), ones) for members, ones in mixed)
    return max(total // (2 if all(len(members) == 2 * ones for members, ones in mixed) else 1) - 1, 0)


def check_resamples(resamples: int) -> None:
    """Refuse a number of resamples that gives no null data."""
    if resamples < 1:
        raise InputError(f"resamples is {resamples}, but null data need at least 1. The default is 100.")


def _relabellings(data: xr.Dataset, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Draw distinct relabellings within blocks, as (resample, sample), coded like `cleaning.condition`."""
    check_resamples(resamples)
    available, mixed, observed = count(data), _mixed(data), cleaning.condition(data)
    if available == 0:
        raise InputError(
            "The samples cannot be relabelled within their blocks: too few blocks hold both conditions. "
            "Give the column as a covariate instead of a block, or add samples."
        )
    movable = np.concatenate([members for members, _ in mixed])
    wanted = min(resamples, available)

    def batch() -> np.ndarray:
        if available > 2 * resamples:
            tiles = (np.tile(observed[members], (wanted, 1)) for members, _ in mixed)
            return np.hstack([rng.permuted(tile, axis=1) for tile in tiles])
        choices = [
            [np.isin(members, chosen) for chosen in itertools.combinations(members, ones)]
            for members, ones in mixed
        ]
        return rng.permutation([np.concatenate(parts) for parts in itertools.product(*choices)]).astype(
            np.int64
        )

    def key(labels: np.ndarray) -> bytes:
        return (labels ^ labels[0]).tobytes()

    distinct = {key(observed[movable]): observed[movable]}
    while len(distinct) <= wanted:
        for labels in batch():
            distinct.setdefault(key(labels), labels)
    result = np.tile(observed, (wanted, 1))
    result[:, movable] = list(distinct.values())[1 : wanted + 1]
    return result


def _design_rows(data: xr.Dataset, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each resample and sample, pick a sample of its block and new group, whose design row it takes."""
    observed, rows = cleaning.condition(data), np.empty_like(labels)
    for members in blocks(data):
        givers = members[np.argsort(observed[members], kind="stable")]
        takers = members[np.argsort(labels[:, members] + rng.random((len(labels), len(members))), axis=1)]
        np.put_along_axis(rows, takers, givers[None], axis=1)
    return rows
