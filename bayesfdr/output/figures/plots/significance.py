"""Plots that show where a gene list's error rate comes from."""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesfdr.output.figures import significance as charts
from bayesfdr.output.figures.plots.draw import draw


def fdr_curve(result: xr.DataTree, *, longest: int | None = None, ax: Axes | None = None) -> Figure:
    """Plot the predictive and the Bayesian FDR against the length of the list.

    Parameters
    ----------
    result
        From `analyze`.
    longest
        The longest list shown. By default, three times the list called, and at least 200 genes.
    """
    return draw(charts.fdr_curve(result, longest), ax)


def scores(result: xr.DataTree, *, ax: Axes | None = None) -> Figure:
    """Plot the observed scores over those expected if no gene had changed, with the cut of the list."""
    return draw(charts.scores(result), ax)


def p_values(result: xr.DataTree, *, ax: Axes | None = None) -> Figure:
    """Plot the histogram of p-values, with the level that the unchanged genes account for."""
    return draw(charts.p_values(result), ax)
