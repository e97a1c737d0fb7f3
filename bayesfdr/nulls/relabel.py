"""Null data by relabelling whole samples. Size factors and missing cells stay with their samples."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bayesfdr.errors import InputError
from bayesfdr.nulls import cleaning, lazy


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
    notes = f"Null data: {_describe(data, len(labels))}."
    return data.assign(treated=_treated(data, labels)).assign_attrs(
        null_method="permutation", null_notes=notes
    )


def cleaned_permutation(data: xr.Dataset, resamples: int = 100, seed: int = 0) -> xr.Dataset:
    """Remove the effects, then relabel the samples.

    The relabellings are those of :func:`permutation`. Covariates lose their effects too, and move with the
    labels, so every resample has the observed design. If one group is noisier, a sample takes on the noise
    level of the group that it joins. If noise that many genes share follows the condition, it is left in, and
    the observed labelling is one of the resamples.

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
    if cleaned.width > 1:
        labels = labels[: max(resamples - 1, 1)]
    notes = f"Null data: {_describe(data, len(labels))}, after removing the estimated effects."
    rows = _design_rows(data, labels, rng) if "covariates" in data else None
    if cleaned.width > 1 and resamples > 1:
        labels = np.vstack([labels, observed])
        rows = None if rows is None else np.vstack([rows, np.arange(len(observed))])

    changes: dict[str, Any] = {"treated": _treated(data, labels)}
    if rows is not None:
        changes["covariates"] = (("resample", "sample", "covariate"), data["covariates"].values[rows])
    spreads = np.array([cleaned.spread[observed == group][0] for group in (0, 1)])
    if unequal := _matters(spreads**2, np.bincount(observed)):
        depth = data["size_factor"].values if "size_factor" in data else None
        changes["expression"] = lazy.expression(
            partial(_rescaled, cleaned, spreads[labels], depth), len(labels), data
        )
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


def _rescaled(
    cleaned: cleaning.Cleaned,
    spreads: np.ndarray,
    depth: np.ndarray | None,
    resamples: lazy.Index,
    genes: lazy.Index,
) -> np.ndarray:
    """Give each sample the noise level ``spreads[resample, sample]`` in place of its own."""
    baseline, values = cleaned.baseline[genes] @ cleaned.terms.T, cleaned.expression[genes]
    if depth is None:
        result = (values - baseline) * (spreads[resamples, None] / cleaned.spread)
        result += baseline
        return result
    share = cleaned.biological[genes, None]
    expected = depth * np.exp2(baseline)
    excess = (values + cleaning.PRIOR_COUNT) / expected

    def counts(spread: float) -> np.ndarray:
        power = np.sqrt((1 - share + share * spread**2) / (1 - share + share * cleaned.spread**2))
        return np.maximum(np.rint(expected * excess**power - cleaning.PRIOR_COUNT), 0)

    low, high = cleaned.spread.min(), cleaned.spread.max()
    return np.where(spreads[resamples, None] == high, counts(high), counts(low))


def _treated(data: xr.Dataset, labels: np.ndarray) -> tuple:
    """Turn labels that are relative to the first sample's group back into ``treated``."""
    return ("resample", "sample"), labels ^ int(data["treated"].values[cleaning.sample_order(data)[0]])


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
    """For each resample and sample, pick the sample of its block and new group whose covariates it takes."""
    observed, rows = cleaning.condition(data), np.empty_like(labels)
    for members in blocks(data):
        givers = members[np.argsort(observed[members], kind="stable")]
        takers = members[np.argsort(labels[:, members] + rng.random((len(labels), len(members))), axis=1)]
        np.put_along_axis(rows, takers, givers[None], axis=1)
    return rows
