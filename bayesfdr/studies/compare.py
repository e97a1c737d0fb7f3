"""Models and classical statistics side by side, on the same null data."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import xarray as xr

from bayesfdr.errors import InputError
from bayesfdr.estimators.null_share import check_pi0
from bayesfdr.estimators.significance import significance
from bayesfdr.estimators.values import check_level
from bayesfdr.nulls import generator
from bayesfdr.output.atomic import PathLike
from bayesfdr.studies.methods import Choice, Method, resolve
from bayesfdr.studies.runner import Workers, run_parts

USUAL = (None, "moderated_t", "sam", "student_t")
TOP = (50, 100, 200, 300, 400, 500)


def compare(
    data: xr.Dataset,
    methods: Sequence[Choice] | Mapping[str, Choice] | None = None,
    *,
    null: str | xr.Dataset = "auto",
    resamples: int = 100,
    fdr: float = 0.05,
    pi0: float | str | None = None,
    top: Sequence[int] = TOP,
    seed: int = 0,
    threads: int | None = None,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: Callable[[str], None] | None = None,
) -> xr.Dataset:
    """Run several methods on one experiment and one set of null data.

    Parameters
    ----------
    data, null, resamples, fdr, pi0, seed, threads, progress
        As for :func:`bayesfdr.analyze`.
    methods
        Models and classical statistics, as names or functions, or a mapping from labels to them. Give a model
        its settings with `functools.partial`. By default: the default model, the moderated t, SAM and the t.
    top
        The lengths at which to compare the methods' lists.
    executor, checkpoint
        As for :func:`bayesfdr.sensitivity`.

    Returns
    -------
    xarray.Dataset
        By ``scorer`` and ``gene``: ``score``, ``p_value``, ``q_value``, ``called``. By ``scorer``: ``calls``,
        ``pi0``, ``fdp_bound``. ``pbfdr_curve(scorer, list_length)`` is the estimated FDR of each list, and
        ``overlap(scorer, other, top)`` the number of genes that two top lists share. Simulated data also get
        ``true_curve``, the share of each list that is false.
    """
    check_level(fdr)
    check_pi0(pi0)
    if min(top, default=0) < 1:
        raise InputError(f"The lengths of the top lists must be 1 or more, not {list(top)}.")
    methods = (
        USUAL if methods is None else [methods] if isinstance(methods, str) or callable(methods) else methods
    )
    chosen = [
        resolve(choice, data) for choice in (methods.values() if isinstance(methods, Mapping) else methods)
    ]
    labels = [str(label) for label in methods] if isinstance(methods, Mapping) else [m.name for m in chosen]
    if not labels or len(set(labels)) < len(labels):
        raise InputError(
            f"Give each method once, not {labels}. In Python, a mapping from labels tells variants apart."
        )
    null = null if isinstance(null, xr.Dataset) else generator(null)(data, resamples, seed)
    task = partial(_run, data, null, fdr, pi0, seed, threads or (1 if executor else None))
    parts = run_parts(task, chosen, executor=executor, checkpoint=checkpoint, progress=progress)

    # A method may leave genes unscored, so the curves are joined on their lengths and padded.
    result = xr.concat(parts, "scorer", join="outer", combine_attrs="drop").assign_coords(scorer=labels)
    order = np.argsort(-result["score"].values, axis=1, kind="stable")
    genes = order.shape[1]
    lengths = sorted({min(length, genes) for length in top})
    listed = (order.argsort(axis=1) < np.array(lengths)[:, None, None]).astype(np.int64)
    result["overlap"] = ("scorer", "other", "top"), (listed @ listed.mT).transpose(1, 2, 0)
    result["calls"] = result["called"].sum("gene")
    if "changed" in data.coords:
        false = (~data["changed"].values[order]).cumsum(axis=1) / np.arange(1, genes + 1)
        result["true_curve"] = ("scorer", "list_length"), false[:, : result.sizes["list_length"]]

    notes = [note for source in (data, *parts) for note in json.loads(source.attrs.get("notes", "[]"))]
    attrs = {name: data.attrs[name] for name in ("control", "treatment")}
    attrs |= {name: null.attrs[name] for name in ("null_method", "null_notes") if name in null.attrs}
    attrs |= {"fdr": fdr, "seed": seed, "notes": json.dumps(list(dict.fromkeys(notes)))}
    coords: dict = {
        name: array.variable for name, array in data.coords.items() if set(array.dims) & {"gene", "input_row"}
    }
    return result.assign_coords(coords | {"other": labels, "top": lengths}).assign_attrs(attrs)


def _run(
    data: xr.Dataset,
    null: xr.Dataset,
    fdr: float,
    pi0: float | str | None,
    seed: int,
    threads: int | None,
    method: Method,
) -> xr.Dataset:
    scores = method.scores(data, null, seed, threads)
    found = significance(scores, fdr, pi0)
    variables = {name: found.variables[name] for name in ("p_value", "q_value", "called", "pbfdr_curve")}
    variables |= {"score": scores.variables["observed"]} | {
        key: found.attrs[key] for key in ("pi0", "fdp_bound")
    }
    return xr.Dataset(
        variables, {"list_length": found["list_length"].values}, {"notes": found.attrs["notes"]}
    )
