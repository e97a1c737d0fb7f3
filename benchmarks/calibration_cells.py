"""The settings in which the FDR is measured, and the data set of each repetition."""

import itertools
import warnings
import zlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from benchmarks import real_data

GENES = 1500
ONE_WAY = (0.3, 0.55, 0.65)  # at these shares every change is upward, and the samples are unequally loaded
REAL = {"prostate": "lapointe_prostate", "skin": "skin_ageing", "yeast": "yeast48", "brain": "gtex_brain"}
SIMULATED: dict[str, tuple[str, dict[str, Any]]] = {
    "normal": ("arrays", {}),
    "t4": ("arrays", {"tail_df": 4}),
    "first sd doubled": ("arrays", {"sd_ratio": 2}),
    "second sd doubled": ("arrays", {"sd_ratio": 0.5}),
    "correlated": ("arrays", {"correlation": 0.4}),
    "pairs": ("arrays", {"design": "pairs"}),
    "batch": ("arrays", {"design": "batch"}),
    "covariate": ("arrays", {"design": "covariate"}),
    "counts": ("counts", {}),
    "counts, pairs": ("counts", {"design": "pairs"}),
    "counts, batch": ("counts", {"design": "batch"}),
    "counts, covariate": ("counts", {"design": "covariate"}),
    "counts, first sd doubled": ("counts", {"sd_ratio": 2}),
    "20% missing": ("arrays", {"missing": 0.2}),
    "a third missing": ("arrays", {"missing": 1 / 3}),
    "40% missing, loading fourfold": ("arrays", {"missing": 0.4, "loading_shift": 2}),
    "20% missing, first sd doubled": ("arrays", {"missing": 0.2, "sd_ratio": 2}),
}


class Cell(NamedTuple):
    noise: str
    sizes: tuple[int, int]
    changed: float


def _cells(
    noises: list[str], sizes: list[tuple[int, int]], shares: tuple[float, ...] = (0, 0.1)
) -> list[Cell]:
    return [Cell(*cell) for cell in itertools.product(noises, sizes, shares)]


SMALL = [(3, 3), (6, 6)]
SUITES = {
    "real": _cells(list(REAL), [(2, 2), (3, 3), (6, 6)]) + _cells(list(REAL), [(3, 9)], (0.1,)),
    "arrays": _cells(["normal", "t4"], [(2, 2), (3, 3), (6, 6)])
    + _cells(["first sd doubled", "second sd doubled"], [(3, 9)])
    + _cells(["first sd doubled", "correlated"], SMALL)
    + _cells(["normal", "t4"], [(20, 20)], (0.02,)),
    "counts": _cells(["counts"], SMALL)
    + _cells(["counts, first sd doubled"], [(3, 9), (20, 20)])
    + _cells(["sparse counts, one group shallow"], SMALL),
    "designs": _cells(["pairs", "counts, pairs"], [(3, 3)])
    + _cells(["pairs", "batch", "covariate", "counts, batch", "counts, covariate"], [(6, 6)], (0.1,)),
    "samples": _cells(["normal", "counts", "prostate", "yeast"], SMALL, (0.3, 0.65))
    + _cells(["genes at a floor", "a bad sample"], [(4, 4)])
    + _cells(["counts, large changes"], [(6, 6)], (0.55,))
    + _cells(["counts, a panel of 40"], [(6, 6)], (0, 0.3)),
    "missing": _cells(["a third missing", "at random", "by level and at random", "a sharp limit"], [(4, 4)])
    + _cells(["20% missing"], [(3, 3)])
    + _cells(["40% missing, loading fourfold", "a slow curve, loading twofold"], [(4, 4), (20, 20)])
    + _cells(["20% missing, first sd doubled"], [(20, 20)], (0.1,)),
    "peers": _cells(["yeast"], SMALL, (0.1,)),
}


def simulated(cell: Cell, repetition: int) -> xr.Dataset:
    """One data set, with the coordinates ``changed`` and ``true_effect``."""
    seed = zlib.crc32(repr(tuple(cell)).encode()) * 100_000 + repetition
    up = cell.changed in ONE_WAY
    options: dict[str, Any] = {"sizes": cell.sizes, "changed": cell.changed, "up": up, "seed": seed}
    if cell.noise in REAL:
        name = REAL[cell.noise]
        values = real_data.SOURCES[name].values
        return bf.simulate.split(
            real_data.replicates(name, GENES), values=values, loading_sd=0.5 * up, **options
        )
    if cell.noise in SIMULATED:
        kind, own = SIMULATED[cell.noise]
        own = own | ({"loading_sd": 0.5} if up and kind == "arrays" else {})
        return getattr(bf.simulate, kind)(genes=GENES, **options, **own)
    return _awkward(cell, np.random.default_rng(seed))


def _awkward(cell: Cell, rng: np.random.Generator) -> xr.Dataset:
    """Troubles that ``bf.simulate`` does not offer."""
    noise, treated = cell.noise, np.repeat([0, 1], cell.sizes)
    genes, options = 40 if "panel" in noise else GENES, {"values": "counts" if "counts" in noise else "log2"}
    size = rng.uniform(0.5, 3, genes) if cell.changed in ONE_WAY else rng.normal(size=genes)
    effect, shape = size * (np.arange(genes) < cell.changed * genes), (genes, len(treated))
    shift = np.outer(effect, treated)
    if "counts" in noise:
        sparse = "sparse" in noise
        depth = rng.lognormal(0, 0.2, len(treated)) / (1 + 4 * treated * sparse)
        mean = rng.lognormal(1.5 if sparse else 6, 1.6, (genes, 1)) * depth * 2**shift
        y = rng.poisson(mean * rng.gamma(25, 0.04, shape))
        options |= {"min_count": 0} if sparse else {}
    else:
        spread = np.where(np.arange(len(treated)) == 0, 4 if noise == "a bad sample" else 1, 1)
        y = (
            rng.normal(8, 2, (genes, 1))
            + shift
            + spread * rng.normal(size=shape) / np.sqrt(rng.gamma(4, size=(genes, 1)))
        )
        y += treated * ("twofold" in noise)
        if noise == "genes at a floor":
            y[-genes * 3 // 10 :] = rng.normal(5, 10 ** rng.uniform(-5, -1), (genes * 3 // 10, len(treated)))
        lost = {
            "at random": 0.2,
            "by level and at random": 0.1 + 0.9 / (1 + np.exp(2 * (y - 6.3))),
            "a sharp limit": y < 6.8,
            "a slow curve, loading twofold": np.exp(-np.maximum(y - 4, 0) / 3),
        }.get(noise, 0)
        y = np.where(rng.random(shape) < lost, np.nan, y)
    names = [f"s{j:02}" for j in range(len(treated))]
    with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
        data = bf.experiment(
            pd.DataFrame(y, [f"g{i}" for i in range(genes)], names),
            pd.DataFrame({"sample": names, "condition": treated}),
            control=0,
            treatment=1,
            **options,
        )
    effect = effect[data["row"].values]
    return data.assign_coords(changed=("gene", effect != 0), true_effect=("gene", effect))
