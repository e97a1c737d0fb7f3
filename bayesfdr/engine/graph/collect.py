"""Write an expression as a sum of monomial times coefficient, or prove nothing.

One routine serves three proofs: that a density is quadratic in some latents, that it is conjugate in a scale,
and that a sum over samples needs only sufficient statistics.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import DRAW, GENE, IMPOSSIBLE, LATENT, ONE, SAMPLE, ZERO, Expr

type Polynomial = dict[Expr, Expr]  # each monomial, with its coefficient
type Test = Callable[[Expr], object]

_MOST_MONOMIALS = 5000


class Entangled(Exception):
    """The expression has no such form."""


def merge(pairs: Iterable[tuple[Expr, Expr]]) -> Polynomial:
    """Add up the coefficients of equal monomials."""
    found = defaultdict(list)
    for monomial, coefficient in pairs:
        found[monomial].append(coefficient)
    return {monomial: total for monomial, parts in found.items() if (total := x.add(*parts)) is not ZERO}


def multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    if len(left) * len(right) > _MOST_MONOMIALS:
        raise Entangled
    return merge((m * n, a * b) for m, a in left.items() for n, b in right.items())


def collect(root: Expr, varies: Test, is_atom: Test) -> Polynomial:
    """Expand ``root`` so that monomials are functions of atoms alone and no coefficient varies."""
    done: dict[Expr, Polynomial] = {}
    for e in x.walk(root, into=lambda e: varies(e) and not is_atom(e)):
        if not varies(e):
            done[e] = {ONE: e}
        elif is_atom(e):
            done[e] = {e: ONE}
        else:
            done[e] = _expand(e, [done[arg] for arg in e.args], varies, is_atom)
    return done[root]


def _expand(e: Expr, args: list[Polynomial], varies: Test, is_atom: Test) -> Polynomial:
    """The polynomial of one node, from those of its arguments."""
    result = {ONE: ONE}
    if e.op == "add":
        weighted = zip(e.data, args, strict=True)
        return merge((m, weight * c) for weight, arg in weighted for m, c in arg.items())
    if e.op == "mul":
        for arg, power in zip(args, e.data, strict=True):
            result = multiply(result, _power(arg, power))
        return result
    if e.op == "exp":
        for m, c in args[0].items():
            if m is not ONE and c.op != "const":
                raise Entangled
            result = multiply(result, {ONE: x.exp(c)} if m is ONE else {x.exp(m) ** c: ONE})
        return result
    if e.op == "log":
        m, c = _single(args[0], signed=False)
        return merge([(ONE, x.log(c)), *((term, x.wrap(weight)) for weight, term in x.terms(x.log(m)))])
    if e.op == "total":
        return {m: x.total(c) for m, c in args[0].items()}
    if e.op == "where":
        condition, (_, yes, no) = e.args[0], args
        if not varies(condition):
            return {m: x.where(condition, yes.get(m, ZERO), no.get(m, ZERO)) for m in yes | no}
        finite = IMPOSSIBLE not in (*yes.values(), *no.values())  # a mask would turn infinity into NaN
        if is_atom(condition) and finite:
            sides = (condition, yes), (1 - condition, no)
            return merge((_masked(m, keep), c) for keep, side in sides for m, c in side.items())
    raise Entangled


def _masked(monomial: Expr, keep: Expr) -> Expr:
    """The monomial where ``keep`` holds, and 0 elsewhere."""
    # The design stays outside the mask, so that a statistic for all relabellings is one matrix product.
    outside = x.product(piece for piece in x.factors(monomial) if not piece[0].level & GENE and piece[1] > 0)
    return outside * x.where(keep, monomial / outside, ZERO)


def _single(polynomial: Polynomial, *, signed: bool) -> tuple[Expr, Expr]:
    """The only term. Unless ``signed``, one of its two factors must be known not to be negative."""
    if len(polynomial) == 1:
        ((m, c),) = polynomial.items()
        if signed or m.range != "real" or c.range != "real":
            return m, c
    raise Entangled


def _power(base: Polynomial, power: float) -> Polynomial:
    if len(base) != 1 and power in (1, 2, 3, 4):
        return base if power == 1 else multiply(base, _power(base, power - 1))
    m, c = _single(base, signed=power % 1 == 0)
    return {m**power: c**power}


def polynomial(e: Expr, unknowns: Collection[Expr], degree: int) -> Polynomial | None:
    """``e`` as a polynomial of at most this degree in some latents, or None."""
    try:
        found = collect(e, lambda e: not e.latents.isdisjoint(unknowns), lambda e: e in unknowns)
    except Entangled:
        return None
    for monomial in found.keys() - {ONE}:
        pieces = x.factors(monomial)
        if sum(p for _, p in pieces) > degree or any(b not in unknowns or p not in (1, 2) for b, p in pieces):
            return None
    return found


def by_sample(e: Expr) -> Polynomial:
    """``e`` as a sum of a function of one sample's data times something that is the same for all samples."""
    return collect(e, lambda e: e.level & SAMPLE, lambda e: not e.level & (DRAW | LATENT))


def summand_of(density: Expr, unknown: Expr) -> tuple[Expr, Expr]:
    """The terms without an unknown that varies by sample, and one sample's share of those with it."""
    rest, summands = [], []
    for weight, term in x.terms(density):
        pieces = [piece for piece in x.factors(term) if unknown in piece[0].latents]
        if not pieces:
            rest.append(weight * term)
            continue
        (base, power), factor = pieces[0], weight * term / pieces[0][0]
        if len(pieces) > 1 or power != 1:
            raise Entangled
        if base.op == "total":
            summands.append(factor * base.args[0])
        elif base.op == "add":
            for parts, inner in zip((rest, summands), summand_of(base, unknown), strict=True):
                parts.append(factor * inner)
        elif base.op == "where" and unknown not in base.args[0].latents:
            yes, no = (summand_of(side, unknown) for side in base.args[1:])
            for parts, *sides in zip((rest, summands), yes, no, strict=True):
                parts.append(factor * x.where(base.args[0], *sides))
        else:
            raise Entangled
    if any(e.op == "total" and unknown in e.latents for e in x.walk(*summands)):
        raise Entangled
    return x.add(*rest), x.add(*summands)


def sum_once(root: Expr, groups: Expr | None) -> Expr:
    """Replace sums over samples by sufficient statistics wherever those exist. ``groups`` is 0 or 1 by sample."""

    def own(e: Expr) -> bool:
        """Whether this is a function of one sample."""
        return bool(e.level & SAMPLE) and e.op not in ("eigenvalue", "rotated", "loading")

    def forms(summand: Expr) -> Iterator[Expr]:
        yield summand
        if groups:  # one form for each group frees ``exp(shift * groups)`` and the like from the sample
            yes, no = (x.substitute(summand, {groups: t}, into=own) for t in (ONE, ZERO))
            yield x.where(groups, yes, no)

    done: dict[Expr, Expr] = {}
    for e in x.walk(root):
        done[e] = x.rebuild(e, [done[arg] for arg in e.args])
        if e.op == "total" and e.level & (DRAW | LATENT):
            for form in forms(done[e.args[0]]):
                try:
                    done[e] = x.add(*(x.total(m) * c for m, c in by_sample(form).items()))
                    break
                except Entangled:
                    continue
            else:
                done[e] = _counted(done[e.args[0]])
    return done[root]


def _counted(summand: Expr) -> Expr:
    """A sum over samples. What a choice by the data adds of the shared parameters alone is counted, not summed.

    A hurdle's log probability of a zero is such a term. Left inside, it would repeat the sum for every draw.
    """
    if summand.op != "where" or summand.args[0].level & (DRAW | LATENT):
        return x.total(summand)
    condition, *sides = summand.args
    shared = [x.linear(term for term in x.terms(side) if term[1].level == DRAW) for side in sides]
    counts = x.total(condition), x.total(1 - condition)
    rest = x.where(condition, sides[0] - shared[0], sides[1] - shared[1])
    return x.add(x.total(rest), *(x.where(n, n * e, ZERO) for n, e in zip(counts, shared, strict=True)))
