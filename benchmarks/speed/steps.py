"""The public steps of an analysis, one at a time."""

from collections.abc import Callable
from functools import partial

import xarray as xr

import bayesfdr as bf
from bayesfdr import models
from bayesfdr.engine.compile import cache
from benchmarks.speed import inputs, timing
from benchmarks.speed.rows import Row, Rows

GENES = (3000, 30_000)


def nulls() -> Rows:
    """Making the usual resamples and reading every value, since some generators compute them only when asked."""

    def make(generator: Callable[..., xr.Dataset], data: xr.Dataset) -> None:
        null = generator(data)
        for resample in range(null.sizes["resample"]):
            null.isel(resample=resample).load()

    for data in map(inputs.arrays, GENES):
        for name, generator in bf.nulls.GENERATORS.items():
            yield Row(f"`{name}`, {inputs.shape(data)}", timing.warm(partial(make, generator, data)))


def classical() -> Rows:
    """Scoring observed genes and 100 permutations, and turning scores into q-values."""
    for data in map(inputs.arrays, GENES):
        null = bf.nulls.permutation(data)
        for name, statistic in bf.classical.STATISTICS.items():
            yield Row(f"`{name}`, {inputs.shape(data)}", timing.warm(partial(statistic, data, null)))
        scores = bf.classical.moderated_t(data, null)
        yield Row(f"`bf.significance`, {inputs.shape(data)}", timing.warm(partial(bf.significance, scores)))


def engine() -> Rows:
    """The steps of the default model, warm."""
    for data in map(inputs.arrays, GENES):
        model, null = models.normal(data), bf.nulls.auto(data)
        idata = bf.fit(model)
        for name, work in {
            "Building the model": partial(models.normal, data),
            "`bf.fit`": partial(bf.fit, model),
            "`bf.score`": partial(bf.score, model, idata, null),
            "`bf.effects`": partial(bf.effects, model, idata),
            "`bf.recover` for five genes": partial(bf.recover, model, idata, data["gene"].values[:5]),
        }.items():
            yield Row(f"{name}, {inputs.shape(data)}", timing.warm(work))


def sweep() -> Rows:
    """Six more values of a setting of `cao`, on the breast cancer data."""
    data, slabs = inputs.real("hedenfalk"), [0.5, 0.7, 1.5, 2, 3, 5]

    def together(values: list[float]) -> None:
        bf.sensitivity(data, models.cao, {"slab_sd": values}, null="permutation")

    def apart() -> None:
        for slab in slabs:
            bf.analyze(data, models.cao, settings={"slab_sd": slab}, null="permutation")

    together([1, 10])
    timing.warm_up(data, models.cao, settings={"slab_sd": 1})
    kernels = len(cache._loaded)
    swept, alone = timing.in_turns(partial(together, slabs), apart, turns=3)
    yield Row("A further setting", swept / len(slabs), "One warm analysis", alone / len(slabs), most=1)
    yield Row("Kernels compiled", len(cache._loaded) - kernels, unit="", limit=0)
