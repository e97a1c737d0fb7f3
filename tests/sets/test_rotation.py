import numpy as np
import pytest
from scipy import stats

from bayesfdr.sets.rotation import p_values
from bayesfdr.sets.scores import SetScores


def alike(effect, noise, df, spread):
    ones = np.ones(len(effect))
    return SetScores(
        None, None, 20 * ones, effect, noise * ones, df * ones, spread * ones, effect.shape[1] * ones
    )


@pytest.mark.parametrize(("size", "df", "t"), [(1, 4, 1), (1, 4, 3), (1, 4, 20), (1, 30, 5), (3, 8, 3)])
def test_one_set_among_unchanged_genes_gets_the_f_test(size, df, t):
    p = p_values(alike(np.full((1, size), t), 1, df, 0))[1]
    assert p[0] == pytest.approx(stats.f.sf(t**2, size, df), rel=0.15)


@pytest.mark.parametrize(("size", "z"), [(1, 0.5), (1, 1), (3, 1)])
def test_a_set_without_noise_is_judged_by_the_spread_of_the_genes(size, z):
    p = p_values(alike(np.full((1, size), z), 1e-9, 4, 1))[1]
    assert p[0] == pytest.approx(stats.chi2.sf(size * z**2, size), rel=0.05)
    # What lies beyond that spread may be noise after all, which errs on the safe side.
    assert stats.chi2.sf(size * 25, size) < p_values(alike(np.full((1, size), 5), 1e-9, 4, 1))[1][0] < 1e-3


@pytest.mark.parametrize("spread", [0, 0.3, 3])
def test_null_sets_of_unlike_variances_get_uniform_p_values(spread):
    rng = np.random.default_rng(0)
    variance = rng.lognormal(0, 1, 4000)
    effect = rng.normal(0, np.sqrt(variance + spread))[:, None]
    p = p_values(alike(effect, variance * rng.chisquare(4, 4000) / 4, 4, spread))[1]
    for level in (0.01, 0.05, 0.3):
        assert np.mean(p <= level) == pytest.approx(level, abs=3.5 * np.sqrt(level / 4000))
