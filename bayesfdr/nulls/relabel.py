"""Null data by relabelling whole samples. Size factors, missing cells and further matrices stay with them."""

import itertools
import math

import numpy as np
import xarray as xr

from bayesfdr.data.screening import status
from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.estimators.null_record import Null
from bayesfdr.nulls.checks import checked_resamples, refuse_threshold
from bayesfdr.nulls.exchange import permutations
from bayesfdr.nulls.labels import blocks, condition, sample_order


def permutation(
    data: xr.Dataset, resamples: int | None = None, seed: int = 0, *, min_lfc: float = 0.0
) -> xr.Dataset:
    """Relabel the samples, as Storey & Tibshirani (2003) and Cao & Zhang (2010) do.

    Labels move within blocks, or with whole subjects. The observed labelling is left out, and a labelling and its
    mirror image count as one. The groups must be equally noisy.

    Parameters
    ----------
    data
        The experiment.
    resamples
        The most relabellings to return, by default 100. When no more than this exist, each is used once.
    seed
        Seeds the choice among them.
    min_lfc
        Must be 0: relabelling leaves no effects.

    Returns
    -------
    xarray.Dataset
        The experiment, with ``treated(resample, sample)``.
    """
    resamples, rng, design = checked_resamples(resamples), np.random.default_rng(seed), Design.of(data)
    refuse_threshold("permutation", min_lfc)
    name = "tested" if "tested" in data else "treated"
    if design.hypothesis.groups is None or design.subject is not None:
        columns, which = _reordered(data, name, resamples, rng), "{}"
    else:
        columns = _relabellings(data, resamples, rng) ^ int(design.hypothesis.groups[sample_order(data)[0]])
        which = "all {}" if len(columns) == count(data) else "{} random"
    null = data.assign({name: (("resample", *data[name].dims), columns)})
    if "present" in data:
        present, censored = data["present"].values, "detection_limit" in data
        designs = (Design.of(null.isel(resample=number)) for number in range(len(columns)))
        tested = np.array(
            [status.enough_values(present, one, censored=censored) for one in designs], np.float32
        )
        null = null.assign_coords(Null(weight=xr.Variable(("resample", "gene"), tested)).coords())
    notes = f"{which.format(len(columns))} relabellings of the samples" + " within blocks" * ("block" in data)
    return null.assign_attrs(null_method="permutation", null_notes=f"Null data: {notes}.")


def _reordered(data: xr.Dataset, name: str, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct orders of the tested columns of any design, as (resample, sample, ...)."""
    order = sample_order(data)
    design = Design.of(data := data.isel(sample=order))
    groups = next(
        (codes for codes in (design.subject, design.block) if codes is not None), np.zeros(design.samples)
    )
    orders = permutations(groups, 5 * resamples + 100, rng, whole=design.subject is not None)
    tested = np.linalg.qr(design.adjusted)[0]
    probe = np.sqrt(np.arange(design.samples) + 2)
    found: dict[bytes, np.ndarray] = {}
    for rows in [np.arange(design.samples), *orders]:
        # Two orders are alike if their columns span the same space, which a projection shows.
        basis = tested[rows]
        found.setdefault(((basis @ (basis.T @ probe)).round(7) + 0.0).tobytes(), rows)
    if len(found) == 1:
        raise InputError(
            "This design leaves the samples no other labelling. Use the null 'auto', or add samples."
        )
    return data[name].values[np.array(list(found.values())[1 : resamples + 1])][:, order.argsort()]


def _mixed(data: xr.Dataset) -> list[tuple[np.ndarray, int]]:
    """Give the blocks that hold both conditions, each with its number of samples labelled 1."""
    observed = condition(data)
    sized = [(members, int(observed[members].sum())) for members in blocks(data)]
    return [(members, ones) for members, ones in sized if 0 < ones < len(members)]


def count(data: xr.Dataset) -> int:
    """Count the relabellings other than the observed one, a mirror pair counting once."""
    mixed = _mixed(data)
    total = math.prod(math.comb(len(members), ones) for members, ones in mixed)
    return max(total // (2 if all(len(members) == 2 * ones for members, ones in mixed) else 1) - 1, 0)


def _relabellings(data: xr.Dataset, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Draw distinct relabellings within blocks, as (resample, sample), coded like `condition`."""
    available, mixed, observed = count(data), _mixed(data), condition(data)
    if available == 0:
        raise InputError(
            "The samples cannot be relabelled within their blocks: too few blocks hold both conditions. "
            "Use the null 'auto', give the column as a covariate instead of a block, or add samples."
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
