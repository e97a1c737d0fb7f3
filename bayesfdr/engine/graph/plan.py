"""The plan of a model: its branches, and how each latent in them is integrated."""

import threading
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass

from bayesfdr.engine.graph import exact, groups, per_cell, regression
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.branches import Case, cases, label_of
from bayesfdr.engine.graph.collect import Entangled, sum_once
from bayesfdr.engine.graph.expr import ONE, ZERO, Expr
from bayesfdr.engine.graph.scale_mixture import as_scale_mixtures
from bayesfdr.engine.graph.source import RAW_ARRAY, Source
from bayesfdr.engine.graph.split import compact_splits, split
from bayesfdr.engine.graph.terms import UNBOUNDED, Prior, Terms
from bayesfdr.errors import ModelError


@dataclass(frozen=True)
class Integrand:
    """A log density in coordinates that run over the whole line. The first ``scales`` of them set a spread."""

    density: Expr
    coordinates: tuple[Expr, ...]
    scales: int


@dataclass(frozen=True, eq=False)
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
    effects: tuple[Expr, ...]  # one for each coefficient that is tested
    methods: dict[str, str]
    case: Case  # the branch before anything was integrated
    declared: tuple[Expr, ...]  # the effects in terms of its latents


@dataclass(frozen=True, eq=False)
class Plan:
    terms: Terms
    branches: tuple[Branch, ...]
    closed_forms: bool

    def integrate(self, case: Case) -> Branch:
        """The branch for another case of this model, such as one with narrower bounds."""
        return _integrate(case, self.terms, self.closed_forms)

    @property
    def has_effect(self) -> bool:
        return self.terms.roles.effect in self.terms.deterministics

    @property
    def coefficients(self) -> str | None:
        """The dim along which a gene has several effects."""
        effect = self.terms.deterministics.get(self.terms.roles.effect)
        return next((dim for dim in effect.dims if dim != "gene"), None) if effect else None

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
        plan = _best(source, closed_forms, absorb)
        if plan.terms.reusable:
            _plans[key] = plan
        if len(_plans) > _MOST_PLANS:
            del _plans[next(iter(_plans))]
        return plan


def _best(source: Source, closed_forms: bool, absorb: bool) -> Plan:
    for terms in compact_splits(source) if absorb and closed_forms else ():
        with suppress(Entangled):
            return _derive(per_cell.integrated(terms), closed_forms)
    return _derive(split(source), closed_forms)


def _derive(terms: Terms, closed_forms: bool) -> Plan:
    r = _indicator(terms)
    found = cases(terms, r)
    _require_a_contrast(found, r, terms)
    _require_flat_priors_to_cancel(found, terms)
    return Plan(terms, tuple(_integrate(case, terms, closed_forms) for case in found), closed_forms)


def _indicator(terms: Terms) -> Expr:
    name = terms.roles.indicator
    for prior in terms.priors:
        if prior.name == name and (prior.states, prior.first_state, len(prior.unknowns)) == (2, 0, 1):
            return prior.unknowns[0]
    raise ModelError(
        f"{name!r} must be the Bernoulli indicator that bf.two_condition declares, one for each gene."
    )


def _effects(terms: Terms) -> tuple[Expr, ...]:
    """The elements of one gene's effect, which has one for each tested column."""
    if (effect := terms.deterministics.get(terms.roles.effect)) is None:
        return (ZERO,)
    dims = ("gene", *(dim for dim in terms.dims[terms.roles.tested] if dim != "sample"))
    axes = effect.values.axes
    if len(axes) != len(dims) or "gene" not in axes or (len(dims) > 1 and set(effect.dims) != set(dims)):
        raise ModelError(
            f"{effect.name!r} must hold one log2 fold change for each gene and tested column: give it "
            f"dims={dims if len(dims) > 1 else dims[0]!r}, as bf.gene_effect does."
        )
    if "term" not in axes:
        return tuple(effect.values.flat)
    (cell,) = effect.values.flat
    for vector in terms.regressions.values():
        if vector.turned and vector.turned[0] in cell.latents:
            return (cell,) * vector.size
    raise Entangled


def _require_a_contrast(found: list[Case], r: Expr, terms: Terms) -> None:
    by_state = [[case for case in found if case.fixed[r] is state] for state in (ZERO, ONE)]
    unchanged, changed = (
        {x.add(case.likelihood, *(prior.density for prior in case.priors)) for case in group}
        for group in by_state
    )
    if not unchanged or not changed:
        raise ModelError(
            "'p_r' must lie strictly between 0 and 1, so that a gene can be changed or unchanged."
        )
    # The states may also have the same branches, and differ in how they weight them.
    if unchanged == changed and all(len({case.weight for case in group}) == 1 for group in by_state):
        raise ModelError(
            "'r' is unused: the likelihood is the same for changed and unchanged genes. Multiply the difference "
            "between the conditions by model['r']."
        )
    designs = [
        vector.design for u, vector in terms.regressions.items() if any(u in e.latents for e in changed)
    ]
    inputs = {e.data[0] for e in x.walk(*changed, *designs) if e.op == "leaf"}
    tested = terms.roles.tested
    labels = {tested} | {d.name for d in terms.derived if tested in d.inputs.values() and not d.frozen}
    if inputs.isdisjoint(labels):
        raise ModelError(
            f"The likelihood of a changed gene does not use model[{tested!r}]. Add bf.signal(model, effect) to its "
            f"mean. {RAW_ARRAY}"
        )


def _require_flat_priors_to_cancel(found: list[Case], terms: Terms) -> None:
    """The height of an improper prior is arbitrary, so it must be a factor of every branch or of none."""
    for prior in terms.priors:
        if prior.flat and set(prior.bounds) & set(UNBOUNDED):
            without = [case for case in found if not _uses(case, prior)]
            if 0 < len(without) < len(found):
                raise ModelError(
                    f"{prior.name!r} has a flat prior, and the likelihood does not use it when "
                    f"{', '.join(without[0].labels)}. The height of that prior is arbitrary, and the odds of a "
                    "change would be too. Give it a proper prior, such as a Normal or HalfNormal whose sd is a "
                    "shared parameter."
                )


def _uses(case: Case, prior: Prior) -> bool:
    """Whether anything but their own prior depends on these unknowns."""
    others = (other.density for other in case.priors if other.unknowns != prior.unknowns)
    used = set().union(*(e.latents for e in (case.likelihood, case.weight, *others)))
    return not used.isdisjoint(prior.unknowns)


def _integrate(case: Case, terms: Terms, closed_forms: bool) -> Branch:
    """Remove regression terms, then Gaussian latents, then conjugate ones. The rest become coordinates."""
    methods = {label_of(unknown): "enumerated" for unknown in case.fixed} | terms.methods
    scale_like = _scales(case.likelihood)
    whole, effects = case, tuple(x.substitute(effect, case.fixed) for effect in _effects(terms))
    vectors = [label_of(u) for u in terms.regressions if u in case.likelihood.latents]
    try:
        case, effects = regression.absorb(case, terms.regressions, effects)
        method = "exact (regression)"
    except Entangled:
        case = groups.one_at_a_time(case, terms.regressions)
        method = "numerical, one group of samples at a time"
        terms.reusable &= all(vector.by_index for vector in terms.regressions.values())
    methods |= dict.fromkeys(vectors, method)
    case = as_scale_mixtures(case) if closed_forms else case
    bounds = {unknown: prior.bounds for prior in case.priors for unknown in prior.unknowns}
    needed = {u for effect in effects for u in effect.latents} - {*map(exact.innovation, terms.regressions)}
    if unused := x.ordered(needed - bounds.keys()):
        if any(u.level & x.SAMPLE for u in unused) and terms.regressions:
            raise Entangled
        raise ModelError(
            f"'effect' depends on {label_of(unused[0])!r}, which the likelihood does not use when "
            f"{', '.join(case.labels)}. The effect of an unchanged gene is 0: multiply it by model['r']."
        )

    density = sum_once(case.density, terms.groups)
    gaussians = exact.quadratic_latents(density, bounds) if closed_forms else []
    density, values = exact.gaussian(density, gaussians, bounds)
    for unknown in gaussians:
        truncated = bounds[unknown] != UNBOUNDED
        methods[label_of(unknown)] = "exact (truncated normal)" if truncated else "exact (normal)"

    # A bound may depend on a latent declared earlier, so the change of variables runs backwards.
    scales: list[Expr] = []
    locations: list[Expr] = []
    for unknown in reversed([unknown for unknown in bounds if unknown not in gaussians]):
        u, value, jacobian = exact.unbounded(unknown, bounds[unknown])
        density = x.substitute(density, {unknown: value}) + jacobian
        values = {k: x.substitute(v, {unknown: value}) for k, v in values.items()} | {unknown: value}
        (scales if unknown in scale_like else locations).append(u)
        methods[label_of(unknown)] = "numerical"
    conditional = Integrand(density, (*scales, *locations), len(scales))

    for u in conditional.coordinates if closed_forms else ():
        if (closed := exact.conjugate(density, u)) is not None:
            density, methods[label_of(u)] = closed, "exact (gamma)"
            (scales if u in scales else locations).remove(u)
    return Branch(
        label=", ".join(case.labels),
        changed=case.fixed[_indicator(terms)] is ONE,
        marginal=Integrand(density, (*scales, *locations), len(scales)),
        conditional=conditional,
        values=values | case.fixed,
        effects=tuple(x.substitute(effect, values) for effect in effects),
        methods=methods,
        case=whole,
        declared=effects,
    )


def _scales(likelihood: Expr) -> set[Expr]:
    """Latents that the likelihood divides by or takes the log of, on their own: variances and dispersions."""
    candidates = []
    for e in x.walk(likelihood):
        if e.op in ("log", "gammaln"):
            candidates.append(e)
        elif e.op == "mul":
            candidates += [base for base, power in x.factors(e) if power < 0]
    return {unknown for e in candidates if len(e.latents) == 1 for unknown in e.latents}
