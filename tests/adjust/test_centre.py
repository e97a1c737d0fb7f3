import numpy as np
import pytest
from scipy import stats

from bayesfdr.adjust.centre import Differences


def centre(effects, rng, error=0.1, actual=0.1):
    value = effects + rng.normal(0, actual, len(effects))
    return value, Differences(value, np.full(len(value), error), np.full(len(value), 50.0)).centre()


def test_where_every_gene_responds_the_centre_is_the_trimmed_mean():
    rng = np.random.default_rng(0)
    value, found = centre(rng.gamma(4, 0.15, 3000), rng)  # whose mode lies 0.1 below that
    assert found.value == pytest.approx(stats.trim_mean(value, 0.3))


@pytest.mark.parametrize("actual", [0.1, 0.25])
def test_a_spike_far_from_the_trimmed_mean_is_found_although_shared_noise_blunts_it(actual):
    rng = np.random.default_rng(0)
    value, found = centre((rng.random(3000) < 0.6) * rng.uniform(0.8, 4, 3000), rng, actual=actual)
    assert stats.trim_mean(value, 0.3) > 1
    assert abs(found.value) < 0.08


@pytest.mark.parametrize("changed", [0.2, 1.0])
def test_the_stated_error_is_the_spread_between_experiments(changed):
    rng = np.random.default_rng(0)
    found = [centre((rng.random(200) < changed) * rng.normal(0, 1.5, 200), rng)[1] for _ in range(100)]
    stated = np.sqrt(np.mean([each.influence @ each.influence for each in found]))
    assert np.std([each.value for each in found]) == pytest.approx(stated, rel=0.25)  # 3.5 standard errors
