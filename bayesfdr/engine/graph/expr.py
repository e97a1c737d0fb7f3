"""Scalar expressions in a canonical form: the engine's view of one gene's log density.

Equal expressions are one object. Sums and products are flat and sorted, so like terms cancel, and each
expression knows what it varies with. That is enough to prove a density quadratic, and to move every operation
to the outermost loop that can hold it. Truth values are 0 and 1.
"""

from __future__ import annotations

import hashlib
import math
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import scipy.special

# What an expression varies with, as bits: a gene's data, the design, the shared parameters, a gene's latents
# the sample, and the variable of an integral within a group of samples.
GENE, DESIGN, DRAW, LATENT, SAMPLE, INNER = 1, 2, 4, 8, 16, 64
DATA = GENE | DESIGN
SUMS = ("total", "inner", "flat_rank", "log_determinant", "integral")  # their result has no sample

type Number = Expr | float


class Expr:
    """One node. Build it with the functions of this module, which simplify as they go.

    ======= =========================== ==========================================
    op      data                        value
    ======= =========================== ==========================================
    const   a float                     that float
    leaf    (name, index)               one element of an input
    add     a weight for each argument  the weighted sum; a constant weights ONE
    mul     a power for each argument   the product of the powers
    others  None                        the function ``op`` of the arguments
    ======= =========================== ==========================================
    """

    __slots__ = ("__weakref__", "args", "data", "digest", "latents", "level", "op", "range")
    op: str
    args: tuple[Expr, ...]
    data: Any
    digest: bytes  # identifies and orders expressions, alike in every process
    level: int  # what it varies with
    latents: frozenset[Expr]  # the unknowns in it
    range: str  # "positive", "binary", "nonnegative" or "real"

    def __add__(self, other: Number) -> Expr:
        return add(self, other)

    def __sub__(self, other: Number) -> Expr:
        return linear([(1.0, self), (-1.0, wrap(other))])

    def __rsub__(self, other: Number) -> Expr:
        return wrap(other) - self

    def __neg__(self) -> Expr:
        return linear([(-1.0, self)])

    def __mul__(self, other: Number) -> Expr:
        return mul(self, other)

    def __truediv__(self, other: Number) -> Expr:
        return product([(self, 1.0), (wrap(other), -1.0)])

    def __pow__(self, other: Number) -> Expr:
        other = wrap(other)
        if other.op == "const":
            return product([(self, other.data)])
        return exp(other * log(self)) if self.range == "positive" else call("power", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, [self.data] * (self.data is not None) + [*self.args]))})"


_known: weakref.WeakValueDictionary[bytes, Expr] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def node(op: str, args: tuple[Expr, ...] = (), data: Any = None, range: str = "real", level: int = 0) -> Expr:
    """The one expression with these parts, unsimplified."""
    text = f"{op}{data!r}{range}{level}".encode() + b"".join(arg.digest for arg in args)
    digest = hashlib.blake2b(text, digest_size=12).digest()
    if (found := _known.get(digest)) is not None:
        return found
    new = Expr()
    new.op, new.args, new.data, new.digest, new.range = op, args, data, digest, range
    new.level = reduce(or_, (arg.level for arg in args), level) & ~(SAMPLE | INNER if op in SUMS else 0)
    if op == "integral" and not new.level & LATENT:  # only a kernel can compute it, so it is never an input
        new.level |= DRAW
    new.latents = frozenset([new]) if level & LATENT else frozenset().union(*(arg.latents for arg in args))
    with _lock:
        return _known.setdefault(digest, new)


def leaf(name: str, index: tuple[int | slice, ...] = (), level: int = 0, range: str = "real") -> Expr:
    """Element ``index`` of the input called ``name``."""
    return node("leaf", (), (name, index), range, level)


def wrap(value: Number) -> Expr:
    if isinstance(value, Expr):
        return value
    value = float(value) + 0.0  # turns -0.0 into 0.0
    return node("const", (), value, "positive" if value > 0 else "binary" if value == 0 else "real")


ZERO, ONE, INFINITY = wrap(0), wrap(1), wrap(math.inf)
IMPOSSIBLE = wrap(-math.inf)  # as a log density; it also serves as a lower bound
# The numbers of samples and of genes.
SAMPLES = leaf("#sample", range="positive")
GENES = leaf("#gene", range="positive")


def ordered(items: Iterable[Expr]) -> list[Expr]:
    """Sort in an order that is the same in every process."""
    return sorted(items, key=lambda item: item.digest)


def terms(e: Expr) -> list[tuple[float, Expr]]:
    """``e`` as a sum of coefficient times term."""
    if e.op == "add":
        return list(zip(e.data, e.args, strict=True))
    return [(e.data, ONE)] if e.op == "const" else [(1.0, e)]


def factors(e: Expr) -> list[tuple[Expr, float]]:
    """``e`` as a product of base to a power."""
    if e.op == "add" and len(e.args) == 1:
        return [(wrap(e.data[0]), 1.0), *factors(e.args[0])]
    return list(zip(e.args, e.data, strict=True)) if e.op == "mul" else [(e, 1.0)]


def linear(parts: Iterable[tuple[float, Expr]]) -> Expr:
    """The sum of weight times expression, flattened, with like terms merged."""
    found: dict[Expr, float] = {}
    for outer, part in parts:
        for inner, term in terms(part) if outer else ():
            found[term] = found.get(term, 0.0) + outer * inner
    args = tuple(ordered(term for term, weight in found.items() if weight))
    if args in ((), (ONE,)) or not math.isfinite(found.get(ONE, 0.0)):
        return wrap(found.get(ONE, 0.0))
    weights = tuple(found[term] for term in args)
    if weights == (1.0,):
        return args[0]
    range = "real"
    if min(weights) > 0 and all(term.range != "real" for term in args):
        range = "positive" if any(term.range == "positive" for term in args) else "nonnegative"
    elif len(args) == 2 and found.get(ONE) == 1 and any(found[t] == -1 and t.range == "binary" for t in args):
        range = "binary"  # 1 - t
    return node("add", args, weights, range)


def add(*parts: Number) -> Expr:
    return linear((1.0, wrap(part)) for part in parts)


def product(parts: Iterable[tuple[Expr, float]]) -> Expr:
    """The product of expression to a power, flattened, with like factors merged."""
    scale, found = 1.0, dict[Expr, float]()
    for part, outer in parts:
        pieces = factors(part)
        if not float(outer).is_integer():
            # Only factors that cannot be negative may leave a fractional power.
            doubtful = [(base, power) for base, power in pieces if base.range == "real" and power % 1 == 0]
            pieces = [piece for piece in pieces if piece not in doubtful]
            if doubtful:
                pieces.append((product(doubtful), 1.0))
        for base, inner in pieces:
            if base is ZERO and outer > 0:
                return ZERO
            if base.op == "const":
                with np.errstate(all="ignore"):
                    scale *= float(np.float64(base.data) ** (inner * outer))
            else:
                found[base] = found.get(base, 0.0) + inner * outer
    args = tuple(ordered(base for base, power in found.items() if power))
    powers = tuple(1.0 if base.range == "binary" and found[base] > 0 else found[base] for base in args)
    if not args or powers == (1.0,):
        return linear([(scale, args[0] if args else ONE)])
    ranges = {base.range for base in args}
    signed = any(base.range == "real" and power % 2 == 1 for base, power in zip(args, powers, strict=True))
    range = "real" if signed else ranges.pop() if ranges in ({"positive"}, {"binary"}) else "nonnegative"
    return linear([(scale, node("mul", args, powers, range))])


def mul(*parts: Number) -> Expr:
    return product((wrap(part), 1.0) for part in parts)


def function(name: str) -> Callable[..., Any]:
    """The NumPy or SciPy function behind a call."""
    return getattr(np, name, None) or getattr(scipy.special, name)


def call(name: str, *args: Expr, range: str = "real") -> Expr:
    """Apply an elementwise function of NumPy or ``scipy.special``."""
    if all(arg.op == "const" for arg in args):
        with np.errstate(all="ignore"):
            return wrap(function(name)(*(arg.data for arg in args)))
    if name == "betainc" and args[1] in (ONE, INFINITY):  # a negative binomial's mass at zero, and in all
        return args[2] ** args[0] if args[1] is ONE else ONE
    return node(name, args, None, range)


def exp(e: Expr) -> Expr:
    return e.args[0] if e.op == "log" else call("exp", e, range="positive")


def log(e: Expr) -> Expr:
    """The logarithm, spread over the factors that are known to be positive."""
    if e.op == "exp":
        return e.args[0]
    pieces = factors(e)
    sure = [(base, power) for base, power in pieces if base.range == "positive"]
    if sure and pieces != [(e, 1.0)]:
        rest = product(piece for piece in pieces if piece not in sure)
        return linear((power, log(base)) for base, power in sure) + log(rest)
    if e.op == "mul" and len(pieces) == 1:  # the zero of a square is a kink, with a peak on either side
        return e.data[0] * log(e.args[0] if e.data[0] % 2 else absolute(e.args[0]))
    if e.op == "add" and min(e.data) > 0 and all(map(_is_density, e.args)):
        return log_sum([log(weight * term) for weight, term in terms(e)])
    if (fraction := _complement(e)) is not None:
        return log(fraction)
    return call("log", e)


def _complement(e: Expr) -> Expr | None:
    """``1 - a / (a + b)`` as ``b / (a + b)``, which neither cancels nor needs a logarithm of its own."""
    share = 1 - e if e.op == "add" and len(e.args) == 2 else e
    for whole, power in factors(share) if share is not e else ():
        if power == -1 and whole.range == "positive" and (rest := whole - share * whole).range == "positive":
            return rest / whole
    return None


def _is_density(e: Expr) -> bool:
    """Whether this looks like ``exp(log density)``, which underflows unless it is added on the log scale."""
    return any(base.op == "exp" and power == 1 and base.args[0].op == "add" for base, power in factors(e))


def log_sum(parts: Iterable[Expr]) -> Expr:
    """``log(sum(exp(parts)))``."""
    args = tuple(ordered(part for part in parts if part is not IMPOSSIBLE))
    if len(args) < 2:
        return args[0] if args else IMPOSSIBLE
    if all(arg.op == "const" for arg in args):
        return wrap(np.logaddexp.reduce([arg.data for arg in args]))
    return node("log_sum", args)


def absolute(e: Expr) -> Expr:
    if e.range != "real":
        return e
    return -e if (-e).range != "real" else call("abs", e, range="nonnegative")


def _unscaled(e: Expr) -> Expr:
    """``e`` without its positive factors, which do not change its sign."""
    return product(piece for piece in factors(e) if piece[0].range != "positive")


def positive(e: Expr) -> Expr:
    """``e > 0``."""
    e = _unscaled(e)
    if e.op == "const" or (-e).range != "real" or _complement(-e):
        return wrap(e.op == "const" and e.data > 0)
    return e if e.range == "binary" else node("positive", (e,), None, "binary")


def nonzero(e: Expr) -> Expr:
    """``e != 0``."""
    e = _unscaled(e)
    if e.op == "const" or (-e).range == "positive":
        return wrap(e is not ZERO)
    return e if e.range == "binary" else node("nonzero", (e,), None, "binary")


def where(condition: Expr, yes: Expr, no: Expr) -> Expr:
    condition = nonzero(condition)
    if condition.op == "const" or yes is no:
        return no if condition is ZERO else yes
    if yes is ONE and no is ZERO:
        return condition
    ranges = {yes.range, no.range}
    range = "real" if "real" in ranges else ranges.pop() if len(ranges) == 1 else "nonnegative"
    return node("where", (condition, yes, no), None, range)


def guard(condition: Expr) -> Expr:
    """0 where the condition holds and minus infinity elsewhere: a density's support, as a term of its own."""
    if condition.op == "const":
        return IMPOSSIBLE if condition is ZERO else ZERO
    return add(*map(guard, condition.args)) if condition.op == "mul" else node("guard", (condition,))


def open_guards(density: Expr) -> Expr:
    """Turn each ``where(inside, term, -inf)`` of a log density into ``term + guard(inside)``.

    The term may then be NaN outside the support, and whoever evaluates a density reads NaN as minus infinity.
    """

    def opened(weight: float, term: Expr) -> Expr:
        if term.op != "where" or weight < 0 or IMPOSSIBLE not in term.args:
            return term
        condition, yes, no = term.args
        if no is IMPOSSIBLE:
            return open_guards(yes) + guard(condition)
        return open_guards(no) + guard(1 - condition)

    return linear((weight, opened(weight, term)) for weight, term in terms(density))


def total(e: Expr) -> Expr:
    """The sum of ``e`` over the samples."""
    if not e.level & SAMPLE:
        return e if e.op == "guard" else e * SAMPLES
    if e.op == "add":
        return linear((weight, total(term)) for weight, term in terms(e))
    if e.op == "where" and not e.args[0].level & SAMPLE:
        return where(e.args[0], total(e.args[1]), total(e.args[2]))
    inside = product(piece for piece in factors(e) if piece[0].level & SAMPLE)
    if inside is not e:
        return product(piece for piece in factors(e) if not piece[0].level & SAMPLE) * total(inside)
    return node("total", (e,), None, "nonnegative" if e.range == "binary" else e.range)


_BUILDERS: dict[str, Callable[..., Expr]] = {
    "exp": exp,
    "log": log,
    "abs": absolute,
    "positive": positive,
    "nonzero": nonzero,
    "where": where,
    "guard": guard,
    "total": total,
    "log_sum": lambda *parts: log_sum(parts),
}


def rebuild(e: Expr, args: list[Expr]) -> Expr:
    """``e`` with other arguments."""
    if all(new is old for new, old in zip(args, e.args, strict=True)):
        return e
    if e.op == "add":
        return linear(zip(e.data, args, strict=True))
    if e.op == "mul":
        return product(zip(args, e.data, strict=True))
    if e.op in _BUILDERS:
        return _BUILDERS[e.op](*args)
    if hasattr(np, e.op) or hasattr(scipy.special, e.op):
        return call(e.op, *args, range=e.range)
    return node(e.op, tuple(args), e.data, e.range)  # one of the engine's own operations


def walk(*roots: Expr, into: Callable[[Expr], object] = lambda e: True) -> Iterator[Expr]:
    """Every distinct node, arguments first. The arguments of a node that fails ``into`` are skipped."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        e, ready = stack.pop()
        if ready:
            yield e
        elif e not in seen:
            seen.add(e)
            stack.append((e, True))
            stack.extend((arg, False) for arg in (reversed(e.args) if into(e) else ()))


def substitute(
    root: Expr, values: Mapping[Expr, Expr], into: Callable[[Expr], object] = lambda e: True
) -> Expr:
    """``root`` with some nodes replaced, simplified again."""
    done: dict[Expr, Expr] = {}
    for e in walk(root, into=lambda e: e not in values and into(e)):
        if e in values:
            done[e] = values[e]
        else:
            done[e] = rebuild(e, [done[arg] for arg in e.args]) if into(e) else e
    return done[root]
