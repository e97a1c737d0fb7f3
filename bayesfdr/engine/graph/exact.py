"""Integrals in closed form: Gaussian, Gaussian on an interval, and gamma."""

import itertools
import math
from collections import defaultdict

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.collect import Entangled, Polynomial, collect, merge, multiply, polynomial
from bayesfdr.engine.graph.expr import IMPOSSIBLE, INFINITY, ONE, ZERO, Expr
from bayesfdr.engine.graph.terms import UNBOUNDED, Bounds
from bayesfdr.errors import ModelError

_LOG_TAU = math.log(math.tau)
_FEWEST_TO_ROTATE = 4  # elements of a vector; fewer cost less to eliminate one by one
_MOST_TO_REORDER = 4  # with more Gaussian latents, keep the order in which the polynomial stays sparse


def innovation(unknown: Expr) -> Expr:
    """The standard normal variate from which an exactly integrated latent is drawn."""
    name, index = unknown.data
    return x.leaf(f"{name}#innovation", index, x.LATENT)


def quadratic_latents(density: Expr, bounds: dict[Expr, Bounds]) -> list[Expr]:
    """A set of latents in which ``density`` is quadratic. At most one has bounds, and it comes last."""
    chosen: list[Expr] = []
    # Latents declared later are nearer the data; eliminating them first keeps the polynomial sparse.
    latest_first = reversed(bounds)
    for unknown in sorted(latest_first, key=lambda e: bounds[e] != UNBOUNDED):
        in_a_bound = any(unknown in end.latents for ends in bounds.values() for end in ends)
        if in_a_bound or (chosen and bounds[chosen[-1]] != UNBOUNDED):
            continue
        form = polynomial(density, {*chosen, unknown}, 2)
        if form is not None and unknown**2 in form:
            chosen.append(unknown)
    return chosen


def gaussian(
    density: Expr, unknowns: list[Expr], bounds: dict[Expr, Bounds]
) -> tuple[Expr, dict[Expr, Expr]]:
    r"""Integrate latents out one by one, and give each as a function of the innovations.

    .. math:: \log \int e^{c + bx - ax^2/2} dx = c + b^2/2a - \log(a/2\pi)/2
    """
    form = polynomial(density, set(unknowns), 2) or {}
    draws = []
    # What is eliminated before the shared parameters enter is computed once for all draws.
    if len(unknowns) <= _MOST_TO_REORDER:
        unknowns = sorted(unknowns, key=lambda e: (bounds[e] != UNBOUNDED, form[e**2].level & x.DRAW))
    form, rotation = _rotated(form, [unknown for unknown in unknowns if bounds[unknown] == UNBOUNDED])
    for unknown in sorted(unknowns, key=lambda e: e not in rotation):
        if (a := -2 * form.pop(unknown**2, ZERO)) is ZERO:
            raise ModelError(
                f"The data cannot tell {unknown.data[0]!r} from another latent with a flat prior, so the posterior "
                "is improper. Drop one of them, or give it a proper prior."
            )
        # b and the centre b / a are polynomials in the unknowns that are still to go; "gain" is b^2 / 2a.
        b: Polynomial = {m / unknown: form.pop(m) for m in list(form) if unknown in m.latents}
        centre: Polynomial = {m: c / a for m, c in b.items()}
        mean, constant = x.add(*(m * c for m, c in centre.items())), 0.5 * (_LOG_TAU - x.log(a))
        standard = innovation(unknown)
        gain = {m: 0.5 * c for m, c in multiply(b, centre).items()}
        if bounds[unknown] != UNBOUNDED:
            low, high = (end if end in UNBOUNDED else (end - mean) * a**0.5 for end in bounds[unknown])
            standard = x.node("truncate", (standard, low, high))
            if low is IMPOSSIBLE or high is INFINITY:
                # Measured from the bound, the result keeps its digits when the peak lies far outside.
                end, z = (bounds[unknown][1], high) if low is IMPOSSIBLE else (bounds[unknown][0], -low)
                gain = {ONE: end * (b.get(ONE, ZERO) - 0.5 * a * end) + x.node("log_mills", (z,))}
            else:
                constant += _log_normal_mass(low, high)
        form = merge([*form.items(), *gain.items(), (ONE, constant)])
        draws.append((unknown, mean + standard * a**-0.5))
    # Each draw is conditional on the unknowns that were eliminated after it.
    values: dict[Expr, Expr] = {}
    for unknown, draw in reversed(draws):
        values[unknown] = x.substitute(draw, values)
    return form.get(ONE, ZERO), values | {unknown: x.substitute(e, values) for unknown, e in rotation.items()}


def _rotated(form: Polynomial, unknowns: list[Expr]) -> tuple[Polynomial, dict[Expr, Expr]]:
    """Turn the longest vector to axes on which its elements are independent, and give each in terms of those.

    That needs one prior precision for all of them, beside a multiple of a matrix from the data. Its eigenvectors
    are then found once for all draws, and what is left grows with the vector's length and not with its cube.
    """
    vectors = ([u for u in unknowns if u.data[0] == unknown.data[0]] for unknown in unknowns)
    if len(vector := max(vectors, key=len, default=[])) < _FEWEST_TO_ROTATE:
        return form, {}
    prior = x.linear(set.intersection(*(set(x.terms(form[u**2])) for u in vector)))
    rest, matrix = dict(form), []
    slopes: dict[tuple[Expr, Expr], Polynomial] = defaultdict(dict)
    try:
        for u, v in itertools.combinations_with_replacement(vector, 2):
            entry = rest.pop(u * v, ZERO)
            matrix.append(_by_data(-2 * (entry - prior) if u is v else -entry))
        for monomial in [m for m in rest if not m.latents.isdisjoint(vector)]:
            (u,) = monomial.latents.intersection(vector)
            for factor, value in _by_data(rest.pop(monomial)).items():
                slopes[monomial / u, factor][u] = value
    except Entangled:
        return form, {}
    if prior is ZERO or len(multiples := {factor for entry in matrix for factor in entry}) != 1:
        return form, {}
    (alpha,) = multiples
    eigen = x.node("eigen", tuple(entry.get(alpha, ZERO) for entry in matrix))
    axes = {
        (u, v): x.node("eigen_part", (eigen,), (i, j))
        for i, u in enumerate(vector)
        for j, v in enumerate(vector)
    }
    pairs = list(rest.items())
    for j, v in enumerate(vector):
        pairs.append((v**2, prior - 0.5 * alpha * x.node("eigen_part", (eigen,), (-1, j))))
        for (other, factor), values in slopes.items():
            pairs.append((other * v, factor * x.add(*(axes[u, v] * value for u, value in values.items()))))
    return merge(pairs), {u: x.add(*(axes[u, v] * v for v in vector)) for u in vector}


def _by_data(e: Expr) -> Polynomial:
    """``e`` as a sum of a function of parameters and latents times one of the data."""
    return collect(e, lambda e: e.level & (x.DRAW | x.LATENT), lambda e: e.op not in ("add", "mul"))


def _log_normal_mass(low: Expr, high: Expr) -> Expr:
    """``log(Phi(high) - Phi(low))``."""
    flip = x.positive(low + high)  # work in the lower tail, where the difference keeps its digits
    near, far = (x.call("log_ndtr", x.where(flip, -a, b)) for a, b in ((low, high), (high, low)))
    return near + x.log(1 - x.exp(far - near))


def unbounded(unknown: Expr, bounds: Bounds) -> tuple[Expr, Expr, Expr]:
    """A coordinate on the whole line, the latent in terms of it, and the log Jacobian."""
    if bounds == UNBOUNDED:
        return unknown, unknown, ZERO
    (name, index), (low, high) = unknown.data, bounds
    u = x.leaf(f"{name}#free", index, unknown.level)
    if low is IMPOSSIBLE or high is INFINITY:
        return u, high - x.exp(u) if low is IMPOSSIBLE else low + x.exp(u), u
    return u, low + (high - low) / (1 + x.exp(-u)), x.log(high - low) + u - 2 * x.log_sum([ZERO, u])


def conjugate(density: Expr, u: Expr) -> Expr | None:
    r"""Integrate out the log of a gamma or inverse-gamma variable, or return None.

    .. math:: \log \int e^{c + au - be^{ku}} du = c + \log\Gamma(a/k) - (a/k) \log b - \log|k|
    """
    growth = x.exp(u)
    try:
        form = collect(density, lambda e: u in e.latents, lambda e: e in (u, growth))
    except Entangled:
        return None
    constant, a = form.pop(ONE, ZERO), form.pop(u, None)
    if a is None or len(form) != 1:
        return None
    ((monomial, minus_b),) = form.items()
    if [base for base, _ in x.factors(monomial)] != [growth]:
        return None
    k = x.factors(monomial)[0][1]
    shape = a / k
    integral = constant + x.call("gammaln", shape) - shape * x.log(-minus_b) - math.log(abs(k))
    return integral + x.guard(x.positive(shape))
