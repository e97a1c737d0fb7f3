import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr.adjust.noise import noise_levels
from bayesfdr.design import Design, Hypothesis


def found(sd, sizes, tail_df=1000, missing=0.0):
    rng, treated = np.random.default_rng(0), np.repeat([0.0, 1.0], sizes)
    noise = rng.standard_t(tail_df, (2000, len(sd))) * sd / np.sqrt(rng.gamma(4, size=(2000, 1)))
    values = (
        rng.normal(8, 2, (2000, 1))
        + noise
        + np.outer(rng.normal(size=2000) * (rng.random(2000) < 0.3), treated)
    )
    values[rng.random(values.shape) < missing] = np.nan
    return noise_levels(values, Design(Hypothesis(treated[:, None])))


@pytest.mark.parametrize(
    ("sd", "sizes", "missing"),
    [
        ([1, 1, 1, 6, 1, 1], (3, 3), 0),
        ([2] * 3 + [1] * 9, (3, 9), 0),
        ([2, 2, 2, 10, 1, 1, 1, 1], (4, 4), 0.05),
    ],
)
def test_a_bad_sample_and_a_noisier_group_are_measured(sd, sizes, missing):
    np.testing.assert_allclose(
        found(np.array(sd), sizes, missing=missing), sd / np.exp(np.log(sd).mean()), rtol=0.15
    )


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (3, 9)])
def test_exchangeable_samples_are_left_alone_however_heavy_their_tails(sizes):
    np.testing.assert_allclose(found(np.ones(sum(sizes)), sizes, tail_df=3), 1, atol=0.04)


def test_one_stray_dose_does_not_hide_that_noise_grows_with_the_dose():
    rng, dose = np.random.default_rng(0), np.r_[0.1, np.repeat([0, 1, 3, 10, 30.0], 4)[1:]]
    sd = 1 + dose / 40
    sheet = pd.DataFrame({"sample": range(20), "dose": dose})
    data = bf.experiment(
        pd.DataFrame(rng.normal(rng.normal(8, 2, (1000, 1)), sd)), sheet, values="log2", design="~ dose"
    )
    np.testing.assert_allclose(data["noise_level"], sd / np.exp(np.log(sd).mean()), rtol=0.08)
