"""The estimators beside R's qvalue, and variable selection beside ``pm.sample``. Each side gets one core."""

import time
from functools import partial

import arviz as az
import pymc as pm
import xarray as xr
from threadpoolctl import threadpool_limits

import bayesfdr as bf
from benchmarks.speed import inputs, peers, timing
from benchmarks.speed.rows import Row, Rows
from benchmarks.speed.sizes import sized


def estimators() -> Rows:
    """Each estimator on one core."""
    tests, rates = inputs.z_tests(1_000_000), bf.estimators
    p, z = tests["p"].to_numpy(), tests["z"].to_numpy()
    jobs = {f"`pi0`, {method}": partial(rates.pi0, p, method) for method in rates.PI0_METHODS}
    for function in (rates.bh, rates.by, rates.q_values, rates.local_fdr, rates.bayesian_fdr):
        jobs[f"`{function.__name__}`"] = partial(function, p)
    jobs["`q_values`, pFDR"] = partial(rates.q_values, p, pfdr=True)
    jobs |= {f"`spade`, variant {n}": partial(bf.shrinkage.spade, p, n) for n in (1, 2, 3)}
    jobs["`double_shrink`"] = partial(bf.shrinkage.double_shrink, z)

    whole, without_lfdr = peers.qvalue(p)
    with threadpool_limits(1):
        for name, job in jobs.items():
            ours = timing.warm(job)
            yield Row(f"{name}, {len(p):,} tests", ours, "`qvalue`", whole, most=0.5)
            if name == "`q_values`":
                yield Row("The same", ours, "`qvalue` without the local FDR", without_lfdr)


def selection() -> Rows:
    """Effective samples a second, on one core and without compiling. They are rough if R-hat is over 1.01."""
    table = inputs.regression(200, 100)
    x, y = table.drop(columns="y").to_numpy(), table["y"].to_numpy()
    select = partial(bf.selection.select, x, y, threads=1)
    ticks: list[float] = []  # one for each draw, so the first comes after compiling
    with threadpool_limits(1):
        seconds = timing.warm(select)
        sampled = pm.sample(
            draws=sized(1000, 50),
            tune=sized(1000, 50),
            model=bf.selection.model(x, y),
            chains=2,
            cores=1,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
            callback=lambda **_: ticks.append(time.perf_counter()),
        )
    ours, theirs = _rates(select(), seconds), _rates(sampled, ticks[-1] - ticks[0])
    rhat = float(az.rhat(sampled["posterior"].to_dataset()[["beta"]])["beta"].max())
    for name in ours:
        what = f"{name}, {len(x)} observations, {x.shape[1]} predictors"
        yield Row(what, ours[name], f"`pm.sample` (R-hat {rhat:.2f})", theirs[name], unit="/s", least=20)


def _rates(fitted: xr.DataTree, seconds: float) -> dict[str, float]:
    posterior = fitted["posterior"].to_dataset()
    watched = posterior[["beta", "sigma2", "p"]].assign(size=posterior["gamma"].sum("predictor"))
    rate = az.ess(watched) / seconds
    return {
        "Slowest quantity": float(min(array.min() for array in rate.values())),
        "Model size": float(rate["size"]),
        "Median coefficient": float(rate["beta"].median()),
    }
