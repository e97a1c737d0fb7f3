"""`check`, `recover` and `sensitivity` under every kind of design."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesfdr as bf

SHEET = pd.DataFrame(
    {
        "sample": [f"s{i}" for i in range(12)],
        "condition": np.repeat(["a", "b", "c"], 4),
        "mouse": np.repeat([f"m{i}" for i in range(6)], 2),
        "age": np.tile([20.0, 35, 50, 80], 3),
    }
)
DESIGNS = {
    "contrast": {"contrast": "c - (a + b) / 2"},
    "slope": {"design": "~ age", "test": "age"},
    "joint": {"design": "~ condition", "test": "condition"},
    "subjects": {"contrast": "c - a", "subject": "mouse"},
}


def matrix(values):
    return pd.DataFrame(values, [f"g{i}" for i in range(len(values))], SHEET["sample"])


def experiment(design):
    rng = np.random.default_rng(0)
    values = rng.normal(8, 0.4, (150, 12)) + rng.normal(0, 0.2, (150, 6)).repeat(2, 1)
    values[:30] += rng.normal(0, 1.5, (30, 1)) * ((SHEET["condition"] == "c") + SHEET["age"] / 50).to_numpy()
    return bf.experiment(
        matrix(values), SHEET, values="log2", normalize="none", independent=True, **DESIGNS[design]
    )


def model(data, *, factor=1.0, noise=0.4):
    with bf.two_condition(data) as built:
        effect = bf.gene_effect(built, pm.LogNormal("slab", 0, 0.5))
        mu = bf.baseline(built, pm.Flat.dist()) + bf.signal(built, effect / factor)
        pm.Normal("y", mu, noise, observed=built["expression"], dims=("gene", "sample"))
    return built


@pytest.mark.parametrize("design", DESIGNS)
def test_every_design_is_checked_swept_and_recovered(design):
    with pytest.warns(bf.BayesFDRWarning, match="not in the design") if design == "slope" else nullcontext():
        data = experiment(design)
    assert bf.check(model, data).effect_slope == pytest.approx(1, abs=0.1)
    with pytest.raises(bf.ModelError, match="wrong sign"):
        bf.check(model, data, settings={"factor": -1.0})

    sweep = bf.sensitivity(data, model, {"noise": [0.4, 2.0]})
    assert sweep["elpd_diff"][1] < -500
    assert len(bf.table(sweep)) >= 150
    built = model(data)
    draws = bf.recover(built, bf.fit(built), data["gene"].values[:3])["posterior"]["effect"]
    error = abs(draws.mean(("chain", "draw")).values - sweep["log2fc"][0, :3].values)
    assert (error < 0.15 * draws.std(("chain", "draw")).values + 1e-3).all()


@pytest.mark.parametrize(
    ("base", "unit"), [(2, "log2 odds ratio"), (np.e, "natural log odds ratio"), (10, None)]
)
def test_an_effect_may_be_a_log_odds_ratio(base, unit):
    def binomial(data):
        with bf.two_condition(data, values="counts") as built:
            effect = bf.gene_effect(built, 2.0)
            logit = np.log(base) * (bf.baseline(built, pm.Normal.dist(0, 3)) + bf.signal(built, effect))
            pm.Binomial(
                "y", built["total"], logit_p=logit, observed=built["expression"], dims=("gene", "sample")
            )
        return built

    rng = np.random.default_rng(0)
    total = rng.integers(20, 60, (60, 12))
    counts = matrix(rng.binomial(total, rng.uniform(0.2, 0.8, (60, 1))))
    data = bf.experiment(
        counts, SHEET, control="a", treatment="b", values="counts", matrices={"total": matrix(total)}
    )
    if unit:
        assert f"times a planted {unit}" in str(bf.check(binomial, data))
    else:
        with pytest.raises(bf.ModelError, match="0.[23]. times a planted log2 odds ratio"):
            bf.check(binomial, data)
