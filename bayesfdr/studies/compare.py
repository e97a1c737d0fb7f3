"""Models and classical statistics side by side, on the same null data."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import xarray as xr

from bayesfdr.cores import workers
from bayesfdr.errors import InputError
from bayesfdr.estimators.null_record import Null
from bayesfdr.estimators.null_share import check_pi0
from bayesfdr.estimators.significance import significance
from bayesfdr.estimators.values import check_level
from bayesfdr.notes import recorded, stored
from bayesfdr.nulls import generator
from bayesfdr.output.atomic import PathLike
from bayesfdr.studies.methods import Choice, Method, check_name, null_for, resolve
from bayesfdr.studies.record import annotated
from bayesfdr.studies.runner import Workers, run_parts
from bayesfdr.studies.simulate import truly_changed

USUAL = (None, "moderated_t", "sam", "student_t")
TOP = (50, 100, 200, 300, 400, 500)


def compare(
    data: xr.Dataset,
    methods: Sequence[Choice] | Mapping[str, Choice] | None = None,
    *,
    null: str | xr.Dataset = "auto",
    resamples: int | None = None,
    fdr: float = 0.05,
    min_lfc: float = 0.0,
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
    data, null, resamples, fdr, min_lfc, pi0, seed, threads, progress
        As for :func:`bayesfdr.analyze`, but the number of resamples does not grow with the lists.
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
    chosen = _by_label(USUAL if methods is None else methods, data)
    labels = list(chosen)
    if not isinstance(null, xr.Dataset):
        with workers(threads):
            null = generator(null_for(chosen.values(), data, null))(data, resamples, seed, min_lfc=min_lfc)
    if (made_for := Null.of(null).rules.threshold) != min_lfc:
        raise InputError(
            f"min_lfc is {min_lfc:g}, but the null data were made for {made_for:g}. Give both the same."
        )
    task = partial(_run, data, null, fdr, pi0, seed)
    parts = run_parts(
        task, chosen.values(), threads=threads, executor=executor, checkpoint=checkpoint, progress=progress
    )

    # A method may leave genes unscored, so the curves are joined on their lengths and padded.
    result = xr.concat(parts, "scorer", join="outer", combine_attrs="drop").assign_coords(scorer=labels)
    order = np.argsort(-result["score"].values, axis=1, kind="stable")
    genes = order.shape[1]
    lengths = sorted({min(length, genes) for length in top})
    listed = (order.argsort(axis=1) < np.array(lengths)[:, None, None]).astype(np.int64)
    result["overlap"] = ("scorer", "other", "top"), (listed @ listed.mT).transpose(1, 2, 0)
    result["calls"] = result["called"].sum("gene")
    if "changed" in data.coords:
        false = true_fdr(result["score"].values, truly_changed(data, min_lfc))
        result["true_curve"] = ("scorer", "list_length"), false[:, : result.sizes["list_length"]]

    result = result.assign_coords(other=labels, top=lengths).assign_attrs(fdr=fdr, min_lfc=min_lfc, seed=seed)
    return annotated(result, data, null, (note for part in parts for note in recorded(part.attrs)))


def true_fdr(score: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """The share of unchanged genes in the list of each length, along the last axis of `score`."""
    false = ~changed[np.argsort(-score, axis=-1, kind="stable")]
    return false.cumsum(axis=-1) / np.arange(1, changed.size + 1)


def _by_label(
    methods: Choice | Sequence[Choice] | Mapping[str, Choice], data: xr.Dataset
) -> dict[str, Method]:
    """Find each method. Its label is its name, unless a mapping gives one."""
    if methods is None or isinstance(methods, str) or callable(methods):
        methods = [methods]
    choices = list(methods.values() if isinstance(methods, Mapping) else methods)
    for choice in choices:  # a misspelt name should not wait for PyMC
        check_name(choice)
    found = [resolve(choice, data) for choice in choices]
    labels = [str(label) for label in methods] if isinstance(methods, Mapping) else [m.name for m in found]
    if not labels or len(set(labels)) < len(labels):
        raise InputError(
            f"Give each method once, not {labels}. In Python, a mapping from labels tells variants apart."
        )
    return dict(zip(labels, found, strict=True))


def _run(
    data: xr.Dataset,
    null: xr.Dataset,
    fdr: float,
    pi0: float | str | None,
    seed: int,
    method: Method,
) -> xr.Dataset:
    scores = method.scores(data, null, seed)
    found = significance(scores, fdr, pi0)
    variables = {name: found.variables[name] for name in ("p_value", "q_value", "called", "pbfdr_curve")}
    variables["score"] = scores.variables["observed"]
    variables |= {key: found.attrs[key] for key in ("pi0", "fdp_bound")}
    coords = {"list_length": found["list_length"].values}
    return xr.Dataset(variables, coords, stored(recorded(found.attrs)))
