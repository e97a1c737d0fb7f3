"""Experiments with known truth. Each has the coordinates ``changed(gene)`` and ``true_effect(gene)``."""

import json

import numpy as np
import xarray as xr


def paper(
    seed: int = 0, *, genes: int = 1000, sizes: tuple[int, int] = (6, 6), changed: float = 0.1
) -> xr.Dataset:
    """Simulation 1 of Cao & Zhang (2010): means 0, effects N(0, 1), variances IG(4, 1); not normalised."""
    rng = np.random.default_rng(seed)
    treated = np.repeat([0, 1], sizes)
    effect = (rng.random(genes) < changed) * rng.normal(size=genes)
    noise = rng.normal(size=(genes, len(treated))) / np.sqrt(rng.gamma(4, size=(genes, 1)))
    names = np.array([f"g{i}" for i in range(genes)])
    return xr.Dataset(
        {
            "expression": (("gene", "sample"), noise + effect[:, None] * treated),
            "treated": ("sample", treated),
        },
        coords={
            "gene": names,
            "sample": [f"s{j:03}" for j in range(len(treated))],
            "row": ("gene", np.arange(genes)),
            "input_gene": ("input_row", names),
            "status": ("input_row", np.full(genes, "tested")),
            "changed": ("gene", effect != 0),
            "true_effect": ("gene", effect),
        },
        attrs={
            "values": "log2",
            "input_values": "log2",
            "control": "control",
            "treatment": "treatment",
            "normalize": "none",
            "notes": json.dumps([]),
        },
    )
