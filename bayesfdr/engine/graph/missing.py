"""Keep missing values out of a density. One that has a form of its own for a missing cell keeps that form."""

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import ONE, ZERO, Expr

type Masks = dict[Expr, Expr]  # each value of the response, and whether it is present


def has_gaps(e: Expr, masks: Masks) -> bool:
    """Whether ``e`` would read a value that is missing."""
    return any(value in _parts(_given(e, masks[value], ZERO)) for value in _parts(e) & masks.keys())


def without_gaps(logp: Expr, reads: Expr, masks: Masks) -> Expr:
    """The density of the values in ``reads``, which is 0 wherever it would read one that is missing."""
    for value in x.ordered(_parts(reads) & masks.keys()):
        there = masks[value]
        seen, unseen = (x.open_guards(_given(logp, there, state)) for state in (ONE, ZERO))
        logp = _only(there, seen) + (ZERO if value in _parts(unseen) else _only(1 - there, unseen))
    return logp


def where_present(logp: Expr, reads: Expr, masks: Masks) -> Expr:
    """``logp`` as it stands, for the cells in which all that it ``reads`` is present."""
    return x.where(x.mul(*(masks[value] for value in _parts(reads) & masks.keys())), logp, ZERO)


def _only(mask: Expr, density: Expr) -> Expr:
    """Each term is masked apart, so that each can have its own sufficient statistics."""
    return x.linear((weight, x.where(mask, term, ZERO)) for weight, term in x.terms(density))


def _outside_sums(e: Expr) -> bool:
    return e.op not in x.SUMS


def _given(e: Expr, leaf: Expr, value: Expr) -> Expr:
    """``e`` for a sample in which ``leaf`` has this value."""
    return x.substitute(e, {leaf: value}, into=_outside_sums)


def _parts(e: Expr) -> set[Expr]:
    return set(x.walk(e, into=_outside_sums))
