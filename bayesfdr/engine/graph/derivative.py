"""The shape of a log density in one latent, by which the nodes of a quadrature are placed."""

import math

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.collect import Entangled, polynomial
from bayesfdr.engine.graph.expr import ONE, ZERO, Expr


def rate_of(e: Expr, u: Expr) -> Expr | None:
    """``k``, if ``e`` is ``exp(k u + a)`` or the log of that plus something else. Both are convex."""
    if e.op in ("exp", "log_sum"):
        moving = [arg for arg in e.args if u in arg.latents]
        line = polynomial(moving[0], {u}, 1) if len(moving) == 1 else None
        return line.get(u) if line else None
    if e.op == "log":
        pieces = [p for _, term in x.terms(e.args[0]) for p in x.factors(term) if u in p[0].latents]
        if len(pieces) == 1 and pieces[0][0].op == "exp" and (rate := rate_of(pieces[0][0], u)):
            return rate * pieces[0][1]
    return None


def derivative(root: Expr, u: Expr) -> Expr:
    """The derivative of a smooth expression. That of ``gammaln`` is only close, which is enough to place nodes."""
    done = {u: ONE}
    for e in x.walk(root, into=lambda e: u in e.latents):
        if u not in e.latents or e is u:
            continue
        parts = [(arg, done[arg], i) for i, arg in enumerate(e.args) if arg in done]
        match e.op:
            case "add":
                done[e] = x.add(*(e.data[i] * d for _, d, i in parts))
            case "mul":
                done[e] = x.add(*(e.data[i] * d * e / arg for arg, d, i in parts))
            case "exp":
                done[e] = e * parts[0][1]
            case "log":
                done[e] = parts[0][1] / parts[0][0]
            case "log_sum":
                done[e] = x.add(*(d * x.exp(arg - e) for arg, d, _ in parts))
            case "gammaln":
                done[e] = parts[0][1] * (x.log(e.args[0] + 0.5) - e.args[0] ** -1)
            case "log_ndtr" | "log_mills":
                hazard = x.exp(-x.node("log_mills", e.args)) / math.sqrt(math.tau)
                done[e] = parts[0][1] * (hazard + e.args[0] * (e.op == "log_mills"))
            case "where" if e.args[0] not in done:
                done[e] = x.where(e.args[0], *(done.get(arg, ZERO) for arg in e.args[1:]))
            case _:
                raise Entangled
    return done.get(root, ZERO)
