import pickle

import numpy as np
import pytest

import bayesfdr as bf

ALL = slice(None)


@pytest.mark.parametrize("name", ["auto", "rotation"])
@pytest.mark.parametrize(
    "key",
    [(slice(1, 3), slice(5, 20)), (2,), (ALL, -1), (0, 3, 1), ([3, 0], slice(None, None, -2)), (1, [7, 2])],
)
def test_any_part_equals_that_part_of_the_whole(name, key):
    null = bf.nulls.GENERATORS[name](bf.simulate.arrays(genes=50, design="covariate"), 4)
    part = null["expression"].variable[key].values
    np.testing.assert_allclose(part, pickle.loads(pickle.dumps(null))["expression"].values[key])


def test_resamples_take_no_memory_until_they_are_read():
    null = bf.nulls.auto(bf.simulate.arrays(genes=1000, sd_ratio=3), 1000)
    assert "resample" in null["expression"].dims
    assert len(pickle.dumps(null)) < null["expression"].nbytes / 10
