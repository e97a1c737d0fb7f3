r"""Integrate out a gene's regression terms, however many, without writing them out.

A vector of latents :math:`c` with one flat or normal prior, which enters only as :math:`Zc` for a matrix from
the design, is traced as a single unknown that stands for :math:`(Zc)_j`. The likelihood must be

.. math:: \sum_j b_j (Zc)_j - \alpha w_j (Zc)_j^2 / 2

with weights :math:`w` from the data. What cannot be brought to this form raises ``Entangled``.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.branches import Case
from bayesfdr.engine.graph.collect import Entangled, Polynomial, by_sample, polynomial, summand_of
from bayesfdr.engine.graph.exact import innovation
from bayesfdr.engine.graph.expr import DESIGN, DRAW, LATENT, ONE, ZERO, Expr
from bayesfdr.engine.graph.terms import Prior, Regression

_LOG_TAU = math.log(math.tau)
MOST_TO_WRITE_OUT = 6  # so few terms cost less one by one than in a sum over samples at every node


def disjoint_columns(design: np.ndarray) -> list[int]:
    """Columns that share no sample, as those of pairs or subjects. The sparsest are taken first."""
    chosen, taken, used = [], np.zeros(len(design), bool), design != 0
    for j in np.argsort(used.sum(0), kind="stable").tolist():
        if 0 < used[:, j].sum() < len(design) and not taken[used[:, j]].any():
            taken |= used[:, j]
            chosen.append(j)
    return chosen


def absorb(
    case: Case, regressions: dict[Expr, Regression], effects: tuple[Expr, ...]
) -> tuple[Case, tuple[Expr, ...]]:
    """The case without these unknowns, and the effects with innovations in their place."""
    own = {p.unknowns[0]: normal_prior(p) for p in case.priors if p.unknowns[0] in regressions}
    others = tuple(prior for prior in case.priors if prior.unknowns[0] not in regressions)
    elsewhere = case.weight, *(p.density for p in others), *(e for pair in own.values() for e in pair)
    if any(e.latents & regressions.keys() for e in elsewhere):
        raise Entangled
    if not own:
        return case, effects
    # Centre each prior. If the terms are simply added up, the first unknown can then stand for their sum.
    first, *more = own
    moved = {u: u + mean * x.node("row_sum", (regressions[u].design,)) for u, (mean, _) in own.items()}
    moved[first] -= x.add(*more)
    rest, summand = summand_of(x.substitute(case.likelihood, moved), first)
    form = polynomial(summand, {first}, 2)
    if form is None or (rest.latents | summand.latents).intersection(more):
        raise Entangled
    if len(curvature := by_sample(-2 * form.get(first**2, ZERO))) != 1:
        raise Entangled
    ((w, alpha),) = curvature.items()
    b, ridges = by_sample(form.get(first, ZERO)), {u: precision / alpha for u, (_, precision) in own.items()}
    tested = [u for u in own if (turned := regressions[u].turned) and turned[0] in effects[0].latents]
    learned = tested or [u for u in own if ridges[u].level & (DRAW | LATENT)]
    known = [u for u in own if u not in learned]
    if (
        len(learned) > 1
        or any(ridges[u].level & (DRAW | LATENT) for u in known)
        or (learned and known and not tested)
    ):
        raise Entangled
    system = x.node("system", (w, *(e for u in known for e in (regressions[u].design, ridges[u]))))
    gain = _solved(b, alpha, system) if known else ZERO
    for u in learned:
        if (vector := regressions[u]).size <= MOST_TO_WRITE_OUT:
            raise Entangled
        spectrum = x.node("spectrum", (w, vector.design, *[system] * bool(known)))
        more_gain, posterior = _diagonalised(b, alpha, spectrum, *own[u])
        gain += more_gain
        if tested and vector.turned:
            unknown, matrix = vector.turned
            rows = (x.leaf(matrix, (c, slice(None)), DESIGN) for c in range(vector.size))
            values = (posterior(row, innovation(u)) for row in rows)
            effects = tuple(x.substitute(e, {unknown: v}) for e, v in zip(effects, values, strict=True))
    return replace(case, likelihood=rest + x.total(form.get(ONE, ZERO)) + gain, priors=others), effects


def normal_prior(prior: Prior) -> tuple[Expr, Expr]:
    """The mean and the precision of a normal prior. Both are 0 for a flat one."""
    (unknown,) = prior.unknowns
    if (form := polynomial(prior.density, {unknown}, 2)) is None:
        raise Entangled
    precision = -2 * form.get(unknown**2, ZERO)
    return form[unknown] / precision if unknown in form else ZERO, precision


def _solved(b: Polynomial, alpha: Expr, system: Expr) -> Expr:
    r"""For priors whose precision is :math:`\alpha` times a known ridge :math:`R`, which may be 0.

    All that remains are a few statistics of :math:`A = Z^T W Z + R`, such as :math:`b^T Z A^{-1} Z^T b`.
    """
    whitened = [(x.node("whitened", (m, system)), c) for m, c in b.items()]
    explained = x.add(
        *(c * d * x.node("inner", (*x.ordered([u, v]),)) for u, c in whitened for v, d in whitened)
    )
    rank = x.node("flat_rank", (system,), None, "nonnegative")
    return 0.5 * (explained / alpha - x.node("log_determinant", (system,)) + rank * (_LOG_TAU - x.log(alpha)))


def _diagonalised(
    b: Polynomial, alpha: Expr, spectrum: Expr, mean: Expr, precision: Expr
) -> tuple[Expr, Callable[[Expr, Expr], Expr]]:
    """For any other precision. The eigenvalues of :math:`Z^T W Z` take the place of the samples in one sum.

    Along the eigenvectors the terms are independent normals. The function gives the posterior of their product with
    a row, from a standard normal variate.
    """
    eigenvalue = x.node("eigenvalue", (spectrum,), None, "nonnegative")
    slope = x.add(*(c * x.node("rotated", (m, spectrum)) for m, c in b.items()))
    curvature = alpha * eigenvalue + precision

    def posterior(row: Expr, standard: Expr) -> Expr:
        loading = x.node("loading", (row, spectrum))
        centre = mean * x.node("row_sum", (row,)) + x.total(loading * slope / curvature)
        return centre + x.total(loading**2 / curvature) ** 0.5 * standard

    return 0.5 * x.total(slope**2 / curvature - x.log(1 + alpha * eigenvalue / precision)), posterior
