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
from bayesfdr.output.figures.plots.style import (
    BLUE,
    GREY,
    INK,
    axes,
    cloud,
    finish,
    new_figure,
    percent,
    plain,
    rate_axes,
    series,
)
from bayesfdr.output.findings import Findings
from bayesfdr.output.tables.sweep import combinations, label, swept
from bayesfdr.output.text.words import capital, noun, nouns
from bayesfdr.output.tree import group


def sensitivity(sweep: xr.Dataset, *, longest: int | None = None) -> Figure:
    """Plot both FDR curves under every prior of a sweep, and the lengths of the lists that they give.

    Parameters
    ----------
    sweep
        From `bayesfdr.sensitivity`.
    longest
        The longest list shown. By default, three times the longest called, and at least 300 genes.
    """
    parts = dict(combinations(shown := _shown(sweep, longest)))
    lists_height = 0.9 + 0.2 * len(parts)
    figure = new_figure(8, 3.3 + lists_height)
    above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=[3.3, lists_height]).flat
    panels = above.subplots(1, 2, sharey=True)
    for ax, curve, title in zip(
        panels, ("bfdr_curve", "pbfdr_curve"), ("Bayesian", "Predictive"), strict=True
    ):
        axes(ax, f"{capital(nouns(sweep))} in the list", "Estimated FDR" if ax is panels[0] else "")
        ax.set_title(f"{title} FDR", fontsize=11)
        for number, part in enumerate(parts.values()):
            ax.plot(part["list_length"], part[curve], **series(number, marks=6))
    for ax in panels:
        rate_axes(ax, shown.sizes["list_length"], sweep.attrs["fdr"])

    # The bars double as the legend: each ends in its curve's marker.
    panels = below.subplots(1, 2, sharex=True, sharey=True)
    for ax, variable, title in zip(panels, ("bfdr_calls", "calls"), ("Bayesian", "predictive"), strict=True):
        axes(ax, f"{capital(nouns(sweep))} called at a {title} FDR of {percent(sweep.attrs['fdr'])}", "")
        for number, part in enumerate(parts.values()):
            calls = int(part[variable])
            ax.plot([0, calls], [number] * 2, clip_on=False, **series(number) | {"markevery": [1]})
            end = calls
            if variable == "calls" and "calls_high" in part:
                end = max(calls, int(part["calls_high"]))
                ax.hlines(number, int(part["calls_low"]), end, color=GREY, linewidth=7, zorder=0)
            ax.annotate(f"{calls:,}", (end, number), (7, 0), textcoords="offset points", va="center", size=8)
    if "calls_high" in sweep:
        panels[1].set_xlabel(f"{panels[1].get_xlabel()}\n(grey: Monte Carlo error)")
    most = max(
        1, *(int(sweep[name].max()) for name in ("calls", "calls_high", "bfdr_calls") if name in sweep)
    )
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


def comparison(study: xr.Dataset, *, longest: int | None = None, ax: Axes | None = None) -> Figure:
    """Plot each method's estimated FDR against list length; lower is better.

    Parameters
    ----------
    study
        From `bayesfdr.compare`. For simulated data, the true FDR is added as thin dotted lines.
    longest
        The longest list shown. By default, three times the longest called, and at least 300 genes.
    """
    shown = _shown(study, longest)
    ax = axes(
        ax,
        f"{capital(nouns(study))} in the list",
        "Estimated FDR" + "; true FDR dotted" * ("true_curve" in study),
    )
    for number, method in enumerate(study["scorer"].values):
        part, look = shown.isel(scorer=number), series(number, marks=6)
        name = f"{plain(method, 24)} ({int(part['calls']):,} called)"
        ax.plot(part["list_length"], part["pbfdr_curve"], label=name, **look)
        if "true_curve" in part:
            ax.plot(part["list_length"], part["true_curve"], ":", color=look["color"], linewidth=0.9)
    rate_axes(ax, shown.sizes["list_length"], study.attrs["fdr"])
    return finish(ax, "above", ncols=2)


def calibration(study: xr.Dataset) -> Figure:
    """Plot realised against nominal FDR, within two standard errors, for each share of changed genes.

    Parameters
    ----------
    study
        From `bayesfdr.calibrate`. A method holds its FDR where it stays on or under the diagonal.
    """
    shares = study["changed"].values
    figure = new_figure(0.8 + 3.2 * shares.size, 3.7)
    panels = figure.subplots(1, shares.size, sharex=True, sharey=True, squeeze=False)[0]
    for ax, share in zip(panels, shares, strict=True):
        axes(ax, "Nominal FDR", "Realised FDR" if ax is panels[0] else "")
        ax.set_title(
            f"{percent(share)} of {nouns(study)} changed" if share else f"No {noun(study)} changed",
            fontsize=11,
        )
        ax.axline((0, 0), slope=1, color=GREY, linewidth=1, zorder=0)
        for number, method in enumerate(study["scorer"].values):
            part = study.sel(changed=share).isel(scorer=number)
            ax.errorbar(
                part["fdr"],
                part["realised_fdr"],
                2 * part["realised_fdr_se"],
                label=plain(method),
                capsize=2.5,
                elinewidth=0.8,
                **series(number),
            )
        ax.xaxis.set_major_formatter(percent)
        ax.yaxis.set_major_formatter(percent)
    reach = 1.08 * float(study["fdr"].max())
    panels[0].set(xlim=(0, reach), ylim=(0, max(reach, panels[0].get_ylim()[1])))
    panels[0].locator_params(steps=[1, 2, 5, 10], nbins=5)
    return finish(panels[0], "upper left")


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
        group(raw, "effects")
        estimates = (found := Findings(raw)).estimates
        if found.own:
            raise InputError(
                f"This model's effect, {found.own}, has no raw estimate. Give two arrays instead."
            )
        raw, shrunken, what = estimates["log2fc_raw"], estimates["log2fc"], "log₂ fold change"
    before, after = np.asarray(raw, dtype=float).ravel(), np.asarray(shrunken, dtype=float).ravel()
    if before.size != after.size:
        raise InputError(
            f"There are {before.size} raw values and {after.size} shrunken ones. Give one for each."
        )
    ax = axes(ax, f"Raw {what}", f"Shrunken {what}")
    cloud(ax, before, after, color=BLUE)
    ax.axline((0, 0), slope=1, color=INK, linewidth=1, linestyle="--", label="No shrinkage")
    return finish(ax, "above")


def _shown(study: xr.Dataset, longest: int | None) -> xr.Dataset:
    return study.isel(list_length=slice(longest or max(300, 3 * int(study["calls"].max()))))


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
