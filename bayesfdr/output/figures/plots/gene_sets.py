"""The plot of gene sets."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesfdr.errors import InputError
from bayesfdr.output.figures.parts import BLUE, GREY, RED
from bayesfdr.output.figures.plots.style import axes, finish, new_figure, plain
from bayesfdr.output.tables import gene_sets
from bayesfdr.output.text.gene_sets import set_title
from bayesfdr.sets.collection import GeneSets

_LOOKS = {"up": (RED, "^"), "down": (BLUE, "v"), "called": (RED, "o"), "not called": (GREY, "o")}


def enrichment(
    result: xr.DataTree | pd.DataFrame, sets: GeneSets | None = None, *, top: int = 20, ax: Axes | None = None
) -> Figure:
    """Plot the best sets' mean fold changes, with their sizes and q-values.

    Parameters
    ----------
    result, sets
        As for `bayesfdr.enrichment`, or just the table that it gave.
    top
        How many sets to show.
    """
    table = result if isinstance(result, pd.DataFrame) else gene_sets.enrichment(result, sets)
    if not {"called", *gene_sets.SET_COLUMNS} <= set(table.columns) or top < 1 or table.empty:
        raise InputError(f"Give a result or a table of bf.enrichment, and top=1 or more (it is {top}).")
    table = table.head(top)
    ways, x, y = table["direction"].fillna(""), table["log2fc"].to_numpy(), np.arange(len(table))
    label = "log₂ span of the members' mean" if (ways == "").all() else "Members' mean log₂ fold change"
    ax = axes(ax or new_figure(7.5, 1.3 + 0.22 * len(table)).add_subplot(), f"{label}, less the others'", "")
    ax.axvline(0, color=GREY, linewidth=1)
    ax.hlines(y, 0, x, color=GREY, linewidth=1)
    kinds = ways.replace("", "called").where(table["called"], "not called").to_numpy()
    for kind, (colour, marker) in _LOOKS.items():
        if (own := kinds == kind).any():
            ax.plot(x[own], y[own], linestyle="none", color=colour, marker=marker, label=kind.capitalize())
    ax.set_yticks(y, [plain(set_title(name), 44) for name in table["set"]], fontsize=8)
    ax.set_ylim(len(table) - 0.4, -0.6)
    facts = [f"q = {q:.2g}, n = {size}" for q, size in zip(table["q_value"], table["size"], strict=True)]
    right = ax.secondary_yaxis("right")
    right.set_yticks(y, facts, fontsize=8)
    right.spines["right"].set_visible(False)
    right.tick_params(length=0)
    return finish(ax, "above")
