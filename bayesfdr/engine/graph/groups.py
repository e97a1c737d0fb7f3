r"""Integrate a vector of latents one element at a time, where each reaches its own group of samples.

Given a gene's other latents, the levels of its pairs or subjects are independent, so their integral is

.. math:: \sum_g \log \int p(u) \prod_{j \in g} f_j(u) \, du

whose cost is linear in the number of groups. That is the operation ``integral``, which the kernels compute by
adaptive quadrature. The vector is traced as for ``regression``. Terms that reach several groups, such as the slope
on a covariate, stay ordinary latents. What cannot be brought to this form raises ``Entangled``.
"""

from dataclasses import replace

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.branches import Case
from bayesfdr.engine.graph.collect import Entangled, collect, polynomial, summand_of
from bayesfdr.engine.graph.derivative import derivative, rate_of
from bayesfdr.engine.graph.expr import LATENT, ONE, ZERO, Expr
from bayesfdr.engine.graph.regression import normal_prior
from bayesfdr.engine.graph.terms import Regression

_FEWEST = 3  # groups; fewer cost less as coordinates
LEVEL = x.leaf("#level", level=x.INNER)  # the variable of integration


def one_at_a_time(case: Case, regressions: dict[Expr, Regression]) -> Case:
    """The case without the one vector that it has."""
    own = [prior for prior in case.priors if prior.unknowns[0] in regressions]
    if len(own) != 1:
        raise Entangled
    prior, (u,) = own[0], own[0].unknowns
    vector, others = regressions[u], [other for other in case.priors if other is not prior]
    rest, summand = summand_of(case.likelihood, u)
    elsewhere = any(u in e.latents for e in (case.weight, *(other.density for other in others)))
    if (
        elsewhere or len(vector.disjoint) < _FEWEST or polynomial(summand, {u}, 2)
    ):  # a Gaussian has a closed form
        raise Entangled

    value = u if vector.indicators else u * x.node("column_sum", (vector.design,), vector.disjoint)
    for j in sorted({*range(vector.size)} - {*vector.disjoint}):
        slope = x.leaf(prior.name, (j,), LATENT)
        others.append(replace(prior, unknowns=(slope,), density=x.substitute(prior.density, {u: slope})))
        value += slope * x.node("column_sum", (vector.design,), (j,))
    form = _by_function(x.substitute(summand, {u: value}), u)
    rest += x.total(form.pop(ONE, ZERO))

    height = x.add(*(monomial * coefficient for monomial, coefficient in form.items()))
    slope = derivative(height, u)
    functions = (x.substitute(e, {u: LEVEL}) for e in (height, slope, -derivative(slope, u)))
    mean, precision = normal_prior(prior)
    group = x.node("group", (vector.design,), vector.disjoint)
    log_concave = all(m is u or ((rate := rate_of(m, u)) and not rate.level) for m in form)
    parts = *functions, mean, precision, x.substitute(prior.density, {u: mean}), group
    return replace(case, likelihood=rest + x.node("integral", parts, log_concave), priors=tuple(others))


def _by_function(summand: Expr, u: Expr) -> dict[Expr, Expr]:
    """``summand`` as functions of ``u`` with coefficients that are free of it. A group's samples share ``exp(k u)``."""
    links = {}
    for e in x.walk(summand):
        line = polynomial(e.args[0], {u}, 1) if e.op == "exp" and u in e.latents else None
        if line and not line[u].level:
            links[e] = x.exp(line.get(ONE, ZERO)) * x.exp(line[u] * u)

    def is_atom(e: Expr) -> bool:
        if e.op == "mul":
            return [power for base, power in x.factors(e) if u in base.latents] != [1]
        return u in e.args[0].latents if e.op == "where" else e.op != "add"

    return collect(x.substitute(summand, links), lambda e: u in e.latents, is_atom)
