"""The four figures of Cao & Zhang (2010), with a panel for each prior on the effects."""

from collections.abc import Iterator

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesfdr.output.figures.plots.studies import priors
from bayesfdr.output.figures.plots.style import BLUE, GREEN, RED, axes, new_figure, rate_axes

SLABS = {"10": "Effect sd fixed at 10", "learned": "Effect sd learned"}
CURVES = {"true_curve": ("True FDR", "-"), "pbfdr_curve": ("PBFDR", "--"), "bfdr_curve": ("BFDR", ":")}


def figures(study: xr.DataTree) -> Iterator[Figure]:
    """Draw Figures 1 to 4 from the result of `bayesfdr.studies.reproduce.reproduce`."""
    figure = new_figure(8.4, 4.2)
    for ax, (slab, title) in zip(figure.subplots(1, 2), SLABS.items(), strict=True):
        priors(study["first"].to_dataset().sel(slab_sd=slab), ax=ax)
        ax.set(xlabel="P(changed) under Prior 1", ylabel="P(changed) under Prior 2")
        ax.set_title(f"{title}\n{ax.get_title('left')}", fontsize=10, loc="left")
    yield figure
    yield _curves(study["simulation1"].to_dataset(), 200)
    yield _curves(study["simulation2"].to_dataset(), 500)
    yield _curves(study["example"].to_dataset(), 500)


def _curves(curves: xr.Dataset, longest: int) -> Figure:
    figure = new_figure(8.4, 4.2)
    panels: list[Axes] = list(figure.subplots(1, 2, sharey=True))
    shown = curves.isel(list_length=slice(longest))
    for ax, (slab, title) in zip(panels, SLABS.items(), strict=True):
        axes(ax, "Genes in the list", "FDR" if ax is panels[0] else "")
        ax.set_title(title, fontsize=10, loc="left")
        for variable, (name, dashes) in CURVES.items():
            for prior, colour, marker in ((1, BLUE, "o"), (2, RED, "^")) if variable in shown else ():
                ax.plot(
                    shown["list_length"],
                    shown[variable].sel(prior=prior, slab_sd=slab),
                    linestyle=dashes,
                    color=colour,
                    linewidth=1.4,
                    marker=marker,
                    markersize=4,
                    markevery=(0.1 * prior, 0.2),
                    label=f"{name}, Prior {prior}",
                )
        if "sam_curve" in shown:
            ax.plot(shown["list_length"], shown["sam_curve"], color=GREEN, linewidth=1.4, label="SAM")
    for ax in panels:
        rate_axes(ax, longest)
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=3,
        frameon=False,
        fontsize=9,
        handlelength=3.5,
    )
    return figure
