import numpy as np
import pytest
from scipy import stats

from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.working import Genes, Priors

TREATED = np.repeat([0.0, 1.0], 4)[:, None]


def learned(values, design):
    weights, level = np.ones((1, values.shape[1])), np.zeros(len(values))
    return Genes(values, design, weights, level, Priors.learn(values, design, weights, level))


@pytest.mark.parametrize("subject", [None, np.arange(8) // 2])
def test_the_noise_that_is_left_is_that_of_unchanged_genes(subject):
    rng, design = np.random.default_rng(0), Design(Hypothesis(TREATED), subject=subject)
    sd = rng.gamma(4, size=(6000, 1)) ** -0.5
    noise = rng.normal(size=(6000, 8))
    if subject is not None:
        noise += rng.choice([0.3, 2], (6000, 1)) * rng.normal(size=(6000, 4))[:, subject]
    effect = (rng.random((6000, 1)) < 0.3) * rng.normal(0, 6, (6000, 1))
    values = 8 + sd * (noise + effect * TREATED.T)
    draw = learned(values, design).draw(values, rng)
    np.testing.assert_allclose(
        draw.baseline + draw.effect * (TREATED.T - 0.5) + draw.coloured(draw.noise), values, atol=1e-5
    )
    units = draw.noise if subject is None else draw.noise.reshape(-1, 4, 2).sum(axis=2)
    t = stats.ttest_ind(*np.hsplit(units, 2), axis=1).pvalue
    assert stats.kstest(t, "uniform").statistic < 0.025
    assert np.mean(t < 0.01) == pytest.approx(0.01, abs=0.005)
