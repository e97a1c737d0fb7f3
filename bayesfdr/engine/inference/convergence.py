"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021).

ArviZ has both, but takes longer to import than a usual analysis takes to run.
"""

import numpy as np
from scipy.special import ndtri


def diagnostics(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R-hat and the effective size of each row of (element, chain, draw). If none ever moved, they all fail."""
    moving, half = np.ptp(chains, axis=(1, 2)) > 0, chains.shape[2] // 2
    rhat, ess = np.full(len(chains), 1.0 if moving.any() else np.inf), np.full(len(chains), np.inf)
    if moving.any():
        split = np.concatenate([chains[moving, :, :half], chains[moving, :, -half:]], 1)
        bulk, tails = map(_normal_scores, (split, np.abs(split - np.median(split, (1, 2), keepdims=True))))
        rhat[moving] = np.sqrt(np.maximum(*(np.divide(*_variances(z)) for z in (bulk, tails))))
        ess[moving] = effective_size(bulk)
    return np.nan_to_num(rhat, nan=np.inf, posinf=np.inf), ess


def _normal_scores(chains: np.ndarray) -> np.ndarray:
    scores = []
    for values in chains:
        _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
        ranks = ties.cumsum() - (ties - 1) / 2
        scores.append(ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[place])
    return np.array(scores)


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each element's variance over all chains, and within one."""
    within = chains.var(2, ddof=1).mean(1)
    return within * (1 - 1 / chains.shape[2]) + chains.mean(2).var(1, ddof=1), within


def effective_size(chains: np.ndarray) -> np.ndarray:
    """Autocorrelations are summed in pairs for as long as those are positive, and may only fall (Geyer 1992)."""
    length, count = chains.shape[2], chains[0].size
    spectrum = np.abs(np.fft.rfft(chains - chains.mean(2, keepdims=True), 2 * length)) ** 2
    covariances = np.fft.irfft(spectrum.mean(1))[:, : length // 2 * 2] / length
    whole, within = _variances(chains)
    correlations = 1 - (within[:, None] - covariances) / whole[:, None]
    correlations[:, 0] = 1
    pairs = np.minimum.accumulate(correlations[:, ::2] + correlations[:, 1::2], 1).clip(0)
    return count / np.maximum(2 * pairs.sum(1) - 1, 1 / np.log10(count))
