import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from bayesfdr.models import cao
from scipy import stats

import bayesfdr as bf

pytestmark = pytest.mark.filterwarnings("error:.*run in this process")

CELL = """
def model(data, *, slab=1.0, p_r=0.2):
    with bf.two_condition(data, p_r=p_r) as built:
        shift = pm.Normal("shift", 0, slab, dims="gene")
        level = pm.Deterministic("effect", built["r"] * shift, dims="gene")[:, None] * built["treated"]
        pm.Normal("y", level, 0.6, observed=built["expression"], dims=("gene", "sample"))
    return built
"""
exec(CELL, notebook := {"__name__": "__main__", "bf": bf, "pm": pm})
model = notebook["model"]
GRID = {"slab": [0.3, 3], "p_r": {"fixed": 0.2, "sparse": pm.Beta.dist(1, 9), "dense": pm.Beta.dist(90, 10)}}


@pytest.fixture(scope="module")
def data():
    return bf.simulate.paper(genes=200, changed=0.3)


@pytest.fixture(scope="module")
def sweep(data):
    return bf.sensitivity(data, model, GRID, resamples=20, fdr=0.1)


def test_each_combination_is_its_own_analysis(data, sweep):
    alone = bf.analyze(data, model, settings={"slab": 3, "p_r": GRID["p_r"]["sparse"]}, resamples=20, fdr=0.1)
    part = sweep.sel(slab=3, p_r="sparse")
    np.testing.assert_array_equal(part["score"], alone["scores"]["observed"])
    for name in ("q_value", "bfdr", "called", "pbfdr_curve", "bfdr_curve"):
        np.testing.assert_array_equal(part[name], alone["significance"][name])
    assert part["calls"] == alone["significance"]["called"].sum() > 0


def test_a_sweep_keeps_effects_posteriors_and_elpd(data, sweep):
    mean = data["expression"].values[:, 6:].mean(axis=1)
    fixed, sparse = sweep.sel(p_r="fixed"), sweep.sel(slab=3, p_r="sparse")
    np.testing.assert_allclose(fixed["log2fc"][1], fixed["prob_de"][1] * mean * 9 / 9.06, atol=1e-5)
    assert fixed["posterior_p_r"].isnull().all()
    assert sparse["posterior_p_r"].mean() == pytest.approx(
        (1 + float(sparse["prob_de"].sum())) / 210, abs=0.01
    )
    assert (sweep["calls_low"] <= sweep["calls"]).all()
    assert (sweep["calls"] <= sweep["calls_high"]).all()

    def density(slab):
        return 0.8 * stats.norm.pdf(mean, 0, 0.06**0.5) + 0.2 * stats.norm.pdf(
            mean, 0, (0.06 + slab**2) ** 0.5
        )

    gains = np.log(density(3) / density(0.3))
    np.testing.assert_allclose(fixed["elpd_diff"], [0, gains.sum()], atol=1e-4)
    np.testing.assert_allclose(fixed["elpd_diff_se"], [0, gains.std() * 200**0.5], atol=1e-4)


def test_an_error_names_its_setting(data):
    with pytest.raises(bf.InputError, match="With slab=1, p_r=2: p_r is 2"):
        bf.sensitivity(data, model, {"slab": [1], "p_r": [0.5, 2]})
    with pytest.raises(bf.InputError, match="With slab=1: min_lfc is 1, but"):
        bf.sensitivity(data, model, {"slab": [1]}, null=bf.nulls.permutation(data), min_lfc=1)


def test_the_odds_follow_each_setting_as_the_closed_form_says(data, sweep):
    mean = data["expression"].values[:, 6:].mean(axis=1)
    for slab in GRID["slab"]:
        odds = (
            np.log(0.25)
            + stats.norm(0, np.sqrt(0.06 + slab**2)).logpdf(mean)
            - stats.norm(0, np.sqrt(0.06)).logpdf(mean)
        )
        np.testing.assert_allclose(sweep["log_odds"].sel(slab=slab, p_r="fixed"), odds, atol=1e-6)


def test_the_result_saves_and_loads(sweep, tmp_path):
    bf.save(sweep, tmp_path / "sweep.nc")
    xr.testing.assert_identical(bf.load(tmp_path / "sweep.nc"), sweep)


def test_spawned_workers_agree_and_a_second_call_resumes(data, sweep, tmp_path):
    options, said = {"resamples": 20, "fdr": 0.1, "checkpoint": tmp_path}, []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        xr.testing.assert_identical(bf.sensitivity(data, model, GRID, executor=pool, **options), sweep)
    os.remove(next(tmp_path.iterdir()))
    xr.testing.assert_identical(bf.sensitivity(data, model, GRID, progress=said.append, **options), sweep)
    assert said == ["Resuming: 5 of 6 parts were finished earlier", "Finished 6 of 6 parts"]


def test_a_dask_cluster_agrees(data, sweep):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as cluster:
        found = bf.sensitivity(data, model, GRID, resamples=20, fdr=0.1, executor=cluster.scheduler_address)
    xr.testing.assert_identical(found, sweep)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "Give the settings"),
        ({"colour": [1]}, "colour"),
        ({"slab": 1}, "list of different values"),
        ({"slab": [1, 1.0]}, "list of different values"),
        ({"slab": [pm.HalfNormal.dist()]}, "under labels"),
        ({"slab": range(1, 2000)}, "past the limit"),
    ],
)
def test_a_bad_sweep_is_refused(data, grid, message):
    with pytest.raises(bf.InputError, match=message):
        bf.sensitivity(data, model, grid)


def test_the_prior_moves_the_bayesian_list_far_more_than_the_predictive_one(real_data):
    grid = {"prior": [1, 2], "slab_sd": [None, 1, 10]}
    found = bf.sensitivity(bf.datasets.hedenfalk(), cao, grid, null="permutation")
    assert found["bfdr_calls"].max() > 50 * found["bfdr_calls"].min()
    assert found["calls"].max() < 4 * found["calls"].min()

    first, other = found.sel(prior=1, slab_sd="None"), found.sel(prior=2, slab_sd="10")
    assert float(other["rank_agreement"]) == pytest.approx(stats.spearmanr(first["score"], other["score"])[0])
    best = [set(part["score"].to_series().nlargest(100).index) for part in (first, other)]
    assert other["top_overlap"] == len(best[0] & best[1]) / 100
    table = bf.table(found)
    times = (table.filter(like="q_value[") <= 0.05).sum(axis=1)
    assert list(table["called_under"]) == [{6: "all", 0: "none"}.get(count, "some") for count in times]
    assert list(dict.fromkeys(table["called_under"])) == ["all", "some", "none"]
