"""Predictive checks against closed forms, and how a result displays."""

import pickle

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import bayesfdr as bf
from tests.engine import oracle, zoo
from tests.engine.test_inference import K, known_noise, simulated


def test_a_genes_replicates_follow_its_own_posterior():
    data, d = simulated(40, 0.5)
    idata, rows = xr.DataTree.from_dict({"posterior": oracle.as_posterior(p_r=0.4, slab=1)}), [d.argmax(), 3]
    found = bf.posterior_predictive(known_noise(data), idata, data["gene"].values[rows], draws=2000)
    np.testing.assert_array_equal(found["observed_data"]["y"], data["expression"][rows])
    y, d = found["posterior_predictive"]["y"].values[0], d[rows]
    no, yes = 0.6 * stats.norm.pdf(d, 0, K**0.5), 0.4 * stats.norm.pdf(d, 0, (K + 1) ** 0.5)
    z, mean, variance = yes / (no + yes), d / (1 + K), K / (1 + K)
    again = y[..., 4:].mean(2) - y[..., :4].mean(2)
    np.testing.assert_allclose(again.mean(0), z * mean, atol=0.04)
    np.testing.assert_allclose(again.var(0), K + z * (variance + mean**2) - (z * mean) ** 2, rtol=0.12)
    np.testing.assert_allclose(y.mean((0, 2)), data["expression"][rows].mean("sample"), atol=0.03)
    assert "posterior_predictive" not in idata.children


def test_the_prior_is_drawn_as_written_and_a_flat_level_stays_with_its_gene():
    data = simulated(30)[0]
    data["expression"] += 10 * np.arange(30)[:, None]
    model = known_noise(data)
    found = bf.prior_predictive(model, bf.fit(model), draws=400)
    prior = found["prior"]
    assert stats.kstest(prior["slab"].values[0], stats.lognorm(0.5).cdf).pvalue > 0.01
    assert stats.kstest((prior["shift"] / prior["slab"]).values.ravel(), "norm").pvalue > 0.01
    noise = (
        found["prior_predictive"]["y"].rename(sample_id="sample")
        - prior["mean"]
        - prior["effect"] * data["treated"]
    )
    assert noise.std() == pytest.approx(0.5, rel=0.02)
    np.testing.assert_allclose(prior["mean"][0, 0], 10 * np.arange(30), atol=1.5)
    az.plot_prior_posterior(found, var_names=["slab"])


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # ArviZ's own use of xarray
def test_arviz_reads_the_predictive_draws_and_their_loo_pit_is_uniform():
    model = known_noise(simulated(60)[0])
    checked = bf.posterior_predictive(model, idata := bf.fit(model), draws=200)
    for plot in (az.plot_ppc_dist, az.plot_ppc_tstat, az.plot_loo_pit):
        plot(checked)
    assert stats.kstest(az.loo_pit(checked)["y"].values.ravel(), "uniform").pvalue > 0.01
    az.plot_trace_dist(idata)
    assert set(az.psense_summary(bf.add_log_density(model, idata, flat="mean")).index) == {"p_r", "slab"}
    plt.close("all")


@pytest.mark.parametrize(
    "step", [bf.score, bf.effects, bf.recover, bf.posterior_predictive, bf.add_log_density]
)
def test_the_fit_of_another_model_is_refused_though_its_parameters_have_the_same_names(step, tmp_path):
    data = simulated(30)[0]
    bf.fit(known_noise(data)).to_netcdf(tmp_path / "fit.nc")
    with bf.two_condition(data) as other:
        shift = pm.Laplace("shift", 0, pm.LogNormal("slab", 0, 0.5), dims="gene")
        zoo.finish(other, shift, 0.5, pm.Flat("mean", dims="gene"))
    with pytest.raises(bf.InputError, match="another model. The model has shift ~ laplace"):
        step(other, az.from_netcdf(tmp_path / "fit.nc"))


def test_what_cannot_be_drawn_is_named():
    with bf.two_condition(zoo.small()) as model:
        zoo.finish(model, zoo.normal_shift(pm.HalfFlat("slab")), 0.5)
    with pytest.raises(bf.ModelError, match="'slab'.*proper priors"):
        bf.prior_predictive(model)


@pytest.mark.parametrize(("df", "misfit"), [(1000, False), (2.5, True)])
def test_the_plot_shows_heavy_tails_and_only_those(df, misfit):
    values = 0.5 * np.random.default_rng(0).standard_t(df, (600, 16))
    values[::7, 2] = np.nan
    model = bf.models.normal(zoo.experiment(values, 8))
    checked = bf.posterior_predictive(model, bf.fit(model), draws=40)
    assert checked["posterior_predictive"]["y"][..., ::7, 2].isnull().all()
    shape = bf.plots.predictive(checked).axes[0]
    bands, points = np.array(shape.collections[0].get_segments())[..., 1], shape.lines[0].get_ydata()
    outside = np.abs(points - bands.mean(1)) > np.ptp(bands, axis=1)
    assert outside.sum() >= 6 if misfit else not outside.any()


def test_a_result_displays_as_its_answer_and_is_still_a_tree(tmp_path):
    data = simulated(300)[0]
    data.attrs = {key: value for key, value in data.attrs.items() if key != "hypothesis"} | {
        "treatment": "<b>"
    }
    result = bf.analyze(data, known_noise)
    answer = f"{int(result['significance']['called'].sum())} genes differ"
    bf.save(result, tmp_path / "result.nc")
    for tree in (result, result.copy(), pickle.loads(pickle.dumps(result)), bf.load(tmp_path / "result.nc")):
        assert isinstance(tree, xr.DataTree)
        assert repr(tree).startswith(answer)
    assert f"{answer} between &lt;b&gt;" in result._repr_html_()
    assert "Group: /posterior" in repr(result["posterior"])
    assert answer[-6:] not in repr(result.isel(gene=slice(5)))
    assert az.summary(result).shape[0] == 2
