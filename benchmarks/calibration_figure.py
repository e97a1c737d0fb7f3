"""Draw the table of array cells in docs/calibration.md as docs/figures/calibration.png."""

import re
from pathlib import Path

import numpy as np

from bayesfdr.output.plots.style import BLUE, INK, RED, axes, finish

DOCS = Path(__file__).parents[1] / "docs"
RATE = r"([\d.]+)(?: \(\d+\))? / [^|]+"
section = (DOCS / "calibration.md").read_text().split("## Arrays")[1].split("\n## ")[0]
rows = re.findall(rf"^\| ([^|]+) \| \d+ v \d+ \| [^|]+ \| {RATE}\| {RATE}\|", section, re.MULTILINE)
noises = list(dict.fromkeys(row[0] for row in rows))

ax = axes(None, f"Noise ({len(rows)} cells: designs from 2 v 2 to 20 v 20, 0 to 30% changed)", "Realised FDR")
for column, name, colour, marker, side in ((1, "bayesfdr", BLUE, "o", -0.2), (2, "limma", RED, "s", 0.2)):
    x = [noises.index(row[0]) + side for row in rows] + np.random.default_rng(0).uniform(-0.1, 0.1, len(rows))
    y = [max(float(row[column]), 0) for row in rows]
    ax.scatter(x, y, s=14, color=colour, marker=marker, alpha=0.75, linewidths=0, label=name, clip_on=False)
ax.axhline(0.05, color=INK, linestyle="--", linewidth=1, label="Nominal 5%")
ax.set_yscale("function", functions=(lambda y: np.sqrt(np.abs(y)), np.square))
ax.set_ylim(bottom=0)
ticks = [tick for tick in (0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.7) if tick <= ax.get_ylim()[1]]
ax.set_yticks(ticks, [f"{tick:.0%}" for tick in ticks])
ax.set_xticks(range(len(noises)), [noise.replace(" doubled", "\ndoubled") for noise in noises])
figure = finish(ax, "above")
figure.set_size_inches(7, 3.4)
figure.savefig(DOCS / "figures" / "calibration.png", dpi=110)
