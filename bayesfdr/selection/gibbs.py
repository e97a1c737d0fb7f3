"""A Gibbs sampler that moves between models with every coefficient integrated out.

Given the indicators and sigma2, y is normal with covariance S = sigma2 I + X D X', where D holds the prior
variances. Changing one of them by d changes the log likelihood by (d q^2 / (1 + d s) - ln(1 + d s)) / 2, with
s = x' S^-1 x and q = x' S^-1 y for that predictor. So with s and q at hand a proposal costs a few operations,
and only an accepted one costs a rank-one update.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

SWAPS = 4  # in each sweep

compiled = njit(nogil=True, fastmath={"reassoc", "contract"})


class Rotated(NamedTuple):
    """The regression in the basis where the covariance of the empty model is diagonal."""

    x: np.ndarray  # (predictor, direction)
    squares: np.ndarray  # of x
    y: np.ndarray
    spread: np.ndarray  # variance that the spikes give to each direction
    leftover: float  # sum of squares of y outside the span of X
    df: float  # observations, less one for the intercept
    spike: np.ndarray  # variances
    extra: np.ndarray  # the slab's variance beyond the spike's
    nu: float
    prior_logit: np.ndarray
    shared_p: bool


def rotate(
    x: np.ndarray, y: np.ndarray, tau: np.ndarray, c: np.ndarray, nu: float, p: np.ndarray | None
) -> Rotated:
    """Reduce centred data to at most as many directions as there are predictors."""
    left, singular, _ = np.linalg.svd(x * tau, full_matrices=False)
    rotated_x, rotated_y = np.ascontiguousarray(x.T @ left), left.T @ y
    return Rotated(
        x=rotated_x,
        squares=rotated_x**2,
        y=rotated_y,
        spread=singular**2,
        leftover=float(np.sum((y - left @ rotated_y) ** 2)),
        df=y.size - 1.0,
        spike=tau**2,
        extra=(c**2 - 1) * tau**2,
        nu=nu,
        prior_logit=np.zeros(tau.size) if p is None else np.log(p / (1 - p)),
        shared_p=p is None,
    )


@compiled
def _factorise(data: Rotated, gamma: np.ndarray, sigma2: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """S^-1, s and q from scratch, by Woodbury's identity on the included predictors."""
    weight = 1 / (sigma2 + data.spread)
    precision = np.diag(weight)
    s, q = data.squares @ weight, data.x @ (weight * data.y)
    included = np.flatnonzero(gamma)
    if included.size:
        rows = data.x[included] * weight
        cross = data.x @ rows.T
        core = cross[included]
        for slot, j in enumerate(included):
            core[slot, slot] += 1 / data.extra[j]
        inverse = np.ascontiguousarray(np.linalg.inv(core))
        mean = inverse @ q[included]
        precision -= rows.T @ (inverse @ rows)
        s -= ((cross @ inverse) * cross).sum(axis=1)
        q -= cross @ mean
        for slot, j in enumerate(included):  # the subtractions above cancel for these
            s[j] = (1 - inverse[slot, slot] / data.extra[j]) / data.extra[j]
            q[j] = mean[slot] / data.extra[j]
    return precision, s, q


@compiled
def _log_factor(extra: float, s: float, q: float, included: bool) -> float:
    """The log Bayes factor for including one predictor, given the other indicators."""
    if included:
        rest = max(1 - extra * s, 1e-16)
        return (extra * q * q / rest + np.log(rest)) / 2
    rest = 1 + extra * max(s, 0.0)
    return (extra * q * q / rest - np.log(rest)) / 2


@compiled
def _flip(
    data: Rotated, j: int, gamma: np.ndarray, precision: np.ndarray, s: np.ndarray, q: np.ndarray
) -> None:
    change = -data.extra[j] if gamma[j] else data.extra[j]
    rest = max(1 + change * s[j], 1e-16)
    own_s, own_q, gain = s[j], q[j], change / rest
    direction = precision @ data.x[j]
    cross = data.x @ direction
    for other in range(s.size):
        s[other] -= gain * cross[other] ** 2
        q[other] -= gain * cross[other] * own_q
    s[j], q[j] = own_s / rest, own_q / rest
    for row in range(direction.size):
        scaled = gain * direction[row]
        for column in range(direction.size):
            precision[row, column] -= scaled * direction[column]
    gamma[j] = not gamma[j]


@compiled
def _swap(
    data: Rotated,
    gamma: np.ndarray,
    precision: np.ndarray,
    s: np.ndarray,
    q: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Take out one included predictor and draw its successor, perhaps itself, from all that are out.

    Correlated predictors trade places here without passing through a model that has both or neither.
    """
    included = np.flatnonzero(gamma)
    leaving = included[int(rng.random() * included.size)]
    cross = data.x @ (precision @ data.x[leaving])
    gain = data.extra[leaving] / max(1 - data.extra[leaving] * s[leaving], 1e-16)
    log_odds = np.full(s.size, -np.inf)
    for j in range(s.size):
        if not gamma[j]:
            s_without, q_without = s[j] + gain * cross[j] ** 2, q[j] + gain * cross[j] * q[leaving]
            log_odds[j] = data.prior_logit[j] + _log_factor(data.extra[j], s_without, q_without, False)
    log_odds[leaving] = data.prior_logit[leaving] + _log_factor(
        data.extra[leaving], s[leaving], q[leaving], True
    )
    cumulative = np.cumsum(np.exp(log_odds - log_odds.max()))
    entering = np.argmax(cumulative > rng.random() * cumulative[-1])
    if entering != leaving:
        _flip(data, entering, gamma, precision, s, q)
        _flip(data, leaving, gamma, precision, s, q)


@compiled
def run(
    data: Rotated, gamma: np.ndarray, sigma2: float, draws: int, thin: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Continue a chain from ``gamma``, which is updated in place, and keep every ``thin``-th sweep.

    Returns the draws of gamma, beta and sigma2, and the sum over all sweeps of each conditional probability
    of inclusion, which is less noisy than the indicator.
    """
    predictors, directions = data.x.shape
    gammas, betas = np.empty((draws, predictors), np.int8), np.empty((draws, predictors))
    sigma2s, inclusion = np.empty(draws), np.zeros(predictors)
    variance, beta, misfit = np.empty(predictors), np.empty(predictors), np.empty(directions)
    size = int(gamma.sum())
    for sweep in range(draws * thin):
        precision, s, q = _factorise(data, gamma, sigma2)
        for j in range(predictors):
            others = size - gamma[j]
            odds_against = (predictors - others) / (others + 1) if data.shared_p else 1.0
            log_odds = data.prior_logit[j] + _log_factor(data.extra[j], s[j], q[j], gamma[j])
            probability = 1 / (1 + odds_against * np.exp(-log_odds))
            inclusion[j] += probability
            if (rng.random() < probability) != gamma[j]:
                _flip(data, j, gamma, precision, s, q)
            size = others + gamma[j]
        for _ in range(min(size, SWAPS)):
            _swap(data, gamma, precision, s, q, rng)

        # Correct a draw from the prior by the misfit of the data that it would have produced.
        for j in range(predictors):
            variance[j] = data.spike[j] + gamma[j] * data.extra[j]
            beta[j] = np.sqrt(variance[j]) * rng.standard_normal()
        for row in range(directions):
            misfit[row] = data.y[row] - np.sqrt(sigma2) * rng.standard_normal()
        beta += variance * (data.x @ (precision @ (misfit - beta @ data.x)))
        residual = data.y - beta @ data.x
        sigma2 = (residual @ residual + data.leftover + data.nu) / rng.chisquare(data.df + data.nu)

        if (sweep + 1) % thin == 0:
            sigma2s[sweep // thin] = sigma2
            for j in range(predictors):
                gammas[sweep // thin, j], betas[sweep // thin, j] = gamma[j], beta[j]
    return gammas, betas, sigma2s, inclusion
