import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logit

import bayesfdr as bf
from tests.engine import oracle, zoo

pytestmark = pytest.mark.usefixtures("interpreted")


def known_noise(data, p_r):
    with bf.two_condition(data, p_r=p_r) as model:
        return zoo.finish(model, pm.Normal("shift", dims="gene"), 0.5, pm.Flat("mean", dims="gene"))


def bayes_factor(data):
    d = data["expression"].values[..., 4:].mean(-1) - data["expression"].values[..., :4].mean(-1)
    return stats.norm.pdf(d, 0, 1.125**0.5) / stats.norm.pdf(d, 0, 0.125**0.5)


def test_observed_and_null_genes_get_the_density_ratio_and_prob_de_is_the_posterior():
    data = zoo.small()
    null = bf.nulls.auto(data, 3).load()
    model = known_noise(data, lambda model: pm.math.sigmoid(pm.Normal("slope") * model["length"]))
    found, p = bf.score(model, oracle.as_posterior(slope=3.0), null), expit(3 * data["length"].values)
    for name, holder in (("observed", data), ("null", null)):
        np.testing.assert_allclose(found[name], np.log(1 - p + p * bayes_factor(holder)), atol=1e-8)
    np.testing.assert_allclose(found["log_odds"], logit(p) + np.log(bayes_factor(data)), atol=1e-8)
    np.testing.assert_allclose(found["prob_de"], expit(found["log_odds"]))


def test_a_genes_own_latents_in_its_chance_are_integrated_out():
    def chance(model):
        return pm.math.sigmoid(model["length"] + pm.Normal("own", 0, 2, dims="gene"))

    data, own = zoo.small(), stats.norm.ppf(np.arange(0.5, 2000) / 2000, 0, 2)
    p = expit(data["length"].values[:, None] + own).mean(1)
    found = bf.score(known_noise(data, chance), oracle.as_posterior())
    np.testing.assert_allclose(found["observed"], np.log(1 - p + p * bayes_factor(data)), atol=0.01)


def test_one_chance_for_all_keeps_the_papers_log_odds():
    found = bf.score(known_noise(data := zoo.small(), None), oracle.as_posterior(p_r=0.2))
    np.testing.assert_allclose(found["observed"], logit(0.2) + np.log(bayes_factor(data)), atol=1e-8)
    assert "log_odds" not in found


def test_no_gene_is_called_on_its_prior_alone():
    values = np.random.default_rng(0).normal(0, 0.5, (300, 8))
    values[:30, 4:] += 2
    values[-1, 4:] = values[-1, :4]
    data = zoo.experiment(values, 4).assign(favoured=("gene", 1.0 * (np.arange(300) == 299)))
    model = known_noise(data, lambda model: 0.1 + 0.899999 * model["favoured"])
    found = bf.score(model, oracle.as_posterior(), bf.nulls.auto(data, 8))
    called = bf.significance(found)["called"].values
    assert found["prob_de"][-1] > 0.999
    assert called[:30].all()
    assert not called[-1]
