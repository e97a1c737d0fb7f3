"""What a design costs beyond two plain groups."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from benchmarks.speed import processes, sizes, timing
from benchmarks.speed.rows import Row, Rows

COVARIATES = [f"x{k}" for k in range(5)]
DESIGNS = {
    "five covariates": {"covariates": COVARIATES},
    "pairs": {"block": "pair"},
    "subjects": {"subject": "mouse"},
    "unequal noise": {},
    "missing cells": {},
}


def _designs(values: str) -> list[str]:
    return ["", *(design for design in DESIGNS if values == "log2" or design != "missing cells")]


def _input(values: str, genes: int, samples: int, design: str = "") -> tuple[pd.DataFrame, pd.DataFrame]:
    """A tenth of the genes change. Only unequal noise and missing cells make another matrix."""
    rng, order, genes = np.random.default_rng(0), np.arange(samples), sizes.genes(genes)
    treated = order >= samples // 2
    spread = 0.3 * rng.lognormal(0, 0.3, (genes, 1)) * (1 + treated * (design == "unequal noise"))
    logs = rng.normal(8, 2, (genes, 1)) + rng.normal(size=(genes, samples)) * spread
    logs[::10] += np.outer(rng.normal(size=len(logs[::10])), treated)
    sheet = {"sample": [f"s{j}" for j in order], "condition": np.where(treated, "B", "A")}
    sheet |= {"pair": order % (samples // 2), "mouse": order // 2}
    sheet |= {name: rng.normal(size=samples) for name in COVARIATES}
    matrix = rng.poisson(2**logs) if values == "counts" else logs
    if design == "missing cells":  # a fifth, mostly the low ones
        matrix = np.where(logs + rng.logistic(0, 0.5, logs.shape) < 6.2, np.nan, matrix)
    return pd.DataFrame(matrix, columns=sheet["sample"]), pd.DataFrame(sheet)


def _analyze(values: str, frames: tuple[pd.DataFrame, pd.DataFrame], design: str = "") -> xr.DataTree:
    options = DESIGNS.get(design, {})
    return bf.analyze(bf.experiment(*frames, control="A", treatment="B", values=values, **options))


def designs() -> Rows:
    """`bf.experiment` and a warm `bf.analyze` under each design, beside two plain groups of the same size."""
    for values, samples in (("log2", 20), ("counts", 20), ("log2", 200), ("counts", 200)):
        times = {}
        for design in _designs(values):
            _analyze(values, _input(values, timing.WARM_UP_GENES, samples, design), design)
            work = partial(_analyze, values, _input(values, 5000, samples, design), design)
            times[design] = timing.warm(work)  # the full size can need code that the small one did not
            if design:
                what = f"{values}, {sizes.genes(5000):,} × {samples}, {design}"
                yield Row(what, times[design], "Two groups", times[""], most=5)


def tenfold() -> Rows:
    """Ten times the genes or the samples of 5000 × 20, in each design. Memory is the peak that Python allocates."""

    def cost(values: str, design: str, genes: int, samples: int) -> tuple[float, float]:
        _analyze(values, _input(values, timing.WARM_UP_GENES, samples, design), design)
        work = partial(_analyze, values, _input(values, genes, samples, design), design)
        seconds = timing.median(partial(timing.once, work))
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds, peak / 1e6

    for values, design in [(kind, each) for kind in ("log2", "counts") for each in _designs(kind)]:
        base = cost(values, design, 5000, 20)
        for more, shape in (("genes", (50_000, 20)), ("samples", (5000, 200))):
            for ours, theirs, unit in zip(cost(values, design, *shape), base, ("s", "MB"), strict=True):
                yield Row(
                    f"{values}, {design or 'two groups'}, {more}", ours, "A tenth", theirs, unit=unit, most=12
                )


def cohort() -> Rows:
    """A large cohort of counts with five covariates, in a new process that also holds the input."""
    frames = _input("counts", 20_000, sizes.sized(1000, 40))
    _analyze("counts", (frames[0][: timing.WARM_UP_GENES], frames[1]), "five covariates")
    cost = processes.call(partial(_analyze, "counts", frames, "five covariates"))
    yield Row("{:,} × {:,}".format(*frames[0].shape), cost.gigabytes, unit="GB", limit=3)
    yield Row("Its time", cost.seconds)
