import json

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf

TREATED = np.arange(6) >= 3


def peaks(kind, slope=0.15, up=0.0, **options):
    """An experiment whose log ratios rise with the level, and each gene's true level."""
    rng = np.random.default_rng(0)
    level = rng.normal(8, 1.6, (1000, 1))
    values = level + (level - 8) * (slope * TREATED + rng.normal(0, 0.02, 6)) + rng.normal(0, 0.15, (1000, 6))
    values += np.outer((rng.random(1000) < up) * rng.uniform(1, 4, 1000), TREATED)
    sheet = pd.DataFrame({"sample": list("abcdef"), "condition": TREATED * 1})
    matrix = pd.DataFrame(rng.poisson(2**values) if kind == "counts" else values, columns=sheet["sample"])
    data = bf.experiment(matrix, sheet, control=0, treatment=1, values=kind, **options)
    return data, matrix.to_numpy()[data["row"].values], level[data["row"].values, 0]


@pytest.mark.parametrize("kind", ["log2", "counts"])
def test_a_trend_that_follows_the_condition_is_named_and_can_be_removed(kind):
    with pytest.warns(bf.BayesFDRWarning, match=r"drift by 0\.[678] in log2.*--normalize trend"):
        peaks(kind)
    data, raw, level = peaks(kind, normalize="trend")
    values = bf.normalized(data).to_numpy()
    effect = values[:, TREATED].mean(axis=1) - values[:, ~TREATED].mean(axis=1)
    assert abs(np.polyfit(level, effect, 1)[0]) < 0.015
    if kind == "counts":
        np.testing.assert_array_equal(data["expression"], raw)
        null = bf.nulls.auto(data, 1)["expression"].isel(resample=0).values
        assert not (null % 1).any()
        assert (null != raw).mean() > 0.5


@pytest.mark.parametrize("up", [0, 0.4])
def test_neither_noise_nor_changes_that_go_one_way_pass_for_a_trend(up):
    assert not json.loads(peaks("log2", slope=0, up=up)[0].attrs["cautions"])


def test_counts_with_a_trend_removed_give_no_calls():
    assert bf.table(bf.analyze(peaks("counts", normalize="trend")[0]))["called"].sum() <= 1
