"""Bases for a curve in one number, with the columns that R's functions of the same names give."""

import numpy as np


def poly(x: np.ndarray, size: int) -> np.ndarray:
    """Orthonormal polynomials of degree 1 to `size`, as (sample, term)."""
    q, r = np.linalg.qr(np.vander((x - x.mean()) / x.std(), size + 1, increasing=True))
    return (q * np.sign(r.diagonal()))[:, 1:]


def bs(x: np.ndarray, size: int, degree: int) -> np.ndarray:
    """B-splines without the first, which the intercept stands for."""
    return _b_splines(x, size - degree, degree)[0]


def ns(x: np.ndarray, size: int) -> np.ndarray:
    """Natural cubic splines: the combinations of B-splines that have no curvature at either end."""
    basis, curvature = _b_splines(x, size - 1, 3)
    return basis @ np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]


def _b_splines(x: np.ndarray, inner: int, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Their values at `x`, and their second derivatives at its ends. The `inner` knots are quantiles of `x`."""
    from scipy.interpolate import BSpline

    ends, shares = np.array([x.min(), x.max()]), np.linspace(0, 1, inner + 2)[1:-1]
    if np.isin(knots := np.quantile(x, shares), ends).any():  # such a knot would add no term
        knots = np.quantile(np.unique(x), shares)
    splines = BSpline(np.sort([*ends.repeat(degree + 1), *knots]), np.eye(inner + degree + 1)[:, 1:], degree)
    return splines(x), splines(ends, nu=2)
