"""Plots of effects, of one gene and of the samples."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesfdr.errors import InputError
from bayesfdr.linear.values import log2_values
from bayesfdr.output.levels import fold_changes, group, group_levels
from bayesfdr.output.plots.style import BLUE, GREY, INK, RED, SKY, axes, cloud, finish, new_figure, plain

PCA_GENES = 2000
NAMED_SAMPLES = 24


def volcano(result: xr.DataTree, *, ax: Axes | None = None) -> Figure:
    """Plot each gene's evidence of change against the difference of its group means."""
    data, scores = group(result, "experiment"), group(result, "scores")
    control, treatment = group_levels(data)
    ax = axes(ax, f"Raw {_contrast(data)}", "Log-odds of change" if "prob_de" in scores else "Score")
    return _by_call(ax, result, treatment - control, scores["observed"].values)


def ma(result: xr.DataTree, *, ax: Axes | None = None) -> Figure:
    """Plot the difference of each gene's group means against its level; the bulk should lie about zero."""
    data = group(result, "experiment")
    control, treatment = group_levels(data)
    ax = axes(ax, "Mean log₂ level", f"Raw {_contrast(data)}")
    ax.axhline(0, color=INK, linewidth=0.7, zorder=3)
    return _by_call(ax, result, (treatment + control) / 2, treatment - control)


def pca(source: xr.DataTree | xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Plot the samples of a result or an experiment on two principal components.

    The 2000 most variable genes are used, and only those without missing cells if there are at least 50.
    Otherwise a missing cell counts as its gene's mean.
    """
    data = source if isinstance(source, xr.Dataset) else group(source, "experiment")
    values = log2_values(data)
    complete = ~np.isnan(values).any(axis=1)
    values = values[complete] if complete.sum() >= 50 else values
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True), copy=False)
    centred = centred[np.argsort(np.vecdot(centred, centred))[-PCA_GENES:]]
    variances, vectors = np.linalg.eigh(centred.T @ centred)
    top = variances[:-3:-1].clip(0)
    points = vectors[:, :-3:-1] * np.sqrt(top)
    treated = data["treated"].values == 1
    points *= np.where(points[treated].sum(axis=0) < 0, -1, 1)

    ax = axes(ax, *(f"PC{i + 1} ({share:.0%} of variance)" for i, share in enumerate(top / variances.sum())))
    for name, side, colour, marker in (("control", ~treated, BLUE, "o"), ("treatment", treated, RED, "^")):
        ax.plot(
            *points[side].T,
            marker,
            color=colour,
            markeredgecolor="white",
            markersize=8,
            label=plain(data.attrs[name]),
        )
    ax.margins(0.12)
    if len(points) <= NAMED_SAMPLES:
        _name_points(ax, points, [plain(name, 16) for name in data["sample"].values])
    return finish(ax, "above")


def gene(result: xr.DataTree, gene: str | int, draws: xr.DataTree | None = None) -> Figure:
    """Plot one gene's data beside the posterior of its effect.

    Parameters
    ----------
    result
        From `analyze`.
    gene
        Its id, or its position among the tested genes.
    draws
        From `recover`, to add the posterior's shape to its mean and 95% interval.
    """
    data = group(result, "experiment")
    at = _position(data["gene"].values, gene)
    one, name = data.isel(gene=[at]), data["gene"].values[at]
    figure = new_figure(7.2 if "effects" in result else 4, 3.4)
    panels = figure.subplots(1, 1 + ("effects" in result), squeeze=False)[0]

    ax = axes(panels[0], "", "log₂ normalised count" if data.attrs["values"] == "counts" else "log₂ level")
    values, levels = log2_values(one)[0], group_levels(one)
    for side, (colour, marker) in enumerate(((BLUE, "o"), (RED, "^"))):
        y = values[data["treated"].values == side]
        ax.plot(side + np.linspace(-0.15, 0.15, y.size), y, marker, color=colour)
        ax.hlines(levels[side], side - 0.25, side + 0.25, color=INK, linewidth=1.2)
    ax.set_xticks([0, 1], [plain(data.attrs[role], 18) for role in ("control", "treatment")])
    ax.set_xlim(-0.6, 1.6)

    if "effects" in result:
        effect = group(result, "effects").isel(gene=at)
        ax = axes(panels[1], _contrast(data), "")
        if draws is not None:
            posterior = group(draws, "posterior")["effect"]
            sample = posterior.isel(gene=_position(posterior["gene"].values, str(name))).values.ravel()
            ax.hist(sample, 40, weights=np.full(sample.size, 1 / sample.size), color=SKY)
            ax.set_ylabel("Share of draws")
        else:
            ax.set_yticks([])
            ax.spines["left"].set_visible(False)
        height, frame = 0.5 if draws is None else 0.06, ax.get_xaxis_transform()
        ax.plot([effect["log2fc_low"], effect["log2fc_high"]], [height] * 2, color=INK, transform=frame)
        ax.plot(effect["log2fc"], height, "o", color=INK, transform=frame, label="Posterior mean, 95%")
        ax.plot(levels[1] - levels[0], height, "x", color=RED, transform=frame, label="Raw")
        ax.axvline(0, color=GREY, linewidth=1, zorder=0)
        finish(ax, "above")
    q = float(group(result, "significance")["q_value"][at])
    figure.suptitle(f"{plain(name, 50)}  (q = {q:.2g})", fontsize=11)
    return figure


def _position(ids: np.ndarray, gene: str | int) -> int:
    if not isinstance(gene, str):
        if not 0 <= gene < ids.size:
            raise InputError(f"Position {gene} is outside the {ids.size} tested genes. Give an id as text.")
        return gene
    found = np.flatnonzero(ids == gene).tolist()
    if not found:
        raise InputError(f"Gene {gene!r} is not among those tested or recovered. See its status in bf.table.")
    if len(found) > 1:
        raise InputError(f"Gene {gene!r} is in {len(found)} rows. Give one of the positions {found[:10]}.")
    return found[0]


def _contrast(data: xr.Dataset) -> str:
    return f"log₂({plain(data.attrs['treatment'], 14)} / {plain(data.attrs['control'], 14)})"


def _by_call(ax: Axes, result: xr.DataTree, x: np.ndarray, y: np.ndarray) -> Figure:
    called, up = group(result, "significance")["called"].values, fold_changes(result) > 0
    for name, chosen, colour, marker in (
        ("Not called", ~called, GREY, "o"),
        ("Down", called & ~up, BLUE, "v"),
        ("Up", called & up, RED, "^"),
    ):
        size = {} if marker == "o" else {"markersize": 4.5 if called.sum() < 2000 else 2.8, "alpha": 0.9}
        cloud(
            ax, x[chosen], y[chosen], color=colour, marker=marker, label=f"{name} ({chosen.sum():,})", **size
        )
    return finish(ax, "above", markerscale=1.8)


def _name_points(ax: Axes, points: np.ndarray, names: list[str]) -> None:
    """Write names over or under their points, the outermost first, leaving out any that would collide."""
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-12)
    taken = [(x, y, 0.015) for x, y in unit]
    for i in np.argsort(-np.abs(unit - np.median(unit, axis=0)).sum(axis=1)):
        half = 0.0095 * len(names[i])
        for side in (1, -1):
            x, y = unit[i, 0], unit[i, 1] + 0.06 * side
            if all(abs(x - u) > half + width or abs(y - v) > 0.048 for u, v, width in taken):
                taken.append((x, y, half))
                place = {
                    "xytext": (0, 9 * side),
                    "textcoords": "offset points",
                    "ha": "center",
                    "va": "center",
                }
                ax.annotate(names[i], tuple(points[i]), fontsize=7, color="#555555", **place)  # type: ignore[arg-type]
                break
