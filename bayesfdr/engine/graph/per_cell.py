"""Integrate out a latent of which each cell has its own.

Given a gene's other latents its cells are independent, so each such latent is a sum or an integral in one
dimension, inside the sum over samples. What cannot be done that way raises ``Entangled``.
"""

import math
from dataclasses import replace

import numpy as np

from bayesfdr.engine.graph import exact
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.collect import Entangled, collect, polynomial, summand_of
from bayesfdr.engine.graph.derivative import derivative, rate_of
from bayesfdr.engine.graph.expr import ONE, SAMPLE, ZERO, Expr
from bayesfdr.engine.graph.scalar_ops import maximum, minimum
from bayesfdr.engine.graph.terms import Prior, Terms

_STEPS = 5  # toward a cell's peak. One covers a factor of 100 in a rate, or more.
_NODES = 9  # odd, so that the peak is one of them


def integrated(terms: Terms) -> Terms:
    """The terms without such latents."""
    own = [p for p in terms.priors if p.per_sample and p.unknowns[0].level & SAMPLE]
    if not own:
        return terms
    others, unknowns = [p for p in terms.priors if p not in own], {p.unknowns[0] for p in own}
    effect = terms.deterministics.get(terms.roles.effect)
    elsewhere = *(p.density for p in others), *(effect.values.flat if effect else ())
    if any(e.latents & unknowns for e in elsewhere):
        raise Entangled
    likelihood, methods = terms.likelihood, {}
    for prior in reversed(own):
        rest, summand = summand_of(likelihood, prior.unknowns[0])
        result, method = _integral(summand, prior)
        likelihood, methods[prior.name] = rest + x.total(result), f"{method}, cell by cell"
    return replace(terms, likelihood=likelihood, priors=others, methods=methods)


def _integral(likelihood: Expr, prior: Prior) -> tuple[Expr, str]:
    (unknown,), density = prior.unknowns, likelihood + prior.density
    if prior.states:
        states = range(prior.first_state, prior.first_state + prior.states)
        return x.log_sum(x.substitute(density, {unknown: x.wrap(state)}) for state in states), "enumerated"
    if exact.quadratic_latents(density, bounds := {unknown: prior.bounds}):
        return exact.gaussian(density, [unknown], bounds)[0], "exact (normal)"
    u, value, jacobian = exact.unbounded(unknown, prior.bounds)
    likelihood, own = (x.substitute(e, {unknown: value}) for e in (likelihood, prior.density))
    if (closed := exact.conjugate(likelihood + own + jacobian, u)) is not None:
        return closed, "exact (gamma)"
    return _quadrature(likelihood, own + jacobian, u), "Gauss-Hermite quadrature"


def _quadrature(likelihood: Expr, prior: Expr, u: Expr) -> Expr:
    """For a normal prior on the scale of a log or logit link, under which the density has one smooth peak."""
    normal = polynomial(prior, {u}, 2) or {}
    form = collect(likelihood, lambda e: u in e.latents, lambda e: e is u or rate_of(e, u) or e.op == "guard")
    rates = [rate for monomial in x.ordered(form) if (rate := rate_of(monomial, u))]
    if (
        u**2 not in normal
        or not rates
        or any(m.op != "guard" and not rate_of(m, u) for m in form.keys() - {ONE, u})
    ):
        raise Entangled
    rate, precision = x.absolute(rates[0]), -2 * normal[u**2]
    varying = x.add(prior, *(c * m for m, c in form.items() if m is not ONE and m.op != "guard"))
    slope = derivative(varying, u)
    curvature = -derivative(slope, u)
    skew = derivative(curvature, u) / curvature / rate

    # Newton's steps are far too long toward an exponential wall and too short down it. These fit the wall.
    peak = normal.get(u, ZERO) / precision
    newton = rate * slope / curvature
    ratio = newton / minimum(maximum(1 + newton * skew, x.wrap(0.02)), ONE)
    step = (2 * x.positive(ratio) - 1) * x.log(x.absolute(ratio) + (1 + ratio**2) ** 0.5) / rate
    for _ in range(_STEPS):
        peak += x.substitute(step, {u: peak})

    height, sd = x.substitute(varying, {u: peak}), x.substitute(curvature, {u: peak}) ** -0.5
    points, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    mass = x.add(
        *(
            weight * math.exp(z**2 / 2) * x.exp(x.substitute(varying, {u: peak + round(z, 12) * sd}) - height)
            for z, weight in zip(points.tolist(), weights.tolist(), strict=True)
        )
    )
    guards = x.substitute(x.add(*(c * m for m, c in form.items() if m.op == "guard")), {u: peak})
    return form.get(ONE, ZERO) + height + x.log(sd * mass) + guards
