"""Set the data's noise beside that of data simulated from the model."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from scipy.special import ndtri

from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.linear.regression import LeastSquares, present_weights
from bayesfdr.linear.values import evenly, levels, log_counts
from bayesfdr.output.figures.plots.style import BLUE, INK, axes, new_figure, plain
from bayesfdr.output.tree import group

_MOST_GENES, _MOST_DRAWS = 4000, 100
_TAILS = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.25])
_QUANTILES = np.r_[_TAILS, 0.5, 1 - _TAILS[::-1]]
_BINS = 8


def predictive(checked: xr.DataTree) -> Figure:
    """Plot the residuals of the data against those of simulated data. Points outside the bands are misfit.

    The panels show the shape of the noise (outliers and skew), how its size varies between genes and with their
    level, and how it varies between samples. Residuals are by least squares under the design, on the log2 scale.

    Parameters
    ----------
    checked
        From `bayesfdr.posterior_predictive`, or else from `bayesfdr.prior_predictive`.
    """
    kinds = [k for k in ("posterior", "prior") if f"{k}_predictive" in getattr(checked, "children", ())]
    if not kinds:
        raise InputError("Expected the result of bf.posterior_predictive or bf.prior_predictive.")
    observed, design = group(checked, "observed_data"), group(checked, "constant_data")
    name = next((name for name, v in observed.items() if set(v.dims) == {"gene", "sample_id"}), None)
    if name is None:
        raise InputError(
            "The model observes no variable with the dims (gene, sample), so it has no residuals."
        )
    genes = evenly(np.arange(observed.sizes["gene"]), _MOST_GENES)
    simulated = group(checked, f"{kinds[0]}_predictive")[name].isel(
        chain=0, draw=slice(_MOST_DRAWS), gene=genes
    )
    values = np.concatenate(
        [
            observed[name].isel(gene=genes).transpose("gene", "sample_id").values[None],
            simulated.transpose("draw", "gene", "sample_id").values,
        ]
    )
    if "size_factor" in design and not np.any(values % 1 > 0):
        values = log_counts(values, design["size_factor"].isel(gene=genes, missing_dims="ignore").values)
    elif observed.attrs.get("scale") == "linear":
        values = np.log2(values)

    level = levels(values[0])
    bins = np.array_split(np.argsort(level), int(np.clip(len(level) // 40, 1, _BINS)))
    model = LeastSquares(Design.of(design), present_weights(values[0]))
    shape, spread, by_sample = map(np.array, zip(*(_statistics(model, v, bins) for v in values), strict=True))

    figure = new_figure(10, 3.5)
    first, second, third = figure.subplots(1, 3)
    normal = ndtri(_QUANTILES)
    _compare(
        axes(first, "Normal quantile", "Residual, less the simulated"),
        normal,
        shape - np.median(shape[1:], 0),
    )
    axes(second, "Mean log2 value", "Sd: 10%, 50%, 90% of genes").set_yscale("log")
    second.yaxis.set_major_formatter("{x:g}")
    second.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    second.minorticks_off()
    for quantile in range(spread.shape[-1]):
        _compare(second, np.array([level[b].mean() for b in bins]), spread[..., quantile])
    _compare(axes(third, "", "Rms residual, in gene sds"), np.arange(by_sample.shape[1]), by_sample)
    named = evenly(np.arange(by_sample.shape[1]), 16)
    third.set_xticks(named, [plain(s, 14) for s in observed["sample_id"].values[named]], rotation=90)
    for ax, title in zip(
        figure.axes, ("Shape of the noise", "Noise by level", "Noise by sample"), strict=True
    ):
        ax.set_title(title, fontsize=11)
    labels = f"95% of {kinds[0]} simulations", "Data"
    figure.legend(
        [first.collections[0], first.lines[0]], labels, loc="outside upper center", ncols=2, frameon=False
    )
    return figure


def _statistics(model: LeastSquares, values: np.ndarray, bins: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The quantiles of the standardised residuals, those of the genes' sds in each bin, and each sample's rms."""
    fit, residuals = model.solve(values)
    sd = np.sqrt(fit.variance)
    standard = np.where(np.isnan(values), np.nan, residuals / np.where(sd > 0, sd, np.nan)[:, None])
    spread = [np.nanquantile(sd[genes], (0.1, 0.5, 0.9)) for genes in bins]
    squares = np.nansum(standard**2, 0) / np.maximum(np.isfinite(standard).sum(0), 1)
    return np.nanquantile(standard, _QUANTILES), np.array(spread), np.sqrt(squares)


def _compare(ax: Axes, x: np.ndarray, values: np.ndarray) -> None:
    """The first row as points, over the range of the others."""
    ax.vlines(x, *np.quantile(values[1:], (0.025, 0.975), 0), color=BLUE, alpha=0.4, linewidth=6)
    ax.plot(x, values[0], "o", color=INK, markersize=3.5)
