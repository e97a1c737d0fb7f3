"""The plan of a model: its branches, and how each latent in them is integrated."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, replace

from bayesfdr.engine.graph import exact
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.branches import Case, cases, label_of
from bayesfdr.engine.graph.collect import Entangled, polynomial, sum_once
from bayesfdr.engine.graph.expr import ONE, ZERO, Expr
from bayesfdr.engine.graph.source import RAW_ARRAY, Source
from bayesfdr.engine.graph.terms import NUISANCE, Terms, trace
from bayesfdr.errors import ModelError


@dataclass(frozen=True)
class Integrand:
    """A log density in coordinates that run over the whole line. The first ``scales`` of them set a spread."""

    density: Expr
    coordinates: tuple[Expr, ...]
    scales: int


@dataclass(frozen=True)
class Branch:
    """One smooth piece of a gene's likelihood, times its prior probability.

    ``marginal`` has every closed form applied. ``conditional`` keeps the conjugate latents, and ``values`` gives
    each latent from its coordinates and from the innovations of the Gaussian latents.
    """

    label: str
    changed: bool
    marginal: Integrand
    conditional: Integrand
    values: dict[Expr, Expr]
    effect: Expr
    methods: dict[str, str]


@dataclass(frozen=True)
class Plan:
    terms: Terms
    branches: tuple[Branch, ...]

    @property
    def has_effect(self) -> bool:
        return "effect" in self.terms.deterministics

    @property
    def dimensions(self) -> int:
        """The most latents that any branch leaves to numerical integration."""
        return max(len(branch.marginal.coordinates) for branch in self.branches)


_plans: dict[Hashable, Plan] = {}
_MOST_PLANS = 64
_lock = threading.Lock()


def plan_for(source: Source, *, closed_forms: bool = True, absorb: bool = True) -> Plan:
    """Derive the plan, or reuse that of a model which differed only in its data and numbers."""
    key = source.key, closed_forms, absorb
    with _lock:
        if key in _plans:
            return _plans[key]
        try:
            plan = _derive(trace(source, absorb=absorb and closed_forms), closed_forms)
        except Entangled:
            plan = _derive(trace(source, absorb=False), closed_forms)
        if plan.terms.reusable:
            _plans[key] = plan
        if len(_plans) > _MOST_PLANS:
            del _plans[next(iter(_plans))]
        return plan


def _derive(terms: Terms, closed_forms: bool) -> Plan:
    indicator = next((p for p in terms.priors if p.name == "r" and (p.states, p.first_state) == (2, 0)), None)
    if indicator is None:
        raise ModelError(
            "'r' must be the Bernoulli indicator that bf.two_condition declares, one for each gene."
        )
    (r,) = indicator.unknowns
    effect = terms.deterministics.get("effect")
    if effect and (effect.values.axes != ("gene",)):
        raise ModelError("'effect' must hold one log2 fold change for each gene: give it dims='gene'.")
    found = cases(terms, r)
    _require_a_contrast(found, r, terms)
    branches = tuple(
        _integrate(case, terms, r, effect.values.flat[0] if effect else ZERO, closed_forms) for case in found
    )
    return Plan(terms, branches)


def _require_a_contrast(found: list[Case], r: Expr, terms: Terms) -> None:
    def forms(state: Expr) -> set[Expr]:
        return {x.add(c.likelihood, *(p.density for p in c.priors)) for c in found if c.fixed[r] is state}

    if not forms(ZERO) or not forms(ONE):
        raise ModelError(
            "'p_r' must lie strictly between 0 and 1, so that a gene can be changed or unchanged."
        )
    if forms(ZERO) == forms(ONE) and not any(
        len({c.weight for c in found if c.fixed[r] is s}) > 1 for s in (ZERO, ONE)
    ):
        raise ModelError(
            "'r' is unused: the likelihood is the same for changed and unchanged genes. Multiply the difference "
            "between the conditions by model['r']."
        )
    inputs = {e.data[0] for e in x.walk(*forms(ONE)) if e.op == "leaf"}
    labels = {"treated"} | {d.name for d in terms.derived if "treated" in d.inputs.values() and not d.frozen}
    if inputs.isdisjoint(labels):
        raise ModelError(f"The likelihood of a changed gene does not use model['treated']. {RAW_ARRAY}")


def _integrate(case: Case, terms: Terms, r: Expr, effect: Expr, closed_forms: bool) -> Branch:
    methods = {label_of(unknown): "enumerated" for unknown in case.fixed}
    scale_like = _scales(case.likelihood)
    effect = x.substitute(effect, case.fixed)
    if terms.nuisance and NUISANCE in case.likelihood.latents:
        methods[terms.nuisance[0][0].data[0]] = "exact (normal, diagonalised)"
        case = _absorb(case, *terms.nuisance, effect)
    bounds = {unknown: prior.bounds for prior in case.priors for unknown in prior.unknowns}
    if not effect.latents <= bounds.keys():
        name = label_of(x.ordered(effect.latents - bounds.keys())[0])
        raise ModelError(
            f"'effect' depends on {name!r}, which the likelihood does not use when {', '.join(case.labels)}. "
            "The effect of an unchanged gene is 0: multiply it by model['r']."
        )
    density = sum_once(case.density, terms.treated)
    gaussians = exact.quadratic_latents(density, bounds) if closed_forms else []
    density, values = exact.gaussian(density, gaussians, bounds)
    for unknown in gaussians:
        methods[label_of(unknown)] = (
            "exact (normal)" if bounds[unknown] == exact.UNBOUNDED else "exact (truncated normal)"
        )

    # A bound may depend on a latent declared earlier, so the change of variables runs backwards.
    coordinates = []
    for unknown in reversed([unknown for unknown in bounds if unknown not in gaussians]):
        u, value, jacobian = exact.unbounded(unknown, bounds[unknown])
        density = x.substitute(density, {unknown: value}) + jacobian
        values = {k: x.substitute(v, {unknown: value}) for k, v in values.items()} | {unknown: value}
        coordinates.append((unknown not in scale_like, u))
        methods[label_of(unknown)] = "numerical"
    coordinates.sort(key=lambda pair: pair[0])

    def integrand(density: Expr) -> Integrand:
        return Integrand(
            density, tuple(u for _, u in coordinates), sum(not location for location, _ in coordinates)
        )

    conditional = integrand(density)
    for pair in list(coordinates) if closed_forms else ():
        if (closed := exact.conjugate(density, pair[1])) is not None:
            density, methods[label_of(pair[1])] = closed, "exact (gamma)"
            coordinates.remove(pair)
    changed = case.fixed[r] is ONE
    effect = x.substitute(effect, values)
    return Branch(
        ", ".join(case.labels), changed, integrand(density), conditional, values | case.fixed, effect, methods
    )


def _scales(likelihood: Expr) -> set[Expr]:
    """Latents that the likelihood divides by or takes the log of, on their own: variances and dispersions."""
    found = set()
    for e in x.walk(likelihood):
        pieces = x.factors(e) if e.op == "mul" else [(e, -1.0)] if e.op in ("log", "gammaln") else []
        found |= {
            unknown
            for base, power in pieces
            if power < 0 and len(base.latents) == 1
            for unknown in base.latents
        }
    return found


def _absorb(case: Case, unknowns: tuple[Expr, ...], columns: tuple[Expr, ...], effect: Expr) -> Case:
    own = [prior for prior in case.priors if prior.unknowns[0] in unknowns]
    others = tuple(prior for prior in case.priors if prior not in own)
    elsewhere = x.add(case.likelihood, case.weight, effect, *(prior.density for prior in others))
    precisions = set()
    for prior in own:
        form = polynomial(prior.density, set(prior.unknowns), 2)
        if (
            form is None
            or len(prior.unknowns) > 1
            or prior.unknowns[0] in form
            or prior.bounds != exact.UNBOUNDED
        ):
            raise Entangled
        precisions.add(-2 * form.get(prior.unknowns[0] ** 2, ZERO))
    if len(precisions) != 1 or not elsewhere.latents.isdisjoint(unknowns) or NUISANCE in effect.latents:
        raise Entangled
    return replace(case, likelihood=exact.absorb(case.likelihood, columns, precisions.pop()), priors=others)
