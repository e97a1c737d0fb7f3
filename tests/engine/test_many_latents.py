"""Counts and heavy tails, which leave each gene's every latent to numerical integration."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import bayesfdr as bf
from bayesfdr import models
from bayesfdr.engine.integrate.likelihood import Likelihood
from tests.engine import oracle, zoo

pytestmark = pytest.mark.slow


def paired(kind, pairs, genes):
    rng, treated = np.random.default_rng(0), np.repeat([0, 1], pairs)
    means = rng.normal(7, 1, (genes, 1)) + np.tile(rng.normal(0, 0.7, (genes, pairs)), 2)
    means += rng.normal(0, pairs**-0.5, (genes, 1)) * treated
    if kind == "counts":
        values = rng.poisson(2**means * rng.gamma(10, 0.1, means.shape))
    else:
        values = means + 0.3 * rng.standard_t(4, means.shape)
    return zoo.experiment(values, pairs, kind, sheet={"pair": [*map(str, range(pairs))] * 2}, block="pair")


def at_fixed_values(step, model, **options):
    return step(model, oracle.as_posterior(**zoo.shared_of(model)), **options)


def counts_model(data):
    with bf.two_condition(data, p_r=0.5, values="counts") as model:
        alpha = 1 / pm.LogNormal("dispersion", -1.5, 0.8, dims="gene")[:, None]
        mu = 2 ** (bf.baseline(model) + bf.signal(model, bf.gene_effect(model, 1.0), centred=True))
        pm.NegativeBinomial("y", mu=mu, alpha=alpha, observed=model["expression"], dims=zoo.BOTH)
    return model


def test_many_pairs_of_counts_agree_with_a_grid():
    """The lowest gene has several pairs without a read. Samples of a pair are not adjacent."""
    rng, pairs, side = np.random.default_rng(0), 12, np.repeat([-0.5, 0.5], 12)
    levels = np.array([[-0.5], [2], [5], [9]]) + np.tile(rng.normal(0, 1.5, (4, pairs)), 2)
    counts = rng.poisson(2 ** (levels + 0.6 * side) * rng.gamma(4, 0.25, levels.shape))
    sheet = {"pair": [*map(str, range(pairs))] * 2}
    model = counts_model(zoo.experiment(counts, pairs, "counts", sheet=sheet, block="pair", min_count=0))
    assert Likelihood(model).dimensions == 2

    dispersion, shift, z = np.linspace(-5, 2, 15), np.linspace(-2.5, 2.5, 41), np.linspace(-4, 4, 41)
    both = counts.reshape(4, 2, pairs).swapaxes(0, 1)[..., None, None, None]
    total, alpha = both.sum(0), np.exp(-dispersion)[:, None, None]
    level = np.log2(total / 2 + 0.3) + np.sqrt(2 / (total + 1) + 0.3 / alpha) * np.sinh(z)
    log = stats.norm.logpdf(level, 0, 10) + np.log(np.gradient(level, axis=-1))
    for y, half in zip(both, (-0.5, 0.5), strict=True):
        log = log + stats.nbinom.logpmf(y, alpha, alpha / (alpha + 2 ** (level + half * shift[:, None])))
    by_shift = logsumexp(logsumexp(log, -1).sum(1) + stats.norm.logpdf(dispersion, -1.5, 0.8)[:, None], 1)
    expected = logsumexp(by_shift + stats.norm.logpdf(shift), 1) + np.log(0.125) - by_shift[:, 20]
    np.testing.assert_allclose(at_fixed_values(bf.score, model)["observed"], expected, atol=0.02)


@pytest.mark.filterwarnings("ignore:The condition is partly confounded")
def test_blocks_and_a_covariate_one_at_a_time_agree_with_all_at_once():
    rng, person = np.random.default_rng(0), [0, 1, 2, 0, 1, 2, 2, 0, 1]
    sheet = {"person": [*map(str, person)], "dose": rng.normal(size=9)}
    counts = rng.poisson(20 * np.exp(rng.normal(0, 0.5, (6, 3))[:, person] + rng.normal(0, 0.2, (6, 9))))
    data = zoo.experiment(counts, 4, "counts", sheet=sheet, block="person", covariates=["dose"])
    with bf.two_condition(data, p_r=0.5, values="counts") as model:
        mu = bf.baseline(model, pm.Normal.dist(3, 1)) + bf.signal(model, bf.gene_effect(model, 0.3))
        pm.Poisson("y", pm.math.exp(mu), observed=model["expression"], dims=zoo.BOTH)
    assert Likelihood(model).dimensions == 2
    np.testing.assert_allclose(
        at_fixed_values(bf.score, model)["observed"], oracle.log_odds(model, {}), atol=0.03
    )


def heavy_tails(data):
    with bf.two_condition(data, p_r=0.4) as model:
        noise = pm.LogNormal("noise", -1.2, 0.4, dims="gene")
        mu = bf.baseline(model, pm.Flat.dist()) + bf.signal(model, bf.gene_effect(model, 1.0))
        pm.StudentT("y", 4, mu=mu, sigma=noise[:, None], observed=model["expression"], dims=zoo.BOTH)
    return model


def test_four_pairs_with_heavy_tails_agree_with_a_grid():
    data = paired("log2", 4, 100)
    values, model = data["expression"].values, heavy_tails(data)
    # Under its flat prior a pair's level leaves the difference, whose density is a convolution.
    z, step = np.linspace(-150, 150, 3001, retstep=True)
    difference = np.log(np.convolve(stats.t.pdf(z, 4), stats.t.pdf(z, 4), "same") * step)
    noise, shift = np.exp(np.linspace(-3.2, 0.8, 21))[:, None], np.linspace(-5, 5, 401)
    gaps = (values[:, 4:] - values[:, :4]).T[:, :, None, None] - shift
    log = (np.interp(gaps / noise, z, difference) - np.log(noise)).sum(0)
    likelihood = np.exp(logsumexp(log + stats.norm.logpdf(np.log(noise), -1.2, 0.4), 1))
    changed = 0.4 * likelihood * softmax(-(shift**2) / 2)
    whole = changed.sum(1) + 0.6 * likelihood[:, 200]

    found = at_fixed_values(bf.score, model).merge(at_fixed_values(bf.effects, model))
    for name, value in {
        "prob_de": np.ones(401),
        "log2fc": shift,
        "prob_up": np.heaviside(shift, 0.5),
    }.items():
        np.testing.assert_allclose(found[name], changed @ value / whole, atol=0.01)


def test_a_beta_binomial_gets_no_peak_where_its_gamma_functions_cancel():
    rng, treated, dose = np.random.default_rng(0), np.repeat([0, 1], 4), [0.1, 2.2, 0.9, 1.4] * 2
    share = expit(rng.normal(size=(80, 1)) + rng.normal(0, 0.5, (80, 1)) * treated)
    total = pd.DataFrame(
        rng.poisson(60, (80, 8)), [f"g{i}" for i in range(80)], [f"s{i:03}" for i in range(8)]
    )
    counts = rng.binomial(total, rng.beta(30 * share, 30 * (1 - share)))
    options = {"sheet": {"dose": dose}, "covariates": ["dose"], "matrices": {"total": total}}
    with bf.two_condition(zoo.experiment(counts, 4, "counts", **options), p_r=0.3, values="counts") as model:
        k = pm.LogNormal("concentration", 3.4, 1.5, dims="gene")[:, None]
        p = pm.math.sigmoid(
            bf.baseline(model, pm.Normal.dist(0, 2)) + bf.signal(model, bf.gene_effect(model, 1))
        )
        seen = {"observed": model["expression"], "dims": zoo.BOTH}
        pm.BetaBinomial("y", n=model["total"], alpha=k * p, beta=k * (1 - p), **seen)
    found, expected = (at_fixed_values(bf.score, model, method=method) for method in ("auto", "nested"))
    np.testing.assert_allclose(found["prob_de"], expected["prob_de"], atol=0.03)


def dispersion_sd_on_a_grid(data):
    """Its values and their posterior weights in ``negative_binomial``, for data in which nothing changed."""
    counts, sizes = data["expression"].values, data["size_factor"].values
    mean_count = (counts / sizes).mean(1, keepdims=True) + 0.1
    u = np.linspace(-12, 0, 121)  # the log dispersion
    z, weights = np.polynomial.hermite_e.hermegauss(7)
    width = np.sqrt((1 / mean_count + np.exp(u)) / len(sizes))  # of the posterior of the log mean
    level = np.log(mean_count) + width * z[:, None, None]
    log = (
        np.log(width)
        + (np.log(weights) + z**2 / 2)[:, None, None]
        + stats.norm.logpdf(level / np.log(2), 0, 10)
    )
    for column, size in zip(counts.T, sizes, strict=True):
        log += stats.nbinom.logpmf(column[:, None], np.exp(-u), expit(-u - level - np.log(size)))
    likelihood = softmax(logsumexp(log, 0), 1)

    excess = np.linspace(-10, 2, 17)  # the log of that over the bounds at which the priors are cut
    floors, rises = (low * (1 + np.exp(excess)) for low in (0.0005, 0.05))
    sds, typical = np.geomspace(0.15, 1.5, 20), bf.typical_variance(data)
    posterior = np.empty((len(floors), len(rises), len(sds)))
    for i, j, k in np.ndindex(posterior.shape):
        prior = np.exp(-(((u - np.log(floors[i] + rises[j] / mean_count)) / sds[k]) ** 2) / 2) / sds[k]
        shared = np.log([2 * floors[i] / typical, rises[j], sds[k] / 0.7]) / [1.5, 1.5, 0.3]
        posterior[i, j, k] = np.log(np.vecdot(likelihood, prior)).sum() - shared @ shared / 2
    weights = np.einsum("i,j,ijk->k", expit(excess), expit(excess), softmax(posterior))  # with the Jacobians
    return sds, weights / weights.sum()


def nearly_poisson(genes, seed):
    rng = np.random.default_rng(seed)
    return zoo.experiment(rng.poisson(2 ** rng.normal(8, 2, (genes, 1)), (genes, 8)), 4, "counts")


def test_the_spread_of_nearly_poisson_dispersions_equals_a_grid():
    data = nearly_poisson(300, 0)
    sds, weights = dispersion_sd_on_a_grid(data)
    mean, sd = weights @ sds, np.sqrt(np.cov(sds, aweights=weights, ddof=0))
    unbounded = pm.LogNormal.dist(np.log(0.7), 0.3)
    found = bf.fit(models.negative_binomial(data, dispersion_sd=unbounded))["posterior"]["dispersion_sd"]
    assert found.mean() == pytest.approx(mean, abs=0.2 * sd)
    assert found.std() == pytest.approx(sd, rel=0.15)
