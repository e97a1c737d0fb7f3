"""Plots that show where a gene list's error rate comes from."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesfdr.output.levels import group
from bayesfdr.output.plots.style import BLUE, INK, RED, SKY, axes, finish, rate_axes

NULL_SHOWN = 2_000_000  # null scores that a histogram reads


def fdr_curve(result: xr.DataTree, *, longest: int | None = None, ax: Axes | None = None) -> Figure:
    """Plot the predictive and the Bayesian FDR against the length of the list.

    Parameters
    ----------
    result
        From `analyze`.
    longest
        The longest list shown. By default, three times the list called, and at least 200 genes.
    """
    significance = group(result, "significance")
    calls, fdr = int(significance["called"].sum()), significance.attrs["fdr"]
    shown = significance.isel(list_length=slice(longest or max(200, 3 * calls)))
    ax = axes(ax, "Genes in the list", "Estimated FDR")
    ax.plot(shown["list_length"], shown["pbfdr_curve"], color=BLUE, label="Predictive")
    if "bfdr_curve" in shown:
        ax.plot(shown["list_length"], shown["bfdr_curve"], "--", color=RED, label="Bayesian")
    if 0 < calls <= shown.sizes["list_length"]:
        ax.plot(calls, shown["pbfdr_curve"][calls - 1], "o", color=INK, label=f"{calls:,} called")
    rate_axes(ax, shown.sizes["list_length"], fdr)
    return finish(ax, "above")


def scores(result: xr.DataTree, *, ax: Axes | None = None) -> Figure:
    """Plot the observed scores over those expected if no gene had changed, with the cut of the list."""
    scored, called = group(result, "scores"), group(result, "significance")["called"].values
    observed = scored["observed"].values
    null = scored["null"].transpose("resample", "null_gene").values
    null = null[:, :: max(1, null.size // NULL_SHOWN)].ravel()
    null = null[~np.isnan(null)]
    finite = observed[np.isfinite(observed)]
    # A few genes score in the hundreds. They share the last bin, so that the cut stays visible.
    low, high = np.quantile(finite, [0.001, 0.995])
    cut = observed[called].min() if called.any() else low
    high = min(high, low + 3 * max(np.quantile(null, 0.9995) - low, 1))
    high = max(high, min(finite.max(), cut + (cut - low) / 4), low + 1e-6)
    seen, edges = np.histogram(observed[~np.isnan(observed)].clip(low, high), 50, (low, high))
    expected = np.histogram(null.clip(low, high), 50, (low, high))[0] * seen.sum() / null.size

    name = "Log-odds of change" if "prob_de" in scored else "Score"
    ax = axes(ax, f"{name} (end bins hold all beyond)", "Genes")
    ax.stairs(seen, edges, fill=True, color=SKY, label="Observed")
    ax.stairs(expected, edges, color=INK, linewidth=1.3, label="Null data")
    if called.any():
        ax.axvline(cut, color=RED, linestyle="--", linewidth=1.2, label="Cut")
    ax.set(yscale="log", ylim=(0.3, 1.5 * max(seen.max(), expected.max())))
    ax.yaxis.set_major_formatter(lambda value, _: f"{value:,.0f}")
    ax.minorticks_off()
    return finish(ax, "above")


def p_values(result: xr.DataTree, *, ax: Axes | None = None) -> Figure:
    """Plot the histogram of p-values, with the level that the unchanged genes account for."""
    significance = group(result, "significance")
    p, pi0 = significance["p_value"].values, significance.attrs["pi0"]
    density, edges = np.histogram(p[~np.isnan(p)], 20 if p.size < 10_000 else 40, (0, 1), density=True)
    ax = axes(ax, "p-value", "Density")
    ax.stairs(density, edges, fill=True, color=SKY, label="Observed")
    ax.axhline(pi0, color=INK, linestyle="--", linewidth=1.2, label=f"Share unchanged, π₀ = {pi0:.2f}")
    ax.set_xlim(0, 1)
    return finish(ax, "above")
