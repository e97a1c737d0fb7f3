r"""What the relation of the genes' variances to their means says about the scale of a matrix.

If each read adds :math:`c` to a gene's value, its variance is :math:`c \mu + \phi \mu^2`, and the first term
rules in weak genes. Counts have c = 1, FPKM and TPM far less, and sums of base coverage the read length.
Logs have a variance that does not grow with the mean. No label is used: real changes add variance to few genes.
"""

import numpy as np

_FEWEST = 200  # genes, below which the evidence is too thin to refuse a matrix
_MOST = 10_000


def is_flat(matrix: np.ndarray) -> bool:
    """Tell whether the sd clearly grows more slowly than the root of the mean, as no unlogged signal's does."""
    mean, variance = _moments(_sample(matrix))
    strong = (mean > 1) & (variance > 0)  # log(1 + x) is nearly linear below that
    if strong.sum() < _FEWEST // 4 or np.ptp(mean[strong]) < 1:
        return False
    (slope, _), covariance = np.polyfit(np.log(mean[strong]), np.log(variance[strong]) / 2, 1, cov=True)
    return bool(slope + 3 * np.sqrt(covariance[0, 0]) < 0.35)


def below_poisson(matrix: np.ndarray) -> float | None:
    """The weak genes' variance over their mean, if it is too low for counts."""
    mean, variance = _moments(_sample(matrix))
    if len(mean) < _FEWEST:
        return None
    # A pseudocount, or a filter on every sample, raises the mean of true counts and not their variance.
    mean = mean - np.nanmin(matrix)
    # Reads shared among genes are fractions, so the weakest genes are held to a laxer bound.
    for least, bound in ((0.02, 0.12), (1, 0.4)):
        weak = _weakest(mean, least)
        if weak.size and (ratio := float(np.median(variance[weak] / mean[weak]))) < bound:
            return ratio
    return None


def far_above_poisson(matrix: np.ndarray) -> float | None:
    """What one read adds to a value, if that is as much as a read has bases."""
    some = _sample(matrix)
    if len(seen := some[(some > 0).all(axis=1)]) < _FEWEST // 4:
        return None
    mean, variance = _moments(some / np.median(seen / seen.mean(axis=1, keepdims=True), axis=0))
    if not (weak := _weakest(mean, 1)).size:
        return None
    strong = mean >= np.quantile(mean[mean >= 1], 0.75)
    if np.median(mean[strong]) < 30 * np.median(mean[weak]):
        return None  # a table of the top genes has no weak ones to judge by
    # The quieter genes show the floor of the noise. Others may be switched on in some samples only.
    cv2, floor = (np.quantile(variance[genes] / mean[genes] ** 2, 0.25) for genes in (weak, strong))
    step = variance[weak] / mean[weak] - floor * mean[weak]
    return float(np.median(step)) if cv2 > 2 * floor and np.quantile(step, 0.25) > 20 else None


def _sample(matrix: np.ndarray) -> np.ndarray:
    """Evenly spaced genes, of those that have four values or more."""
    some = matrix[:: 1 + len(matrix) // _MOST]
    return some[(~np.isnan(some)).sum(axis=1) >= 4]


def _moments(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean, and its variance scaled so that the median over genes is right."""
    freedom = (~np.isnan(some)).sum(axis=1) - 1
    mean = np.nansum(some, axis=1) / (freedom + 1)
    median_chi2 = freedom * (1 - 2 / (9 * freedom)) ** 3  # Wilson and Hilferty
    return mean, np.nansum((some - mean[:, None]) ** 2, axis=1) / median_chi2


def _weakest(mean: np.ndarray, least: float) -> np.ndarray:
    """The weakest twentieth, and at least 100, of the genes with this mean or more; none if those are few."""
    genes = np.flatnonzero(mean >= least)
    if genes.size < _FEWEST:
        return genes[:0]
    return genes[np.argsort(mean[genes])[: max(_FEWEST // 2, genes.size // 20)]]
