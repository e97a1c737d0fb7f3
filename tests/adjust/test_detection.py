import numpy as np
import pytest
from scipy import stats

from bayesfdr.adjust.detection import Detection, detection_curves
from bayesfdr.design import Design, Hypothesis


def test_unseen_values_follow_the_normal_times_the_chance_of_being_lost():
    detection = Detection(np.array([5.0, 8.0]), np.array([1.0, 0.7]), np.array([0.0, 0.1]))
    grid = np.linspace(0, 20, 4001)
    density = stats.norm.pdf(grid, 9, 1.2) * (1 - 0.9 * stats.norm.cdf(grid, 8, 0.7))
    drawn = detection.unseen(
        np.full(20_000, 9.0), np.full(20_000, 1.2), np.ones(20_000, int), np.random.default_rng(0)
    )
    assert stats.kstest(drawn, lambda x: np.interp(x, grid, density.cumsum() / density.sum())).pvalue > 0.001


@pytest.mark.parametrize("at_random", [0.0, 0.1])
def test_each_samples_curve_is_recovered(at_random):
    rng, treated = np.random.default_rng(0), np.repeat([0.0, 1.0], 5)
    true = Detection(np.linspace(5.5, 7.5, 10), np.full(10, 0.8), np.full(10, at_random))
    values = rng.normal(8, 2, (4000, 1)) + rng.normal(size=(4000, 10)) / np.sqrt(rng.gamma(4, size=(4000, 1)))
    values += np.outer(rng.normal(size=4000) * (rng.random(4000) < 0.1), treated)
    values[rng.random(values.shape) > true.chance(values)] = np.nan
    values = values[~np.isnan(values).all(axis=1)]
    found = detection_curves(values, Design(Hypothesis(treated[:, None])), np.ones(10))
    np.testing.assert_allclose(found.limit, true.limit, atol=0.25)
    np.testing.assert_allclose(found.width, 0.8, rtol=0.2)
    np.testing.assert_allclose(found.at_random, at_random, atol=0.02)
