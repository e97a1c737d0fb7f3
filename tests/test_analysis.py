"""The forms in which `bf.analyze` takes a model."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import bayesfdr as bf
from tests.engine.test_inference import known_noise, simulated


@pytest.fixture(scope="module")
def data():
    return simulated(200)[0]


def test_a_built_model_gives_what_its_function_gives(data, tmp_path):
    expected, model = bf.analyze(data, known_noise), known_noise(data)
    for found in (bf.analyze(data, model), bf.analyze(model)):
        xr.testing.assert_equal(found["significance"], expected["significance"])
        assert bf.table(found).equals(bf.table(expected))
    bf.save(found, tmp_path / "result.nc")
    assert bf.load(tmp_path / "result.nc").attrs["model"] == "custom"


def test_a_model_can_be_changed_by_pymc_first(data):
    found = bf.analyze(pm.do(known_noise(data), {"slab": 2.0}))
    expected = bf.analyze(data, known_noise, settings={"slab": 2.0})
    np.testing.assert_allclose(found["scores"]["prob_de"], expected["scores"]["prob_de"], atol=1e-6)


def test_a_model_of_other_data_is_refused(data):
    model = known_noise(data)
    for other in (simulated(200, seed=1)[0], data.isel(gene=slice(100)), data.assign(block=data["treated"])):
        with pytest.raises(bf.ModelError, match="holds other data"):
            bf.analyze(other, model)
    pm.set_data({"expression": data["expression"].values + 1}, model)
    with pytest.raises(bf.ModelError, match="holds other data"):
        bf.analyze(model)


def test_what_needs_the_function_says_so(data):
    model = known_noise(data)
    with pytest.raises(bf.InputError, match="Its settings are: none"):
        bf.analyze(model, settings={"slab": 1})
    with pytest.raises(bf.InputError, match="after its experiment"):
        bf.analyze(model, data)
    with pytest.raises(bf.InputError, match="not a built model"):
        bf.check(model, data)
