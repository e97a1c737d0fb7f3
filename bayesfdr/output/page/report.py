"""One HTML file, needing no network, that gives the answer, says whether to trust it, and lets one work with it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfdr.data.screening.status import ONLY_IN, TESTED
from bayesfdr.output import borrowed, samples
from bayesfdr.output.atomic import PathLike
from bayesfdr.output.figures import genes as gene_charts
from bayesfdr.output.figures import samples as sample_charts
from bayesfdr.output.figures import significance
from bayesfdr.output.figures.curves import Curves, curves
from bayesfdr.output.figures.earlier import against
from bayesfdr.output.figures.parts import Chart
from bayesfdr.output.findings import Findings, Result
from bayesfdr.output.page import payload
from bayesfdr.output.page.document import write_page
from bayesfdr.output.page.gene_sets import section
from bayesfdr.output.tables.columns import described
from bayesfdr.output.tables.gene_sets import with_sets
from bayesfdr.output.tables.table import effect_columns, input_order, table
from bayesfdr.output.text import methods, summary, words
from bayesfdr.output.text.checks import checks, suspects
from bayesfdr.sets.collection import GeneSets

DATA_BYTES = 10_500_000  # which, with the scripts, make a page of under 12 MB
FEWEST_PROFILES = 1000
MOST_COUNTED = 4  # groups that get a column each for their number of values
NO_VALUE = -(2**15)
# The table's columns between a gene's name and its annotations. A narrow window shows the first few.
_SHOWN = (
    *("q_value", "log2fc", "log2fc_low", "log2fc_high", "log2fc_span", "status"),
    *("n_control", "n_treatment", "n_present"),
    *("log2fc_raw", "prob_de", "p_value", "mean_log2"),
)
_ESTIMATES = ("log2fc", "log2fc_low", "log2fc_high", "log2fc_raw", "prob_up", "prob_down")


def report(
    result: Result, path: PathLike, *, linked: bool = False, gene_sets: GeneSets | None = None
) -> None:
    """Write a result as one offline HTML page, in one atomic step.

    The page gives the answer and its checks, plots that are linked to a table of the best 100,000 genes, a heat
    map, the samples' quality and a methods paragraph.

    Parameters
    ----------
    result
        From `analyze` or `load`.
    path
        The file to write.
    linked
        Whether the folder above `path` holds the ``report.html`` of `overlap_report`, to which the page then leads.
    gene_sets
        Sets to test and to show, as for `enrichment`; by default any that the result was saved with.
    """
    found = with_sets(result, gene_sets)
    sets = section(found)
    more = {"sets": sets["packed"]} if sets else {}
    frame, looked = table(found), checks(found)
    rows = input_order(found.data, found.order)
    names = found.input_names[rows]
    fitted = curves(found)
    curved = bool(fitted and found.joint)  # the coefficients of a curve say nothing to a reader
    genes = _gene_table(found, frame, rows, curved)
    packed = payload.pack(_data(found, fitted) | (about := _samples(found)) | {"table": genes})
    apart = zip(samples.two_groups(found.data).values(), ONLY_IN, strict=False)
    room = DATA_BYTES - sum(map(len, [packed, *more.values()]))
    write_page(
        "report",
        path,
        found=found,
        title=summary.headline(found),
        answer=summary.answer(found),
        best=[words.short(name) for name in names[: min(found.calls, 8)]],
        checks=looked,
        verdict=summary.verdict(looked),
        facts=summary.facts(found),
        notes=summary.notes(found),
        details=summary.details(found),
        methods=methods.methods(found),
        references=methods.REFERENCES,
        noun=found.noun,
        Nouns=words.capital(found.nouns),
        table=genes,
        rows=len(frame),
        statuses=_statuses(found, frame),
        curved=curved,
        linked=linked,
        earlier=[study.name for study in borrowed.studies(found)],
        without_raw=found.measure.kind in ("ratio", "slope")
        and np.isnan(found.estimates["log2fc_raw"]).any()
        and found.effects,
        apart={label: names[frame["status"] == status] for label, status in apart},
        sheet=about["sheet"],
        sample_columns=about["samples"],
        sets=sets,
        payloads={"data": packed, "profiles": _profiles(found, fitted, room), **more},
    )


def _statuses(found: Findings, frame: pd.DataFrame) -> dict[str, str]:
    """The choices of the filter by status: each status and flag in plain words, with its number of rows."""
    said = summary.status_words(found)
    counts = pd.concat([frame[name].value_counts(sort=False) for name in ("status", "flag") if name in frame])
    return {status: f"{said.get(status, status)} ({count:,})" for status, count in counts.items() if status}


def _data(found: Findings, fitted: Curves | None) -> dict[str, Any]:
    """What report.js needs to know of the genes, beside their table."""
    return {
        "measure": found.measure,
        "curves": fitted and {"basis": fitted.basis, "series": fitted.series},
        "decimals": found.decimals,
        "tested": found.score.size,
        "change": _by_row(found, found.change),
        "charts": _charts(found),
        "heatmap": _heatmap(found),
        "coefficients": [words.short(words.readable(name), 22) for name in found.parts],
        "effect": gene_charts.effect_name(found),
    }


def _samples(found: Findings) -> dict[str, Any]:
    """And of the samples: their layout, their quality and the sheet."""
    data, quality = found.data, samples.quality(found.data)
    if named := suspects(data):
        quality.insert(1, "caution", [named.get(name, "") for name in quality["sample"]])
    labels = samples.groups(data)
    if labels is None or len(labels.categories) > sample_charts.MOST_IN_LEGEND:
        labels = pd.Categorical([""] * len(quality))
    return {
        "groups": [(label, np.flatnonzero(labels == label)) for label in labels.categories],
        "arrangement": sample_charts.arrangement(data)._asdict() | {"ylabel": words.level_name(data)},
        "samples": [_column(found, name) | {"values": np.asarray(quality[name])} for name in quality.columns],
        "sheet": [
            {"name": name, "cells": np.asarray(cells, object), "series": sample_charts.colouring(cells)}
            for name, cells in samples.sheet(data).items()
        ],
    }


def _column(found: Findings, name: str) -> dict[str, Any]:
    return {"name": name} | described(name, found)._asdict()


def _gene_table(found: Findings, frame: pd.DataFrame, rows: np.ndarray, curved: bool) -> dict[str, Any]:
    shown = [
        name for name in _SHOWN if name in frame and not (name.startswith("n_") and found.experiment.complete)
    ]
    after = shown.index("status") + 1
    shown[after:after] = borrowed.columns(found)
    if found.joint and not curved:
        after = shown.index("status") + 1
        shown[after:after] = [name for name in effect_columns(found, found.main) if name not in shown]
    said = summary.status_words(found)
    outcome = frame["status"].replace(said)
    outcome = outcome.mask(frame["status"] == TESTED, np.where(frame["called"], "called", "not called"))
    if "flag" in frame:
        flag = frame["flag"].replace(said)
        outcome = outcome.mask(flag != "", outcome + "; " + flag)
    middle = [_column(found, name) for name in shown]
    titles = {
        f"n_{role}": f"Values in {words.short(name, 16)}"
        for role, name in samples.two_groups(found.data).items()
    }
    for column in middle:
        column["title"] = titles.get(column["name"], column["title"])
        if column["name"] in ("log2fc", "log2fc_span") and (found.flags != "").any():
            column["flagged"] = "flag"
    middle[shown.index("status")]["name"] = payload.OUTCOME
    if (
        "n_present" in shown and 0 < len(found.unseen) <= MOST_COUNTED
    ):  # the compared groups count, and not all
        at, counts = shown.index("n_present"), _counts(found, rows)
        frame = frame.assign(**{f" {title}": count for title, count in counts.items()})
        middle[at : at + 1] = [middle[at] | {"name": f" {title}", "title": title} for title in counts]
    saved = [name for name in frame.columns if name in (*shown, "called", "flag")]
    return payload.gene_table(found, frame.assign(**{payload.OUTCOME: outcome}), rows, middle, saved)


def _counts(found: Findings, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Under a column's title, the number of values that each of these input rows has in each compared group."""
    present, labels = ~np.isnan(found.values), samples.groups(found.data)
    counts = pd.DataFrame(
        {label: present[:, labels == label].sum(axis=1) for label in found.unseen}, found.data["row"].values
    )
    return {f"Values in {label}": count.to_numpy(float) for label, count in counts.reindex(rows).items()}


def _by_row(found: Findings, values: np.ndarray) -> np.ndarray:
    """A value for each tested gene, laid out like the table's columns."""
    untested = np.full(found.data.sizes["input_row"] - values.size, np.nan)
    return np.concatenate([values[found.order], untested])[: payload.MAX_ROWS]


def _charts(found: Findings) -> dict[str, Any]:
    rank = np.argsort(found.order)

    def by_row(chart: Chart) -> dict[str, Any]:
        layers = []
        for layer in chart.layers:
            x, y, rows = _by_row(found, layer.x), _by_row(found, layer.y), np.sort(rank[layer.items])
            layers.append(layer._replace(x=x, y=y, items=rows[rows < payload.MAX_ROWS]))
        names = chart.names and chart.names._replace(items=rank[chart.names.items])
        return payload.named(replace(chart, names=names)) | {"layers": layers}

    charts = {
        "volcano": by_row(gene_charts.volcano(found, min(found.calls, 8))),
        "ma": by_row(gene_charts.ma(found)),
        "pca": payload.named(sample_charts.pca(found.data)),
        "noise": payload.named(sample_charts.noise(found.data)),
    }
    charts |= {
        f"earlier-{k}": by_row(against(found, study)) for k, study in enumerate(borrowed.studies(found))
    }
    plots = (significance.fdr_curve, significance.scores, significance.p_values)
    charts |= {plot.__name__: vars(plot(found.result)) for plot in plots}
    if not found.experiment.complete:
        charts["missingness"] = vars(sample_charts.missingness(found.data))
    return charts


def _heatmap(found: Findings) -> dict[str, Any]:
    heat = gene_charts.heatmap(found)
    rows = np.argsort(found.order)[heat.genes]
    return heat._asdict() | {
        "genes": rows,
        "colours": gene_charts.HEAT_COLOURS,
        "limit": gene_charts.HEAT_LIMIT,
    }


def _profiles(found: Findings, fitted: Curves | None, room: int) -> str:
    """What a chosen gene shows, as two-byte multiples of a step, for as many of the best genes as fit."""
    unused = _ESTIMATES if fitted and found.joint else ("log2fc_raw",) if found.measure.kind == "own" else ()
    arrays = {
        name: found.estimates[name] for name in _ESTIMATES if name in found.estimates and name not in unused
    }
    arrays |= {"values": found.values} | ({"curve": fitted.coefficients} if fitted else {})
    steps = dict.fromkeys(arrays, 0.01)  # these are also printed, and the others only drawn
    for name in filter(lambda name: name.startswith(("log2fc", "curve")), arrays):
        steps[name] = np.nanmax(np.abs(arrays[name]), initial=1e-12) / (30_000 if name == "curve" else 4000)
    parts = [{"name": name, "size": array.shape[1], "step": steps[name]} for name, array in arrays.items()]
    width = sum(array.shape[1] for array in arrays.values())
    count = min(found.score.size, payload.MAX_ROWS, max(FEWEST_PROFILES, room // width))
    while True:
        cells = np.hstack(
            [np.rint(array[found.order[:count]] / steps[name]) for name, array in arrays.items()]
        )
        cells = np.nan_to_num(cells.clip(NO_VALUE + 1, -NO_VALUE - 1), nan=NO_VALUE).astype(np.int16)
        packed = payload.pack({"cells": cells, "parts": parts, "blank": NO_VALUE})
        if len(packed) <= room or count <= FEWEST_PROFILES:
            return packed
        count = max(FEWEST_PROFILES, int(0.97 * count * room / len(packed)))
