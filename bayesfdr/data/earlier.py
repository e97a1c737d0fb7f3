"""Earlier studies, joined to an experiment's genes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.data import reuse
from bayesfdr.data.symbols import symbols
from bayesfdr.data.view import EARLIER, Experiment
from bayesfdr.errors import InputError
from bayesfdr.files.numbers import labels
from bayesfdr.files.readers.source import File, load
from bayesfdr.files.readers.table import parse_table
from bayesfdr.files.results import HEADERS, Results, results_of
from bayesfdr.linear.unshrunk import raw_effects
from bayesfdr.notes import listed

type Study = pd.DataFrame | xr.DataTree | File

MOST_STUDIES = 8  # each adds up to four shared parameters
_NO_NAME = "", "NA", "NAN", "-", "---"


def read_studies(given: Study | Sequence[Study]) -> list[tuple[Results, xr.Dataset | None]]:
    """Each study's results and, for one of ours, its experiment."""
    studies = list(given) if isinstance(given, list | tuple) else [given]
    if len(studies) > MOST_STUDIES:
        raise InputError(f"There are {len(studies)} earlier studies. Give the {MOST_STUDIES} most alike.")
    return [_read(study, f"table {number}") for number, study in enumerate(studies, 1)]


def _read(study: object, name: str) -> tuple[Results, xr.Dataset | None]:
    if isinstance(study, str | os.PathLike):
        name = os.fspath(study)
        source = load(Path(study, "result.nc") if os.path.isdir(study) else study)
        study = _saved(source.name) if source.kind == "hdf5" else parse_table(source, HEADERS)
    if isinstance(study, pd.DataFrame):
        return results_of(study, name), None
    if not isinstance(study, xr.DataTree) or not {"experiment", "significance"} <= set(study.children):
        raise InputError(
            f"The earlier study ({name}) must be a table of results, its file, or a result of bayesfdr.analyze, "
            f"not {'this' if isinstance(study, xr.DataTree) else 'a'} {type(study).__name__}."
        )
    data = study["experiment"].to_dataset()
    experiment = Experiment.of(data)
    table = pd.DataFrame({"gene": data["gene"].values, "symbol": symbols(data)[data["row"].values]})
    if experiment.design.hypothesis.size > 1:
        table["p_value"] = study["significance"]["p_value"].values
    else:
        raw = raw_effects(experiment.log2, experiment.design, trend=experiment.counts)
        table[["log2fc_raw", "log2fc_raw_se"]] = np.column_stack(raw)
    return results_of(table, name), data


def _saved(path: str) -> xr.DataTree:
    try:
        return xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged or is not a result file. Give its results.tsv instead."
        ) from error


def joined(data: xr.Dataset, studies: list[tuple[Results, xr.Dataset | None]]) -> xr.Dataset:
    """The experiment with ``earlier_score``, ``earlier_known``, ``earlier_signed`` and ``earlier_log2fc``."""
    if not studies:
        return data
    experiment, keys = Experiment.of(data), [data["gene"].values, symbols(data)[data["row"].values]]
    matched = [_matched(study, keys) for study, _ in studies]
    for study, (_, own) in zip(matched, studies, strict=True):
        reuse.refuse(study, experiment, reuse.shared_samples(data, own) if own else [])
    score = np.column_stack([study.score for study in matched])
    dims = "gene", EARLIER
    return data.assign(
        earlier_score=(dims, np.nan_to_num(score)),
        earlier_known=(dims, ~np.isnan(score)),
        earlier_signed=(EARLIER, np.array([study.signed for study in matched])),
    ).assign_coords(
        {
            EARLIER: np.array(_short([study.name for study in matched]), dtype=object),
            "earlier_log2fc": (dims, np.column_stack([study.log2fc for study in matched])),
        }
    )


def _short(names: list[str]) -> list[str]:
    """The files' own names, with their folders' or their numbers where that tells them apart."""
    for parts in (1, 2):
        if len(set(short := ["/".join(Path(name).parts[-parts:]) for name in names])) == len(names):
            return short
    return [f"{name} ({number})" for number, name in enumerate(short, 1)]


def _matched(study: Results, keys: list[np.ndarray]) -> Results:
    """A study's rows in the order of the genes, which have these ids and symbols.

    Ids count before symbols, and names as typed before those without case and version. Of several rows with one name,
    the strongest counts.
    """
    tested = np.flatnonzero(~np.isnan(study.score))
    tested = tested[np.argsort(-np.abs(study.score[tested]), kind="stable")]
    rows = np.full(len(keys[0]), -1)
    for ours in (labels(pd.Index(key, dtype=object)) for key in keys):
        for form in (pd.Index, _bare):
            found = [_first(form(theirs[tested]), form(ours)) for theirs in study.ids]
            for places in sorted(found, key=lambda places: np.count_nonzero(places < 0)):
                rows = np.where((rows < 0) & (places >= 0), tested[places], rows)
    if (rows < 0).all():
        raise InputError(
            f"No gene of the earlier study ({study.name}) is among those tested here. It has ids such as "
            f"{listed(study.ids[0][:3])}, and the matrix has {listed(keys[0][:3])}. Use one kind of id in both, or "
            "give both a column called symbol."
        )
    score, log2fc = (np.where(rows < 0, np.nan, values[rows]) for values in (study.score, study.log2fc))
    return replace(study, ids=[keys[0]], score=score, log2fc=log2fc)


def _bare(names: np.ndarray) -> pd.Index:
    """Names in capitals, without a version. Where that would join two genes, as AC0040.1 and AC0040.2, it stays."""
    whole = pd.Series(names, dtype="str").str.upper()
    stem = whole.str.replace(r"\.\d+$", "", regex=True)
    distinct = stem[~whole.duplicated()]
    return pd.Index(stem.where(~stem.isin(distinct[distinct.duplicated()]), whole))


def _first(theirs: pd.Index, ours: pd.Index) -> np.ndarray:
    """The first place of each of our names among theirs, or -1."""
    places = np.flatnonzero(~theirs.duplicated() & ~theirs.isin(_NO_NAME))
    return np.append(places, -1)[theirs[places].get_indexer(ours)]
