"""Models with ridges, funnels and many shared parameters, against likelihoods that are marginalised here by hand."""

import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logit, softmax

import bayesfdr as bf
from tests.engine import oracle, zoo
from tests.engine.test_inference import K

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")]
P_R = expit(np.linspace(-11, 7, 73))


def two_groups(share):
    """An experiment with effects of heavy tails, and each gene's difference of means."""
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.5, (1000, 8))
    values[:, 4:] += rng.standard_t(3, (1000, 1)) * (rng.random((1000, 1)) < share)
    return zoo.experiment(values, 4), values[:, 4:].mean(1) - values[:, :4].mean(1)


def assert_agrees(model, weight, p_r, prob_de, unseen=1e-4):
    """The fit has this weighted distribution of ``p_r``, and each gene is within its stated error."""
    idata, order = bf.fit(model), np.argsort(p_r)
    below = np.cumsum(weight[order]) - weight[order] / 2
    levels = np.array([0.025, 0.5, 0.975])
    ranks = np.interp(idata["posterior"]["p_r"].quantile(levels), p_r[order], below)
    assert (abs(ranks - levels) < 3 * np.sqrt(levels * (1 - levels) / 400)).all()  # at the promised ESS
    scores = bf.score(model, idata)
    assert (abs(scores["prob_de"] - prob_de) <= scores["prob_de_error"] + unseen).all()
    assert scores["prob_de_error"].max() < 0.06


def horseshoe():
    return pm.HalfCauchy("local", 1, dims="gene") * pm.Normal("z", dims="gene") * pm.HalfCauchy("tau", 1)


def sceptical_t():
    return pm.StudentT("shift", nu=3, sigma=pm.HalfNormal("tau", 0.05), dims="gene")


# Each slab as a scale mixture of normals: the density of the local sd, and the prior of the global one.
SLABS = {
    horseshoe: (stats.halfcauchy.pdf, stats.halfcauchy()),
    sceptical_t: (lambda sd: 2 * sd * stats.invgamma.pdf(sd**2, 1.5, scale=1.5), stats.halfnorm(0, 0.05)),
}


@pytest.mark.parametrize("share", [0.1, 0])
@pytest.mark.parametrize("slab", SLABS, ids=lambda slab: slab.__name__)
def test_a_heavy_slab_equals_a_grid(slab, share):
    (data, d), (local, prior) = two_groups(share), SLABS[slab]
    sd, tau = np.exp(np.arange(-20, 12, 0.2)), np.exp(np.arange(-11, 4, 0.08))[:, None]
    mixing = 0.2 * local(sd / tau) * sd / tau
    ratio = mixing @ stats.norm.pdf(d, 0, np.sqrt(K + sd[:, None] ** 2)) / stats.norm.pdf(d, 0, K**0.5)
    p = P_R[:, None, None]
    log_prior = np.log(p * (1 - p)) + prior.logpdf(tau) + np.log(tau)
    weight = softmax(np.log1p(p * (ratio - 1)).sum(2) + log_prior[..., 0])
    with bf.two_condition(data) as model:
        zoo.finish(model, slab(), 0.5, pm.Flat("mean", dims="gene"))
    assert_agrees(model, weight.sum(1), P_R, np.tensordot(weight, p * ratio / (1 - p + p * ratio)))


def tissues(share):
    """Five groups of three; each gene's differences from the first, and their covariance if unchanged."""
    rng, group = np.random.default_rng(0), np.repeat(range(5), 3)
    effects = (rng.normal(0, 1.2, (400, 1)) + rng.normal(0, 0.5, (400, 4))) * (rng.random((400, 1)) < share)
    values = rng.normal(0, 0.5, (400, 15)) + np.pad(effects, [(0, 0), (1, 0)])[:, group]
    sheet = pd.DataFrame(
        {"sample": [f"s{j:02}" for j in range(15)], "tissue": np.array(list("ABCDE"))[group]}
    )
    matrix = pd.DataFrame(values, [f"g{i}" for i in range(400)], sheet["sample"])
    data = bf.experiment(matrix, sheet, values="log2", design="~ tissue", test="tissue", normalize="none")
    means = values.reshape(400, 5, 3).mean(2)
    return data, means[:, 1:] - means[:, :1], 0.25 / 3 * (1 + np.eye(4))


def observe(model, effects):
    mu = pm.Flat("mean", dims="gene")[:, None] + (model["r"][:, None] * effects) @ model["tested"].T
    pm.Normal("y", mu, 0.5, observed=model["expression"], dims=zoo.BOTH)


def bayes_factors(d, noise, covariances):
    """As (covariance, gene)."""
    change = np.linalg.inv(noise) - np.linalg.inv(noise + covariances)
    squares = change.reshape(-1, 16) @ (d[:, :, None] * d[:, None]).reshape(-1, 16).T
    return np.exp(squares / 2) * np.sqrt(np.linalg.det(noise) / np.linalg.det(noise + covariances))[:, None]


def importance_sample(size, density):
    """Weights, ``p_r`` and ``prob_de``. ``density`` gives the log prior and the Bayes factors of other coordinates."""
    proposal = stats.multivariate_t(np.zeros(1 + size), np.eye(1 + size), 6, seed=0)
    for count in [2000] * 14 + [20_000]:
        points = proposal.rvs(count).clip(-15, 6)
        p, (log_prior, ratio) = expit(points[:, :1]), density(points[:, 1:])
        log = (
            np.log1p(p * (ratio - 1)).sum(1) + np.log(p * (1 - p))[:, 0] + log_prior - proposal.logpdf(points)
        )
        flat = next(w for k in range(80) if ((w := softmax(log * 0.8**k)) ** 2).sum() < 1 / 200)
        proposal = stats.multivariate_t(flat @ points, np.cov(points.T, aweights=flat), 6, seed=count)
    weight = softmax(log)
    assert 1 / (weight**2).sum() > 2000
    return weight, p[:, 0], weight @ (p * ratio / (1 - p + p * ratio))


@pytest.mark.parametrize("share", [0.2, 0])
def test_a_covariance_learned_with_lkj_equals_importance_sampling(share):
    data, d, noise = tissues(share)
    rows, columns = np.tril_indices(4, -1)

    def density(points):
        """By a vine, whose partial correlations are independent betas (Lewandowski et al. 2009)."""
        sds, partial = np.exp(points[:, :4]), np.zeros((len(points), 4, 4)) + np.eye(4)
        partial[:, rows, columns] = np.tanh(points[:, 4:])
        left = np.cumprod(np.pad(np.sqrt(1 - partial**2), [(0, 0), (0, 0), (1, 0)], constant_values=1), 2)
        root = sds[:, :, None] * partial * left[..., :4]
        log_prior = np.log1p(-(partial[:, rows, columns] ** 2)) @ (2 + (2 - columns) / 2)
        log_prior += (stats.halfnorm.logpdf(sds, 0, 1.5) + points[:, :4]).sum(1)
        return log_prior, bayes_factors(d, noise, root @ root.mT)

    with bf.two_condition(data) as model:
        root, _, _ = pm.LKJCholeskyCov("root", n=4, eta=2, sd_dist=pm.HalfNormal.dist(1.5))
        observe(model, pm.MvNormal("shift", np.zeros(4), chol=root, dims=("gene", "coefficient")))
    # With nothing changed, 2% of the posterior lies where all four sds vanish and p_r is free. No chain finds that.
    assert_agrees(model, *importance_sample(10, density), unseen=1e-4 if share else 0.02)


def test_a_mixture_of_patterns_equals_importance_sampling():
    data, d, noise = tissues(0.2)

    def density(points):
        tau, q = np.exp(points[:, 0]), expit(points[:, 1:])
        ratio = sum(
            np.where(on, q, 1 - q).prod(1)[:, None]
            * bayes_factors(d, noise, tau[:, None, None] ** 2 * np.diag(on))
            for on in itertools.product([0, 1], repeat=4)
        )
        return stats.halfnorm.logpdf(tau, 0, 2) + points[:, 0] + 2 * np.log(q * (1 - q)).sum(1), ratio

    with bf.two_condition(data) as model:
        on = pm.Bernoulli("on", pm.Beta("q", 2, 2, dims="coefficient"), dims=("gene", "coefficient"))
        observe(model, on * pm.Normal("shift", 0, pm.HalfNormal("tau", 2), dims=("gene", "coefficient")))
    assert_agrees(model, *importance_sample(5, density))


def test_a_hurdle_equals_a_grid():
    rng, treated = np.random.default_rng(0), np.repeat([0, 1], 5)
    mu = np.exp(rng.normal(1.5, 0.7, (8, 1)) + np.linspace(-2, 2, 8)[:, None] * treated)
    counts = rng.negative_binomial(5, 5 / (5 + mu)) * (rng.random(mu.shape) > 0.2)
    with bf.two_condition(zoo.experiment(counts, 5, "counts", min_count=0), values="counts") as model:
        shift = (model["r"] * zoo.normal_shift())[:, None] * model["treated"]
        mean = pm.math.exp(pm.Normal("level", 1.5, 1, dims="gene")[:, None] + shift)
        psi = pm.Beta("psi", 4, 1)
        pm.HurdleNegativeBinomial("y", psi=psi, mu=mean, alpha=5, observed=model["expression"], dims=zoo.BOTH)
    level, shift = np.linspace(-3, 6, 91)[:, None], np.linspace(-5, 5, 101)
    law = stats.nbinom(5, 5 / (5 + np.exp(level[..., None, None] + shift[:, None, None] * treated)))
    each = np.where(counts > 0, law.pmf(counts) / law.sf(0), 1).prod(3)  # the zeros' terms cancel
    by_shift = np.tensordot(stats.norm.pdf(level[:, 0], 1.5), each, 1)
    expected = logit(0.3) + np.log(0.1 * stats.norm.pdf(shift) @ by_shift / by_shift[50])
    found = bf.score(model, oracle.as_posterior(p_r=0.3, psi=0.8))
    np.testing.assert_allclose(found["observed"], expected, atol=0.02)
