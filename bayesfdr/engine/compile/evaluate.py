"""Evaluate expressions with NumPy. The last axis of every value is the sample, of length 1 if it has none."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri_exp

from bayesfdr.engine.compile.systems import Spectrum, System, eigen
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import Expr


class Evaluator:
    """Remembers every value that it has computed. ``lookup`` gives the leaves that are not among ``known``.

    ``constants``, which many evaluators may share, computes whatever varies with nothing.
    """

    def __init__(
        self,
        lookup: Callable[[Expr], Any],
        known: dict[Expr, Any] | None = None,
        constants: "Evaluator | None" = None,
    ) -> None:
        self.lookup, self.known, self.constants = lookup, known or {}, constants

    def __call__(self, e: Expr) -> Any:
        if not e.level and self.constants:
            return self.constants(e)
        if (value := self.known.get(e)) is None:
            value = self.known[e] = self._compute(e)
        return value

    def _compute(self, e: Expr) -> Any:
        if e.op == "leaf":
            return self.lookup(e)
        if e.op == "const":
            return np.float64(e.data)
        if e.op == "add":
            return reduce(
                np.add, (self(t) if w == 1 else w * self(t) for w, t in zip(e.data, e.args, strict=True))
            )
        if e.op == "mul":
            return self._product(x.factors(e))
        if e.op == "total":
            return self._total(e.args[0])
        args = [self(arg) for arg in e.args]
        if e.op == "eigen_part":
            return args[0][..., *e.data]
        if e.op == "column_sum":
            return args[0][..., e.data].sum(-1)
        if e.op == "group":
            return (args[0][..., e.data] != 0).argmax(-1).astype(float)
        if e.op in _SYSTEMS:
            return _SYSTEMS[e.op](*args)
        return np.asarray((_OPERATIONS.get(e.op) or x.function(e.op))(*args), float)

    def _product(self, factors: list[tuple[Expr, float]]) -> Any:
        return reduce(
            np.multiply, (self(base) if power == 1 else self(base) ** power for base, power in factors)
        )

    def _total(self, summand: Expr) -> np.ndarray:
        """A sum over samples. Where it is data times design, a matrix product spares an array for each resample."""
        factors = x.factors(summand)
        own = [factor for factor in factors if factor[0].level & x.GENE]
        design = [factor for factor in factors if not factor[0].level & x.GENE]
        if not own or summand.level & (x.DRAW | x.LATENT):
            return self(summand).sum(-1, keepdims=True)
        weights = self._product(design) if design else np.ones((1, 1, 1))
        if len(own) == 1 and own[0][1] == 2 and not design:
            values = self(own[0][0])
            return np.einsum("...s,...s->...", values, values)[..., None]
        values = self._product(own)
        weights = np.broadcast_to(weights, (len(weights), 1, values.shape[-1]))
        if len(values) == 1:  # every relabelling at once
            return (weights[:, 0] @ values[0].T)[..., None]
        return values @ weights.swapaxes(1, 2).copy()


def _truncate(standard: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Carry a standard normal variate to the same quantile of the normal on (low, high)."""
    sign = np.where(low > -high, -1, 1)  # work in the lower tail
    far, near = log_ndtr(np.minimum(sign * low, sign * high)), log_ndtr(np.maximum(sign * low, sign * high))
    return sign * ndtri_exp(np.logaddexp(far + log_ndtr(-sign * standard), near + log_ndtr(sign * standard)))


_SYSTEMS: dict[str, Callable[..., Any]] = {"system": System, "spectrum": Spectrum, "eigen": eigen}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "row_sum": lambda design: design.sum(-1),
    "whitened": lambda values, system: system.whitened(values),
    "inner": lambda a, b: np.einsum("...i,...i->...", a, b)[..., None],
    "flat_rank": lambda system: system.flat_rank,
    "log_determinant": lambda system: system.log_determinant,
    "eigenvalue": lambda spectrum: spectrum.eigenvalue,
    "rotated": lambda values, spectrum: spectrum.rotated(values),
    "loading": lambda row, spectrum: spectrum.loading(row[:, :, 0]),
    "positive": lambda a: a > 0,
    "nonzero": lambda a: a != 0,
    "where": np.where,
    "guard": lambda inside: np.where(inside, 0, -math.inf),
    "log_sum": lambda *parts: reduce(np.logaddexp, parts),
    "truncate": _truncate,
    "log_mills": lambda z: np.where(z < 0, np.log(erfcx(-z * 0.5**0.5) / 2), log_ndtr(z) + z * z / 2),
}
