"""Charts of the samples."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from bayesfdr.data.view import Experiment
from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.linear.values import levels
from bayesfdr.output import samples
from bayesfdr.output.figures.parts import (
    COLOURS,
    GREY,
    INK,
    RED,
    Chart,
    Layer,
    Limits,
    Look,
    Names,
    Rule,
    span,
)
from bayesfdr.output.text.checks import NAMED_NOISE, suspects
from bayesfdr.output.text.words import has_blocks, level_name, nouns, short

PCA_GENES = 2000
MARKERS = "o^sDv"
MOST_IN_LEGEND = 14
RAMP = ("#440154", "#3B528B", "#21918C", "#5EC962", "#C8B900")  # viridis, with a darker end

type Series = list[tuple[Look, np.ndarray]]


class Arrangement(NamedTuple):
    """Where each sample stands along an axis: in its group, or at its value of a numeric predictor."""

    x: np.ndarray
    xlabel: str
    xlim: Limits
    xticks: list[tuple[float, str]] | None
    series: Series
    links: list[np.ndarray]  # the samples of each pair or subject, from left to right


def colouring(column: pd.Categorical) -> Series:
    """The look of each level of a column, and its samples. Many numbers are cut into ranges."""
    values = samples.numbers(column)
    if values is not None and len(column.categories) > len(COLOURS):
        known = np.isfinite(values)
        edges = np.histogram_bin_edges(values[known], len(RAMP))[1:-1]
        bins = np.where(known, np.searchsorted(edges, values), -1)
        series = [(Look(GREY, "no value"), np.flatnonzero(~known))] * (not known.all())
        for code in np.unique(bins[known]):
            ends = (f"{end(values[bins == code]):.12g}" for end in (np.min, np.max))
            label = " to ".join(dict.fromkeys(ends))
            series.append((Look(RAMP[code], label, MARKERS[code]), np.flatnonzero(bins == code)))
        return series
    named = len(column.categories) <= MOST_IN_LEGEND
    codes = column.codes.astype(int) % (len(COLOURS) * len(MARKERS))
    series = []
    for code, level in enumerate(column.categories[: codes.max() + 1]):
        label = (short(level) or "no value") if named else ""
        look = Look(COLOURS[code % len(COLOURS)], label, MARKERS[code % len(MARKERS)])
        series.append((look, np.flatnonzero(codes == code)))
    return series


def arrangement(data: xr.Dataset) -> Arrangement:
    """Lay the samples out by the design."""
    design, labels = Design.of(data), samples.groups(data)
    sets = design.subject if design.subject is not None else design.block if has_blocks(data) else None
    if (slope := samples.predictor(data)) or labels is None:
        tested = pd.Categorical(design.hypothesis.columns[:, 0].round(3).astype(str))
        name, cells = slope or ("Tested term", tested)
        x, series = np.asarray(samples.numbers(cells)), colouring(cells if labels is None else labels)
        xlabel, xlim, xticks = short(name), span(x), None
    else:
        x, series = labels.codes.astype(float), colouring(labels)
        for code in range(len(labels.categories)):
            members = np.flatnonzero(labels.codes == code)
            members = members if sets is None else members[np.argsort(sets[members], kind="stable")]
            x[members] += np.linspace(-1, 1, members.size) * min(0.3, 0.06 * (members.size - 1))
        xticks = [(float(code), short(label, 18)) for code, label in enumerate(labels.categories)]
        xlabel, xlim = "", (-0.6, len(xticks) - 0.4)
    links = [] if sets is None else [np.flatnonzero(sets == code) for code in np.unique(sets)]
    # A block is a pair, or the like, if no group is in it twice. The samples of a batch are not joined.
    paired = labels is not None and all(len(set(labels[link])) == link.size for link in links)
    if design.subject is None and not paired:
        links = []
    return Arrangement(x, xlabel, xlim, xticks, series, [link[np.argsort(x[link])] for link in links])


def pca(data: xr.Dataset, column: str | None = None) -> Chart:
    """The samples on two principal components, coloured by the design or by a column of the sheet."""
    sheet = samples.sheet(data)
    if column is not None and column not in sheet:
        raise InputError(
            f"The sample sheet has no column {column!r}. Use one of {', '.join(map(repr, sheet))}."
        )
    values, layout = Experiment.of(data).log2, arrangement(data)
    complete = ~np.isnan(values).any(axis=1)
    values = values[complete] if complete.sum() >= 50 else values
    centred = np.nan_to_num(values - levels(values)[:, None], copy=False)
    centred = centred[np.argsort(np.vecdot(centred, centred))[-PCA_GENES:]]
    variances, vectors = np.linalg.eigh(centred.T @ centred)
    top = variances[:-3:-1].clip(0)
    points = vectors[:, :-3:-1] * np.sqrt(top)
    x, y = (points * np.where(layout.x @ points < 0, -1, 1)).T
    xlabel, ylabel = (f"PC{i + 1} ({share:.0%} of variance)" for i, share in enumerate(top / variances.sum()))
    series = layout.series if column is None else colouring(sheet[column])
    return Chart(
        xlabel,
        ylabel,
        [Layer("points", x, y, look, items) for look, items in series] + _rings(data, x, y),
        xlim=span(x, margin=0.12),
        ylim=span(y, margin=0.12),
        of="sample",
        names=Names(x, y, [short(name, 24) for name in data["sample"].values], np.arange(x.size)),
    )


def _rings(data: xr.Dataset, x: np.ndarray, y: np.ndarray) -> list[Layer]:
    """Mark the samples that a caution names."""
    items = np.flatnonzero(np.isin(data["sample"].values, list(suspects(data))))
    return [Layer("rings", x, y, Look(RED, "Named in a caution"), items)] if items.size else []


def noise(data: xr.Dataset) -> Chart:
    """Each sample's noise level, with the noisy ones named."""
    layout, y = arrangement(data), samples.noise(data)
    names = data["sample"].values
    noisy = np.flatnonzero((y >= NAMED_NOISE) | np.isin(names, list(suspects(data))))
    noisy = noisy[np.argsort(-y[noisy])[:8]]
    return Chart(
        layout.xlabel,
        "Noise, times the typical sample's",
        [Layer("points", layout.x, y, look, items) for look, items in layout.series]
        + _rings(data, layout.x, y),
        xlim=layout.xlim,
        ylim=(0, 1.15 * max(y.max(), NAMED_NOISE)),
        of="sample",
        rules=[Rule("y", 1)],
        names=Names(layout.x[noisy], y[noisy], [f"{short(names[j], 24)} ({y[j]:.1f})" for j in noisy], noisy),
        xticks=layout.xticks,
    )


def missingness(data: xr.Dataset) -> Chart:
    """The share of values that are missing, in bins of the genes' levels, over each sample's learned curve."""
    experiment = Experiment.of(data)
    values = experiment.log2
    level, missing = levels(values), np.isnan(values).mean(axis=1)
    bins = np.searchsorted(np.histogram_bin_edges(level, int(np.clip(level.size**0.5, 1, 25)))[1:-1], level)
    sizes = np.bincount(bins)
    enough = sizes >= min(4, int(sizes.max()))
    x, y = (np.bincount(bins, column)[enough] / sizes[enough] for column in (level, missing))
    xlim, layers = span(x), []
    if curve := experiment.detection:
        parts = (curve.limit, curve.width, curve.at_random)
        limit, width, at_random = (np.broadcast_to(part, values.shape[1])[:, None] for part in parts)
        xlim = span(x, np.median(limit - width))
        grid = np.append(np.linspace(*xlim, 50), np.nan)  # a gap parts one curve from the next
        curves = 1 - (1 - at_random) * ndtr((grid - limit) / width)
        for look, items in arrangement(data).series:
            layers.append(Layer("line", np.tile(grid, items.size), curves[items].ravel(), look))
    layers.append(Layer("points", x, y, Look(INK, f"Observed, in bins of {nouns(data)}")))
    top = max(0.01, *(np.nanmax(layer.y) for layer in layers))
    return Chart(
        f"Mean {level_name(data)}",
        "Values missing",
        layers,
        xlim=xlim,
        ylim=(-0.03 * top, 1.05 * top),
        yscale="percent",
    )
