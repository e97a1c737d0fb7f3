"""The odds that an effect lies beyond a threshold, against closed forms and dense grids."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayesfdr as bf
from bayesfdr.engine.compile import cache
from bayesfdr.estimators.null_record import Null, Rules
from tests.engine import oracle, zoo

pytestmark = pytest.mark.slow

POSTERIOR = oracle.as_posterior(p_r=0.3)


def genes(differences, size=4, sd=0.5):
    noise = np.random.default_rng(0).normal(0, sd, (len(differences), 2, size))
    noise -= noise.mean(2, keepdims=True)
    noise[:, 1] += np.array(differences)[:, None]
    return zoo.experiment(noise.reshape(-1, 2 * size), size), (noise.var(2) * size).sum(1)


def conjugate(data):
    with bf.two_condition(data) as model:
        sd = pm.math.sqrt(pm.InverseGamma("variance", 1, 0.25, dims="gene"))
        return zoo.finish(model, zoo.normal_shift(3 * sd), sd[:, None], pm.Flat("mean", dims="gene"))


@pytest.mark.parametrize("size", [2, 4, 100])
@pytest.mark.parametrize("threshold", [0.1, 1.0])
def test_a_conjugate_model_has_the_tails_of_students_t(size, threshold):
    d = np.array([0, 0.1, -0.5, 0.99, 1.06, -1.5, 3, 6, -12])
    data, ss = genes(d, size)
    k, shape = 2 / size, 1 + (2 * size - 1) / 2
    rates = [0.25 + ss / 2 + d**2 / (2 * v) for v in (k, k + 9)]
    no, yes = (
        np.log(p / v**0.5) - shape * np.log(b) for p, v, b in zip((0.7, 0.3), (k, k + 9), rates, strict=True)
    )
    effect = stats.t(2 * shape, abs(d) * 9 / (k + 9), np.sqrt(rates[1] / shape * 9 * k / (k + 9)))
    beyond = np.logaddexp(effect.logsf(threshold), effect.logcdf(-threshold))
    within = np.log(effect.cdf(threshold) - effect.cdf(-threshold))
    found = bf.score(conjugate(data), POSTERIOR, min_lfc=threshold)
    np.testing.assert_allclose(found["observed"], yes + beyond - np.logaddexp(no, yes + within), atol=0.02)
    assert found.attrs["min_lfc"] == threshold

    ends = bf.effects(conjugate(data), POSTERIOR).isel(gene=[6, 7])
    changed = np.exp(yes - np.logaddexp(no, yes))[6:8]
    above = effect.sf(np.r_[np.zeros(6), ends["log2fc_high"], 0])[6:8]
    np.testing.assert_allclose(above, np.minimum(0.025 / changed, 0.03), atol=0.003)


def sinh_logpdf(e):
    return stats.norm.logpdf(np.arcsinh(e)) - 0.5 * np.log1p(e**2)


SLABS = {
    "normal": (lambda: zoo.normal_shift(), stats.norm.logpdf),
    "truncated normals": (lambda: pm.Laplace("shift", 0, 1, dims="gene"), stats.laplace.logpdf),
    "numerical": (lambda: pm.StudentT("shift", 3, dims="gene"), stats.t(3).logpdf),
    "one-sided": (lambda: -2 * pm.Gamma("shift", 2, 2, dims="gene"), lambda e: stats.gamma.logpdf(-e, 2)),
    "a log": (lambda: pm.math.log(pm.Gamma("shift", 2, 1, dims="gene")), stats.loggamma(2).logpdf),
    "unsolved": (lambda: pm.math.sinh(zoo.normal_shift()), sinh_logpdf),
}


@pytest.mark.parametrize("name", SLABS)
def test_any_slab_agrees_with_a_grid(name):
    slab, log_prior = SLABS[name]
    d = np.array([0, -0.6, 1.1, -1.6, -3.5])
    data, _ = genes(d)
    with bf.two_condition(data) as model:
        zoo.finish(model, slab(), 0.5, pm.Flat("mean", dims="gene"))
    e = np.arange(-12, 12, 0.001)[:, None] + 0.0005
    cells = np.log(0.3 * 0.001) + log_prior(e) - (d - e) ** 2 / 0.25
    beyond, within = (logsumexp(cells[side], 0) for side in (abs(e[:, 0]) > 1, abs(e[:, 0]) < 1))
    exact = beyond - np.logaddexp(within, np.log(0.7) - d**2 / 0.25)
    found = bf.score(model, POSTERIOR, min_lfc=1)["observed"]
    np.testing.assert_allclose(found, exact, atol=0.03, rtol=0.01)


def test_a_ratio_of_two_latents_agrees_with_their_draws():
    model = bf.models.gamma_gamma(zoo.small())
    posterior = oracle.as_posterior(**zoo.shared_of(model))
    draws = bf.recover(model, posterior.isel(draw=[0] * 4000))["posterior"]["effect"][0]
    found = bf.score(model, posterior, min_lfc=1)["prob_de"]
    np.testing.assert_allclose(found, (abs(draws) > 1).mean("draw"), atol=0.025)
    assert ((found > 0.1) & (found < 0.9)).any()


def test_null_genes_get_the_same_score_and_another_threshold_compiles_nothing():
    data = genes([0.2, 1.4, 3])[0]
    bf.score(conjugate(data), POSTERIOR, min_lfc=1)
    before = len(cache._loaded)
    null = data.isel(gene=[2, 0]).assign_coords(Null(Rules(threshold=0.6)).coords())
    found = bf.score(conjugate(data), POSTERIOR, null, min_lfc=0.6)
    np.testing.assert_allclose(found["null"][0], found["observed"][[2, 0]])
    assert len(cache._loaded) == before
    with pytest.raises(bf.InputError, match="made for 0.6"):
        bf.score(conjugate(data), POSTERIOR, null)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "1", True])
def test_a_threshold_must_be_a_size(value):
    with pytest.raises(bf.InputError, match="min_lfc"):
        bf.analyze(zoo.small(), min_lfc=value)


def test_a_threshold_needs_an_effect():
    with bf.two_condition(zoo.small()) as model:
        mu = (model["r"] * zoo.normal_shift())[:, None] * model["treated"]
        pm.Normal("y", mu, observed=model["expression"], dims=zoo.BOTH)
    with pytest.raises(bf.ModelError, match="no 'effect'"):
        bf.score(model, POSTERIOR, min_lfc=1)


def test_a_joint_test_has_an_effect_for_each_coefficient_and_no_threshold():
    rng, tested = np.random.default_rng(0), np.repeat(np.eye(3)[:, 1:], 3, 0)
    values = rng.normal(0, 0.5, (5, 9)) + rng.normal(0, 1, (5, 2)) @ tested.T
    data = zoo.experiment(values, 3).drop_vars("treated").assign_coords(coefficient=["b", "c"])
    with bf.two_condition(data.assign(tested=(("sample", "coefficient"), tested))) as model:
        dims = "gene", "coefficient"
        effect = pm.Deterministic("effect", model["r"][:, None] * pm.Normal("shift", dims=dims), dims=dims)
        mu = pm.Flat("mean", dims="gene")[:, None] + bf.signal(model, effect)
        pm.Normal("y", mu, 0.5, observed=model["expression"], dims=zoo.BOTH)
    centred = tested - tested.mean(0)
    covariance = np.linalg.inv(centred.T @ centred / 0.25 + np.eye(2))
    slab = stats.norm(values @ centred / 0.25 @ covariance, np.diag(covariance) ** 0.5)
    changed, found = bf.score(model, POSTERIOR)["prob_de"].values[:, None], bf.effects(model, POSTERIOR)
    assert found["log2fc"].dims == dims
    assert found["coefficient"].values.tolist() == ["b", "c"]
    np.testing.assert_allclose(found["log2fc"], changed * slab.mean(), atol=1e-5)
    np.testing.assert_allclose(found["prob_up"], changed * slab.sf(0), atol=1e-5)
    with pytest.raises(bf.InputError, match="joint test"):
        bf.score(model, POSTERIOR, min_lfc=1)
