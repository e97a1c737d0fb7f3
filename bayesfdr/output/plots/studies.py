"""Plots that set several analyses side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from bayesfdr.errors import InputError
from bayesfdr.output.levels import group, group_levels
from bayesfdr.output.plots.style import (
    BLUE,
    GREY,
    INK,
    axes,
    cloud,
    finish,
    new_figure,
    percent,
    plain,
    series,
)
from bayesfdr.output.sweep import combinations, label, swept


def sensitivity(sweep: xr.Dataset, *, longest: int | None = None) -> Figure:
    """Plot both FDR curves under every prior of a sweep, and the lengths of the lists that they give.

    Parameters
    ----------
    sweep
        From `bayesfdr.sensitivity`.
    longest
        The longest list shown. By default, three times the longest called, and at least 300 genes.
    """
    parts = dict(combinations(sweep))
    longest = min(longest or max(300, 3 * int(sweep["calls"].max())), sweep.sizes["list_length"])
    lists_height = 0.75 + 0.2 * len(parts)
    figure = new_figure(8, 3.3 + lists_height)
    above, below = figure.subfigures(2, 1, height_ratios=[3.3, lists_height])
    panels = above.subplots(1, 2, sharey=True)
    for ax, curve, title in zip(
        panels, ("bfdr_curve", "pbfdr_curve"), ("Bayesian FDR", "Predictive FDR"), strict=True
    ):
        axes(ax, "Genes in the list", "Estimated FDR" if ax is panels[0] else "").set_title(
            title, fontsize=11
        )
        for number, part in enumerate(parts.values()):
            ax.plot(part["list_length"][:longest], part[curve][:longest], **series(number, marks=6))
        ax.axhline(sweep.attrs["fdr"], color=GREY, linewidth=1, zorder=0)
        ax.set_xlim(0, longest)
        ax.yaxis.set_major_formatter(percent)
    panels[0].set_ylim(bottom=0)

    # The bars double as the legend: each ends in its curve's marker.
    panels = below.subplots(1, 2, sharex=True, sharey=True)
    for ax, variable, title in zip(panels, ("bfdr_calls", "calls"), ("Bayesian", "predictive"), strict=True):
        axes(ax, f"Genes called at a {title} FDR of {percent(sweep.attrs['fdr'], 0)}", "")
        for number, part in enumerate(parts.values()):
            calls = int(part[variable])
            ax.plot([0, calls], [number] * 2, clip_on=False, **series(number) | {"markevery": [1]})
            ax.annotate(
                f"{calls:,}", (calls, number), (7, 0), textcoords="offset points", va="center", size=8
            )
    most = max(int(sweep["calls"].max()), int(sweep["bfdr_calls"].max()), 1)
    panels[0].set(xlim=(0, 1.15 * most), ylim=(len(parts) - 0.4, -0.6))
    panels[0].set_yticks(range(len(parts)), [plain(name, 48) for name in parts])
    return figure


def priors(
    sweep: xr.Dataset,
    x: Mapping[str, Any] | None = None,
    y: Mapping[str, Any] | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """Plot each gene's probability of change under one prior against another.

    Parameters
    ----------
    sweep
        From `bayesfdr.sensitivity`.
    x, y
        The two combinations, such as ``{"prior": 1}``. A setting that is not named takes its first value;
        without `y`, the first setting takes its last.
    """
    names = swept(sweep)
    across, up = _pick(sweep, x or {}), _pick(sweep, y or {names[0]: sweep[names[0]].values[-1]})
    ax = axes(ax, *(f"P(changed), {plain(label(part), 40)}" for part in (across, up)))
    ax.axline((0, 0), slope=1, color=GREY, linewidth=1)
    cloud(ax, across["prob_de"].values, up["prob_de"].values, color=BLUE)
    pearson = np.corrcoef(across["prob_de"], up["prob_de"])[0, 1]
    spearman = np.corrcoef([pd.Series(part["log_odds"].values).rank() for part in (across, up)])[0, 1]
    ax.set_title(f"Correlation {pearson:.3f}; of ranks {spearman:.3f}", fontsize=9, loc="left")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return finish(ax)


def shrinkage(
    raw: ArrayLike | xr.DataTree, shrunken: ArrayLike | None = None, *, ax: Axes | None = None
) -> Figure:
    """Plot shrunken estimates against raw ones.

    Parameters
    ----------
    raw, shrunken
        Statistics or p-values, and what `bayesfdr.shrinkage` made of them. Or give only a result of
        `analyze`, for its posterior mean fold changes against the raw ones.
    """
    what = "value"
    if isinstance(raw, xr.DataTree):
        control, treatment = group_levels(group(raw, "experiment"))
        raw, shrunken, what = treatment - control, group(raw, "effects")["log2fc"], "log₂ fold change"
    before, after = np.asarray(raw, dtype=float).ravel(), np.asarray(shrunken, dtype=float).ravel()
    if before.size != after.size:
        raise InputError(
            f"There are {before.size} raw values and {after.size} shrunken ones. Give one for each."
        )
    ax = axes(ax, f"Raw {what}", f"Shrunken {what}")
    cloud(ax, before, after, color=BLUE)
    ax.axline((0, 0), slope=1, color=INK, linewidth=1, linestyle="--", label="No shrinkage")
    return finish(ax, "above")


def _pick(sweep: xr.Dataset, chosen: Mapping[str, Any]) -> xr.Dataset:
    index = dict.fromkeys(swept(sweep), 0)
    for name, value in chosen.items():
        labels = sweep[name].values.tolist() if name in index else []
        found = [at for at, each in enumerate(labels) if each in (value, str(value))]
        if not found:
            raise InputError(
                f"The sweep has no {name}={value}. It has: {'; '.join(dict(combinations(sweep)))}."
            )
        index[name] = found[0]
    return sweep.isel(index)
