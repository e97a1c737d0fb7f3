"""Speed of variable selection beside pm.sample, and of the estimators beside R's qvalue.

python benchmarks/ghosh_speed.py [--cpu-time]

Both sides of each comparison get one core. Compiling is left out of both samplers' times.
"""

import argparse
import logging
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import pymc as pm
import xarray as xr
from scipy import stats
from threadpoolctl import threadpool_limits

import bayesfdr as bf

QVALUE = """
p <- readBin(commandArgs(TRUE)[1], "double", 1e6)
seconds <- function(times) if (commandArgs(TRUE)[2] == "cpu") sum(times[1:2]) else times[[3]]
best <- function(lfdr) min(replicate(3, seconds(system.time(qvalue::qvalue(p, lfdr.out = lfdr)))))
cat(best(TRUE), best(FALSE))
"""


def timed(clock: Callable[[], float], job: Callable[[], Any]) -> tuple[float, Any]:
    start = clock()
    result = job()
    return clock() - start, result


def sample_sizes(posterior: xr.Dataset) -> dict[str, float]:
    watched = xr.Dataset({"size": posterior["gamma"].sum("predictor"), "beta": posterior["beta"]})
    watched["sigma2"], watched["p"] = posterior["sigma2"], posterior["p"]
    ess = az.ess(watched)
    return {
        "smallest": float(min(array.min() for array in ess.values())),
        "model size": float(ess["size"]),
        "median coefficient": float(ess["beta"].median()),
    }


def selection(clock: Callable[[], float]) -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 100))
    y = x[:, :10] @ np.full(10, 0.4) + rng.normal(size=200)
    bf.selection.select(x, y, draws=200)
    ours, result = timed(clock, lambda: bf.selection.select(x, y, threads=1))

    ticks: list[float] = []  # from the first draw on, so that compiling does not count
    logging.getLogger("pymc").setLevel(logging.ERROR)
    trace = pm.sample(
        model=bf.selection.model(x, y),
        chains=2,
        cores=1,
        random_seed=0,
        progressbar=False,
        compute_convergence_checks=False,
        callback=lambda **_: ticks.append(clock()),
    )
    theirs = ticks[-1] - ticks[0]
    print(f"select: {ours:.2f} s. pm.sample: {theirs:.1f} s.")
    rhat = float(az.rhat(trace["posterior"].to_dataset()[["beta"]])["beta"].max())
    print(f"The largest R-hat of pm.sample is {rhat:.2f}. Above 1.01, its sample sizes are only rough.\n")
    print("| Effective samples a second | select | pm.sample | Ratio (target 20) |\n|---|---|---|---|")
    baseline = sample_sizes(trace["posterior"].to_dataset())
    for name, ess in sample_sizes(result["posterior"].to_dataset()).items():
        rate, other = ess / ours, baseline[name] / theirs
        print(f"| {name} | {rate:,.0f} | {other:,.1f} | {rate / other:,.0f} |")


def estimators(clock: Callable[[], float]) -> None:
    rng = np.random.default_rng(0)
    z = rng.normal(3 * (rng.random(1_000_000) < 0.2))
    p = 2 * stats.norm.sf(np.abs(z))
    full = np.nan
    if shutil.which("Rscript"):
        with tempfile.TemporaryDirectory() as folder:
            p.tofile(file := Path(folder, "p"))
            kind = "cpu" if clock is time.process_time else "elapsed"
            answer = subprocess.check_output(["Rscript", "-e", QVALUE, file, kind], text=True)
        full, bare = map(float, answer.split())
        print(f"\nR's qvalue on a million p-values: {full:.2f} s ({bare:.2f} s without the local fdr).")
    else:
        print("\nR is not installed, so there is nothing to compare with.")

    rates = bf.estimators
    jobs = {f"pi0, {method}": partial(rates.pi0, p, method) for method in rates.PI0_METHODS}
    for function in (rates.bh, rates.by, rates.q_values, rates.local_fdr, rates.bayesian_fdr):
        jobs[function.__name__] = partial(function, p)
    jobs["q_values, pFDR"] = partial(rates.q_values, p, pfdr=True)
    jobs |= {f"SPADE{variant}": partial(bf.shrinkage.spade, p, variant) for variant in (1, 2, 3)}
    jobs["double_shrink"] = partial(bf.shrinkage.double_shrink, z)
    print("\n| Estimator | Seconds | Share of R's qvalue (target 0.5) |\n|---|---|---|")
    for name, job in jobs.items():
        seconds = min(timed(clock, job)[0] for _ in range(3))
        print(f"| {name} | {seconds:.3f} | {seconds / full:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    chosen = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    with threadpool_limits(1):
        selection(chosen)
        estimators(chosen)
