"""Every shipped model finds huge effects, and takes every design."""

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr import models
from bayesfdr.engine.graph.plan import plan_for
from bayesfdr.engine.graph.source import read
from tests.engine import oracle, zoo

pytestmark = pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")
COUNTS = ("weighted_counts", "negative_binomial")
OF_LEVELS = set(models.__all__) - {"weighted_proportions"}


def values_for(name, logs, rng):
    return (rng.poisson(2 ** (logs - 14)), "counts") if name in COUNTS else (logs, "log2")


@pytest.mark.parametrize("name", sorted(OF_LEVELS - {"cao"}))  # whose one normal is the paper's
def test_huge_effects_are_found_under_a_slab_that_suits_small_ones(name):
    rng, effects = np.random.default_rng(0), np.r_[-11, 10, 14, 17, 20, np.zeros(95)]
    logs = rng.normal(27, 1, (100, 1)) + np.outer(effects, [0, 0, 0, 1, 1, 1]) + rng.normal(0, 0.3, (100, 6))
    values, kind = values_for(name, logs, rng)
    model = getattr(models, name)(zoo.experiment(values, 3, kind))
    shared = (
        zoo.shared_of(model)
        | {"p_r": 0.01}
        | ({"level": 2.0**27, "rate_shape": 0.3} if name == "gamma_gamma" else {})
    )
    posterior = oracle.as_posterior(**shared)
    scores = bf.score(model, posterior)
    assert scores.attrs["nested"] == 0 or name == "student"  # whose outliers make more than two peaks
    assert scores["observed"][:5].min() > 5
    if name != "gamma_gamma":  # whose prior on the rates has no heavy tail
        np.testing.assert_allclose(bf.effects(model, posterior)["log2fc"][:5], effects[:5], rtol=0.13)


SHEET = pd.DataFrame(
    {
        "sample": [f"s{j}" for j in range(12)],
        "condition": np.repeat(list("abc"), 4),
        "dose": np.repeat([0.0, 500, 1000], 4),
        "mouse": np.repeat(list("pqrstu"), 2),
    }
)
DESIGNS = {
    "slope": ({"design": "~ dose", "test": "dose"}, 0.004),
    "joint": ({"design": "~ condition", "test": "condition"}, [2, 4]),
    "subjects": ({"control": "a", "treatment": "c", "subject": "mouse"}, 4),
}


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", sorted(OF_LEVELS - {"gamma_gamma"}))
def test_every_design(name, design):
    rng, (options, expected) = np.random.default_rng(0), DESIGNS[design]
    logs = rng.normal(24, 1, (12, 1)) + rng.normal(0, 0.2, (12, 12))
    logs[0] += SHEET["dose"].to_numpy() * 0.004
    values, kind = values_for(name, logs, rng)
    data = bf.experiment(
        pd.DataFrame(values, columns=SHEET["sample"]), SHEET, values=kind, normalize="none", **options
    )
    model = getattr(models, name)(data)
    if name not in ("normal", "weighted_counts"):  # the others would take long to compile
        assert plan_for(read(model)).has_effect
        return
    found = bf.effects(model, oracle.as_posterior(**zoo.shared_of(model)))["log2fc"].values
    np.testing.assert_allclose(found[0], expected, rtol=0.15)
    assert np.abs(found[1:]).max() < 0.1 * np.max(expected)


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_every_design_of_proportions(design):
    rng, (options, expected) = np.random.default_rng(0), DESIGNS[design]
    odds = rng.normal(-2, 0.5, (12, 1)) + rng.normal(0, 0.1, (12, 12))
    odds[0] += SHEET["dose"].to_numpy() * 0.004
    total = pd.DataFrame(rng.poisson(3000, odds.shape), columns=SHEET["sample"])
    successes = 0 * total + rng.binomial(total, 1 / (1 + 2**-odds))
    data = bf.experiment(successes, SHEET, values="proportions", matrices={"total": total}, **options)
    model = models.weighted_proportions(data)
    found = bf.effects(model, oracle.as_posterior(**zoo.shared_of(model)))["log2fc"].values
    np.testing.assert_allclose(found[0], expected, rtol=0.15)
    assert np.abs(found[1:]).max() < 0.1 * np.max(expected)


def test_gamma_gamma_refuses_a_slope():
    data = zoo.small().assign(treated=("sample", np.arange(8.0)))
    with pytest.raises(bf.ModelError, match="two groups only"):
        models.gamma_gamma(data)
