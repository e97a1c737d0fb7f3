r"""The score where ``p_r`` varies between genes: a gene's marginal density, over its density if it is unchanged.

.. math:: \frac{(1 - p_r) M_0 + p_r M_1}{M_0} = \frac{P(r = 0)}{P(r = 0 \mid y)}

By the lemma of Neyman and Pearson this is the best statistic against a pooled null, in which every gene counts alike.
Under the posterior odds, null genes with a strong prior would fill that null's tail. The ratio never exceeds both 1 and
the Bayes factor, so no gene is called on its prior alone. With one ``p_r`` it has the order of the odds.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.compile.reduce import log_add
from bayesfdr.engine.graph.branches import cases
from bayesfdr.engine.graph.expr import GENE, ZERO
from bayesfdr.engine.graph.plan import Integrand, Plan
from bayesfdr.engine.inference.thin import Thinned
from bayesfdr.engine.integrate.blocks import Block
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.engine.integrate.quadrature import Quadrature


@dataclass(frozen=True)
class PriorUnchanged:
    """Each gene's :math:`P(r = 0)`, with any latents of its own in ``p_r`` integrated out."""

    likelihood: Likelihood
    integrands: tuple[Integrand, ...]

    @classmethod
    def of(cls, likelihood: Likelihood) -> "PriorUnchanged | None":
        """None where the odds serve: if ``p_r`` is one for all, or under a threshold, which does not test ``r``."""
        integrands = () if likelihood.min_lfc else _integrands(likelihood.plan)
        return cls(likelihood, integrands) if any(i.density.level & GENE for i in integrands) else None

    def by_draw(self, block: Block, draws: Draws) -> np.ndarray:
        """Its logarithm, as (draw, resample or 1, gene)."""
        densities = self.likelihood.densities(block, self.integrands)
        parts = [Quadrature(density, draws.first, "score")(draws) for density in densities]
        return log_add([part.reshape(len(draws), -1, block.genes) for part in parts])

    def mean(self, block: Block, thinned: Thinned) -> np.ndarray:
        """The logarithm of its posterior mean, as (resample or 1, gene)."""
        chance = np.einsum("d,drg->rg", thinned.weights, np.exp(self.by_draw(block, thinned.draws)))
        return np.log(chance.clip(min=np.finfo(float).tiny))


def log_ratio(log_odds: np.ndarray, log_unchanged: np.ndarray) -> np.ndarray:
    r"""The log density ratio, from the posterior log-odds and :math:`\log P(r = 0)`."""
    with np.errstate(invalid="ignore"):  # a NaN is for the caller to explain
        return np.logaddexp(0, log_odds) + log_unchanged


@functools.lru_cache(maxsize=64)
def _integrands(plan: Plan) -> tuple[Integrand, ...]:
    """The unchanged branches of the same model, cut down to ``r`` and the latents that its chance depends on."""
    (r,) = next(prior.unknowns for prior in plan.terms.priors if prior.name == plan.terms.roles.indicator)
    used, priors = {r}, []
    for prior in reversed(plan.terms.priors):
        if used.intersection(prior.unknowns):
            used |= prior.density.latents
            priors.append(prior)
    bare = replace(plan.terms, likelihood=ZERO, priors=priors[::-1], deterministics={})
    unchanged = (case for case in cases(bare, r) if case.fixed[r] is ZERO)
    return tuple(Plan(bare, (), closed_forms=True).integrate(case).marginal for case in unchanged)
