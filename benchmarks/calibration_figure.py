"""Draw docs/calibration.tsv as docs/figures/calibration.png."""

import numpy as np
import pandas as pd

from bayesfdr.output.figures.plots.style import BLUE, INK, RED, axes, finish
from benchmarks.calibration import TABLE

NAMES = {
    "real": "Real noise",
    "arrays": "Simulated\narrays",
    "counts": "Simulated\ncounts",
    "designs": "Pairs and\nbatches",
    "samples": "Awkward\nsamples",
    "missing": "Missing\nvalues",
}
cells = pd.read_csv(TABLE, sep="\t").query("suite in @NAMES")
place = cells["suite"].map(list(NAMES).index) + np.random.default_rng(0).uniform(-0.1, 0.1, len(cells))

ax = axes(None, f"Each point is one of {len(cells)} settings", "Realised FDR")
for column, name, colour, marker, side in (
    ("ours", "bayesfdr", BLUE, "o", -0.2),
    ("limma", "limma", RED, "s", 0.2),
):
    style = {"s": 14, "color": colour, "marker": marker, "alpha": 0.75, "linewidths": 0, "clip_on": False}
    ax.scatter(place + side, cells[f"{column}_fdr"], label=name, **style)
ax.axhline(0.05, color=INK, linestyle="--", linewidth=1, label="Nominal 5%")
ax.set_yscale("function", functions=(lambda y: np.sqrt(np.abs(y)), np.square))
ax.set_ylim(0, 1)
ticks = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.7, 1]
ax.set_yticks(ticks, [f"{tick:.0%}" for tick in ticks])
ax.set_xticks(range(len(NAMES)), NAMES.values())
figure = finish(ax, "above")
figure.set_size_inches(7, 3.4)
figure.savefig(TABLE.parent / "figures" / "calibration.png", dpi=110)
