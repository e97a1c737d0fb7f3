"""Plots of the genes, which are named by their symbols where the matrix has them."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from bayesfdr.errors import InputError
from bayesfdr.output import borrowed
from bayesfdr.output.figures import genes as charts
from bayesfdr.output.figures.curves import curves
from bayesfdr.output.figures.earlier import against
from bayesfdr.output.figures.parts import GREY, INK, RED, SKY, Chart, Layer, span
from bayesfdr.output.figures.plots.draw import draw, lines
from bayesfdr.output.figures.plots.style import axes, finish, new_figure, plain
from bayesfdr.output.figures.samples import arrangement
from bayesfdr.output.findings import Findings
from bayesfdr.output.text.words import level_name, readable
from bayesfdr.output.tree import group

NAMED_COLUMNS = 80


def volcano(
    result: xr.DataTree, *, label: charts.Chosen = 10, lfc: float | None = None, ax: Axes | None = None
) -> Figure:
    """Plot each gene's evidence of change against its raw fold change, with a line at the cut of the list.

    Parameters
    ----------
    result
        From `analyze`. A joint test shows ``log2fc_span``, and a model that names its effect shows that.
    label
        How many of the top genes to name, or a list of ids or symbols. The names are kept apart.
    lfc
        The log2 fold change at which to draw lines, or 0 for none. By default the analysis's ``min_lfc``, or else
        a twofold change.
    """
    return draw(charts.volcano(Findings(result), label, lfc), ax)


def ma(result: xr.DataTree, *, ax: Axes | None = None) -> Figure:
    """Plot each gene's raw fold change against its level; the bulk should lie about zero."""
    return draw(charts.ma(Findings(result)), ax)


def earlier(result: xr.DataTree, study: int = 0, *, ax: Axes | None = None) -> Figure:
    """Plot each gene's raw fold change against an earlier study's, marking the calls that rest on earlier studies.

    ``study`` is its position in ``earlier=``.
    """
    if study not in range(len(studies := borrowed.studies(found := Findings(result)))):
        raise InputError(
            f"The result has {len(studies)} earlier studies, so none at position {study!r}. See earlier=."
        )
    return draw(against(found, studies[study]), ax)


def heatmap(result: xr.DataTree, genes: charts.Chosen = 40, *, ax: Axes | None = None) -> Figure:
    """Plot some genes' normalised values, each standardised across the samples. Missing cells are grey.

    Parameters
    ----------
    result
        From `analyze`.
    genes
        How many of the top genes to show, or a list of ids or symbols.
    """
    found = Findings(result)
    heat = charts.heatmap(found, genes)
    rows, columns = heat.values.shape
    ax = ax or new_figure(np.clip(3.5 + 0.2 * columns, 6, 12), 2 + 0.14 * rows).add_subplot()
    colours = LinearSegmentedColormap.from_list("heat", charts.HEAT_COLOURS).with_extremes(bad=GREY)
    limit = charts.HEAT_LIMIT
    image = ax.imshow(heat.values, colours, aspect="auto", interpolation="none", vmin=-limit, vmax=limit)
    height, place = max(0.6, rows / 50), np.argsort(heat.samples)
    for look, items in heat.series:
        ax.bar(place[items], -height, 1, -0.7, color=look.colour, label=plain(look.label))
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.7 - height))
    ax.set_yticks(range(rows), map(plain, heat.names))
    names = found.data["sample"].values[heat.samples] if columns <= NAMED_COLUMNS else []
    ax.set_xticks(range(len(names)), [plain(name, 24) for name in names], rotation=90)
    ax.tick_params(length=0, labelsize=7.5)
    ax.spines[:].set_visible(False)
    figure = finish(ax, "above" if heat.series[0][0].label else None)
    bar = figure.colorbar(image, ax=ax, shrink=min(1, 16 / rows), aspect=14)
    bar.set_label(f"Standard deviations from the {found.noun}'s mean", size=8)
    bar.ax.tick_params(labelsize=8)
    return figure


def gene(result: xr.DataTree, gene: str | int, draws: xr.DataTree | None = None) -> Figure:
    """Plot one gene's data, with pairs joined and any fitted curve, beside the posterior of its effect.

    Parameters
    ----------
    result
        From `analyze`.
    gene
        Its id or symbol, or its position among the tested genes.
    draws
        From `recover`, to add the posterior's shape to its mean and 95% interval.
    """
    found = Findings(result)
    at, layout, fitted = _position(found, gene), arrangement(found.data), curves(found)
    posterior = "log2fc" in found.effects and not (
        fitted and found.joint
    )  # a curve's coefficients say nothing
    figure = new_figure(7.2 if posterior else 4, 3.4)
    panels = figure.subplots(1, 1 + posterior, squeeze=False)[0]
    y = found.values[at]
    layers = [Layer("points", layout.x, y, look, items) for look, items in layout.series]
    if fitted:
        mean = fitted.basis @ fitted.coefficients[at]
        layers += [Layer("line", layout.x[items], mean[items], look) for look, items in fitted.series]
    for link in layout.links:
        panels[0].plot(layout.x[link], y[link], color=GREY, linewidth=0.8)
    chart = Chart(
        layout.xlabel,
        level_name(found.data),
        layers,
        xlim=layout.xlim,
        ylim=span(*(layer.y for layer in layers)),
        xticks=layout.xticks,
    )
    draw(chart, panels[0])
    for x, _ in layout.xticks or []:
        if (seen := y[(np.rint(layout.x) == x) & ~np.isnan(y)]).size:
            panels[0].hlines(seen.mean(), x - 0.3, x + 0.3, color=INK, linewidth=1.2)
    if posterior:
        _posterior(panels[1], found, at, draws)
    q = float(found.significance["q_value"][at])
    size = f", log₂ span {found.change[at]:.2f}" * (found.measure.kind == "span")
    figure.suptitle(f"{plain(found.names[at], 50)}  (q = {q:.2g}{size})", fontsize=11)
    return figure


def _posterior(ax: Axes, found: Findings, at: int, draws: xr.DataTree | None) -> None:
    """A row for each coefficient: its mean and interval, the raw estimate, and a histogram of any draws."""
    axes(ax, lines(charts.effect_name(found)), "")
    mean, low, high, raw = (found.estimates[f"log2fc{part}"][at] for part in ("", "_low", "_high", "_raw"))
    rows = -np.arange(mean.size)
    if draws is not None:
        effect, name = group(draws, "posterior")["effect"], found.data["gene"].values[at]
        if not (held := np.flatnonzero(effect["gene"].values == name)).size:
            raise InputError(f"Gene {name!r} is not among those recovered. Pass it to bf.recover.")
        one = effect.isel(gene=at if at in held else held[0])
        by_coefficient = one.transpose(..., "chain", "draw").values.reshape(mean.size, -1)
        for row, sample in zip(rows, by_coefficient, strict=True):
            counts, edges = np.histogram(sample, 40)
            ax.stairs(row + 0.7 * counts / counts.max(), edges, baseline=row, fill=True, color=SKY)
    ax.hlines(rows, low, high, color=INK)
    ax.plot(mean, rows, "o", color=INK, label="Posterior mean, 95%")
    if not found.own:
        ax.plot(raw, rows, "x", color=RED, label="Raw")
    ax.axvline(0, color=GREY, linewidth=1, zorder=0)
    ax.set_yticks(rows, [plain(readable(name), 24) for name in found.parts])
    ax.set_ylim(rows[-1] - (0.75 if draws is None else 0.15), 0.75)
    ax.tick_params(left=False)
    ax.spines["left"].set_visible(False)
    finish(ax, "above")


def _position(found: Findings, gene: str | int) -> int:
    if not isinstance(gene, str):
        if not 0 <= gene < found.score.size:
            raise InputError(
                f"Position {gene} is outside the {found.score.size} tested genes. Give an id as text."
            )
        return gene
    rows = charts.rows_named(found, gene)
    if len(rows) > 1:
        raise InputError(f"Gene {gene!r} is in {len(rows)} rows. Give one of the positions {rows[:10]}.")
    return rows[0]
