import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import bayesfdr as bf

SPIKE, SLAB, NOISE, SIZE = 0.4, 3.0, 0.3, 6


def continuous_spike(data):
    with bf.two_condition(data) as model:
        effect = pm.Normal("effect", 0, pt.switch(model["r"], SLAB, SPIKE), dims="gene")
        mu = pm.Flat("mean", dims="gene")[:, None] + effect[:, None] * model["treated"]
        pm.Normal("y", mu, NOISE, observed=model["expression"], dims=("gene", "sample"))
    return model


@pytest.fixture(scope="module")
def data():
    data, rng = bf.simulate.arrays(sizes=(SIZE, SIZE), changed=0, normalize="none"), np.random.default_rng(0)
    changed = rng.random(data.sizes["gene"]) < 0.2
    effect = np.outer(rng.normal(0, np.where(changed, SLAB, SPIKE)), data["treated"])
    data["expression"].values[:] = 8 + effect + rng.normal(0, NOISE, effect.shape)
    return data.assign_coords(changed=("gene", changed))


@pytest.mark.parametrize("null", ["auto", "model"])
def test_a_continuous_spike_gets_the_p_values_of_its_unchanged_branch(data, null):
    result = bf.analyze(data, continuous_spike, null=null)
    values, treated = data["expression"].values, data["treated"].values == 1
    z = (values[:, treated].mean(axis=1) - values[:, ~treated].mean(axis=1)) / (
        SPIKE**2 + 2 * NOISE**2 / SIZE
    ) ** 0.5
    found = result["significance"]
    np.testing.assert_allclose(found["p_value"], 2 * stats.norm.sf(np.abs(z)), atol=0.01)
    assert 1 - data["changed"].values[found["called"].values].mean() < 0.09
    assert "as far as the model describes" in " ".join(str(result).split())


def test_a_model_that_cannot_give_the_values_back_is_refused():
    with pytest.raises(bf.ModelError, match="needs one variable with observed="):
        bf.analyze(bf.simulate.counts(genes=100), null="model")


def test_a_threshold_and_a_study_are_refused(data):
    with pytest.raises(bf.InputError, match="cannot serve min_lfc"):
        bf.analyze(data, null="model", min_lfc=1)
    with pytest.raises(bf.InputError, match="only bf.analyze"):
        bf.compare(data, [continuous_spike], null="model")
