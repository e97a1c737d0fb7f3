"""Size factors: how deeply each sample of counts was sequenced. All have geometric mean 1."""

import numpy as np
import pandas as pd


def centred(factors: np.ndarray) -> np.ndarray:
    """Scale to a geometric mean of 1."""
    return factors / np.exp(np.log(factors).mean())


def median_of_ratios(counts: np.ndarray) -> np.ndarray:
    """DESeq2's size factors: each sample's median ratio to the geometric mean, over genes with no zero."""
    logs = np.log(counts[(counts > 0).all(axis=1)])
    return centred(np.exp(np.median(logs - logs.mean(axis=1, keepdims=True), axis=0)))


def tmm(counts: np.ndarray) -> np.ndarray:
    """edgeR's effective library sizes, by the trimmed mean of M-values (Robinson & Oshlack 2010)."""
    counts = counts[counts.any(axis=1)]
    totals = counts.sum(axis=0)
    quartile = np.quantile(counts, 0.75, axis=0) / totals
    if np.median(quartile) < 1e-20:
        reference = np.sqrt(counts).sum(axis=0).argmax()
    else:
        reference = np.abs(quartile - quartile.mean()).argmin()
    return centred(totals * [_trimmed_ratio(sample, counts[:, reference]) for sample in counts.T])


def _trimmed_ratio(sample: np.ndarray, reference: np.ndarray) -> float:
    total, reference_total = sample.sum(), reference.sum()
    both = (sample > 0) & (reference > 0)
    sample, reference = sample[both], reference[both]
    ratio = np.log2((sample / total) / (reference / reference_total))
    if not ratio.size or np.abs(ratio).max() < 1e-6:
        return 1.0
    level = (np.log2(sample / total) + np.log2(reference / reference_total)) / 2
    keep = _middle(ratio, 0.3) & _middle(level, 0.05)
    variance = 1 / sample - 1 / total + 1 / reference - 1 / reference_total
    return 2 ** np.average(ratio[keep], weights=1 / variance[keep]) if keep.any() else 1.0


def _middle(values: np.ndarray, trim: float) -> np.ndarray:
    rank = pd.Series(values).rank().to_numpy()
    cut = np.floor(values.size * trim)
    return (rank >= cut + 1) & (rank <= values.size - cut)


def usual(counts: np.ndarray) -> str:
    """The median of ratios, unless fewer than 50 genes, and under half of all, are free of zeros."""
    return "median_of_ratios" if (counts > 0).all(axis=1).sum() >= min(50, len(counts) / 2) else "tmm"


ESTIMATORS = {"tmm": tmm, "median_of_ratios": median_of_ratios, "total": lambda k: centred(k.sum(axis=0))}
