"""Each continuous distribution and transform of PyMC agrees with a grid, or is refused by name."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from pytensor.compile.mode import Mode
from scipy import stats
from scipy.special import expit, logsumexp

import bayesfdr as bf
from bayesfdr.engine.integrate.likelihood import Likelihood
from tests.engine import families, oracle, zoo
from tests.engine.families import DENSITIES, OTHERS

pytestmark = pytest.mark.usefixtures("interpreted")

T = np.repeat([0, 1], 4)
Y = np.random.default_rng(0).normal(0, 0.5, (4, 8)) + np.outer([0, 0.5, -0.8, 1.2], T)
DATA, SHARES = zoo.experiment(Y, 4), zoo.experiment(expit(Y).clip(0.05, 0.7), 4)
S = pt.constant(0.9, dtype="float64")
VECTOR = ("gene", "element")


def logp(distribution, value):
    with np.errstate(all="ignore"):
        return pytensor.function([], pm.logp(distribution, value), mode=Mode("py", None))()


def log_odds(model, **shared):
    return bf.score(model, oracle.as_posterior(**shared))["observed"].values


def with_shift(shift):
    """A model whose only latent is ``shift(s)``."""
    with bf.two_condition(DATA, p_r=0.5) as model:
        model.add_coord("element", range(2))
        mu = (model["r"] * shift(pm.HalfNormal("s")))[:, None] * model["treated"]
        pm.Normal("y", mu, 0.5, observed=model["expression"], dims=zoo.BOTH)
    return model


def log_ratios(shifts, log_weight):
    """The Bayes factors of that model, for a prior on a grid."""
    return logsumexp(4 * (Y @ T)[:, None] * shifts - 8 * shifts**2 + log_weight, 1)


def observing(family):
    with bf.two_condition(SHARES, p_r=0.5) as model:
        s = pt.exp((model["r"] * pm.Normal("shift", 0, 0.5, dims="gene"))[:, None] * model["treated"])
        model.register_rv(family(s), "y", observed=model["expression"], dims=zoo.BOTH)
    return model


def test_every_continuous_distribution_is_listed():
    exported = (getattr(pm.distributions, name) for name in pm.distributions.__all__)
    scalar = {d.__name__ for d in exported if d.__module__ == "pymc.distributions.continuous"}
    assert scalar - {*DENSITIES, *OTHERS} == {"Flat", "HalfFlat"}  # which have tests of their own


@pytest.mark.parametrize("name", DENSITIES)
def test_as_a_latent(name):
    model = with_shift(lambda s: bf.prior("shift", DENSITIES[name](s), dims="gene"))
    grid, step = np.linspace(-4, 4, 8000, retstep=True)
    expected = log_ratios(grid, np.fmax(logp(DENSITIES[name](S), grid), -np.inf) + np.log(step))
    np.testing.assert_allclose(log_odds(model, s=0.9), expected, atol=0.02)


@pytest.mark.parametrize("name", [*DENSITIES, "Censored", "HurdleGamma", "HurdleLogNormal"])
def test_as_a_likelihood(name):
    family, values = (DENSITIES | OTHERS)[name], SHARES["expression"].values
    grid, step = np.linspace(-3, 3, 301, retstep=True)
    s, values = np.broadcast_arrays(np.exp(grid[:, None, None] * T), values)
    each = logp(family(pt.as_tensor(s.copy())), values.copy()).sum(2)
    expected = logsumexp(each + stats.norm.logpdf(grid, 0, 0.5)[:, None], 0) + np.log(step) - each[150]
    np.testing.assert_allclose(log_odds(observing(family)), expected, atol=0.02)


@pytest.mark.filterwarnings("ignore:No safe default transform")
@pytest.mark.parametrize("name", OTHERS)
def test_a_latent_that_cannot_be_integrated_is_refused(name):
    model = with_shift(lambda s: bf.prior("shift", OTHERS[name](s), dims="gene"))
    with pytest.raises(bf.ModelError, match="'shift'.* Build it from"):
        log_odds(model, s=0.9)


@pytest.mark.parametrize(
    ("transform", "low", "high"),
    [
        (transforms.circular, -np.pi, np.pi),
        (transforms.log, 0, 9),
        (transforms.log_exp_m1, 0, 9),
        (transforms.logodds, 0, 1),
        (transforms.Interval(-1, 2), -1, 2),
        (transforms.Chain([transforms.log, transforms.Interval(-1, 1)]), np.exp(-1), np.e),
    ],
)
def test_a_transform_confines_a_latent_to_its_image(transform, low, high):
    model = with_shift(lambda s: pm.Normal("shift", 0.5, s, dims="gene", transform=transform))
    grid = np.linspace(low, high, 4000)
    prior = stats.norm.logpdf(grid, 0.5, 0.9)
    np.testing.assert_allclose(log_odds(model, s=0.9), log_ratios(grid, prior - logsumexp(prior)), atol=0.02)


def test_a_shared_angle_has_a_proper_prior():
    space = Likelihood(with_shift(lambda s: pm.VonMises("angle", 1, 2) + zoo.normal_shift())).space
    free, step = np.linspace(-30, 30, 1200, retstep=True)
    _, log_prior = space.constrain(np.column_stack([0 * free, free]))
    assert np.exp(log_prior).sum() * step == pytest.approx(stats.halfnorm.pdf(1))


def test_a_density_without_its_constant_is_not_taken_to_have_it():
    model = with_shift(lambda s: pm.CustomDist("shift", s, logp=lambda v, s: -(v**2) / s, dims="gene"))
    expected = log_odds(with_shift(lambda s: zoo.normal_shift((s / 2) ** 0.5)), s=0.9)
    np.testing.assert_allclose(log_odds(model, s=0.9), expected, atol=1e-9)


FIRST, LINKED = {"init_dist": pm.Normal.dist(0, 0.5), "dims": VECTOR}, 1 - np.eye(2, dtype=int)
# The variance of the second element, at s = 0.9.
NORMAL_VECTORS = {
    "AR": (lambda s: pm.AR("v", [0.5], s, **FIRST), 0.0625 + 0.81),
    "CAR": (lambda s: pm.CAR("v", np.zeros(2), LINKED, 0.5, s, dims=VECTOR), 1 / 0.9 / 0.75),
    "GaussianRandomWalk": (lambda s: pm.GaussianRandomWalk("v", 0, s, **FIRST), 0.25 + 0.81),
    "MvNormal": (lambda s: pm.MvNormal("v", np.zeros(2), s * (np.eye(2) + 0.3), dims=VECTOR), 1.17),
    "ZeroSumNormal": (lambda s: pm.ZeroSumNormal("v", s, dims=VECTOR), 0.405),
}


@pytest.mark.parametrize("name", NORMAL_VECTORS)
def test_a_normal_vector_equals_its_marginal(name):
    vector, variance = NORMAL_VECTORS[name]
    grid, step = np.linspace(-4, 4, 400, retstep=True)
    expected = log_ratios(grid, stats.norm.logpdf(grid, 0, variance**0.5) + np.log(step))
    np.testing.assert_allclose(log_odds(with_shift(lambda s: vector(s)[:, 1]), s=0.9), expected, atol=1e-6)


def test_a_simplex_equals_its_marginal():
    found = log_odds(with_shift(lambda s: pm.Dirichlet("v", [2, 2 * s], dims=VECTOR)[:, 0]), s=0.9)
    beta = with_shift(lambda s: bf.prior("shift", families.BOUNDED["Beta"](s), dims="gene"))
    np.testing.assert_allclose(found, log_odds(beta, s=0.9), atol=0.01)


@pytest.mark.parametrize(
    ("family", "link"), [(pm.OrderedLogistic, expit), (pm.OrderedProbit, stats.norm.cdf)]
)
def test_ordinal_values(family, link):
    cuts = np.array([-0.4, 0.1, 0.9])
    grades = np.digitize(Y, cuts)
    with bf.two_condition(
        zoo.experiment(grades, 4, "counts", min_count=0), p_r=0.5, values="counts"
    ) as model:
        cut = pm.Normal("cut", cuts, 1, transform=transforms.ordered, initval=cuts)
        eta = (model["r"] * zoo.normal_shift())[:, None] * model["treated"]
        family("y", eta=eta, cutpoints=cut, observed=model["expression"], dims=zoo.BOTH)
    grid, step = np.linspace(-5, 5, 201, retstep=True)
    edges, eta = np.r_[-np.inf, cuts, np.inf], grid[:, None, None] * T
    each = np.log(link(edges[grades + 1] - eta) - link(edges[grades] - eta)).sum(2)
    expected = logsumexp(each + stats.norm.logpdf(grid)[:, None], 0) + np.log(step) - each[100]
    np.testing.assert_allclose(log_odds(model, cut=cuts), expected, atol=0.01)


@pytest.mark.parametrize("in_the_mean", [True, False])
def test_a_likelihood_that_is_nan_for_changed_genes_is_refused(in_the_mean):
    with bf.two_condition(DATA) as model:
        power = pm.LogNormal("power", dims="gene")[:, None]
        curve = pt.where(model["r"][:, None], (model["treated"] - 0.5) ** power, 1)
        parameters = (curve, 1) if in_the_mean else (0, curve)
        pm.Normal("y", *parameters, observed=model["expression"], dims=zoo.BOTH)
    with pytest.raises(bf.ModelError, match="'y' is NaN for gene 'g0' when r = 1"):
        bf.fit(model)


def test_values_outside_the_support_are_an_error():
    model, posterior = observing(OTHERS["Censored"]), oracle.as_posterior()
    null = SHARES.assign(expression=SHARES["expression"] - [[0], [0], [0], [1]])
    with pytest.raises(bf.ModelError, match='25.00% of the null genes .* \'y\'.*"permutation".*"model"'):
        bf.score(model, posterior, null)
    model["expression"].set_value(null["expression"].values)
    with pytest.raises(bf.ModelError, match="such as 'g3', have no probability under 'y'"):
        bf.score(model, posterior)
