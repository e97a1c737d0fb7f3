"""The fit, the scores and the effects: against exact answers, and under changes that must not matter."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats
from scipy.special import expit

import bayesfdr as bf
from bayesfdr import models
from bayesfdr.engine.compile import cache
from bayesfdr.engine.graph.plan import plan_for
from bayesfdr.engine.graph.source import read
from tests.engine import oracle, zoo

pytestmark = pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")
K = 0.25 * (1 / 4 + 1 / 4)  # the variance of a difference of means in the model below


def known_noise(data, slab=None, factor=1.0):
    with bf.two_condition(data) as model:
        shift = zoo.normal_shift(bf.prior("slab", slab, default=pm.LogNormal.dist(0, 0.5)))
        return zoo.finish(model, shift, 0.5 * factor, pm.Flat("mean", dims="gene"))


def simulated(genes, share=0.2, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 0.5, (genes, 8))
    values[:, 4:] += rng.normal(size=(genes, 1)) * (rng.random((genes, 1)) < share)
    return zoo.experiment(values, 4), values[:, 4:].mean(1) - values[:, :4].mean(1)


def grid_posterior(d):
    p, slab = np.meshgrid(expit(np.linspace(-12, 7, 250)), np.exp(np.linspace(-2.2, 2, 120)))
    p, slab = p.reshape(-1, 1), slab.reshape(-1, 1)
    no, yes = (1 - p) * stats.norm.pdf(d, 0, K**0.5), p * stats.norm.pdf(d, 0, np.sqrt(K + slab**2))
    log = np.log(no + yes).sum(1) + (np.log(p * (1 - p)) + stats.norm.logpdf(np.log(slab), 0, 0.5))[:, 0]
    weight = np.exp(log - log.max())
    return {"p_r": p[:, 0], "slab": slab[:, 0]}, weight / weight.sum(), yes / (no + yes)


@pytest.mark.parametrize(
    ("genes", "share", "options"),
    [
        (15, 0.3, {}),
        (600, 0, {}),
        (600, 0.2, {}),
        (200, 0.2, {"sampler": "nuts"}),
        (200, 0.2, {"method": "nested"}),
    ],
)
def test_the_posterior_equals_an_exact_grid(genes, share, options):
    data, d = simulated(genes, share)
    model = known_noise(data)
    idata = bf.fit(model, **options)
    values, weight, z = grid_posterior(d)
    summary = az.summary(idata, round_to="none")
    assert summary["r_hat"].max() <= 1.01
    assert summary["ess_bulk"].min() >= 400
    for name, value in values.items():
        sd = np.sqrt(weight @ value**2 - (weight @ value) ** 2)
        error = np.hypot(
            summary.loc[name, "mcse_mean"], sd * idata["sample_stats"].attrs.get("nested_error", 0)
        )
        assert summary.loc[name, "mean"] == pytest.approx(weight @ value, abs=4 * error)
        assert summary.loc[name, "sd"] == pytest.approx(sd, rel=0.2)
    scores = bf.score(model, idata)
    np.testing.assert_allclose(scores["prob_de"], weight @ z, atol=0.03)
    if not options:
        assert (abs(scores["prob_de"] - weight @ z) <= scores["prob_de_error"]).all()
        assert scores["prob_de_error"].max() < 0.05
    np.testing.assert_allclose(scores["prob_de"], bf.score(model, idata, draws="all")["prob_de"], atol=0.004)


@pytest.mark.parametrize("function", [zoo.laplace_slab, zoo.uniform_priors, models.student])
def test_a_slab_that_shrinks_to_nothing_still_gives_a_fit_and_no_calls(function):
    result = bf.analyze(
        zoo.experiment(np.random.default_rng(0).normal(0, 0.15, (300, 8)), 4), function, fdr=0.01
    )
    assert result["sample_stats"].attrs["max_rhat"] <= 1.01
    assert not result["significance"]["called"].any()


def test_a_fit_that_cannot_converge_is_an_error():
    with pytest.raises(bf.ConvergenceError, match="R-hat") as raised:
        bf.fit(known_noise(simulated(30)[0]), sampler="metropolis", max_rhat=0.9)
    assert "identified" not in str(raised.value)


def test_a_model_with_nothing_shared_runs_to_a_table():
    data, d = simulated(300)
    result = bf.analyze(data, zoo.nothing_shared)
    assert np.corrcoef(result["scores"]["observed"], d**2)[0, 1] > 0.999
    assert bf.table(result)["called"].sum() > 10


@pytest.mark.parametrize("method", ["auto", "nested"])
def test_effects_equal_the_closed_form(method):
    data, d = simulated(60, 0.5)
    found = bf.effects(known_noise(data), oracle.as_posterior(p_r=0.4, slab=1), method=method)
    no, yes = 0.6 * stats.norm.pdf(d, 0, K**0.5), 0.4 * stats.norm.pdf(d, 0, (K + 1) ** 0.5)
    z, slab = yes / (no + yes), stats.norm(d / (1 + K), np.sqrt(K / (1 + K)))
    tolerance = 1e-3 if method == "auto" else 0.04
    np.testing.assert_allclose(found["log2fc"], z * slab.mean(), atol=2 * tolerance)
    np.testing.assert_allclose(found["prob_up"], z * slab.sf(0), atol=2 * tolerance)
    for end, side in ((found["log2fc_low"].values, -1), (found["log2fc_high"].values, 1)):
        if_changed = 0.5 - side * (slab.cdf(end) - 0.5)  # the mass beyond the end
        beyond, with_end = (z * if_changed + (1 - z) * zero for zero in (side * end < 0, side * end <= 0))
        assert np.all((z * if_changed <= z * 0.03 + tolerance) & (beyond <= 0.025 + tolerance))
        assert np.all((if_changed >= 0.03 - tolerance) | (with_end >= 0.025 - tolerance))


def test_a_gene_that_is_surely_unchanged_has_the_interval_that_a_change_would_have():
    data, d = simulated(60)
    found = bf.effects(known_noise(data), oracle.as_posterior(p_r=1e-12, slab=1)).isel(
        gene=np.abs(d) < K**0.5
    )
    slab = stats.norm(d[np.abs(d) < K**0.5] / (1 + K), np.sqrt(K / (1 + K)))
    np.testing.assert_allclose([found["log2fc_low"], found["log2fc_high"]], slab.interval(0.94), atol=1e-3)
    np.testing.assert_allclose(found["log2fc"], 0, atol=1e-9)


@pytest.mark.parametrize("function", [zoo.laplace_slab, models.three_way, models.normal, models.gamma_gamma])
def test_effects_summarise_the_recovered_draws(function):
    model = function(zoo.small())
    posterior = oracle.as_posterior(**zoo.shared_of(model))
    found = bf.effects(model, posterior)
    draws = bf.recover(model, posterior.isel(draw=[0] * 4000), ["g5", "g2"])["posterior"]["effect"][0]
    found = found.sel(gene=draws["gene"])
    np.testing.assert_allclose(found["log2fc"], draws.mean("draw"), atol=0.03)
    for side, end in ((-1, found["log2fc_low"]), (1, found["log2fc_high"])):
        beyond, with_end = side * (draws - end) > 0, side * (draws - end) >= 0
        if_changed = beyond.where(draws != 0).mean("draw")
        assert ((if_changed < 0.045) & (beyond.mean("draw") < 0.035)).all()
        assert ((if_changed > 0.015) | (with_end.mean("draw") > 0.015)).all()


def test_log_densities_equal_the_closed_form_and_choose_the_right_model():
    data, d = simulated(300)
    right, wrong = known_noise(data), known_noise(data, factor=1.3)
    fits = {
        "right": bf.add_log_density(right, bf.fit(right), flat="mean"),
        "wrong": bf.add_log_density(wrong, bf.fit(wrong), flat="mean"),
    }
    posterior = fits["right"]["posterior"]
    p, slab = posterior["p_r"].values[..., None], posterior["slab"].values[..., None]
    mixed = np.log((1 - p) * stats.norm.pdf(d, 0, K**0.5) + p * stats.norm.pdf(d, 0, np.sqrt(K + slab**2)))
    ss = 4 * data["expression"].values.reshape(-1, 2, 4).var(2).sum(1)
    within = -3 * np.log(2 * np.pi * 0.25) - np.log(4) - ss / 0.5
    np.testing.assert_allclose(fits["right"]["log_likelihood"]["y"], mixed + within, atol=1e-8)
    np.testing.assert_allclose(fits["right"]["log_prior"]["slab"], stats.lognorm.logpdf(slab[..., 0], 0.5))
    assert az.compare(fits).index[0] == "right"


def test_a_flat_prior_must_be_named_and_then_does_not_decide_a_comparison():
    data = simulated(300)[0]
    with bf.two_condition(data) as proper:
        zoo.finish(proper, zoo.normal_shift(pm.LogNormal("slab", 0, 0.5)), 0.5)
    flat = known_noise(data)
    with pytest.raises(bf.ModelError, match=r"flat=\['mean'\]"):
        bf.add_log_density(flat, bf.fit(flat))
    with pytest.raises(bf.InputError, match="'shift' is not one"):
        bf.add_log_density(proper, bf.fit(proper), flat="shift")
    fits = {
        name: bf.add_log_density(m, bf.fit(m), flat="mean")
        for name, m in (("flat", flat), ("proper", proper))
    }
    assert np.ptp(az.compare(fits, round_to="none")["elpd"]) < 1


def test_null_genes_are_scored_as_if_observed_but_summaries_over_genes_stay_frozen():
    def model_of(data, pooled=None):
        with bf.two_condition(data) as model:
            y = model["expression"]
            centre = 0.2 * pm.math.abs(y[:, pm.math.eq(model["treated"], 0)].mean(1)) - (pooled or y.std())
            return zoo.finish(
                model, zoo.normal_shift(), pm.LogNormal("noise", centre, 0.5, dims="gene")[:, None]
            )

    data, posterior = zoo.small().drop_vars("length"), oracle.as_posterior(p_r=0.3)
    null = bf.nulls.permutation(simulated(9)[0], resamples=3)
    found = bf.score(model_of(data), posterior, null)["null"]
    assert found.shape == (3, 9)
    for i in range(3):
        alone = model_of(null.isel(resample=i), float(data["expression"].std()))
        np.testing.assert_allclose(found[i], bf.score(alone, posterior)["observed"], atol=2e-3)


@pytest.mark.parametrize(
    "as_made",
    [
        lambda null: null,
        lambda null: null.assign(treated=null["treated"].astype(bool)),
        lambda null: null.drop_vars("present"),
    ],
    ids=["generated", "boolean labels", "no mask"],
)
def test_null_data_in_any_form_are_scored_on_the_cells_that_are_present(as_made):
    values = np.random.default_rng(0).normal(size=(30, 6))
    values[0, [0, 5]] = np.nan
    data = zoo.experiment(values, 3)
    null = as_made(bf.nulls.permutation(data))
    found = bf.score(known_noise(data), oracle.as_posterior(p_r=0.3, slab=1), null)["null"].values
    treated = null["treated"].values == 1
    groups = [np.where(side, values[0], np.nan) for side in (treated, ~treated)]
    d = np.nanmean(groups[0], 1) - np.nanmean(groups[1], 1)
    k = sum(0.25 / np.isfinite(group).sum(1) for group in groups)
    exact = np.log(0.3 / 0.7) + stats.norm.logpdf(d, 0, np.sqrt(k + 1)) - stats.norm.logpdf(d, 0, k**0.5)
    np.testing.assert_allclose(found[:, 0], exact)


def test_the_table_does_not_depend_on_the_number_of_threads():
    data = simulated(4500)[0]
    tables = [bf.table(bf.analyze(data, models.cao, resamples=20, threads=n)) for n in (1, 3)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.mark.parametrize("function", [models.cao, models.normal])
def test_swapping_the_conditions_flips_the_effects(function):
    data = simulated(1000)[0]
    one, other = (bf.analyze(d, function) for d in (data, data.assign(treated=1 - data["treated"])))
    for ours, theirs in (("log2fc", "log2fc"), ("log2fc_low", "log2fc_high")):
        assert np.quantile(abs(one["effects"][ours] + other["effects"][theirs]), 0.99) < 0.02
    assert (one["significance"]["called"] != other["significance"]["called"]).sum() <= 2


def test_new_data_and_new_numbers_compile_nothing():
    bf.analyze(simulated(100)[0], models.cao)
    before = len(cache._loaded)
    values = np.random.default_rng(0).normal(size=(77, 5))
    bf.analyze(zoo.experiment(values, 2), models.cao, settings={"prior": 2, "mean_sd": 3})
    assert len(cache._loaded) == before


@pytest.mark.parametrize("function", [models.normal, models.dropout])
def test_a_model_with_missing_cells_reuses_its_plan(function):
    data = zoo.small(missing=True)
    data = data.assign(detection_limit=("sample", np.zeros(8)), detection_width=1.0, missing_at_random=0.01)
    one, other = (plan_for(read(function(data.isel(gene=genes)))) for genes in (slice(None), slice(1, 5)))
    assert one is other


@pytest.mark.parametrize("function", [models.normal, models.student, zoo.laplace_slab])
def test_an_analysis_has_the_effects_of_the_separate_step(function):
    data = simulated(200)[0]
    found = bf.analyze(data, function, resamples=2)
    xr.testing.assert_equal(found["effects"].to_dataset(), bf.effects(function(data), found))
    # A threshold changes the scores, and only the choice of draws for the effects.
    beyond = bf.analyze(data, function, resamples=2, min_lfc=0.5)
    np.testing.assert_allclose(beyond["effects"]["log2fc"], found["effects"]["log2fc"], atol=0.01, rtol=0.02)


def test_one_dist_serves_in_several_models_and_settings_are_checked():
    data, setting = simulated(100)[0], pm.Beta.dist(1, 9)
    for _ in range(2):
        result = bf.analyze(data, models.cao, settings={"p_r": setting, "a_sigma": pm.Gamma.dist(4, 2)})
    assert "a_sigma" in result["posterior"]
    assert "Beta(1, 9)" in result.attrs["settings"]
    for settings, message in [
        ({"slab": 1}, "slab_sd"),
        ({"prior": 3}, "1 or 2"),
        ({"slab_sd": "wide"}, "number"),
    ]:
        with pytest.raises(bf.InputError, match=message):
            bf.analyze(data, models.cao, settings=settings)


def test_a_model_whose_data_are_replaced_after_an_analysis_is_scored_on_the_new_data():
    old, new = (bf.simulate.arrays(seed, genes=300) for seed in (0, 1))
    new["expression"] += 3  # which moves the frozen centre of the trend
    model = bf.models.normal(old)
    result = bf.analyze(old, lambda data: model, resamples=5)
    np.testing.assert_array_equal(result["scores"]["observed"], bf.score(model, result)["observed"])
    model["expression"].set_value(new["expression"].values)
    expected = bf.score(bf.models.normal(new), result)["observed"]
    np.testing.assert_allclose(bf.score(model, result)["observed"], expected, atol=0.01)
