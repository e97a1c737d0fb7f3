"""Per-sample offsets that undo unequal loading.

They depend on the span of the design's columns alone, so every hypothesis under one design has the same ones.
"""

from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from bayesfdr.adjust.centre import Differences
from bayesfdr.design import Design
from bayesfdr.design.layout import independent, renumbered
from bayesfdr.errors import InputError
from bayesfdr.linear.regression import LeastSquares, present_weights
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.values import evenly, levels
from bayesfdr.linear.variance_prior import fit_prior

FEWEST_GENES = 10
"""With fewer, a change in some genes cannot be told from a difference in loading."""

MOST_GENES = 10_000
"""These leave an error of 2% of a gene's standard error. Ten or more comparisons get a tenth as many each."""

_CLEARER = 0.75  # a ratio of median deviations that 500 genes tell from 1 by four standard errors
_MOST_EDGES = 40  # more come from pairs or subjects, which do not interact


class Offsets(NamedTuple):
    """What to subtract from each sample, and the error that this leaves in every tested effect."""

    shift: np.ndarray  # sums to zero
    error: Callable[[Design], float]  # for any test under the same model: an sd, in typical standard errors


def median_offsets(values: np.ndarray) -> Offsets:
    r"""Each sample's median distance from the genes' means.

    The median of :math:`n` normal values has :math:`\pi / 2n` times the variance of one.
    """
    distances = values - levels(values)[:, None]
    distances[:, np.isnan(distances).all(axis=0)] = 0  # nothing is known of a sample with no value here
    shift = np.nanmedian(distances, axis=0) if len(values) else np.zeros(values.shape[1])
    return Offsets(shift - shift.mean(), lambda _: median_error(len(values)))


def median_error(genes: int) -> float:
    """The error of a median over this many genes, as in `Offsets`. That of one or two is their mean's."""
    return float(np.sqrt((np.pi / 2 if genes > 2 else 1) / max(genes, 1)))


def unchanged_offsets(values: np.ndarray, design: Design) -> Offsets | None:
    """The offsets that level the unchanged genes, or None if too few genes have values enough for the design.

    Among the design's residuals nothing has changed, so that part of the offsets is a precision-weighted mean over the
    genes. The rest is fixed by as many `_comparisons` as the design has terms: each is moved until its
    `Differences.centre` is zero.
    """
    start = median_offsets(values).shift
    values = values - start
    weights = _precisions(values, design)
    ratio = common_ratio(values, design, weights)
    basis = _basis(design, weights, ratio)
    model = LeastSquares(design, present_weights(values, weights), ratio)
    fit, present = model.solve(values)[0], (~np.isnan(values)).sum(axis=1)
    usable = (fit.df == present - 1 - basis.shape[1]) & (fit.rss > 0)
    if usable.sum() < FEWEST_GENES:
        return None
    prior, fitted = fit_prior(fit, trend=len(values) >= 100), model.fitted(values)[usable]
    variance, df = (
        (prior.variance(fit) * design.samples / present.clip(1))[usable],
        prior.total_df(fit)[usable],
    )
    # No gene counts for more than four typical ones, so that a crowd of nearly constant ones cannot rule.
    variance = np.maximum(variance, np.median(variance) / 4)
    shift = start + np.average(np.nan_to_num(values[usable] - fitted), axis=0, weights=1 / variance)

    estimates = fitted @ np.linalg.pinv(basis).T
    comparisons = _comparisons(basis, estimates, _cells(design))
    genes = evenly(np.arange(len(estimates)), MOST_GENES // min(len(comparisons), 10))
    centres = [_differences(d, variance[genes], df[genes]).centre() for d in comparisons @ estimates[genes].T]
    inverse = np.linalg.inv(comparisons)
    shift += basis @ inverse @ [centre.value for centre in centres]

    def error(asked: Design) -> float:
        """Refuses a test that rests on a comparison with two centres."""
        own = _basis(asked, weights, ratio)[:, -asked.hypothesis.size :]  # these span the tested effect
        tested = (np.linalg.pinv(basis) @ own).T @ inverse
        matters = np.abs(tested).max(axis=0) > 1e-6
        for centre, comparison in compress(zip(centres, comparisons, strict=True), matters):
            if centre.rival:
                gap = centre.rival * np.ptp(basis @ comparison)
                raise InputError(
                    f"The genes fall into two crowds whose log2 fold changes lie {gap:.2g} apart, and the data "
                    "cannot say which is the unchanged one. Name spike-ins or housekeeping genes with "
                    "--control-genes; or use --normalize none if the samples are already comparable, or give "
                    "--size-factors for counts."
                )
        influence = tested @ [centre.influence for centre in centres]
        return float(np.sqrt(np.sum(influence**2) / len(tested) / np.median(variance)))

    return Offsets(shift - shift.mean(), error)


def _basis(design: Design, weights: np.ndarray, ratio: float) -> np.ndarray:
    """Centred (sample, coordinate) axes on which a gene's estimates are independent, each with the gene's variance."""
    terms = np.column_stack(
        [design.nuisance, design.hypothesis.columns - design.hypothesis.columns.mean(axis=0)]
    )
    terms = terms / np.linalg.norm(terms, axis=0)
    triangle = np.linalg.qr(LeastSquares(design, weights, ratio).whitened(terms.T).T, mode="r")
    basis = np.linalg.solve(triangle.T, terms.T).T[:, 1:]
    return basis - basis.mean(axis=0)


def _precisions(values: np.ndarray, design: Design) -> np.ndarray:
    """A weight of 1 for each sample, or less as its squared residuals exceed the median sample's."""
    model = LeastSquares(design, present_weights(values), common_ratio(values, design))
    fit, residuals = model.solve(values)
    squares = np.mean(residuals**2 / (fit.rss + np.median(fit.rss) + 1e-300)[:, None], axis=0)
    variance = squares / np.maximum(model.freedom.mean(axis=0), 1e-6) + 1e-12
    return np.clip(np.median(variance) / variance, 1e-3, 1)


def _cells(design: Design) -> np.ndarray:
    """Number the sets of samples that agree in every factor, tested or not, and in every replicated number."""
    labels = [design.cells]
    for column in np.column_stack([design.nuisance, design.hypothesis.columns]).T:
        _, codes, sizes = np.unique(
            (column / np.abs(column).max()).round(9), return_inverse=True, return_counts=True
        )
        if len(sizes) <= 2 or sizes.min() > 1:
            labels.append(codes)
    return renumbered(*labels)


def _comparisons(basis: np.ndarray, estimates: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Independent comparisons that span the design, as unit vectors (comparison, coordinate).

    Unchanged genes show most clearly between samples that differ in one respect. So the comparisons are the slopes
    within cells, and then the edges of a minimum spanning tree that joins each cell to those most like it.
    Where two factors each move most genes but seldom interact, the difference of two edges is clearer than either, and
    goes first.
    """
    size = np.linalg.norm(estimates, axis=1, keepdims=True) + 1e-300
    winsorised = estimates * np.minimum(1, np.quantile(size, 0.9) / size)
    covariance = np.atleast_2d(np.cov(winsorised.T)) + 1e-9 * np.eye(basis.shape[1])
    members = np.eye(cells.max() + 1)[cells]
    means = members.T @ basis / members.sum(axis=0)[:, None]
    _, sizes, within = np.linalg.svd(basis - means[cells], full_matrices=False)
    within = within[sizes > 1e-7]
    variances, axes = np.linalg.eigh(within @ covariance @ within.T)
    slopes = axes.T @ within
    means -= (means @ covariance @ slopes.T / variances) @ slopes  # what the slopes explain is taken out

    points = means @ np.linalg.cholesky(covariance)
    tree = minimum_spanning_tree(np.triu(cdist(points, points) + 1, 1)).tocoo()  # a zero would be no edge
    edges = (means[tree.row] - means[tree.col])[np.argsort(tree.data)]
    edges = edges[np.linalg.norm(edges, axis=1) > 1e-7]
    found = np.concatenate([slopes, _interactions(edges, estimates), edges])
    found = found[independent(found.T)]
    return found / np.linalg.norm(found, axis=1, keepdims=True)


def _interactions(edges: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """The sums and differences of two ``edges`` along which the genes spread far less than along both, least first."""
    if not 1 < len(edges) <= _MOST_EDGES:
        return edges[:0]

    def spread(directions: np.ndarray) -> np.ndarray:
        along = directions @ evenly(estimates, 500).T
        deviation = np.median(np.abs(along - np.median(along, axis=1, keepdims=True)), axis=1)
        return deviation / np.maximum(np.linalg.norm(directions, axis=1), 1e-7)

    first, second = np.tile(np.triu_indices(len(edges), 1), 2)
    both = edges[first] + np.repeat([[1], [-1]], len(first) // 2, axis=0) * edges[second]
    own, alone = spread(both), spread(edges)
    clearer = (own < _CLEARER * np.minimum(alone[first], alone[second])) & (
        np.linalg.norm(both, axis=1) > 1e-7
    )
    return both[clearer][np.argsort(own[clearer])]


def _differences(value: np.ndarray, variance: np.ndarray, df: np.ndarray) -> Differences:
    """Pairs that the design does not name widen the errors but not the differences, so the errors are cut to fit."""
    spread = np.median(np.abs(value - np.median(value)) / np.sqrt(variance)) / ndtri(0.75)
    return Differences(value, np.sqrt(variance) * np.clip(spread, 0.01, 1), np.minimum(df, 200))
