r"""Write a Student or Cauchy prior as a scale mixture of normals (Andrews & Mallows 1974).

With :math:`q` quadratic in the latent, and :math:`u` the log of the mixing precision,

.. math:: (1 + q)^{-c} = \int e^{cu - (1 + q) e^u} du \, / \, \Gamma(c)

Where the latent is then Gaussian, ``u`` takes its place as a coordinate. The latent's own peak is as narrow as its
prior's scale, so nodes on it suit one value of that scale only. The prior of ``u`` has no scale.
"""

from dataclasses import replace

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.branches import Case
from bayesfdr.engine.graph.collect import polynomial
from bayesfdr.engine.graph.terms import UNBOUNDED, Prior


def as_scale_mixtures(case: Case) -> Case:
    """The same integral, with a mixing precision for each latent that this makes Gaussian."""
    for prior in case.priors:
        if mixed := _mixture(prior):
            priors = tuple(part for old in case.priors for part in (mixed if old is prior else (old,)))
            if polynomial((trial := replace(case, priors=priors)).density, prior.unknowns, 2):
                case = trial
    return case


def _mixture(prior: Prior) -> tuple[Prior, Prior] | None:
    """The priors of ``u``, and of the latent given ``u``."""
    own, density = prior.unknowns, x.open_guards(prior.density)
    logs = [e for e in x.walk(density) if e.op == "log" and not e.latents.isdisjoint(own)]
    if len(logs) != 1 or prior.bounds != UNBOUNDED or own[0].level & x.SAMPLE:
        return None
    (log,), (name, index) = logs, own[0].data
    u = x.leaf(f"{name}#precision", index, x.LATENT)
    line = polynomial(x.substitute(density, {log: u}), {u}, 1)
    if not line or log.args[0].range != "positive" or (c := -line[u]).range != "positive":
        return None
    given = line.get(x.ONE, x.ZERO) - x.exp(u) * log.args[0]
    return Prior(prior.name, (u,), c * u - x.call("gammaln", c)), replace(prior, density=given)
