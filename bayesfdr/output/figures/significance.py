"""Charts that show where a list's error rate comes from."""

import numpy as np
import xarray as xr

from bayesfdr.output.figures.parts import BLUE, INK, RED, SKY, Chart, Layer, Look, Rule
from bayesfdr.output.text.words import capital, nouns, score_name
from bayesfdr.output.tree import group

NULL_SHOWN = 500_000  # null scores that a histogram reads


def fdr_curve(result: xr.DataTree, longest: int | None = None) -> Chart:
    """The predictive and the Bayesian FDR against the length of the list."""
    significance = group(result, "significance")
    calls, fdr = int(significance["called"].sum()), significance.attrs["fdr"]
    shown = significance.isel(list_length=slice(longest or max(200, 3 * calls)))
    length, curve = shown["list_length"].values, shown["pbfdr_curve"].values
    layers = [Layer("line", length, curve, Look(BLUE, "Predictive"))]
    if "bfdr_curve" in shown:
        layers.append(Layer("line", length, shown["bfdr_curve"].values, Look(RED, "Bayesian", dashed=True)))
    if 0 < calls <= length.size:
        layers.append(
            Layer("points", length[[calls - 1]], curve[[calls - 1]], Look(INK, f"{calls:,} called"))
        )
    return Chart(
        f"{capital(nouns(group(result, 'experiment')))} in the list",
        "Estimated FDR",
        layers,
        xlim=(0, length.size),
        ylim=(0, 1.05 * max(fdr, *(layer.y.max() for layer in layers))),
        rules=[Rule("y", fdr)],
        yscale="percent",
    )


def scores(result: xr.DataTree) -> Chart:
    """The observed scores over those expected if nothing had changed, with the cut of the list."""
    scored, called = group(result, "scores"), group(result, "significance")["called"].values
    observed = scored["observed"].values
    null, weights = _null_scores(scored)
    finite = observed[np.isfinite(observed)]
    # A few genes score in the hundreds. They share the last bin, so that the cut stays visible.
    low, high = np.quantile(finite, [0.001, 0.995])
    cut = observed[called].min() if called.any() else low
    high = min(high, low + 3 * max(np.quantile(null, 0.9995) - low, 1))
    high = max(high, min(finite.max(), cut + (cut - low) / 4), low + 1e-6)
    seen, edges = np.histogram(observed[~np.isnan(observed)].clip(low, high), 50, (low, high))
    expected = np.histogram(null.clip(low, high), 50, (low, high), weights=weights)[0]
    expected *= seen.sum() / expected.sum()
    return Chart(
        f"{score_name(scored)}, clipped",
        capital(nouns(group(result, "experiment"))),
        [
            Layer("bars", edges, seen, Look(SKY, "Observed")),
            Layer("steps", edges, expected, Look(INK, "If nothing changed")),
        ],
        xlim=(low, high),
        ylim=(0.3, 1.5 * max(seen.max(), expected.max())),
        rules=[Rule("x", cut, Look(RED, "Cut", dashed=True))] if called.any() else [],
        yscale="log",
    )


def p_values(result: xr.DataTree) -> Chart:
    """The histogram of p-values, with the level that the FDR allows for the unchanged genes."""
    significance = group(result, "significance")
    p = significance["p_value"].values
    density, edges = np.histogram(p[~np.isnan(p)], 20 if p.size < 10_000 else 40, (0, 1), density=True)
    return Chart(
        "p-value",
        "Density",
        [Layer("bars", edges, density, Look(SKY, "Observed"))],
        xlim=(0, 1),
        ylim=(0, 1.05 * density.max()),
        rules=[Rule("y", significance.attrs["pi0"], Look(INK, "Allowed for as unchanged", dashed=True))],
    )


def _null_scores(scored: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Some genes' null scores in every resample, and their weights."""
    null = scored["null"]
    null = null.isel(null_gene=slice(None, None, max(1, null.size // NULL_SHOWN)))
    weights = null["weight"].broadcast_like(null) if "weight" in null.coords else xr.ones_like(null)
    known = ~np.isnan(null.values)
    return null.values[known], weights.transpose(*null.dims).values[known].astype(float)
