"""Cut a gene's density into branches in which it is smooth and has only continuous latents.

A branch fixes each discrete latent, picks one component of each mixture prior and one side of each kink.
Latents that the likelihood no longer uses integrate to 1 and are dropped.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.collect import polynomial
from bayesfdr.engine.graph.expr import GENE, IMPOSSIBLE, INFINITY, ONE, SAMPLE, ZERO, Expr
from bayesfdr.engine.graph.scalar_ops import maximum, minimum
from bayesfdr.engine.graph.terms import Prior, Terms
from bayesfdr.engine.graph.tracer import OUT_OF_RANGE
from bayesfdr.errors import ModelError

_MOST_BRANCHES = 200
_MOST_KINKS = 4  # each doubles the branches; any further ones are left to numerical integration
_FARTHEST_KINK = 1e6  # PyMC also switches formulas at huge values, for the sake of rounding


@dataclass(frozen=True)
class Case:
    """One branch, before anything is integrated."""

    likelihood: Expr
    priors: tuple[Prior, ...]
    fixed: dict[Expr, Expr]
    labels: tuple[str, ...] = ()
    weight: Expr = ZERO  # the log prior probability of what is fixed

    @property
    def density(self) -> Expr:
        return x.open_guards(x.add(self.likelihood, self.weight, *(prior.density for prior in self.priors)))

    def substitute(self, values: dict[Expr, Expr]) -> "Case":
        def new(e: Expr) -> Expr:
            return x.substitute(e, values)

        priors = tuple(
            replace(p, density=x.open_guards(new(p.density)), bounds=(new(p.bounds[0]), new(p.bounds[1])))
            for p in self.priors
        )
        return replace(self, likelihood=new(self.likelihood), priors=priors, weight=new(self.weight))

    def swap(self, old: Prior, new: Prior, label: str) -> "Case":
        priors = tuple(new if prior.unknowns == old.unknowns else prior for prior in self.priors)
        return replace(self, priors=priors, labels=(*self.labels, label))


def label_of(unknown: Expr) -> str:
    """An unknown as the user knows it, such as ``shift`` or ``baseline[2]``."""
    name, index = unknown.data
    return name.partition("#")[0] + (str(list(index)) if index else "")


def cases(terms: Terms, r: Expr) -> list[Case]:
    """Every branch that is possible at all."""
    found = []
    for enumerated in _enumerate(Case(terms.likelihood, tuple(terms.priors), {}), r):
        for component in _unmix(enumerated, r):
            for case in _unkink(_inside_bounds(component), _MOST_KINKS):
                if OUT_OF_RANGE in set(x.walk(case.density)):
                    raise ModelError(
                        f"An index is out of range when {', '.join(case.labels)}. Check the latent's range."
                    )
                if case.density is not IMPOSSIBLE:
                    found.append(case)
                if len(found) > _MOST_BRANCHES:
                    raise ModelError(
                        f"The discrete latents of one gene take more than {_MOST_BRANCHES} combinations of "
                        "values. Use fewer indicators or fewer mixture components."
                    )
    return found


def _prune(case: Case, r: Expr) -> Case:
    """Drop the priors of latents that nothing depends on, other than that of ``r``."""
    used = set(case.likelihood.latents | case.weight.latents) | {r}
    priors = []
    for prior in reversed(case.priors):
        if used.intersection(prior.unknowns) or not prior.normalised:
            used |= prior.density.latents
            priors.append(prior)
    return replace(case, priors=tuple(reversed(priors)))


def _enumerate(case: Case, r: Expr) -> Iterator[Case]:
    """One case for each combination of the discrete latents that matter, beginning with ``r``."""
    case = _prune(case, r)
    discrete = sorted((p for p in case.priors if p.states), key=lambda p: (p.unknowns != (r,), p.per_sample))
    if not discrete:
        yield case
        return
    prior = discrete[0]
    (unknown,) = prior.unknowns
    states = [x.wrap(prior.first_state + i) for i in range(prior.states)]
    case = replace(case, priors=tuple(p for p in case.priors if p is not prior))
    if prior.per_sample:
        # One indicator for each observation: sum it out where it stands, not over all combinations.
        if any(unknown in p.density.latents for p in case.priors):
            raise ModelError(
                f"The prior of another latent depends on {prior.name!r}. Write that as a pm.Mixture."
            )
        local = x.linear((w, term) for w, term in x.terms(case.likelihood) if unknown in term.latents)
        summed = x.log_sum(x.substitute(local + prior.density, {unknown: state}) for state in states)
        yield from _enumerate(replace(case, likelihood=case.likelihood - local + summed), r)
        return
    for state in states:
        label = f"{label_of(unknown)} = {state.data:g}"
        child = replace(case, fixed=case.fixed | {unknown: state}, labels=(*case.labels, label))
        child = replace(child, weight=case.weight + prior.density).substitute({unknown: state})
        yield from _enumerate(child, r)


def _unmix(case: Case, r: Expr) -> Iterator[Case]:
    """One case for each component of each mixture prior."""
    for prior in case.priors:
        for weight, term in x.terms(prior.density):
            if term.op == "log_sum" and weight == 1 and term.latents and not prior.per_sample:
                for number, component in enumerate(term.args, 1):
                    one = replace(prior, density=x.open_guards(prior.density - term + component))
                    part = case.swap(prior, one, f"{prior.name} in part {number}")
                    yield from _unmix(_prune(part, r), r)
                return
    yield case


def _kinks(case: Case, unknown: Expr) -> Iterator[tuple[Expr, Expr, bool]]:
    """Each node that changes form where ``unknown`` crosses a point: the node, the point, whether it rises."""
    parts = case.likelihood, case.weight, *(prior.density for prior in case.priors)
    for e in x.walk(*parts, into=lambda e: unknown in e.latents):
        switches = e.op in ("abs", "positive", "nonzero") and unknown in e.latents
        if not switches or e.level & (SAMPLE | GENE):
            continue
        line = polynomial(e.args[0], {unknown}, 1)
        if line and unknown in line and "positive" in (line[unknown].range, (-line[unknown]).range):
            point = -line.get(ONE, ZERO) / line[unknown]
            if not point.latents and not (point.op == "const" and abs(point.data) > _FARTHEST_KINK):
                yield e, point, line[unknown].range == "positive"


def _on_side(case: Case, unknown: Expr, point: Expr, above: bool) -> Case:
    """Resolve the kinks at ``point``, given the side of it on which ``unknown`` lies."""
    values = {}
    for e, at, rises in _kinks(case, unknown):
        if at is point:
            up = rises == above
            values[e] = {"abs": e.args[0] * (1 if up else -1), "positive": x.wrap(up), "nonzero": ONE}[e.op]
    return case.substitute(values) if values else case


def _inside_bounds(case: Case) -> Case:
    """Resolve the kinks that lie at the ends of a latent's range."""
    for prior in case.priors:
        for end, above in zip(prior.bounds, (True, False), strict=True):
            if end not in (IMPOSSIBLE, INFINITY):
                case = _on_side(case, prior.unknowns[0], end, above)
    return case


def _unkink(case: Case, budget: int) -> Iterator[Case]:
    """One case for each side of a kink, with the latent's bounds narrowed to that side."""
    for prior in case.priors if budget else ():
        unknown, (low, high) = prior.unknowns[0], prior.bounds
        if len(prior.unknowns) > 1 or prior.per_sample or unknown.level & SAMPLE:
            continue
        for e, point, _ in _kinks(case, unknown):
            if e.op == "nonzero":
                continue
            cut = minimum(maximum(point, low), high)
            for above, bounds in ((False, (low, cut)), (True, (cut, high))):
                side = _on_side(case, unknown, point, above)
                current = next(p for p in side.priors if p.unknowns == prior.unknowns)
                label = f"{label_of(unknown)} {'above' if above else 'below'} its kink"
                if bounds[0] is not bounds[1] and side.density is not IMPOSSIBLE:
                    yield from _unkink(side.swap(current, replace(current, bounds=bounds), label), budget - 1)
            return
    yield case
