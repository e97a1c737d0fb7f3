"""Estimators of pi0, the share of tests whose null hypothesis is true."""

import math
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesfdr.errors import BayesFDRWarning, InputError
from bayesfdr.estimators.splosh import lowest_density
from bayesfdr.estimators.values import probabilities
from bayesfdr.notes import Note

# Computed as R's seq() does: the last bit decides on which side a permutation p-value falls.
LAMBDAS = np.minimum(0.05 + 0.05 * np.arange(19), 0.95)
MIN_TESTS = 100


class Pi0(NamedTuple):
    """A value of pi0, the method that really gave it, and the reason if that was a fallback."""

    value: float
    method: str
    note: Note | None = None


def _root(increasing: Callable[[float], float], low: float, high: float) -> float:
    """Bisect, which spares every analysis the import of scipy.optimize. Gives an end if there is no root."""
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if increasing(middle) < 0 else (low, middle)
    return high


@lru_cache(maxsize=8)
def spline_weights(knots: tuple[float, ...]) -> np.ndarray:
    """Weights that give, at the last knot, the cubic smoothing spline with 3 degrees of freedom."""
    gap = np.diff(knots)
    second_difference = np.diff(np.diff(np.eye(len(knots)), axis=0) / gap[:, None], axis=0)
    overlap = np.diag(gap[:-1] + gap[1:]) / 3 + (np.diag(gap[1:-1], 1) + np.diag(gap[1:-1], -1)) / 6
    roughness, basis = np.linalg.eigh(second_difference.T @ np.linalg.solve(overlap, second_difference))
    roughness[:2] = 0  # straight lines
    penalty = math.exp(_root(lambda x: 3 - np.sum(1 / (1 + math.exp(x) * roughness)), -40, 20))
    return basis @ (basis[-1] / (1 + penalty * roughness))


def _tail_shares(p: np.ndarray, lambdas: np.ndarray) -> np.ndarray:
    return np.array([np.count_nonzero(p >= cut) for cut in lambdas]) / (p.size * (1 - lambdas))


def _smoother(p: np.ndarray, lambdas: np.ndarray) -> float:
    return spline_weights(tuple(lambdas)) @ _tail_shares(p, lambdas)


def _bootstrap(p: np.ndarray, lambdas: np.ndarray) -> float:
    shares = _tail_shares(p, lambdas)
    tail = shares * (1 - lambdas)
    error = tail * (1 - tail) / (p.size * (1 - lambdas) ** 2) + (shares - np.quantile(shares, 0.1)) ** 2
    return shares[error == error.min()].min()


def _lbe(p: np.ndarray, _: np.ndarray) -> float:
    # The largest power, and so the least bias, at which the standard error stays below 0.05.
    limit = math.log1p(0.05**2 * p.size)
    power = _root(lambda a: math.lgamma(2 * a + 1) - 2 * math.lgamma(a + 1) - limit, 1, 25)
    finite = np.where(p == 1, 1 - 0.5 / p.size, p)
    return np.mean((-np.log1p(-finite)) ** power) / math.gamma(power + 1)


PI0_METHODS: dict[str, Callable[[np.ndarray, np.ndarray], float | None]] = {
    "smoother": _smoother,
    "bootstrap": _bootstrap,
    "fixed": lambda p, lambdas: _tail_shares(p, lambdas)[0],
    "splosh": lambda p, _: lowest_density(p),
    "mean": lambda p, _: 2 * p.mean(),
    "lbe": _lbe,
}


def _grid(method: str, lambdas: ArrayLike | None) -> np.ndarray:
    if lambdas is None:
        return np.array([0.5]) if method == "fixed" else LAMBDAS
    if method not in ("smoother", "bootstrap", "fixed"):
        raise InputError(f"The pi0 method {method!r} has no lambdas. Leave them out, or use 'fixed'.")
    grid = np.unique(np.asarray(lambdas, dtype=float))
    if not np.all((grid >= 0) & (grid < 1)) or (grid.size != 1 if method == "fixed" else grid.size < 4):
        wanted = "one lambda" if method == "fixed" else "at least 4 distinct lambdas"
        raise InputError(f"The pi0 method {method!r} needs {wanted} in [0, 1), but got {grid.tolist()}.")
    return grid


def check_pi0(pi0: float | str | None) -> None:
    """Refuse a ``pi0=`` argument that is neither None, a method's name nor a number in (0, 1]."""
    if not (pi0 is None or (pi0 in PI0_METHODS if isinstance(pi0, str) else 0 < pi0 <= 1)):
        raise InputError(f"pi0 must be a number in (0, 1] or one of {', '.join(PI0_METHODS)}, not {pi0!r}.")


def estimate_pi0(p: ArrayLike, pi0: float | str | None = None, *, lambdas: ArrayLike | None = None) -> Pi0:
    """Resolve a ``pi0=`` argument, and return any fallback as a note instead of a warning.

    Parameters
    ----------
    p : array_like
        P-values; NaN is left out.
    pi0 : float or str, optional
        A number to use as it is, or a method of :func:`pi0`. The default is ``"smoother"``.
    lambdas : array_like, optional
        As for :func:`pi0`.
    """
    check_pi0(pi0)
    if pi0 is not None and not isinstance(pi0, str):
        return Pi0(float(pi0), "given")
    method = pi0 or "smoother"
    grid = _grid(method, lambdas)
    known = probabilities(p).known

    if known.size < MIN_TESTS:
        note = Note.of("few p-values", needed=MIN_TESTS, count=known.size)
    elif known.max() < (LAMBDAS[-1] if lambdas is None else grid[-1]):
        note = Note.of("truncated p-values", largest=known.max())
    elif (value := PI0_METHODS[method](known, grid)) is None:
        return estimate_pi0(known, "mean")._replace(note=Note("no splosh"))
    elif value <= 0:
        note = Note.of("pi0 not positive", method=method, value=value)
    else:
        return Pi0(min(float(value), 1.0), method)
    return Pi0(1.0, "fallback", note)


def announced(estimate: Pi0) -> float:
    """The value of an estimate. Its fallback, if any, becomes a warning to the caller's caller."""
    if estimate.note:
        warnings.warn(str(estimate.note), BayesFDRWarning, stacklevel=3)
    return estimate.value


def pi0(p: ArrayLike, method: str = "smoother", *, lambdas: ArrayLike | None = None) -> float:
    r"""Estimate the share of true null hypotheses from p-values.

    Parameters
    ----------
    p : array_like
        The p-values of all tests, in [0, 1]. NaN is left out.
    method : str
        With :math:`\pi_0(\lambda) = \#\{p \ge \lambda\} / (n (1 - \lambda))`:

        - ``"smoother"``: a spline through :math:`\pi_0(\lambda)`, read at the largest lambda (Storey &
          Tibshirani 2003).
        - ``"bootstrap"``: :math:`\pi_0(\lambda)` at the lambda of least estimated squared error.
        - ``"fixed"``: :math:`\pi_0(\lambda)` at one lambda.
        - ``"splosh"``: the minimum of a loess estimate of the density (Pounds & Cheng 2004). Where
          that fit fails, ``"mean"`` takes over, with a warning.
        - ``"mean"``: twice the mean p-value (Pounds & Cheng 2006). For one-sided tests, pass
          ``2 * minimum(p, 1 - p)``.
        - ``"lbe"``: a moment of :math:`-\ln(1 - p)` (Dalmasso et al. 2005).
    lambdas : array_like, optional
        One value for ``"fixed"`` (default 0.5); at least four for ``"smoother"`` and ``"bootstrap"``
        (default 0.05, 0.10, ..., 0.95).

    Returns
    -------
    float
        In (0, 1]. It is 1, with a warning, for fewer than 100 p-values, for a list that stops short of 0.95
        (or of the largest lambda given), and where the estimate is not positive.
    """
    return announced(estimate_pi0(p, method, lambdas=lambdas))
