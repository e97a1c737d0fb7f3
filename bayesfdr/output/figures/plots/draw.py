"""Draw a chart with matplotlib."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from bayesfdr.output.figures.labels import place
from bayesfdr.output.figures.parts import GREY, INK, Chart, Layer, Look, Rule
from bayesfdr.output.figures.plots.style import axes, cloud, finish, percent, plain

LIMIT = 60  # characters; the charts have already cut their users' labels


def draw(chart: Chart, ax: Axes | None) -> Figure:
    """Draw into `ax`, or into a new figure."""
    ax = axes(ax, lines(chart.xlabel), lines(chart.ylabel))
    # Lines across a cloud come first, and so lie under it.
    clouds = chart.of == "gene"
    parts: list[Layer | Rule] = [*chart.rules, *chart.layers] if clouds else [*chart.layers, *chart.rules]
    for part in parts:
        if isinstance(part, Layer):
            _layer(ax, part)
        else:
            (ax.axvline if part.axis == "x" else ax.axhline)(part.at, linewidth=1, **_line(part.look))
    if chart.yscale == "log":
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter(lambda value, _: f"{value:,.0f}")
        ax.minorticks_off()
    elif chart.yscale == "percent":
        ax.yaxis.set_major_formatter(percent)
    ax.set(xlim=chart.xlim, ylim=chart.ylim)
    if chart.xticks:
        crowded = sum(len(text) + 2 for _, text in chart.xticks) > 40
        slanted: dict = {"rotation": 35, "ha": "right"} if crowded else {}
        ax.set_xticks([at for at, _ in chart.xticks], [plain(text) for _, text in chart.xticks], **slanted)
    keys = ax.get_legend_handles_labels()[0]
    keys.sort(key=lambda key: clouds and key in ax.lines[: len(chart.rules)])
    figure = finish(
        ax, "above" if keys and not chart.xticks else None, handles=keys, markerscale=1.8 if clouds else 1
    )
    if chart.names and chart.names.texts:
        _write_names(figure, ax, chart)
    return figure


def lines(label: str) -> str:
    """An axis label, which may have several lines."""
    return "\n".join(plain(line, LIMIT) for line in label.split("\n"))


def _line(look: Look) -> dict:
    return {
        "color": look.colour,
        "label": plain(look.label, LIMIT),
        "linestyle": "--" if look.dashed else "-",
    }


def _layer(ax: Axes, layer: Layer) -> None:
    kind, x, y, look, items = layer
    x, y = (x, y) if items is None else (x[items], y[items])
    marks = {"color": look.colour, "label": plain(look.label, LIMIT), "marker": look.marker}
    match kind:
        case "cloud":
            size = {} if look.colour == GREY else {"markersize": 4.5 if x.size < 1000 else 2.8, "alpha": 0.9}
            cloud(ax, x, y, **marks, **size)
        case "points":
            ax.plot(x, y, linestyle="none", markeredgecolor="white", markersize=7.5, **marks)  # type: ignore[arg-type]
        case "rings":
            ax.plot(x, y, linestyle="none", markerfacecolor="none", markersize=13, **marks)  # type: ignore[arg-type]
        case "line":
            ax.plot(x, y, linewidth=1.3, **_line(look))
        case "bars" | "steps":
            ax.stairs(y, x, fill=kind == "bars", linewidth=1.3 * (kind == "steps"), **_line(look))


def _write_names(figure: Figure, ax: Axes, chart: Chart) -> None:
    assert chart.names is not None
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    # Panels that are drawn later may still take a little of this one's room.
    frame = np.array(ax.get_window_extent().size) * 72 / figure.dpi * 0.9
    font = FontProperties(size=7.5 if len(chart.names.texts) <= 40 else 6)
    widths = [
        text_to_path.get_text_width_height_descent(text, font, False)[0] + 2 for text in chart.names.texts
    ]
    centres = place(chart, np.array(widths), 1.2 * font.get_size_in_points(), (frame[0], frame[1]))
    for x, y, text, centre in zip(*chart.names[:3], centres, strict=True):
        leader = {"arrowstyle": "-", "color": "#888888", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
        name = ax.annotate(
            plain(text), (x, y), centre, ha="center", va="center", color=INK, font=font, arrowprops=leader
        )
        name.set_bbox({"pad": 0.5, "facecolor": "white", "alpha": 0.7, "edgecolor": "none"})
        name.set_in_layout(False)
