import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bayesfdr.engine.inference.convergence import diagnostics


@pytest.mark.parametrize("memory", [0, 0.6, 0.95])
def test_the_diagnostics_are_arvizs(memory):
    chains = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4, 4, 601)))
    chains[1, 0] += 2  # a chain apart
    chains[2, 0] *= 3  # a wider one
    chains[3] = chains[3].round()  # ties
    rhat, ess = diagnostics(chains)
    np.testing.assert_allclose(rhat, array_stats.rhat(chains), rtol=1e-9)
    np.testing.assert_allclose(ess, array_stats.ess(chains), rtol=0.02)


def test_a_constant_passes_only_beside_something_that_moves():
    chains = np.random.default_rng(0).normal(size=(2, 4, 100)) * [[[0]], [[1]]]
    assert diagnostics(chains)[0][0] == 1
    assert diagnostics(chains[:1])[0][0] == np.inf
