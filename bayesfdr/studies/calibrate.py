"""Does the FDR hold? Many analyses of data like the user's, in which the truth is known."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bayesfdr.classical import limma_p_values
from bayesfdr.cores import workers
from bayesfdr.data.view import Experiment
from bayesfdr.errors import InputError
from bayesfdr.estimators import bh
from bayesfdr.estimators.null_share import check_pi0
from bayesfdr.estimators.significance import significance
from bayesfdr.estimators.values import check_level
from bayesfdr.notes import Note, Notes, stored
from bayesfdr.nulls import generator
from bayesfdr.output.atomic import PathLike
from bayesfdr.studies import simulate
from bayesfdr.studies.methods import Choice, Method, null_for, resolve
from bayesfdr.studies.runner import Workers, repetition_seeds, run_parts

SHARES = (0, 0.1)
RATES = (0.01, 0.05, 0.1, 0.2)
OUTCOMES = ("realised_fdr", "power", "true_calls")
FEW_SAMPLES = 10


def calibrate(
    data: xr.Dataset | Callable[..., xr.Dataset],
    model: Choice = None,
    *,
    settings: Mapping[str, Any] | None = None,
    changed: float | Sequence[float] = SHARES,
    fdr: float | Sequence[float] = RATES,
    repetitions: int = 100,
    sizes: tuple[int, int] | None = None,
    effect_sd: float = 1.0,
    min_lfc: float = 0.0,
    null: str = "auto",
    resamples: int | None = None,
    pi0: float | str | None = None,
    seed: int = 0,
    threads: int | None = None,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: Callable[[str], None] | None = None,
) -> xr.Dataset:
    """Measure a model's realised FDR and power, beside limma's, by adding known effects to real noise.

    Parameters
    ----------
    data
        An experiment, or a function of ``seed``, ``changed`` and ``effect_sd`` such as
        :func:`bayesfdr.simulate.arrays`.
    model, settings, null, resamples, min_lfc, pi0, seed, threads, progress
        As for :func:`bayesfdr.analyze`. The name of a classical statistic may stand for the model.
    changed
        The shares of genes to change. With none changed, the FDR is the chance of any call.
    fdr
        The nominal rates.
    repetitions
        The number of data sets for each share.
    sizes
        Draw two groups of these sizes from the larger condition (:func:`bayesfdr.simulate.split`). By default
        the whole experiment is relabelled, without its own effects (:func:`bayesfdr.simulate.relabelled`).
    effect_sd
        The sd of the log2 effects.
    executor, checkpoint
        As for :func:`bayesfdr.sensitivity`.

    Returns
    -------
    xarray.Dataset
        ``realised_fdr``, ``power`` (the share of changed genes called, in the data sets that have any) and
        ``true_calls``, each with its Monte Carlo error in ``*_se``, by ``scorer`` (the model, then limma),
        ``changed`` and ``fdr``.
    """
    shares, rates = (np.unique(np.asarray(given, dtype=float)).tolist() for given in (changed, fdr))
    if not shares or not rates:
        raise InputError("Give at least one share of changed genes and one FDR.")
    for rate in rates:
        check_level(rate)
    check_pi0(pi0)
    seeds = repetition_seeds(seed, repetitions)
    source, notes = _source(data, sizes)
    make = partial(source, effect_sd=effect_sd)
    # One data set is made for each share now, so that a bad share does not wait for its turn.
    examples = [make(seed=seed, changed=share) for share in shares]
    method = resolve(model, examples[0], settings)
    with workers(threads):
        null = null_for([method], examples[0], null)

    task = partial(_repetition, make, method, generator(null), resamples, min_lfc, pi0, rates)
    parts = [(share, own) for share in shares for own in seeds]
    found = np.array(
        run_parts(task, parts, threads=threads, executor=executor, checkpoint=checkpoint, progress=progress)
    )
    # From (part, scorer, outcome, rate) to (outcome, scorer, share, rate, repetition).
    found = found.reshape(len(shares), repetitions, *found.shape[1:]).transpose(3, 2, 0, 4, 1)

    dims, variables = ("scorer", "changed", "fdr"), {}
    for name, values in zip(OUTCOMES, np.ma.masked_invalid(found), strict=True):
        variables[name] = dims, values.mean(axis=-1).filled(np.nan)
        error = values.std(axis=-1, ddof=1) / np.ma.sqrt(values.count(axis=-1))
        variables[f"{name}_se"] = dims, error.filled(np.nan)
    attrs = {"repetitions": repetitions, "effect_sd": effect_sd, "min_lfc": min_lfc, "null_method": null}
    coords = {"scorer": [method.name, "limma"], "changed": shares, "fdr": rates}
    return xr.Dataset(variables, coords, attrs | {"seed": seed} | stored(notes))


def outcomes(q_value: np.ndarray, changed: np.ndarray, rates: Sequence[float]) -> np.ndarray:
    """Judge one list at each rate: the false share of its calls, the share found and the number found.

    If nothing changed, there is no share found, and it is NaN.
    """
    called = q_value <= np.array(rates)[:, None]
    calls, true = called.sum(axis=1), (called & changed).sum(axis=1)
    return np.array([(calls - true) / np.maximum(calls, 1), true / (changed.sum() or np.nan), true])


def _source(data: Any, sizes: tuple[int, int] | None) -> tuple[Callable[..., xr.Dataset], list[Note]]:
    """Give the function that makes each data set, and what the user should know about it."""
    if callable(data):
        return (data if sizes is None else partial(data, sizes=sizes)), []
    if not isinstance(data, xr.Dataset) or "expression" not in data:
        raise InputError(
            f"Expected an experiment or a function that simulates one, not {type(data).__name__}."
        )
    simulate.refuse_further_matrices(data)
    if sizes is None:
        notes = Notes([Note("relabelled")])
        if data.sizes["sample"] < FEW_SAMPLES:
            notes.add("shared repetitions", count=data.sizes["sample"])
        return partial(simulate.relabelled, data), notes
    if "control" not in data.attrs:
        raise InputError(
            "sizes= splits the larger of --control and --treatment. Leave it out for this design."
        )
    treated = data["treated"].values
    larger = int(2 * treated.sum() > len(treated))
    name = data.attrs["treatment" if larger else "control"]
    notes = Notes([Note.of("split", condition=name)])
    if {"block", "covariates", "subject"} & set(data):
        notes.add("plain splits")
    replicates = data["expression"].values[:, treated == larger]
    options: dict[str, Any] = {
        "values": "counts" if Experiment.of(data).counts else "log2",
        "sizes": tuple(sizes),
        "normalize": simulate.normalization(data),
    }
    return partial(simulate.split, replicates, **options), notes


def _repetition(
    make: Callable[..., xr.Dataset],
    method: Method,
    null: Callable[..., xr.Dataset],
    resamples: int | None,
    min_lfc: float,
    pi0: float | str | None,
    rates: list[float],
    part: tuple[float, int],
) -> np.ndarray:
    share, seed = part
    data = make(seed=seed, changed=share)
    seed += 1  # the analysis must not reuse the draws that made the data
    scores = method.scores(data, null(data, resamples, seed, min_lfc=min_lfc), seed)
    ours = significance(scores, pi0=pi0)["q_value"].values
    limma = bh(limma_p_values(data, min_lfc=min_lfc).values)
    changed = simulate.truly_changed(data, min_lfc)
    return np.array([outcomes(q, changed, rates) for q in (ours, limma)])
