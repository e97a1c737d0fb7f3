"""The integrals whose sums are a gene's odds: of any change, or of an effect beyond a threshold."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import IMPOSSIBLE, ONE, ZERO, Expr
from bayesfdr.engine.graph.plan import Branch, Integrand, Plan
from bayesfdr.engine.graph.scalar_ops import maximum, minimum
from bayesfdr.engine.integrate.laws import Normal, Student, innovations, law_of

THRESHOLD = x.leaf("#threshold", range="positive")  # an input, so that another value compiles nothing
_BLUR = 0.02  # the sd, in thresholds, of an edge that cannot be solved for


@dataclass(frozen=True)
class Piece:
    """Part of a gene's likelihood, and the side of the odds on which it counts."""

    integrand: Integrand
    changed: bool


def by_branch(plan: Plan) -> tuple[Piece, ...]:
    return tuple(Piece(branch.marginal, branch.changed) for branch in plan.branches)


@functools.lru_cache(maxsize=64)
def merged(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    """One piece for all the closed forms on each side, which then compute what they share once."""
    found = [piece for piece in pieces if piece.integrand.coordinates]
    for changed in (False, True):
        closed = [p.integrand.density for p in pieces if p.changed == changed and not p.integrand.coordinates]
        if closed:
            found.append(Piece(Integrand(_log_sum(closed), (), 0), changed))
    return tuple(sorted(found, key=lambda piece: piece.changed))


def _log_sum(densities: list[Expr]) -> Expr:
    """As `x.log_sum`, with a single logarithm. NaN is minus infinity, as it is in each density alone."""
    if len(densities) == 1:
        return densities[0]
    common = x.linear(t for t in x.terms(densities[0]) if all(t in x.terms(d) for d in densities))
    parts = [x.where(x.call("isnan", d - common, range="binary"), IMPOSSIBLE, d - common) for d in densities]
    top = functools.reduce(lambda a, b: x.where(x.positive(a - b), a, b), parts)
    return common + top + x.call("log", x.add(*(x.exp(part - top) for part in parts)))


@functools.lru_cache(maxsize=64)
def by_threshold(plan: Plan) -> tuple[Piece, ...]:
    """Every branch, cut where the size of its effect passes `THRESHOLD`."""
    return tuple(piece for branch in plan.branches for piece in _cut(plan, branch))


def _cut(plan: Plan, branch: Branch) -> Iterable[Piece]:
    (effect,) = branch.effects
    if effect is ZERO:
        return [Piece(branch.marginal, False)]
    if not effect.latents:
        beyond, whole = x.positive(x.absolute(effect) - THRESHOLD), branch.marginal
        return _weighted(whole, x.guard(1 - beyond), x.guard(beyond))
    if law := law_of(branch, effect):
        return _weighted(branch.marginal if isinstance(law, Student) else branch.conditional, *_sides(law))
    return list(_narrowed(plan, branch)) or _blurred(branch, effect)


def _weighted(whole: Integrand, within: Expr, beyond: Expr) -> list[Piece]:
    sides = (False, within), (True, beyond)
    return [Piece(replace(whole, density=whole.density + share), changed) for changed, share in sides]


def _sides(law: Normal | Student) -> tuple[Expr, Expr]:
    """The log probabilities of an effect within the threshold and beyond it. The smaller keeps its digits."""
    size = x.call("abs", law.mean)
    outside = x.positive(size - THRESHOLD)
    near, far = law.log_tail(x.call("abs", size - THRESHOLD)), law.log_tail(size + THRESHOLD)
    across = near + x.call("log", 1 + (1 - 2 * outside) * x.exp(far - near))  # the edge, seen from the mean
    rest = x.call("log", 1 - x.exp(across))
    return x.where(outside, across, rest), x.where(outside, rest, across)


def _narrowed(plan: Plan, branch: Branch) -> Iterator[Piece]:
    """Solve for the last latent in the effect, and integrate again over each of its three ranges."""
    (effect,), case = branch.declared, branch.case
    prior = next(p for p in reversed(case.priors) if not effect.latents.isdisjoint(p.unknowns))
    if len(prior.unknowns) > 1:
        return
    solved = [_solve(effect, prior.unknowns[0], edge) for edge in (-THRESHOLD, THRESHOLD)]
    if not (solved[0] and solved[1]):
        return
    low, high = prior.bounds
    cuts = [minimum(maximum(point, low), high) for point, _ in (solved[0], solved[1])]
    ends = [low, *(cuts if solved[0][1] else reversed(cuts)), high]
    for start, stop, changed in zip(ends, ends[1:], (True, False, True), strict=False):
        if start is not stop:
            part = case.swap(prior, replace(prior, bounds=(start, stop)), "threshold")
            yield Piece(plan.integrate(part).marginal, changed)


def _solve(e: Expr, unknown: Expr, value: Expr, rises: bool = True) -> tuple[Expr, bool] | None:
    """The ``unknown`` at which ``e`` has this value and whether ``e`` rises with it, if that can be read off."""
    if e is unknown:
        return value, rises
    inner, *others = (arg for arg in e.args if unknown in arg.latents)
    if others:
        return None
    if e.op == "log":
        return _solve(inner, unknown, x.exp(value), rises)
    if e.op not in ("add", "mul"):
        return None
    number = e.data[e.args.index(inner)]
    slope, rest = (ONE * number, e - number * inner) if e.op == "add" else (e / inner, ZERO)
    if unknown in slope.latents or "positive" not in (slope.range, (-slope).range):
        return None
    return _solve(inner, unknown, (value - rest) / slope, rises == (slope.range == "positive"))


def _blurred(branch: Branch, effect: Expr) -> list[Piece]:
    """For any effect at all: a steep but smooth edge, along which every latent is integrated numerically."""
    whole, standards = branch.conditional, innovations(branch, [effect])
    density = whole.density - 0.5 * x.add(*(z**2 + math.log(math.tau) for z in standards))
    whole = replace(whole, density=density, coordinates=(*whole.coordinates, *standards))
    return _weighted(whole, *_sides(Normal(effect, (_BLUR * THRESHOLD) ** 2)))
