"""Random models from a small grammar agree with brute force, whatever their variables' names and order.

Brute force is dear, so only a few run by default. ``BAYESFDR_RANDOM_MODELS`` sets their number.
"""

import os

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.special import expit, softmax

import bayesfdr as bf
from tests.engine import families, oracle, zoo

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")]
GENE = {"dims": "gene"}
SPREAD = 0.3  # the prior sd of the log of the shared parameter


def moment(name, scale):
    shift = pm.Normal(name, 0, scale, **GENE)
    pm.Potential(f"{name}_moment", pt.log(shift**2 / scale**2), **GENE)
    return shift


def latent(family):
    return lambda name, scale: bf.prior(name, family(scale), **GENE)


def noise_from(family):
    return lambda name: 0.3 + 0.3 * bf.prior(name, family(pt.constant(1.1, dtype="float64")), **GENE)


def likelihood_from(family, link=lambda residual: (residual, 0)):
    """``link`` takes a residual into the family's support, and gives the log of its Jacobian."""

    def logp(value, mu, sd):
        inside, jacobian = link(value - mu)
        return pm.logp(family(sd), inside) + jacobian

    return lambda mu, sd: pm.CustomDist.dist(mu, sd, logp=logp)


def to_positive(residual):
    return 0.05 + pt.exp(residual), residual


def to_share(residual):
    return pt.sigmoid(residual), -pt.softplus(residual) - pt.softplus(-residual)


SLABS = [
    moment,
    lambda name, scale: scale * pm.Normal(name, **GENE),
    *map(latent, families.DENSITIES.values()),
]
NOISES = [
    lambda name: pm.InverseGamma(name, 3, 0.8, **GENE) ** 0.5,
    lambda name: pm.Gamma(name, 3, 0.8, **GENE) ** -0.5,
    lambda name: pm.LogNormal(name, -0.7, 0.4, **GENE),
    lambda name: 0.4 + 0.3 * pm.Bernoulli(name, 0.3, **GENE),
    *map(noise_from, families.POSITIVE.values()),
]
LEVELS = [
    lambda name, model: pm.Normal(name, 1, 3, **GENE)[:, None],
    lambda name, model: pm.Flat(name, **GENE)[:, None],
    lambda name, model: pm.Normal(name, 0, 2, dims=("gene", "half"))[:, pt.gt(model["dose"], 0).astype(int)],
    lambda name, model: (
        pm.Flat(name, dims=("gene", "half")) @ pt.stack([1 + 0 * model["dose"], model["dose"]])
    ),
]
LIKELIHOODS = [
    *[lambda mu, sd: pm.Normal.dist(mu, sd)] * 16,  # for the closed forms
    *map(likelihood_from, families.REAL.values()),
    *(likelihood_from(family, to_positive) for family in families.POSITIVE.values()),
    *(likelihood_from(family, to_share) for family in families.BOUNDED.values()),
]


def build(choices, names, order):
    """The model, and the values of its shared parameters."""
    slab, noise, level, likelihood = choices
    data = zoo.small().assign(dose=("sample", [-1.2, 0.3, 0.8, -0.4, 1.1, -0.7, 0.2, -0.1]))
    with bf.two_condition(data, p_r=0.3) as model:
        model.add_coord("half", range(2))
        makers = [
            lambda: slab(names[0], pm.LogNormal(names[3], 0, SPREAD)),
            lambda: noise(names[1]),
            lambda: level(names[2], model),
        ]
        parts = {i: makers[i]() for i in order}
        mu = parts[2] + bf.signal(model, model["r"] * parts[0])
        model.register_rv(likelihood(mu, parts[1][:, None]), "y", observed=model["expression"], dims=zoo.BOTH)
    return model, {names[3]: 0.9}


@pytest.mark.parametrize("seed", range(int(os.environ.get("BAYESFDR_RANDOM_MODELS", "2"))))
def test_a_random_model(seed, interpreted):
    rng = np.random.default_rng(seed)
    choices = [rng.choice(part) for part in (SLABS, NOISES, LEVELS, LIKELIHOODS)]
    expected = None
    for order in (rng.permutation(3), rng.permutation(3)):
        model, shared = build(choices, ["".join(rng.choice(list("abcxyz"), 6)) for _ in range(4)], order)
        expected = oracle.log_odds(model, shared) if expected is None else expected
        found = bf.score(model, oracle.as_posterior(**shared))
        np.testing.assert_allclose(found["prob_de"], expit(expected), atol=0.015)
        assert found["observed"].values == pytest.approx(expected, abs=0.08, rel=0.02)

    # Only changed genes feel the shared parameter, so their odds give its likelihood.
    (name,), knots, grid = shared, SPREAD * np.linspace(-4, 4, 5), SPREAD * np.linspace(-4.5, 4.5, 200)
    odds = CubicSpline(knots, [oracle.log_odds(model, {name: np.exp(k)}, points=2**12) for k in knots])(grid)
    weight = softmax(np.logaddexp(0, odds).sum(1) + stats.norm.logpdf(grid, 0, SPREAD))
    sd, draws = (
        np.sqrt(np.cov(grid, aweights=weight, ddof=0)),
        np.log(bf.fit(model)["posterior"][name].values),
    )
    assert draws.mean() == pytest.approx(weight @ grid, abs=0.2 * sd)
    assert draws.std() == pytest.approx(sd, rel=0.12)
