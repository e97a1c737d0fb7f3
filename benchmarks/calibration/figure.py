"""The search's table as a figure."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesfdr.output.figures.plots.style import BLUE, INK, RED, axes, finish

STAGES = {
    "search": "Each level\nof each factor",
    "again, ours": "Our worst combinations,\non fresh seeds",
    "again, limma": "limma's worst combinations,\non fresh seeds",
}


def figure(table: pd.DataFrame) -> Figure:
    """Each row's realised FDR, on a square-root scale."""
    table = table.query("stage in @STAGES")
    stages = list(table["stage"].unique())
    place = table["stage"].map(stages.index) + np.random.default_rng(0).uniform(-0.1, 0.1, len(table))
    ax = axes(None, "", "Realised FDR")
    for column, name, colour, marker, side in (
        ("ours", "bayesfdr", BLUE, "o", -0.2),
        ("limma", "limma", RED, "s", 0.2),
    ):
        ax.scatter(
            place + side, table[column], 14, colour, marker=marker, label=name, alpha=0.75, linewidths=0
        )
    ax.axhline(0.05, color=INK, linestyle="--", linewidth=1, label="Nominal 5%")
    ax.set_yscale("function", functions=(lambda y: np.sqrt(np.abs(y)), np.square))
    ticks = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.7, 1]
    ax.set_ylim(0, 1)
    ax.set_yticks(ticks, [f"{tick:.0%}" for tick in ticks])
    ax.set_xticks(range(len(stages)), [STAGES[stage] for stage in stages])
    drawn = finish(ax, "above")
    drawn.set_size_inches(7, 3.4)
    return drawn
