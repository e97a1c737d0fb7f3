"""The look that all plots share. Series differ in shape or dash as well as in colour."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesfdr.output.figures.parts import BLUE, COLOURS, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY  # noqa: F401
from bayesfdr.output.text.words import short

MARKERS = "os^Dv<>"
SIZE = (5.2, 3.7)
CROWD = 20_000  # points beyond which those that would hide each other are not drawn


def new_figure(width: float = SIZE[0], height: float = SIZE[1]) -> Figure:
    """A figure that pyplot knows, so that notebooks and ``plt.show`` display it."""
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """Label and style `ax`, or a new one."""
    ax = ax or new_figure().add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax


def finish(ax: Axes, legend: str | None = None, **options: Any) -> Figure:
    """Add a legend at the place `legend`, or in a row on top for "above", and return the figure."""
    if legend == "above":
        options = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3, "borderaxespad": 0.1} | options
        options = {"columnspacing": 1.2, "handletextpad": 0.4} | options
    if legend:
        ax.legend(**{"loc": legend, "frameon": False, "fontsize": 9} | options)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def plain(text: object, limit: int = 32) -> str:
    """A user's label, shortened, that matplotlib neither reads as mathematics nor hides from a legend."""
    text = short(text, limit)
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def percent(value: float, _position: float = 0) -> str:
    """The tick label of a rate."""
    return f"{100 * value:g}%"


def rate_axes(ax: Axes, longest: int, fdr: float | None = None) -> None:
    """Frame finished curves of a rate against list length, with a line at the FDR asked for."""
    if fdr is not None:
        ax.axhline(fdr, color=GREY, linewidth=1, zorder=0)
    ax.set_xlim(0, longest)
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(percent)


def cloud(ax: Axes, x: np.ndarray, y: np.ndarray, **options: Any) -> None:
    """Draw a point for each gene, as pixels even in a vector file."""
    size = float(np.clip(24 / max(x.size, 1) ** 0.25, 1.8, 3.6))
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite], y[finite]
    if x.size > CROWD:
        across, up = (np.rint((v - v.min()) / (np.ptp(v) or 1) * 800).astype(int) for v in (x, y))
        _, keep = np.unique(across * 801 + up, return_index=True)
        x, y = x[keep], y[keep]
    options = {"marker": "o", "markersize": size, "markeredgewidth": 0, "alpha": 0.7, **options}
    ax.plot(x, y, linestyle="none", rasterized=True, **options)


def series(number: int, marks: int | None = None) -> dict[str, Any]:
    """The look of the curve `number` of several; `marks` spreads about so many markers along it."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": ("-", "--", ":")[number // len(COLOURS) % 3],
        "markevery": (0.03 * number % (1 / marks), 1 / marks) if marks else None,
        "markersize": 4.5,
        "linewidth": 1.3,
    }
