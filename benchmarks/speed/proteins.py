"""Proteomics: the `dropout` model, with a third of the cells missing by level."""

from functools import partial

import numpy as np
import xarray as xr

import bayesfdr as bf
from benchmarks.speed import inputs, processes, sizes, timing
from benchmarks.speed.rows import Row, Rows


def _proteins(count: int, per_group: int) -> xr.Dataset:
    return bf.simulate.arrays(
        inputs.SEED, genes=sizes.genes(count), sizes=(per_group, per_group), missing=1 / 3
    )


def proteins() -> Rows:
    """A warm analysis of a small experiment, and a cohort with three covariates in a new process."""
    data = _proteins(5000, 4)
    yield Row(inputs.shape(data), timing.analysis(data, "dropout"), limit=3)

    data = _proteins(8000, sizes.sized(50, 8))
    covariates = np.random.default_rng(inputs.SEED).normal(size=(data.sizes["sample"], 3))
    data = data.assign(covariates=(("sample", "covariate"), covariates))
    timing.warm_up(data, "dropout")
    cost = processes.call(partial(bf.analyze, data, "dropout"))
    yield Row(f"{inputs.shape(data)}, three covariates", cost.seconds, limit=60)
    yield Row("Its memory", cost.gigabytes, unit="GB", limit=2)
