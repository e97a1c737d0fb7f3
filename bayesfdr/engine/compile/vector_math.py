"""Elementary functions without branches or library calls, so that the compiler can vectorise loops over them.

Relative errors are below 1e-10. Zero, infinity and NaN behave as in NumPy; subnormal numbers count as zero in
``exp`` and lose accuracy in ``log``; ``gammaln`` is NaN below zero.
"""

import math
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from scipy.special import erfcx

inline = numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})

_EXP = tuple(1 / math.factorial(k) for k in range(11))
_LOG = tuple(2 / k for k in range(1, 17, 2))
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680)
_ROUNDER = 1.5 * 2**52  # adding this leaves the nearest integer in the low bits
_LN2 = math.log(2)
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))
# log(erfcx(x) / t) is smooth in y = 2t - 1, where t = 2 / (2 + x) maps the half line to (0, 1].
_TAIL = tuple(
    np.polynomial.chebyshev.cheb2poly(
        np.polynomial.chebyshev.chebinterpolate(lambda y: np.log(erfcx(4 / (y + 1) - 2) * 2 / (y + 1)), 19)
    )
)


def _cast(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return intrinsic(lambda context, value: (target(source), emit))


_bits, _float = _cast(numba.float64, numba.int64), _cast(numba.int64, numba.float64)


@intrinsic
def select(context: Any, condition: Any, yes: Any, no: Any) -> Any:
    signature = numba.float64(numba.boolean, numba.float64, numba.float64)
    return signature, lambda context, builder, signature, args: builder.select(*args)


def _polynomial(coefficients: tuple[float, ...]) -> Any:
    """Lowest power first. It is unrolled by Estrin's scheme, whose steps do not all wait for one another."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms, power = [context.get_constant(numba.float64, c) for c in coefficients], args[0]
        while len(terms) > 1:
            pairs = [
                builder.fadd(low, builder.fmul(high, power, flags=["contract"]), flags=["contract"])
                for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
        return terms[0]

    return intrinsic(lambda context, x: (numba.float64(numba.float64), emit))


_exp_series, _log_series, _stirling_series, _tail_series = map(_polynomial, (_EXP, _LOG, _STIRLING, _TAIL))


@inline
def exp(x: float) -> float:
    shifted = x * (1 / _LN2) + _ROUNDER
    value = _exp_series(x - (shifted - _ROUNDER) * _LN2) * _float((_bits(shifted) + 1023) << 52)
    return select(x < -708.0, 0.0, select(x > 709.0, np.inf, value))


@inline
def log(x: float) -> float:
    power = (_bits(x) - _ROOT_HALF) >> 52
    mantissa = _float(_bits(x) - (power << 52))
    s = (mantissa - 1) / (mantissa + 1)
    value = np.int32(power) * _LN2 + s * _log_series(s * s)
    return select(x > 0, select(x < np.inf, value, x), select(x == 0, -np.inf, np.nan))


@inline
def gammaln(x: float) -> float:
    small = x < 8
    pair = x * (x + 7)
    rising = select(small, pair * (pair + 6) * (pair + 10) * (pair + 12), 1.0)  # x (x + 1) ... (x + 7)
    y = select(small, x + 8, x)
    inverse = 1 / y
    value = (
        (y - 0.5) * log(y) - y + 0.5 * math.log(2 * math.pi) + inverse * _stirling_series(inverse * inverse)
    )
    return select(x < 0, np.nan, select(x == np.inf, x, value - log(rising)))


@inline
def log_mills(z: float) -> float:
    """``log_ndtr(z) + z**2 / 2``, without the cancellation far below zero."""
    t = 2 / (2 + abs(z) * 0.5**0.5)
    series, square = _tail_series(2 * t - 1), 0.5 * z * z
    return log(select(z < 0, 0.5 * t, 1 - 0.5 * t * exp(series - square))) + select(z < 0, series, square)


@inline
def log_ndtr(z: float) -> float:
    return select(z == -np.inf, z, select(z > 9, 0.0, log_mills(z) - 0.5 * z * z))


@inline
def logaddexp(a: float, b: float) -> float:
    return select(a > b, a, b) + log(1 + exp(select(a == b, 0.0, -abs(a - b))))
