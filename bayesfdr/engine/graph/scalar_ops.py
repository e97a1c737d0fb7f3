"""PyTensor's elementwise operations, as scalar expressions."""

import math
from collections.abc import Callable
from typing import Any

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import ONE, ZERO, Expr
from bayesfdr.engine.graph.fields import REWRITE, Unsupported


def either(a: Expr, b: Expr) -> Expr:
    return 1 - (1 - x.nonzero(a)) * (1 - x.nonzero(b))


def both(a: Expr, b: Expr) -> Expr:
    return x.nonzero(a) * x.nonzero(b)


def maximum(a: Expr, b: Expr) -> Expr:
    # Data can be NaN, and NumPy's functions pass that on. Elsewhere a comparison shows where the kink is.
    return x.call("maximum", a, b) if (a.level | b.level) & x.GENE else x.where(x.positive(a - b), a, b)


def minimum(a: Expr, b: Expr) -> Expr:
    return x.call("minimum", a, b) if (a.level | b.level) & x.GENE else x.where(x.positive(a - b), b, a)


def _differ(a: Expr, b: Expr) -> Expr:
    return ZERO if a is b else x.nonzero(a - b)


_RULES: dict[str, Callable[..., Expr]] = {
    "Add": x.add,
    "Mul": x.mul,
    "Sub": lambda a, b: a - b,
    "TrueDiv": lambda a, b: a / b,
    "Pow": lambda a, b: a**b,
    "Neg": lambda a: -a,
    "Reciprocal": lambda a: a**-1,
    "Sqr": lambda a: a**2,
    "Sqrt": lambda a: a**0.5,
    "Abs": x.absolute,
    "Sign": lambda a: x.positive(a) - x.positive(-a),
    "Exp": x.exp,
    "Exp2": lambda a: x.exp(a * math.log(2)),
    "Log": x.log,
    "Log1p": lambda a: x.log(1 + a),
    "Log2": lambda a: x.log(a) / math.log(2),
    "Log10": lambda a: x.log(a) / math.log(10),
    "Sigmoid": lambda a: (1 + x.exp(-a)) ** -1,
    "Softplus": lambda a: x.log_sum([ZERO, a]),
    "Log1mexp": lambda a: x.log(-x.call("expm1", a)),
    # In terms of what the kernels vectorise. The log of either then needs no further step.
    "Erfc": lambda a: 2 * x.exp(x.call("log_ndtr", -math.sqrt(2) * a)),
    "Erfcx": lambda a: 2 * x.exp(x.node("log_mills", (-math.sqrt(2) * a,))),
    "GammaLn": lambda a: x.call("gammaln", a),
    "GT": lambda a, b: x.positive(a - b),
    "LT": lambda a, b: x.positive(b - a),
    "GE": lambda a, b: 1 - x.positive(b - a),
    "LE": lambda a, b: 1 - x.positive(a - b),
    "EQ": lambda a, b: 1 - _differ(a, b),
    "NEQ": _differ,
    "AND": both,
    "OR": either,
    "XOR": _differ,
    "Invert": lambda a: ONE - x.nonzero(a),
    "IsNan": lambda a: x.call("isnan", a, range="binary"),
    "IsInf": lambda a: x.call("isinf", a, range="binary"),
    "Switch": x.where,
    "Maximum": maximum,
    "Minimum": minimum,
    "Clip": lambda a, low, high: minimum(maximum(a, low), high),
    "Second": lambda a, b: b,
    "Identity": lambda a: a,
    "Conj": lambda a: a,
    "RoundHalfToEven": lambda a: x.call("rint", a),
}


def scalar_rule(op: Any, input_dtype: str) -> Callable[..., Expr]:
    name = type(op).__name__
    if name in _RULES:
        return _RULES[name]
    if name == "Cast":
        if op.o_type.dtype == "bool":
            return x.nonzero
        truncates = input_dtype.startswith("float") and "int" in op.o_type.dtype
        return (lambda a: x.call("trunc", a)) if truncates else _RULES["Identity"]
    if spec := getattr(op, "nfunc_spec", None):
        return lambda *args: x.call(spec[0].rpartition(".")[2], *args)
    raise Unsupported(f"uses the function {op}, which the engine does not know. {REWRITE}")
