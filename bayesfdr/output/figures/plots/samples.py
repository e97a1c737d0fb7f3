"""Plots of the samples. Each takes a result or an experiment."""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesfdr.output.figures import samples as charts
from bayesfdr.output.figures.plots.draw import draw
from bayesfdr.output.figures.plots.style import SIZE, new_figure
from bayesfdr.output.tree import experiment_of

NAMES_IN_A_FIGURE = 40  # of the usual size


def pca(source: xr.DataTree | xr.Dataset, *, color: str | None = None, ax: Axes | None = None) -> Figure:
    """Plot the samples on two principal components, each with its name.

    The 2000 most variable genes are used, and only those without missing cells if there are at least 50.
    Otherwise a missing cell counts as its gene's mean.

    Parameters
    ----------
    source
        A result or an experiment. A new figure grows with the number of samples, to hold their names.
    color
        The column of the sample sheet that colours the points. By default, the design does.
    """
    data = experiment_of(source)
    chart = charts.pca(data, color)
    growth = min(max(data.sizes["sample"] / NAMES_IN_A_FIGURE, 1) ** 0.5, 4)
    return draw(chart, ax or new_figure(SIZE[0] * growth, SIZE[1] * growth).add_subplot())


def noise(source: xr.DataTree | xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Plot each sample's noise level, where 1 is typical, and name the noisy ones."""
    return draw(charts.noise(experiment_of(source)), ax)


def missingness(source: xr.DataTree | xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Plot the share of missing values against the genes' levels, with any curve learned for each sample."""
    return draw(charts.missingness(experiment_of(source)), ax)
