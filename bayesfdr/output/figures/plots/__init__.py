"""Plots of results and studies. Each returns its matplotlib figure; pass ``ax=`` to draw into your own."""

from bayesfdr.output.figures.plots.fit import predictive
from bayesfdr.output.figures.plots.gene_sets import enrichment
from bayesfdr.output.figures.plots.genes import earlier, gene, heatmap, ma, volcano
from bayesfdr.output.figures.plots.samples import missingness, noise, pca
from bayesfdr.output.figures.plots.significance import fdr_curve, p_values, scores
from bayesfdr.output.figures.plots.studies import calibration, comparison, priors, sensitivity, shrinkage

__all__ = [
    "calibration",
    "comparison",
    "earlier",
    "enrichment",
    "fdr_curve",
    "gene",
    "heatmap",
    "ma",
    "missingness",
    "noise",
    "p_values",
    "pca",
    "predictive",
    "priors",
    "scores",
    "sensitivity",
    "shrinkage",
    "volcano",
]
