import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logit

import bayesfdr as bf
from bayesfdr.engine.integrate.likelihood import Likelihood
from tests.engine import oracle, zoo

pytestmark = pytest.mark.usefixtures("interpreted")
LEARNED = {"earlier_chance": [1.0], "earlier_listed": [0.5], "earlier_slope": [1.2], "earlier_spread": [0.4]}
SCORES = np.array([6, -6, 0.1, np.nan, 2, -1])


def after(data, scores=SCORES):
    dims = "gene", "earlier_study"
    return data.assign(
        earlier_score=(dims, np.nan_to_num(scores)[:, None]),
        earlier_known=(dims, ~np.isnan(scores)[:, None]),
        earlier_signed=("earlier_study", [True]),
    )


def known_noise(data, trust=None):
    with bf.two_condition(data, p_r=lambda model: bf.share_by_earlier(model, 0.2, trust)) as model:
        mu = bf.baseline(model, pm.Flat.dist()) + bf.signal(
            model, bf.earlier_effect(model, 2, 0.25, noise=0.5)
        )
        pm.Normal("y", mu, 0.5, observed=model["expression"], dims=zoo.BOTH)
    return model


def test_the_prior_is_the_mixture_of_its_formula():
    data, known = after(zoo.small()), ~np.isnan(SCORES)
    groups = data["expression"].values.reshape(6, 2, 4)
    d, variance = np.diff(groups.mean(-1))[:, 0], (4 * groups.var(-1).sum(1) + 4 * 0.25) / 10
    x, h = SCORES / np.sqrt(np.nanmean(SCORES**2) + 0.01), np.hypot(1, SCORES)
    p = expit(logit(0.2) + 0.5 + (h - np.nanmean(h)) / np.sqrt(np.nanvar(h) + 0.01))
    slab = 0.25 * (0.16 * (1 + x**2) / 2 + 2.4**2 / 2 / (1 + 2 * (1.2 * x) ** 2))
    null = stats.norm.pdf(d, 0, 0.125**0.5)
    follows = 1 - p + p * stats.norm.pdf(d, 1.2 * x * variance**0.5, (0.125 + slab) ** 0.5) / null
    usual = 0.8 + 0.2 * stats.norm.pdf(d, 0, 4.125**0.5) / null
    found = bf.score(known_noise(data, 0.7), oracle.as_posterior(**LEARNED))["observed"]
    np.testing.assert_allclose(found, np.log(np.where(known, 0.7 * follows + 0.3 * usual, usual)), atol=1e-6)


@pytest.mark.parametrize("name", ["normal", "weighted_counts", "dropout"])
def test_each_default_follows_the_study_and_scores_a_gene_that_it_lacks_as_before(name):
    data = zoo.small("counts" if name == "weighted_counts" else "log2", name == "dropout")
    data = data.isel(gene=[3, 3, 3, 3, 0, 4]).assign_coords(gene=list("abcdef"))
    function = getattr(bf.models, name)
    shared = zoo.shared_of(function(data))
    alone = bf.score(function(data), oracle.as_posterior(**shared))
    found = bf.score(function(after(data)), oracle.as_posterior(**shared, **LEARNED))
    agrees, reversed_, _, lacking = found["observed"].values[:4]
    assert agrees > lacking > reversed_
    for column in ("observed", "prob_de"):
        assert found[column].values[3] == pytest.approx(alone[column].values[3], abs=0.01)


def test_a_joint_test_borrows_sizes_and_no_direction():
    matrix = pd.DataFrame(np.tile([0, 0.2, 1, 0.8, 0.3, 0.1], (6, 1))).add_prefix("s").rename("g{}".format)
    sheet = pd.DataFrame({"sample": matrix.columns, "condition": list("aabbcc")})
    data = bf.experiment(matrix * 2, sheet, design="~ condition", values="log2", normalize="none")
    learned = {name: value for name, value in LEARNED.items() if name != "earlier_slope"}
    up, down, weak = bf.score(known_noise(after(data)), oracle.as_posterior(**learned))["observed"].values[:3]
    assert up == pytest.approx(down)
    assert up > weak


def test_a_study_that_lacks_most_genes_does_not_make_them_a_set():
    data = after(bf.simulate.paper(genes=100), np.r_[np.arange(30.0), [np.nan] * 70])
    assert Likelihood(known_noise(data)).sets is None


def test_trust_is_a_share():
    with pytest.raises(bf.InputError, match="between 0 and 1"):
        known_noise(after(zoo.small()), 90)
