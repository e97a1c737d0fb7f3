import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesfdr as bf


def closed_form_result(data, fdr=0.05):
    """A result from a normal model with known variances, so that these tests compile nothing."""
    values = data["expression"].values
    values = np.log2(values + 0.5) if data.attrs["values"] == "counts" else values
    null = bf.nulls.permutation(data, 20)

    def posterior(treated):
        sides = [values[:, treated == side] for side in (0, 1)]
        difference = (
            np.nansum(sides[1], axis=1) / treated.sum() - np.nansum(sides[0], axis=1) / (1 - treated).sum()
        )
        variance = 0.25 * (1 / treated.sum() + 1 / (1 - treated).sum())
        weight = 1 / (1 + variance)
        return np.log(0.1 * np.sqrt(1 - weight)) + weight * difference**2 / variance / 2, weight * difference

    odds, shift = posterior(data["treated"].values)
    z = 1 / (1 + np.exp(-odds))
    scores = xr.Dataset(
        {
            "observed": ("gene", odds),
            "prob_de": ("gene", z),
            "null": (("resample", "null_gene"), [posterior(labels)[0] for labels in null["treated"].values]),
        },
        {"gene": data["gene"]},
        null.attrs,
    )
    effects = {"log2fc": z * shift, "log2fc_low": z * shift - 0.5, "log2fc_high": z * shift + 0.5}
    effects |= {"prob_up": z * (shift > 0), "prob_down": z * (shift < 0)}
    draws = np.random.default_rng(0).beta(10, 90, (4, 200))
    versions = json.dumps({"bayesfdr": "0.1.0"})
    return xr.DataTree.from_dict(
        {
            "/": xr.Dataset(
                attrs={"model": "known", "settings": '{"sd": 0.5}', "seed": 0, "versions": versions}
            ),
            "posterior": xr.Dataset(
                {"p_r": (("chain", "draw"), draws)}, {"chain": range(4), "draw": range(200)}
            ),
            "sample_stats": xr.Dataset(attrs={"sampler": "exact", "max_rhat": 1.001, "min_ess": 800.0}),
            "experiment": data,
            "scores": scores,
            "significance": bf.significance(scores, fdr),
            "effects": xr.Dataset({k: ("gene", v) for k, v in effects.items()}, {"gene": data["gene"]}),
        }
    )


@pytest.fixture(scope="session")
def result_for():
    return closed_form_result


@pytest.fixture(scope="session")
def frames():
    """300 rows at 4 v 4, the first 30 changed, with awkward ids, an annotation and untestable rows."""
    values = np.random.default_rng(0).normal(0, 0.5, (300, 8))
    values[:30, 4:] += np.tile([3, 3, -3], 10)[:, None]
    values[40], values[41], values[42, :4], values[43, 0] = 1, np.nan, np.nan, np.nan
    ids = ["=1+1", "</script><img src=x onerror=alert(1)>", "007", "NA", "twice", "twice", "$\\frac$"]
    ids += [f"g{i}" for i in range(7, 300)]
    names = [f"s{j}" for j in range(8)]
    matrix = pd.DataFrame(values, ids, names).assign(symbol=[f"SYM{i}" for i in range(300)], status="mine")
    return matrix, pd.DataFrame({"sample": names, "condition": ["_<b>$\\x$"] * 4 + ["処理"] * 4})


@pytest.fixture(scope="session")
def result(frames):
    data = bf.experiment(*frames, control="_<b>$\\x$", treatment="処理", values="log2", normalize="none")
    return closed_form_result(data)
