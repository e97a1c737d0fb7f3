"""Parameters that belong to sets of genes, against sums over a dense grid."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import bayesfdr as bf
from bayesfdr.engine.integrate.likelihood import Likelihood
from tests.engine import zoo
from tests.engine.test_inference import K

SETS, GENES = 6, 66
MEMBER = np.r_[np.arange(60) % SETS, [SETS] * 6]  # the last genes are in no set
SHARE, SHIFT = (a.reshape(-1, 1) for a in np.meshgrid(np.arange(0.005, 1, 0.01), np.linspace(-4, 4, 161)))
LOG_PRIOR = stats.beta.logpdf(SHARE, 1, 4) + stats.norm.logpdf(SHIFT)


def own_share_and_shift(data):
    def share(model):
        model.add_coord("pathway", range(SETS))
        return pm.math.concatenate([pm.Beta("set_share", 1, 4, dims="pathway"), [0.1]])[model["set"]]

    with bf.two_condition(data, p_r=share) as model:
        centre = pm.math.concatenate([pm.Normal("set_shift", dims="pathway"), [0.0]])[model["set"]]
        return zoo.finish(
            model, pm.Normal("shift", centre, 0.3, dims="gene"), 0.5, pm.Flat("mean", dims="gene")
        )


@pytest.fixture(scope="module")
def data():
    values = np.random.default_rng(0).normal(0, 0.5, (GENES, 8))
    values[:36:SETS, 4:] += 1.5
    return zoo.experiment(values, 4).assign(set=("gene", MEMBER))


@pytest.fixture(scope="module")
def idata(data):
    return bf.fit(own_share_and_shift(data))


def states(data, genes, share=SHARE, shift=SHIFT):
    values, treated = data["expression"].values[genes], data["treated"].values == 1
    d = values[:, treated].mean(1) - values[:, ~treated].mean(1)
    no, yes = stats.norm.logpdf(d, 0, K**0.5), stats.norm.logpdf(d, shift, (K + 0.09) ** 0.5)
    return np.log(1 - share) + no, np.log(share) + yes


def odds(own, neighbours):
    whole = np.logaddexp(*neighbours)
    weight = LOG_PRIOR + whole.sum(1, keepdims=True) - whole
    return logsumexp(own[1] + weight, 0) - logsumexp(own[0] + weight, 0)


def ratio(own, neighbours):
    """A gene's density over its density if unchanged, under the posterior given the rest of its set."""
    unchanged = odds((np.zeros((len(SHARE), 1)), np.log(1 - SHARE)), neighbours)
    return np.logaddexp(0, odds(own, neighbours)) + unchanged


def test_each_sets_posterior_is_that_of_the_grid(data, idata):
    for number in range(SETS):
        weight = softmax(LOG_PRIOR[:, 0] + np.logaddexp(*states(data, number == MEMBER)).sum(1))
        for name, value in (("set_share", SHARE[:, 0]), ("set_shift", SHIFT[:, 0])):
            draws, sd = idata["posterior"][name][..., number], np.cov(value, aweights=weight, ddof=0) ** 0.5
            assert draws.mean() == pytest.approx(weight @ value, abs=0.15 * sd)
            assert draws.std() == pytest.approx(sd, rel=0.15)


def test_a_null_gene_gets_the_help_of_its_observed_or_its_null_neighbours(data, idata):
    null = bf.nulls.cleaned_permutation(data, resamples=3).load()
    found = bf.score(own_share_and_shift(data), idata, null)
    for number in range(SETS):
        observed = states(data, genes := number == MEMBER)
        np.testing.assert_allclose(found["observed"][genes], ratio(observed, observed), atol=0.3, rtol=0.05)
        np.testing.assert_allclose(
            found["prob_de"][genes], 1 / (1 + np.exp(-odds(observed, observed))), atol=0.05
        )
        for resample in range(3):
            own = states(null.isel(resample=resample), genes)
            exact = np.maximum(ratio(own, observed), ratio(own, own))
            np.testing.assert_allclose(found["null"][resample, genes], exact, atol=0.3, rtol=0.1)
    no, yes = states(null.isel(resample=0), MEMBER == SETS, 0.1, 0)
    np.testing.assert_allclose(found["null"][0, MEMBER == SETS], np.log(0.9) + np.logaddexp(0, yes - no))


def test_an_analysis_resamples_whole_samples_and_other_null_data_are_refused(data, idata):
    assert bf.analyze(data, own_share_and_shift)["scores"].attrs["null_method"] == "cleaned_permutation"
    with pytest.raises(bf.InputError, match="each gene on its own"):
        bf.score(own_share_and_shift(data), idata, bf.nulls.auto(data))
    with pytest.raises(bf.InputError, match="own genes"):
        bf.score(own_share_and_shift(data), idata, bf.nulls.permutation(data).isel(gene=slice(1, None)))


def with_centre(data, centre):
    with bf.two_condition(data) as model:
        model.add_coord("pathway", range(12))
        return zoo.finish(
            model, pm.Normal("shift", centre(model), 0.3, dims="gene"), 0.5, pm.Flat("mean", dims="gene")
        )


@pytest.fixture(scope="module")
def larger():
    rng = np.random.default_rng(0)
    data = zoo.experiment(rng.normal(size=(240, 8)), 4)
    return data.assign(set=("gene", np.arange(240) % 12), length=("gene", rng.normal(size=240)))


def test_a_smooth_covariate_makes_no_sets(larger):
    assert Likelihood(with_centre(larger, lambda model: pm.Normal("slope") * model["length"])).sets is None


@pytest.mark.parametrize(
    "centre",
    [
        lambda model: pm.ZeroSumNormal("set_shift", dims="pathway")[model["set"]],
        lambda model: (
            (v := pm.Normal("set_shift", dims="pathway"))[model["set"]] + v[(model["set"] + 1) % 12]
        ),
    ],
    ids=["tied by the prior", "overlapping"],
)
def test_sets_that_cannot_be_parted_are_refused(larger, centre):
    with pytest.raises(bf.ModelError, match="'set_shift' rests on fewer"):
        bf.analyze(larger, lambda data: with_centre(data, centre))
