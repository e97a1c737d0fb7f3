"""Run chains on the declared model until the inclusion probabilities are accurate."""

import math
from operator import methodcaller

import numpy as np
import pymc as pm
import xarray as xr
from arviz_stats.base import array_stats

from bayesfdr.cores import in_parallel, workers
from bayesfdr.engine.compile.cache import cached
from bayesfdr.errors import ConvergenceError
from bayesfdr.selection import gibbs

CHAINS = 4
WARM_UP = 200
BATCHES = 10
MAX_THIN = 256
MAX_RHAT = 1.01
MIN_ESS = 400
TARGET_ERROR = 0.005  # Monte Carlo standard error of every inclusion probability...
LARGEST_ERROR = 0.02  # ...or this, where the target would take more than the budget:
BUDGET = 2e8  # sweeps of one chain, times the size of X
CALL_BUDGET = 2e7  # the same, for one compiled call, which Ctrl-C cannot interrupt

_run = cached(gibbs.run)


class _Chain:
    def __init__(self, data: gibbs.Rotated, index: int, rng: np.random.Generator) -> None:
        self.data, self.rng = data, rng
        # The chains start from models of different sizes, the empty one among them.
        predictors = data.x.shape[0]
        self.gamma = rng.permutation(predictors) < index / (CHAINS - 1) * min(predictors, data.df / 4)
        self.sigma2 = 1 / (1 + index)

    def advance(self, draws: int, thin: int) -> tuple[np.ndarray, ...]:
        part = _run(self.data, self.gamma, self.sigma2, draws, thin, self.rng)
        self.sigma2 = part[2][-1]
        return part


def _round(chains: list[_Chain], draws: int, thin: int) -> list[np.ndarray]:
    """Gamma, beta and sigma2 by (chain, draw), and the inclusion probabilities by (chain, batch)."""
    data = chains[0].data
    gamma = np.empty((CHAINS, draws, len(data.x)), dtype=np.int8)
    beta, sigma2 = np.empty(gamma.shape), np.empty((CHAINS, draws))
    inclusion = np.zeros((CHAINS, BATCHES, len(data.x)))
    step = max(1, int(CALL_BUDGET / (thin * data.x.size)))
    for batch in range(BATCHES):
        first, last = draws * batch // BATCHES, draws * (batch + 1) // BATCHES
        for start in range(first, last, step):
            count = min(step, last - start)
            kept = slice(start, start + count)
            for index, part in enumerate(in_parallel(methodcaller("advance", count, thin), chains)):
                gamma[index, kept], beta[index, kept], sigma2[index, kept] = part[:3]
                inclusion[index, batch] += part[3] / ((last - first) * thin)
    return [gamma, beta, sigma2, inclusion]


def _monte_carlo_error(inclusion: np.ndarray) -> np.ndarray:
    """From the spread of the batches or, if the chains disagree by more than that explains, of the chains."""
    by_batch = inclusion.std(axis=(0, 1), ddof=1) / math.sqrt(CHAINS * BATCHES)
    by_chain = inclusion.mean(axis=1).std(axis=0, ddof=1) / math.sqrt(CHAINS)
    return np.where(by_chain > 2 * by_batch, by_chain, by_batch)


def sample(model: pm.Model, draws: int, seed: int, threads: int | None) -> tuple[xr.Dataset, xr.Dataset]:
    """The posterior draws, and each predictor's inclusion probability with its error and the diagnostics."""
    x, y, tau, c, nu = (model[name].get_value() for name in ("x", "y", "tau", "c", "nu"))
    fixed_p = None if model["p"] in model.free_RVs else model["p"].get_value()
    data = gibbs.rotate(x, y, tau, c, float(nu), fixed_p)
    rng = np.random.default_rng(seed)
    chains = [_Chain(data, index, child) for index, child in enumerate(rng.spawn(CHAINS))]
    affordable = int(np.clip(BUDGET / (draws * data.x.size), 1, MAX_THIN))

    with workers(threads):
        _round(chains, WARM_UP, 1)
        thin = 1
        while True:  # a round that falls short serves as further warm-up
            gamma, beta, sigma2, inclusion = _round(chains, draws, thin)
            size, error = gamma.sum(axis=-1), _monte_carlo_error(inclusion)
            watched = [sigma2, size + rng.random(size.shape)]  # jittered, since a constant has no R-hat
            rhat = max(float(array_stats.rhat(values)) for values in watched)
            ess = min(float(array_stats.ess(values)) for values in watched)
            usable = rhat <= MAX_RHAT and ess >= MIN_ESS and error.max() <= LARGEST_ERROR
            if usable and (error.max() <= TARGET_ERROR or 2 * thin > affordable):
                break
            if thin == MAX_THIN:
                raise ConvergenceError(
                    f"The selection did not converge in {draws * thin:,} sweeps of each chain: R-hat is "
                    f"{rhat:.3f}, the effective sample size {ess:.0f}, and an inclusion probability is "
                    f"uncertain by {error.max():.3f}. Raise draws, or drop near copies among the predictors."
                )
            wanted = math.ceil(1.5 * thin * (error.max() / TARGET_ERROR) ** 2)
            thin = min(max(2 * thin, min(wanted, affordable)), MAX_THIN)

    draw_dims = ("chain", "draw")
    variables = {
        "gamma": ((*draw_dims, "predictor"), gamma),
        "beta": ((*draw_dims, "predictor"), beta),
        "sigma2": (draw_dims, sigma2),
        "intercept": (draw_dims, rng.normal(0, np.sqrt(sigma2 / y.size))),
    }
    if fixed_p is None:
        variables["p"] = (draw_dims, rng.beta(1 + size, 1 + tau.size - size))
    coords = {"chain": np.arange(CHAINS), "draw": np.arange(draws)}
    summary = {
        "prob_included": ("predictor", np.minimum(inclusion.mean(axis=(0, 1)), 1)),
        "prob_error": ("predictor", error),
    }
    return (
        xr.Dataset(variables, coords),
        xr.Dataset(summary, attrs={"max_rhat": rhat, "min_ess": ess, "thin": thin}),
    )
