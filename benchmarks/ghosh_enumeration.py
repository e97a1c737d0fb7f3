"""Sampled inclusion probabilities against exact enumeration of all 4096 models of 12 predictors.

python -m benchmarks.ghosh_enumeration
"""

import itertools

import numpy as np
from scipy import stats
from scipy.linalg import null_space
from scipy.special import betaln, softmax

import bayesfdr as bf
from benchmarks.ghosh_selection import Cell, simulate

DATA_SETS = 10


def enumerate_models(
    x: np.ndarray, y: np.ndarray, tau: np.ndarray, c: np.ndarray, p: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Inclusion probabilities and the mean of sigma2, from every model and a grid over log sigma2."""
    contrasts = null_space(np.ones((1, len(y)))).T  # integrates the intercept out
    x, y = contrasts @ stats.zscore(x), contrasts @ stats.zscore(y)
    models = np.array(list(itertools.product([0, 1], repeat=x.shape[1])))
    left, singular, _ = np.linalg.svd(x * np.where(models, c * tau, tau)[:, None], full_matrices=False)
    along = (y @ left) ** 2
    sigma2 = np.exp(np.arange(-7, 4, 0.1))[:, None]
    variance = sigma2[..., None] + singular**2
    log_joint = -0.5 * np.sum(np.log(variance) + along / variance, axis=-1)
    log_joint -= 0.5 * ((len(y) - along.shape[1]) * np.log(sigma2) + (y @ y - along.sum(axis=1)) / sigma2)
    log_joint += stats.invgamma.logpdf(sigma2, 0.5, scale=0.5) + np.log(sigma2)
    size = models.sum(axis=1)
    log_joint += betaln(1 + size, 1 + x.shape[1] - size) if p is None else models @ np.log(p / (1 - p))
    weights = softmax(log_joint)
    return weights.sum(axis=0) @ models, np.sum(weights * sigma2)


if __name__ == "__main__":
    print("| Observations | Correlation | Largest error |\n|---|---|---|")
    for rows, correlation in [(50, 0), (50, 0.9), (50, 0.99), (10, 0), (10, 0.9)]:
        errors = []
        for rng in np.random.default_rng(1).spawn(DATA_SETS):
            x, y, _ = simulate(Cell(rows, 12, 4, 0.6, correlation), rng)
            result = bf.selection.select(x, y)
            exact, _ = enumerate_models(
                x, y, *(result["constant_data"][name].values for name in ("tau", "c"))
            )
            errors.append(np.abs(result["selection"]["prob_included"].values - exact).max())
        print(f"| {rows} | {correlation} | {max(errors):.3f} |")
