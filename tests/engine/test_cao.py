"""The model of Cao et al. against its closed form, the brute-force reference, and PyMC's own sampler."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from bayesfdr.models import cao
from scipy import stats
from scipy.special import expit, logsumexp

import bayesfdr as bf
from tests.engine import oracle, zoo

pytestmark = pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")


def log_masses(values, m, a, b, p_v, common_variance, slab_sd):
    """Each gene's log M0 and log M1, by a dense trapezoid rule in the log variance."""
    g, step = values.shape[1] - m, 0.02
    x, y = values[:, :m].mean(1, keepdims=True), values[:, m:].mean(1, keepdims=True)
    ss = (m * values[:, :m].var(1) + g * values[:, m:].var(1))[:, None]
    grid = np.exp(np.arange(-14, 30, step))

    def given(v, slab):
        vx, vy = 100 + v / m, 100 + v / g + slab
        det = 100 * (v / m + v / g + slab) + v / m * (v / g + slab)
        form = (vy * x * x - 200 * x * y + vx * y * y) / det
        return -0.5 * (np.log(det) + form + (m + g - 2) * np.log(v) + ss / v)

    weights = stats.invgamma.logpdf(grid, a, scale=b) + np.log(grid * step)
    return [
        np.logaddexp(
            np.log1p(-p_v) + given(common_variance, s)[:, 0],
            np.log(p_v) + logsumexp(given(grid, s) + weights, 1),
        )
        for s in (0, slab_sd**2)
    ]


@pytest.mark.parametrize("prior", [1, 2])
@pytest.mark.parametrize(("m", "g"), [(2, 2), (2, 3), (3, 3), (7, 8), (3, 20), (50, 50)])
@pytest.mark.parametrize("slab_sd", [0.3, 10])
def test_log_odds_equal_the_dense_grid(m, g, prior, slab_sd):
    rng = np.random.default_rng(m + g)
    sds, shifts = np.meshgrid([1e-3, 0.02, 0.1, 0.3, 0.6, 1.5, 4], [0, 0.1, 0.3, -0.6, 1, -2, 4, -7, 12])
    sds, shifts = (np.tile(a.ravel(), 8)[:, None] for a in (sds, shifts))
    values = sds * rng.normal(size=(len(sds), m + g)) + shifts * np.repeat([0, 1], [m, g])
    shared = {"p_v": 0.5, "common_variance": 0.3, "slab_sd": slab_sd}
    model = cao(zoo.experiment(values, m), prior=prior)
    found = bf.score(model, oracle.as_posterior(p_r=0.2, **shared))["observed"].values
    pooled = (m * values[:, :m].var(1) + g * values[:, m:].var(1)).mean() / (m + g - 2)
    m0, m1 = log_masses(values, m, *((2, pooled) if prior == 1 else (0.01, 0.01)), **shared)
    assert found == pytest.approx(np.log(0.25) + m1 - m0, abs=0.01, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "means", "sds", "bfdr_calls", "calls"),
    [
        ({"prior": 1}, [0.836, 0.642, 0.377, 0.356], [0.058, 0.020, 0.010, 0.016], 662, 88),
        ({"prior": 2}, [0.640, 0.042, 0.331, 0.423], [0.050, 0.004, 0.003, 0.018], 302, 56),
        ({"prior": 1, "slab_sd": 10}, [0.009, 0.590, 0.407], [0.003, 0.018, 0.009], 2, 74),
    ],
)
def test_breast_cancer_data(real_data, settings, means, sds, bfdr_calls, calls):
    """The expected values come from importance sampling on a dense grid, and R's qvalue on 400 permutations."""
    folder = real_data / "hedenfalk"
    options = {"control": "BRCA1", "treatment": "BRCA2", "values": "log2", "normalize": "none"}
    data = bf.read(folder / "log2.tsv.gz", folder / "samples.tsv", **options)
    result = bf.analyze(data, cao, settings=settings, null="permutation", resamples=400)
    summary = az.summary(result, round_to="none")
    assert np.all(np.abs(summary["mean"] - means) < 0.15 * np.array(sds) + 0.0005)
    assert summary["r_hat"].max() <= 1.01
    assert summary["ess_bulk"].min() >= 400
    table = bf.table(result)
    assert (table["bfdr"] <= 0.05).sum() == pytest.approx(bfdr_calls, rel=0.1)
    assert table["called"].sum() == pytest.approx(calls, rel=0.2)
    if (reference := real_data.parent / "reference" / "hedenfalk-cao-z.tsv").exists():
        column = f"prior{settings['prior']}" + "_slab10" * ("slab_sd" in settings)
        np.testing.assert_allclose(
            result["scores"]["prob_de"], pd.read_csv(reference, sep="\t")[column], atol=0.02
        )


@pytest.mark.parametrize("sd", [0.003, 1, 5])
def test_a_vague_prior_does_not_strand_the_common_variance(sd):
    """There is a false mode at p_v = 1, where the common variance fits no gene and so has no pull."""
    values = np.random.default_rng(0).normal(0, sd, (2000, 6))
    posterior = bf.fit(cao(zoo.experiment(values, 3), prior=2, b_0=0.01 * sd**2))["posterior"]
    assert posterior["p_v"].mean() < 0.05
    assert posterior["common_variance"].mean() == pytest.approx(sd**2, rel=0.1)


@pytest.fixture(scope="module")
def sampled():
    """A small experiment under PyMC's own steps, which know nothing of the engine."""
    rng = np.random.default_rng(3)
    values = rng.normal(0, 0.6, (12, 8)) + np.linspace(-1, 2, 12)[:, None] * np.repeat([0, 1], 4)
    model = cao(zoo.experiment(values, 4), slab_sd=pm.LogNormal.dist(0, 0.3))
    options = {"chains": 2, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
    return model, pm.sample(3000, tune=500, model=model, random_seed=0, **options)


def assert_same_mean(ours, theirs, name, slack=0.0):
    errors = [az.mcse(idata, var_names=name)[name] for idata in (ours, theirs)]
    gap = ours["posterior"][name].mean(("chain", "draw")) - theirs["posterior"][name].mean(("chain", "draw"))
    assert (abs(gap) <= 4 * np.hypot(*errors).fillna(0) + slack).all(), name


def test_the_collapsed_posterior_is_that_of_pm_sample(sampled):
    model, theirs = sampled
    ours = bf.recover(model, bf.fit(model))
    for name in ("p_r", "p_v", "common_variance", "slab_sd", "mean", "shift", "effect"):
        assert_same_mean(ours, theirs, name)
    for name in ("r", "has_own_variance"):
        assert_same_mean(ours, theirs, name, slack=0.01)
    for name in ("p_r", "slab_sd", "shift", "own_variance"):
        spreads = [
            idata["posterior"][name].quantile([0.2, 0.8], ("chain", "draw")).diff("quantile")
            for idata in (ours, theirs)
        ]
        np.testing.assert_allclose(*spreads, rtol=0.25)


def test_scores_and_effects_from_the_output_of_pm_sample(sampled, tmp_path):
    model, theirs = sampled
    theirs["posterior"].to_dataset().to_netcdf(tmp_path / "fit.nc", group="posterior")
    scores, effects = bf.score(model, tmp_path / "fit.nc"), bf.effects(model, theirs, draws="all")
    draws = theirs["posterior"].to_dataset().stack(each=("chain", "draw"))
    np.testing.assert_allclose(scores["prob_de"], draws["r"].mean("each"), atol=0.05)
    np.testing.assert_allclose(effects["log2fc"], draws["effect"].mean("each"), atol=0.03)
    # Twelve genes leave the slab's width so uncertain that a few draws stand in for it only roughly.
    np.testing.assert_allclose(bf.effects(model, theirs)["log2fc"], effects["log2fc"], rtol=0.07)
    ends = draws["effect"].quantile(0.975, "each"), draws["effect"].where(draws["r"]).quantile(0.97, "each")
    np.testing.assert_allclose(effects["log2fc_high"], np.maximum(ends[0].values, ends[1].values), atol=0.15)
    np.testing.assert_allclose(effects["prob_down"], (draws["effect"] < 0).mean("each"), atol=0.05)


def test_refitting_on_one_null_gene_approaches_the_predictive_score():
    """Theorem 1, on an exact grid over p_r: the gap between the refitted h and the predictive s shrinks with n."""
    grid = np.linspace(0.0005, 0.9995, 1000)[:, None]

    def worst_gap(genes, seed):
        rng = np.random.default_rng([genes, seed])
        values = rng.normal(0, 0.5, (genes, 8))
        values[:, 4:] += rng.normal(size=(genes, 1)) * (rng.random((genes, 1)) < 0.2)
        data = zoo.experiment(values, 4)
        null = data.isel(gene=slice(50)).assign(expression=(("gene", "sample"), rng.normal(0, 0.5, (50, 8))))
        scores = bf.score(known_noise(data), oracle.as_posterior(p_r=0.5), null)
        observed, fresh = (
            1 - grid + grid * np.exp(scores[name].values.ravel()) for name in ("observed", "null")
        )
        posterior = np.exp((log := np.log(observed).sum(1, keepdims=True)) - log.max())
        w = 1 - (1 - grid) / fresh
        predictive = (posterior * w).sum(0) / posterior.sum()
        refitted = (posterior * fresh * w).sum(0) / (posterior * fresh).sum(0)
        return np.abs(refitted - predictive).max()

    few, many = (np.median([worst_gap(genes, seed) for seed in range(15)]) for genes in (100, 1000))
    assert few > 3 * many > 0


def known_noise(data):
    with bf.two_condition(data) as model:
        return zoo.finish(model, zoo.normal_shift(), 0.5)


def test_refitting_on_null_data_overstates_significance():
    data = bf.simulate.paper(seed=0)
    unchanged = ~data["changed"].values
    null = bf.nulls.permutation(data, resamples=10)
    model = cao(data, slab_sd=1)
    scores = bf.score(model, bf.fit(model), null)
    refits = [cao(null.isel(resample=i), slab_sd=1) for i in range(10)]
    refitted = scores.assign(null=(scores["null"].dims, [bf.score(m, bf.fit(m))["observed"] for m in refits]))
    right, wrong = (
        np.mean(bf.significance(s)["p_value"].values[unchanged] <= 0.05) for s in (scores, refitted)
    )
    assert right < 0.07
    assert wrong > 3 * 0.05
    assert expit(refitted["null"]).mean() < expit(scores["null"]).mean() / 2
