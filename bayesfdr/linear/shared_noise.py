"""Noise that many genes share, and that follows the hypothesis by chance."""

import numpy as np
from scipy.special import stdtrit


def inflation(t: np.ndarray, residuals: np.ndarray, df: float, total_df: float) -> float:
    """How much of the spread of the genes' t may be such noise. The sign of it is that the residuals predict them."""
    seen = np.median(np.abs(t)) / stdtrit(total_df, 0.75)
    t = t.clip(-4 * seen, 4 * seen)
    by_chance = np.sum(t**2, axis=1) @ np.vecdot(residuals, residuals) * (1 + 2 * np.sqrt(2 / df))
    predicted = (np.sum((t.T @ residuals) ** 2) - by_chance) / (len(t) ** 2 * t.shape[1])
    return float(1 + max(0, min(16 * predicted / df**1.5, 2 * (seen**2 - 1)))) if seen**2 < 6 else 1.0
