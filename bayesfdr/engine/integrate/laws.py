"""The posterior of a branch's effect, where it has a closed form: normal at each node, or Student's t."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.collect import Entangled, Polynomial, collect, polynomial
from bayesfdr.engine.graph.expr import ONE, ZERO, Expr
from bayesfdr.engine.graph.plan import Branch

_LOG_ROOT_TAU = 0.9189385332046727


@dataclass(frozen=True)
class Normal:
    """The effect, given the coordinates of the branch's ``conditional`` integrand."""

    mean: Expr
    variance: Expr

    def log_tail(self, distance: Expr) -> Expr:
        """The log probability of lying this far, or further, to one side of the mean."""
        return x.call("log_ndtr", -distance * self.variance**-0.5)


@dataclass(frozen=True)
class Student:
    """The effect is normal with the variance ``spread / w``, where ``w`` is Gamma(``shape``, 1)."""

    mean: Expr
    spread: Expr
    shape: Expr

    def log_tail(self, distance: Expr) -> Expr:
        r"""As `Normal.log_tail`, from the first term of an expansion that holds however far out.

        .. math:: \Phi(-w) + C \varphi(w) (1 / u - 1 / w)

        Here :math:`w^2 = \nu \log(1 + t^2 / \nu)`, :math:`u^2 = t^2 / (1 + t^2 / \nu)`, and :math:`C` is the
        density at 0 over the normal's. It vectorises, unlike the exact function, and is within 3% from 3 df up.
        """
        ratio = 0.5 * distance**2 / self.spread + 1e-8  # t^2 / nu, kept off the pole of each fraction
        growth, df = x.call("log", 1 + ratio, range="positive"), 2 * self.shape
        w = (df * growth) ** 0.5
        gammas = x.call("gammaln", self.shape + 0.5) - x.call("gammaln", self.shape)
        height = x.exp(gammas - _LOG_ROOT_TAU) * (self.shape * df) ** -0.5
        excess = height * ((1 + ONE / ratio) ** 0.5 - growth**-0.5)
        return x.call("log", x.exp(x.node("log_mills", (-w,))) + excess) - 0.5 * df * growth


def innovations(branch: Branch, expressions: Iterable[Expr]) -> list[Expr]:
    """The standard normal variates that the expressions need beside the branch's coordinates."""
    return x.ordered(set().union(*(e.latents for e in expressions)) - set(branch.conditional.coordinates))


@functools.lru_cache(maxsize=512)
def law_of(branch: Branch, effect: Expr) -> Normal | Student | None:
    """The simplest form that can be proved for one of a branch's effects."""
    standards = innovations(branch, [effect])
    form = polynomial(effect, standards, 1) if standards else None
    if form is None:
        return None
    normal = Normal(form.pop(ONE, ZERO), x.add(*(slope**2 for slope in form.values())))
    return _student(branch, normal) or normal


def _student(branch: Branch, normal: Normal) -> Student | None:
    """The effect is Student's if the only coordinate is a conjugate precision, which divides its variance."""
    if branch.marginal.coordinates or len(branch.conditional.coordinates) != 1:
        return None
    (u,) = branch.conditional.coordinates

    def expanded(e: Expr) -> Polynomial:
        return collect(e, lambda e: u in e.latents, lambda e: e in (u, x.exp(u)))

    try:
        density, mean, variance = map(expanded, (branch.conditional.density, normal.mean, normal.variance))
    except Entangled:
        return None
    (precision,) = density.keys() - {ONE, u}
    if mean.keys() - {ONE} or variance.keys() != {precision**-1}:
        return None
    shape = density[u] / x.factors(precision)[0][1]
    return Student(mean.get(ONE, ZERO), -density[precision] * variance[precision**-1], shape)
