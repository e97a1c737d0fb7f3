"""What must hold of every shipped model, on ladders of genes that are scored at one draw of the shared parameters."""

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr import models
from tests.engine import oracle, zoo
from tests.engine.conftest import interpreted  # noqa: F401

pytestmark = [
    pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning"),
    pytest.mark.usefixtures("interpreted"),
]
LADDERS, UNCHANGED = 6, 40
SHARED = {
    "prior_variance": 0.06,
    "common_variance": 0.06,
    "log_noise_mean": -1.4,
    "shape": 30.0,
    "level": 2.0**9,
}


def scores(name, steps, seed):
    """Score ``LADDERS`` genes at each of these steps (step, group), as (ladder, step), and some unchanged genes."""
    rng, groups = np.random.default_rng(seed), steps.shape[1]
    noise = rng.normal(0, 0.25, (LADDERS, 1, groups, 3)) * rng.lognormal(0, 0.3, (LADDERS, 1, 1, 1))
    noise[:, :, 1] = 0  # or rounding would give the group that moves another spread at each step
    ladders = (
        rng.uniform(7, 10, (LADDERS, 1, 1, 1)) + steps[..., None] + noise - noise.mean(-1, keepdims=True)
    )
    others = rng.normal(9, 1.5, (UNCHANGED, 1)) + rng.normal(0, 0.25, (UNCHANGED, 3 * groups))
    logs = np.vstack([ladders.reshape(-1, 3 * groups), others])
    sheet = pd.DataFrame({"sample": range(3 * groups), "condition": np.repeat(list("abc")[:groups], 3)})
    options = {"values": "log2"}
    if name in ("weighted_counts", "negative_binomial"):
        logs, options = np.floor(2**logs), {"values": "counts", "min_count": 0}
    if name == "weighted_proportions":
        total = np.tile([300, 150, 400], (len(logs), groups))
        logs = np.rint(total / (1 + 2 ** (10 - logs)))
        options = {"values": "counts", "min_count": 0, "matrices": {"total": pd.DataFrame(total)}}
    if name == "dropout":
        logs[logs < 2] = np.nan
    data = bf.experiment(pd.DataFrame(logs), sheet, contrast="b - a", normalize="none", **options)
    if name == "dropout":
        curves = {"detection_limit": 2.0, "detection_width": 0.5, "missing_at_random": 0.01}
        data = data.assign({key: ("sample", np.full(3 * groups, value)) for key, value in curves.items()})
    model = getattr(models, name)(data.drop_vars("noise_level"))
    shared = {key: SHARED.get(key, value) for key, value in zoo.shared_of(model).items()}
    found = bf.score(model, oracle.as_posterior(**shared))["observed"].values
    return found[:-UNCHANGED].reshape(LADDERS, -1), found[-UNCHANGED:]


@pytest.mark.parametrize("name", models.__all__)
def test_a_larger_effect_never_scores_lower(name):
    sizes = np.array([0.3, 0.6, 1, 1.5, 2, 3, 4, 5, 7, 10])
    # The paper's one normal slab takes an effect beyond three of its sds for noise.
    sizes = np.minimum(sizes, 2 if name == "cao" else 10)
    # A value that falls below the limit of detection is less evidence than one that is seen there.
    falls = np.minimum(sizes, 4 if name == "dropout" else 10)
    found, _ = scores(name, np.outer(np.r_[sizes, -falls], [0, 1]), seed=0)
    found = found.reshape(LADDERS, 2, -1)
    assert (found >= np.maximum.accumulate(found, axis=2) - 0.01).all()
    assert (found[..., -1] > found[..., 0] + 5).all()


@pytest.mark.parametrize("name", sorted(set(models.__all__) - {"gamma_gamma"}))  # which takes two groups only
def test_a_further_group_cannot_remove_a_clear_call(name):
    further = np.array([0, -14, -9, -6, -3, 3, 6, 10])
    found, unchanged = scores(name, np.column_stack([0 * further, 0 * further + 3, further]), seed=1)
    assert found.min() > max(unchanged.max(), 0) + 2
    assert (found > found[:, :1] / 2).all()
