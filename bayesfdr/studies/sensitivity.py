"""Does the prior matter? The same analysis under every combination of some settings."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr import catalog, significance
from bayesfdr.cores import workers
from bayesfdr.errors import InputError
from bayesfdr.estimators.null_share import check_pi0
from bayesfdr.estimators.values import check_level
from bayesfdr.nulls import generator
from bayesfdr.output.atomic import PathLike
from bayesfdr.studies.record import annotated
from bayesfdr.studies.runner import Workers, run_parts

MAX_COMBINATIONS = 1000
BY_GENE = ("prob_de", "log_odds", "p_value", "q_value", "bfdr", "called")
CURVES = ("pbfdr_curve", "bfdr_curve")
SUMMARIES = ("calls", "bfdr_calls", "pi0", "rank_agreement", "top_overlap", "max_rhat", "min_ess")
TOP = 100


def sensitivity(
    data: xr.Dataset,
    model: catalog.ModelFunction | str | None,
    sweep: Mapping[str, Iterable | Mapping[str, Any]],
    *,
    settings: Mapping[str, Any] | None = None,
    null: str | xr.Dataset = "auto",
    resamples: int | None = None,
    fdr: float = 0.05,
    pi0: float | str | None = None,
    seed: int = 0,
    threads: int | None = None,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: Callable[[str], None] | None = None,
) -> xr.Dataset:
    """Analyse one experiment under every combination of prior settings, on the same null data.

    Parameters
    ----------
    data, model, null, resamples, fdr, pi0, seed, threads, progress
        As for `analyze`.
    sweep
        For each setting, a list of values, or a mapping from labels to values such as distributions:
        ``{"prior": [1, 2], "p_r": {"sparse": pm.Beta.dist(1, 9), "flat": pm.Beta.dist(1, 1)}}``.
    settings
        Settings that stay fixed.
    executor
        A `concurrent.futures` executor, the address of a Dask scheduler, or a number of processes.
    checkpoint
        A folder that keeps finished combinations, from which an interrupted sweep resumes.

    Returns
    -------
    Dataset
        With a dimension for each setting, labelled by its values if all are numbers and else by text.
        By gene: ``prob_de``, ``log_odds``, ``p_value``, ``q_value``, ``bfdr``, ``called``. By list length:
        ``pbfdr_curve``, ``bfdr_curve``. For each combination: ``calls``, ``bfdr_calls``, ``pi0``,
        ``max_rhat``, ``min_ess`` and, against the first combination, ``rank_agreement`` (Spearman) and
        ``top_overlap`` (the share of the best 100 genes in common). ``called_under(gene)`` is "all", "some"
        or "none".
    """
    check_level(fdr)
    check_pi0(pi0)
    settings = dict(settings or {})
    choices = _choices(sweep, settings, data)
    model = catalog.resolve(model, data)  # imports PyMC, so it follows the checks that need no model
    known = catalog.settings(model)
    if unknown := [name for name in (*choices, *settings) if name not in known]:
        raise InputError(f"The model has no setting {unknown[0]!r}. It has: {', '.join(known) or 'none'}.")
    combinations = [
        dict(zip(choices, values, strict=True))
        for values in itertools.product(*(choice.values() for choice in choices.values()))
    ]
    for combination in combinations:  # a value that the model refuses should not wait for its turn
        catalog.build(model, data, settings | combination)
    with workers(threads):
        null = null if isinstance(null, xr.Dataset) else generator(null)(data, resamples, seed)
    task = partial(_analyse, data, model, null, settings, fdr, pi0, seed)
    parts = run_parts(
        task, combinations, threads=threads, executor=executor, checkpoint=checkpoint, progress=progress
    )

    from bayesfdr.analysis import setting_text, versions

    described = {name: {str(label): v for label, v in choice.items()} for name, choice in choices.items()}
    result = _gathered(parts, choices, fdr).assign_attrs(
        model=catalog.name_of(model),
        settings=json.dumps(known | settings | described, default=setting_text),
        swept=json.dumps(list(choices)),
        fdr=fdr,
        seed=seed,
        versions=versions(),
    )
    return annotated(result, data, null, (note for part in parts for note in part["notes"]))


def _gathered(parts: list[dict[str, Any]], choices: dict[str, dict], fdr: float) -> xr.Dataset:
    """Lay the combinations' results on a grid with a dimension for each setting, and compare them."""
    found = {
        name: np.array([part[name] for part in parts])
        for name in (*BY_GENE, *CURVES, *SUMMARIES)
        if name in parts[0]
    }
    ranks = pd.DataFrame(found["log_odds"].T).rank(ascending=False)
    best = (ranks.rank(method="first") <= TOP).to_numpy()
    found |= {
        "calls": found["called"].sum(axis=1),
        "bfdr_calls": (found["bfdr"] <= fdr).sum(axis=1),
        "rank_agreement": ranks.corrwith(ranks[0]).to_numpy(),
        "top_overlap": best[best[:, 0]].mean(axis=0),
    }
    shape = [len(choice) for choice in choices.values()]
    inner = dict.fromkeys(BY_GENE, ["gene"]) | dict.fromkeys(CURVES, ["list_length"])
    variables = {
        name: ([*choices, *inner.get(name, [])], values.reshape(*shape, *values.shape[1:]))
        for name, values in found.items()
    }
    under = np.select([found["called"].all(axis=0), found["called"].any(axis=0)], ["all", "some"], "none")
    coords = {name: xr.Variable(name, list(choice)) for name, choice in choices.items()}
    coords["list_length"] = xr.Variable("list_length", np.arange(1, found["pbfdr_curve"].shape[1] + 1))
    return xr.Dataset(variables | {"called_under": (["gene"], under)}, coords)


def _choices(sweep: Mapping, fixed: Mapping, data: xr.Dataset) -> dict[str, dict]:
    """For each setting swept, its values under their labels."""
    if not isinstance(sweep, Mapping) or not sweep:
        raise InputError("Give the settings to sweep and their values, such as {'prior': [1, 2]}.")
    choices = {}
    for name, values in sweep.items():
        if name in fixed:
            raise InputError(f"The setting {name!r} is both fixed and swept. Give it once.")
        if name in (*BY_GENE, *CURVES, *SUMMARIES, *data.coords, "list_length", "called_under"):
            raise InputError(
                f"The result has a variable {name!r} of its own. Rename that setting of the model."
            )
        if isinstance(values, Mapping):
            labels, values = list(values), list(values.values())
        else:
            listed = isinstance(values, list | tuple | range | np.ndarray)
            labels = values = list(values) if listed else []
            if not all(value is None or np.isscalar(value) for value in values):
                raise InputError(
                    f"Give the values of {name!r} under labels: {{'{name}': {{'narrow': ..., 'wide': ...}}}}."
                )
        if not all(isinstance(label, Real) for label in labels):
            labels = [str(label) for label in labels]
        if not labels or len(set(labels)) < len(labels):
            raise InputError(
                f"The sweep of {name!r} needs a list of different values, but got {sweep[name]!r}."
            )
        choices[name] = dict(zip(labels, values, strict=True))
    if (count := math.prod(map(len, choices.values()))) > MAX_COMBINATIONS:
        raise InputError(f"The sweep has {count:,} combinations, past the limit of {MAX_COMBINATIONS:,}.")
    return choices


def _analyse(
    data: xr.Dataset,
    model: Callable,
    null: xr.Dataset,
    settings: dict[str, Any],
    fdr: float,
    pi0: float | str | None,
    seed: int,
    combination: dict[str, Any],
) -> dict[str, Any]:
    from bayesfdr import fit, score

    built = catalog.build(model, data, settings | combination)
    idata = fit(built, seed=seed)
    scores = score(built, idata, null, seed=seed)
    found = significance(scores, fdr, pi0)
    diagnostics = idata["sample_stats"].attrs
    return (
        {str(name): array.values for name, array in found.data_vars.items()}
        | {"prob_de": scores["prob_de"].values, "log_odds": scores["observed"].values}
        | {"pi0": found.attrs["pi0"], "notes": json.loads(found.attrs["notes"])}
        | {name: diagnostics.get(name, math.nan) for name in ("max_rhat", "min_ess")}
    )
