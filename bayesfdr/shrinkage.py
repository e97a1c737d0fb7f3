"""Ghosh's (2005) double shrinkage of test statistics, and SPADE, the same idea applied to p-values."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import ndtr

from bayesfdr.errors import InputError
from bayesfdr.estimators import local_fdr, q_values
from bayesfdr.estimators.density import bandwidth, kernel_density, normal_density
from bayesfdr.estimators.null_record import Null
from bayesfdr.estimators.null_share import announced, estimate_pi0
from bayesfdr.estimators.values import Values, check_choice, numbers, probabilities, unsort

SPADE_PI0 = {1: "smoother", 2: "splosh", 3: "lbe"}
MIN_TESTS = 3
MAX_NULL = 1 << 20  # null statistics beyond these many add nothing to a density estimate
LARGEST = 1e100  # squares must stay finite


def _james_stein(
    x: np.ndarray, target: float, variance: float = 1.0, members: np.ndarray | None = None
) -> np.ndarray:
    """Equations (5) and (6), with each test counted by its weight in ``members``."""
    gap = x - target
    count, squares = (x.size, gap @ gap) if members is None else (members.sum(), members @ (gap * gap))
    noise = max(count - 2, 0) * variance
    return x - (1 if noise >= squares else noise / squares) * gap


def _check_enough(values: Values) -> None:
    if values.known.size < MIN_TESTS:
        raise InputError(f"Shrinkage needs at least {MIN_TESTS} tests, but there are {values.known.size}.")


def _null_sample(null: ArrayLike) -> np.ndarray:
    pool = np.asarray(null).ravel(order="K")
    if isinstance(null, xr.DataArray) and (weight := Null.of(null).weight) is not None:
        reach = np.cumsum(weight.transpose(*null.dims).values, dtype=float)
        count = min(pool.size, MAX_NULL)  # evenly spaced by weight, which undoes a preference for the tail
        pool = null.values.ravel()[np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])]
    elif pool.size > MAX_NULL:
        pool = pool[np.random.default_rng(0).integers(pool.size, size=MAX_NULL)]
    pool = numbers(pool, "null statistics").known
    pool = np.sort(pool[np.abs(pool) < LARGEST])
    if pool.size < MIN_TESTS or pool[0] == pool[-1]:
        raise InputError(
            f"The {pool.size} finite null statistics have no spread to estimate. Supply more, or leave them "
            "out to use N(0, 1)."
        )
    return pool


def _under_null(ordered: np.ndarray, pool: np.ndarray | None, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Each statistic's two-sided p-value and its null density, from N(0, 1) or from a sorted sample."""
    if pool is None:
        return 2 * ndtr(-np.abs(ordered)), normal_density(ordered)
    below, above = np.searchsorted(pool, ordered, side="right"), pool.size - np.searchsorted(pool, ordered)
    p = np.minimum(2 * (np.minimum(below, above) + 1) / (pool.size + 1), 1)
    in_pool = np.insert(np.ones(pool.size, dtype=bool), below, False)
    return p, kernel_density(np.insert(pool, below, ordered), width, in_pool)[~in_pool]


def double_shrink(
    statistics: ArrayLike | xr.Dataset,
    *,
    null: ArrayLike | None = None,
    pi0: float | str | None = None,
    form: str = "weighted",
) -> Any:
    r"""Estimate each statistic's mean by shrinking it toward a null and an alternative target.

    .. math::

        T_{hi} = T_i - B_h (T_i - \mu_h), \quad
        B_h = \min\Big(1, \frac{(n - 2) v_0}{\sum_j (T_j - \mu_h)^2}\Big), \quad h = 0, 1

    The estimate is :math:`w_i T_{0i} + (1 - w_i) T_{1i}`, where
    :math:`w_i = \min(1, \pi_0 f_0(T_i) / f(T_i))` is the probability that test i is null, :math:`f` a kernel
    estimate and :math:`v_0` the null's variance.

    Parameters
    ----------
    statistics : array_like, Series, DataArray or Dataset
        At least three finite statistics; NaN stays NaN. Without ``null`` they must be on the z scale. A
        Dataset of scores stands for its ``observed`` and its ``null``.
    null : array_like, optional
        Statistics of null data, which give :math:`f_0`, :math:`\mu_0` and :math:`v_0` in place of N(0, 1).
    pi0 : float or str, optional
        The share of true nulls, or the method of :func:`bayesfdr.estimators.pi0` that estimates it.
    form : {"weighted", "printed"}
        ``"weighted"`` computes each target and each :math:`B_h` from its component's own members, counting a
        test with weight :math:`w_i` or :math:`1 - w_i`. ``"printed"`` sums over all tests, as the slides do.

    Returns
    -------
    The same kind of array as ``statistics``, on the same scale.
    """
    check_choice("form", form, ("weighted", "printed"))
    if isinstance(statistics, xr.Dataset):
        if not {"observed", "null"} <= set(statistics):
            raise InputError(f"Scores must hold 'observed' and 'null', but these hold {list(statistics)}.")
        statistics, null = statistics["observed"], statistics["null"] if null is None else null
    values = numbers(statistics, "statistics")
    _check_enough(values)
    order = np.argsort(values.known)
    t = values.known[order]
    if abs(extreme := max(t[0], t[-1], key=abs)) >= LARGEST:
        raise InputError(f"The statistic {extreme} cannot be shrunk. Make it a missing value, or cap it.")

    pool = None if null is None else _null_sample(null)
    centre, variance = (0.0, 1.0) if pool is None else (float(pool.mean()), float(pool.var(ddof=1)))
    width = bandwidth(t)
    p, null_density = _under_null(t, pool, width)
    share = announced(estimate_pi0(p, pi0))
    w = np.minimum(share * null_density / kernel_density(t, width), 1)

    if form == "weighted":
        # Also where pi0 is 1: a few far outliers hardly move its estimate, yet they are not null.
        shrunken = sum(
            members * _james_stein(t, members @ t / members.sum(), variance, members)
            for members in (w, 1 - w)
            if members.any()
        )
    else:
        shrunken = _james_stein(t, centre, variance)
        if share < 1:
            target = np.clip((t.mean() - share * centre) / (1 - share), t[0], t[-1])
            shrunken = w * shrunken + (1 - w) * _james_stein(t, target, variance)
    return values.restore(unsort(np.asarray(shrunken), order), "shrunken")


def spade(
    p: ArrayLike,
    variant: int = 1,
    *,
    pi0: float | str | None = None,
    form: str = "scaled",
    weight: str = "local_fdr",
) -> Any:
    r"""Shrunken p-values for assessing differential expression (SPADE).

    This is :func:`double_shrink` with a uniform null: :math:`\mu_0 = 1/2` and :math:`v_0 = 1/12`, while
    :math:`\mu_1` and :math:`v_1` are matched to the first two moments of the p-values. The results lie in
    [0, 1], but **they are not p-values and control no error rate**. To call tests, use q-values.

    Parameters
    ----------
    p : array_like, Series or DataArray
        At least three p-values. NaN stays NaN.
    variant : {1, 2, 3}
        How pi0 is estimated: Storey-Tibshirani, Pounds-Cheng (SPLOSH) or Dalmasso et al. (LBE).
    pi0 : float or str, optional
        A value of pi0, or another method, in place of the variant's.
    form : {"scaled", "printed"}
        ``"printed"`` takes :math:`v_0 = v_1 = 1`, as the slides' formula does, and so shrinks all the way.
    weight : {"local_fdr", "q_value", "pi0"}
        What stands for the probability that a test is null.

    Returns
    -------
    The same kind of array as ``p``.
    """
    check_choice("The SPADE variant", variant, SPADE_PI0)
    check_choice("form", form, ("scaled", "printed"))
    weights = {"local_fdr": local_fdr, "q_value": q_values, "pi0": lambda _, share: share}
    check_choice("weight", weight, weights)
    values = probabilities(p)
    _check_enough(values)
    x = values.known
    share = announced(estimate_pi0(x, SPADE_PI0[variant] if pi0 is None else pi0))

    shrunken = _james_stein(x, 0.5, 1 / 12 if form == "scaled" else 1)
    if share < 1:
        target = np.clip((x.mean() - share / 2) / (1 - share), 0, 0.5)
        variance = max(0, (x @ x / x.size - share / 3) / (1 - share) - target**2) if form == "scaled" else 1
        w = weights[weight](x, share)  # type: ignore[operator]
        shrunken = w * shrunken + (1 - w) * _james_stein(x, target, variance)
    return values.restore(np.clip(shrunken, 0, 1), "spade")
