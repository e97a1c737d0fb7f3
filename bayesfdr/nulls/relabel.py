"""Null data by relabelling whole samples."""

import itertools
import math

import numpy as np
import xarray as xr

from bayesfdr.errors import InputError


def permutation(data: xr.Dataset, resamples: int = 100, seed: int = 0) -> xr.Dataset:
    """Relabel the samples, as Storey & Tibshirani (2003) and Cao & Zhang (2010) do.

    Only ``treated`` changes: values, size factors, covariates and missing cells stay with their samples.
    Labels move within blocks. The observed labelling is left out, and a labelling and its mirror image
    count as one.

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
    labels = relabellings(data, resamples, seed)
    return data.assign(treated=(("resample", "sample"), labels)).assign_attrs(
        null_method="permutation", null_notes=f"Null data: {describe(data, len(labels))}."
    )


def describe(data: xr.Dataset, used: int) -> str:
    """Say how many relabellings are used, and of what kind."""
    which = f"all {used}" if used == count(data) else f"{used} random"
    return f"{which} relabellings of the samples" + (" within blocks" if "block" in data else "")


def count(data: xr.Dataset) -> int:
    """Count the relabellings other than the observed one, a mirror pair counting once."""
    treated = data["treated"].values
    sizes = [(len(members), int(treated[members].sum())) for members in blocks(data)]
    total = math.prod(math.comb(n, k) for n, k in sizes)
    return total // (2 if all(n == 2 * k for n, k in sizes) else 1) - 1


def blocks(data: xr.Dataset) -> list[np.ndarray]:
    """Give each block's sample positions, in an order that the order of the input does not change."""
    order = sample_order(data)
    codes = data["block"].values[order] if "block" in data else np.zeros(len(order), int)
    return [order[codes == code] for code in dict.fromkeys(codes)]


def sample_order(data: xr.Dataset) -> np.ndarray:
    """Give the positions of the samples, sorted by name."""
    return np.argsort(data["sample"].values.astype(str), kind="stable")


def check_resamples(resamples: int) -> None:
    """Refuse a number of resamples that gives no null data."""
    if resamples < 1:
        raise InputError(f"resamples is {resamples}, but null data need at least 1. The default is 100.")


def relabellings(data: xr.Dataset, resamples: int, seed: int) -> np.ndarray:
    """Draw distinct relabellings within blocks, as a 0/1 array (resample, sample)."""
    check_resamples(resamples)
    available = count(data)
    if available == 0:
        raise InputError(
            "The samples cannot be relabelled within their blocks: too few blocks hold both conditions. "
            "Use the null 'rotation', or leave the block out."
        )
    groups = blocks(data)
    first = groups[0][0]
    # Working relative to the first sample's group makes the draws the same whichever group is the control.
    flip = int(data["treated"].values[first])
    observed = data["treated"].values.astype(np.int64) ^ flip
    rng = np.random.default_rng(seed)

    def arrange(chosen: tuple) -> np.ndarray:
        labels = np.zeros_like(observed)
        labels[np.concatenate(chosen).astype(int)] = 1
        return labels

    if available <= 2 * resamples:
        choices = [itertools.combinations(members, observed[members].sum()) for members in groups]
        every = np.array([arrange(chosen) for chosen in itertools.product(*choices)])
        candidates = iter(rng.permutation(every))
    else:
        candidates = (
            arrange(tuple(rng.permutation(members)[: observed[members].sum()] for members in groups))
            for _ in itertools.count()
        )
    distinct = {observed.tobytes(): observed}
    while len(distinct) <= min(resamples, available):
        labels = next(candidates)
        distinct.setdefault((labels ^ labels[first]).tobytes(), labels)
    return np.array(list(distinct.values())[1:]) ^ flip
