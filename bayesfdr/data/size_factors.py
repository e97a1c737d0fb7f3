"""Size factors: how deeply each sample of counts was sequenced. All have geometric mean 1."""

import numpy as np
import pandas as pd

from bayesfdr.data.notes import Notes
from bayesfdr.errors import InputError

METHODS = ("auto", "unchanged", "tmm", "median_of_ratios", "total", "none")
FEWEST_GENES = 10
"""With fewer, a change in some genes cannot be told from a difference in loading."""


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


def estimate(
    counts: np.ndarray, treated: np.ndarray, nuisance: np.ndarray, method: str, notes: Notes
) -> tuple[np.ndarray, str]:
    """Give the size factors of a (gene, sample) matrix, and the name of the method that was applied."""
    if method not in METHODS:
        raise InputError(f"--normalize {method!r} does not apply to counts. Use one of {', '.join(METHODS)}.")
    if method == "none":
        return np.ones(counts.shape[1]), method
    if (gaps := np.isnan(counts).any(axis=1)).any():
        counts = counts[~gaps]
    if not counts.any(axis=0).all():
        raise InputError(
            "Too few genes have a count in every sample to estimate size factors. If an empty cell means "
            "zero, write 0; otherwise give your own with --size-factors."
        )
    method = applied = "auto" if method == "unchanged" else method
    if method in ("auto", "median_of_ratios"):
        applied = "median_of_ratios"
        if (counts > 0).all(axis=1).sum() < (min(50, len(counts) / 2) if method == "auto" else 1):
            notes.append("Too few genes are free of zeros for the median of ratios, so TMM was used.")
            applied = "tmm"
    estimators = {"tmm": tmm, "median_of_ratios": median_of_ratios, "total": lambda k: centred(k.sum(axis=0))}
    factors = estimators[applied](counts)
    if method == "auto":
        factors, applied = _refined(counts, factors, treated, nuisance) or (factors, applied)
    notes.append(
        f"Size factors by the method {applied!r} run from {factors.min():.2f} to {factors.max():.2f}."
    )
    return factors, applied


def _refined(
    counts: np.ndarray, factors: np.ndarray, treated: np.ndarray, nuisance: np.ndarray
) -> tuple[np.ndarray, str] | None:
    """Level the unchanged genes: a median or a trimmed mean is dragged along when many genes go one way."""
    from bayesfdr.data import normalize

    # The log of a small count is biased by an amount that depends on depth, so even the shallowest sample
    # must expect 10 reads. The mean over all samples sees no labels.
    level = (counts / factors).mean(axis=1)
    well = counts[(level >= 10 / np.quantile(factors, 0.1, method="lower")) & (counts > 0).all(axis=1)]
    if len(well) < 50:
        return None
    offsets = normalize.offsets(np.log2((well + 0.5) / factors), treated.astype(np.int64), "auto", nuisance)
    return centred(factors * 2**offsets), normalize.METHODS[0]
