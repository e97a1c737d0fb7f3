"""Does the prior matter? The same analysis under every combination of some settings."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr import catalog
from bayesfdr.errors import BayesFDRError, InputError
from bayesfdr.estimators.null_share import check_pi0
from bayesfdr.estimators.values import check_level
from bayesfdr.notes import recorded, stored
from bayesfdr.output.atomic import PathLike
from bayesfdr.studies.record import annotated
from bayesfdr.studies.runner import Workers, run_parts

MAX_COMBINATIONS = 1000
EFFECTS = ("log2fc", "log2fc_low", "log2fc_high")
BY_GENE = ("prob_de", "log_odds", "score", "p_value", "q_value", "bfdr", "called", *EFFECTS)
CURVES = ("pbfdr_curve", "bfdr_curve")
RECORDED = ("pi0", "calls_low", "calls_high", "max_rhat", "min_ess")
COMPARED = ("calls", "bfdr_calls", "rank_agreement", "top_overlap", "elpd", "elpd_diff", "elpd_diff_se")
TAKEN = (*BY_GENE, *CURVES, *RECORDED, *COMPARED, "list_length", "called_under", "chain", "draw")
DRAWS, ELPD_DRAWS = 250, 100  # of each chain that are kept, and in all from which elpd is found
TOP = 100


class _Combination(NamedTuple):
    label: str
    values: dict[str, Any]


def sensitivity(
    data: xr.Dataset,
    model: catalog.ModelFunction | str | None,
    sweep: Mapping[str, Iterable | Mapping[str, Any]],
    *,
    settings: Mapping[str, Any] | None = None,
    null: str | xr.Dataset = "auto",
    resamples: int | None = None,
    fdr: float = 0.05,
    min_lfc: float = 0.0,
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
    data, model, null, resamples, fdr, min_lfc, pi0, seed, threads, progress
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
        By gene: ``prob_de``, ``log_odds``, ``score``, ``p_value``, ``q_value``, ``bfdr``, ``called``, ``log2fc``
        and its interval. By list length: ``pbfdr_curve``, ``bfdr_curve``.
        By chain and draw: ``posterior_<name>`` for each
        shared parameter. For each combination: ``calls``, the range ``calls_low`` to ``calls_high`` that Monte
        Carlo error allows them, ``bfdr_calls``, ``pi0``, ``elpd``, ``max_rhat``, ``min_ess`` and, against the first
        combination, ``elpd_diff`` with ``elpd_diff_se``, ``rank_agreement`` (Spearman) and ``top_overlap`` (the
        share of the best 100 genes in common). ``called_under(gene)`` is "all", "some" or "none".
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
        _Combination(
            ", ".join(f"{name}={label}" for name, label in zip(choices, labels, strict=True)),
            {name: choices[name][label] for name, label in zip(choices, labels, strict=True)},
        )
        for labels in itertools.product(*choices.values())
    ]
    for combination in combinations:  # a value that the model refuses should not wait for its turn
        with _naming(combination.label):
            catalog.build(model, data, settings | combination.values)
    options = {"null": null, "resamples": resamples, "fdr": fdr, "min_lfc": min_lfc, "pi0": pi0, "seed": seed}
    task = partial(_analyse, data, model, settings, options)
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
        min_lfc=min_lfc,
        seed=seed,
        versions=versions(),
    )
    return annotated(result, data, parts[0], (note for part in parts for note in recorded(part.attrs)))


def _gathered(parts: list[xr.Dataset], choices: dict[str, dict], fdr: float) -> xr.Dataset:
    """Lay the combinations' results on a grid with a dimension for each setting, and compare them."""
    # A parameter that some combinations fix is NaN in those, and a dim of one gives way to a setting of its name.
    found = xr.concat(parts, "part", data_vars="all", join="outer", combine_attrs="drop")
    found = found.rename({dim: f"{dim}_" for dim in choices if dim in found.dims})
    ranks = pd.DataFrame(found["score"].values.T).rank(ascending=False)
    best = (ranks.rank(method="first") <= TOP).to_numpy()
    called, elpd = found["called"].values, found["elpd"].values
    # An improper prior adds a constant, which cancels only between combinations that have the same ones.
    alike = [[part.attrs["flat"] == parts[0].attrs["flat"]] for part in parts]
    gain = np.where(alike, elpd - elpd[0], np.nan)
    compared = (
        called.sum(axis=1),
        (found["bfdr"].values <= fdr).sum(axis=1),
        ranks.corrwith(ranks[0]).to_numpy(),
        best[best[:, 0]].mean(axis=0),
        elpd.sum(axis=1),
        gain.sum(axis=1),
        gain.std(axis=1) * gain.shape[1] ** 0.5,
    )
    found = found.assign({name: ("part", values) for name, values in zip(COMPARED, compared, strict=True)})
    grid = {name: len(choice) for name, choice in choices.items()}
    variables = {
        name: ([*grid, *array.dims[1:]], array.values.reshape(*grid.values(), *array.shape[1:]))
        for name, array in found.transpose("part", ...).items()
    }
    under = np.select([called.all(axis=0), called.any(axis=0)], ["all", "some"], "none")
    coords = {name: xr.Variable(name, list(choice)) for name, choice in choices.items()}
    return xr.Dataset(variables | {"called_under": (["gene"], under)}, {**found.coords.variables, **coords})


def _choices(sweep: Mapping, fixed: Mapping, data: xr.Dataset) -> dict[str, dict]:
    """For each setting swept, its values under their labels."""
    if not isinstance(sweep, Mapping) or not sweep:
        raise InputError("Give the settings to sweep and their values, such as {'prior': [1, 2]}.")
    choices = {}
    for name, values in sweep.items():
        if name in fixed:
            raise InputError(f"The setting {name!r} is both fixed and swept. Give it once.")
        if name in TAKEN or name in data.coords:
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


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except BayesFDRError as error:
        raise type(error)(f"With {label}: {error}") from error


def _analyse(
    data: xr.Dataset,
    model: Callable,
    settings: dict[str, Any],
    options: dict[str, Any],
    combination: _Combination,
) -> xr.Dataset:
    """What a sweep keeps of one analysis. The same seed gives every combination the same null data."""
    from bayesfdr.analysis import analyze
    from bayesfdr.engine.inference.log_density import gene_elpd

    settings = settings | combination.values
    with _naming(combination.label):
        result = analyze(data, model, settings=settings, **options)
        elpd, flat = gene_elpd(catalog.build(model, data, settings), result, ELPD_DRAWS)
    scores, posterior = (result[name].to_dataset() for name in ("scores", "posterior"))
    kept = result["significance"].to_dataset().assign(score=scores["observed"], prob_de=scores["prob_de"])
    kept["log_odds"] = scores.get("log_odds", scores["observed"])
    kept = kept.assign(result["effects"].data_vars) if "effects" in result.children else kept
    kept = kept[[name for name in (*BY_GENE, *CURVES) if name in kept]]
    kept = kept.reset_coords(drop=True).drop_vars("gene")
    if posterior:
        posterior = posterior.isel(draw=np.linspace(0, posterior.sizes["draw"] - 1, DRAWS).astype(int))
        posterior = posterior.assign_coords(draw=np.arange(DRAWS))
        kept = kept.assign({f"posterior_{name}": values for name, values in posterior.items()})
    attrs = result["sample_stats"].attrs | result["significance"].attrs
    kept = kept.assign({name: attrs[name] for name in RECORDED} | {"elpd": ("gene", elpd)})
    return kept.drop_attrs().assign_attrs(scores.attrs, **stored(recorded(attrs)), flat=flat)
