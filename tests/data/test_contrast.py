import numpy as np
import pytest
from scipy import stats

from bayesfdr.data import contrast


def two_groups(control, treated):
    return np.column_stack([np.ones(control + treated), np.repeat([0.0, 1.0], [control, treated])])


@pytest.mark.parametrize("missing", [0, 0.15])
def test_regression_matches_least_squares_on_each_genes_own_cells(missing):
    rng = np.random.default_rng(0)
    design, spread = np.column_stack([rng.normal(size=14), two_groups(6, 8)]), rng.uniform(0.5, 2, 14)
    values = np.where(rng.random((20, 14)) < missing, np.nan, rng.normal(8, 1, (20, 14)))
    fit = contrast.regress(values, design, spread)
    unscaled, df = (np.broadcast_to(part, 20) for part in (fit.unscaled, fit.freedom.sum(axis=1)))
    for gene, row in enumerate(values):
        keep = ~np.isnan(row)
        x = (design / spread[:, None])[keep]
        coefficients, squares, *_ = np.linalg.lstsq(x, (row / spread)[keep])
        np.testing.assert_allclose(fit.coefficients[gene], coefficients, atol=1e-5)
        assert (fit.residuals[gene] ** 2).sum() == pytest.approx(squares.item())
        assert unscaled[gene] == pytest.approx(np.linalg.inv(x.T @ x)[-1, -1])
        assert df[gene] == pytest.approx(keep.sum() - 3)


@pytest.mark.parametrize("ratio", [0.5, 2])
@pytest.mark.parametrize("sizes", [(2, 2), (3, 9)])
def test_the_ratio_of_the_groups_noise_is_recovered_despite_effects(sizes, ratio):
    rng, design = np.random.default_rng(1), two_groups(*sizes)
    noise = (
        rng.normal(size=(4000, len(design)))
        * np.where(design[:, 1], ratio, 1)
        * rng.lognormal(size=(4000, 1))
    )
    spread = contrast.group_spread(noise + np.outer(5 * (rng.random(4000) < 0.3), design[:, 1]), design)
    assert spread[-1] / spread[0] == pytest.approx(ratio, rel=0.07)


def test_heavy_tails_in_unequal_groups_are_not_taken_for_unequal_noise():
    values = np.random.default_rng(2).standard_t(3, (4000, 12))
    np.testing.assert_allclose(contrast.group_spread(values, two_groups(3, 9)), 1, atol=0.02)


def test_pairs_say_nothing_of_the_ratio():
    design = np.column_stack([np.tile(np.eye(5), (2, 1)), np.repeat([0.0, 1.0], 5)])
    values = np.random.default_rng(3).normal(size=(500, 10)) * np.repeat([1, 3], 5)
    np.testing.assert_array_equal(contrast.group_spread(values, design), 1)


def test_the_variance_prior_and_its_trend_are_recovered():
    rng = np.random.default_rng(4)
    level = rng.uniform(0, 100, (8000, 1))
    variance = np.exp(-level / 50) * 8 / rng.chisquare(8, (8000, 1))
    noise = contrast.fit_noise(
        level + rng.normal(size=(8000, 8)) * variance**0.5, two_groups(4, 4), np.ones(8)
    )
    assert noise.df == pytest.approx(8, rel=0.15)
    np.testing.assert_allclose(noise.scale(np.array([20.0, 80.0])), np.exp([-0.4, -1.6]), rtol=0.08)


def test_the_probability_of_no_change_is_near_that_of_the_true_mixture():
    rng = np.random.default_rng(5)
    effect = rng.normal(size=8000) + (rng.random(8000) < 0.2) * rng.normal(4, 2, 8000)
    genes = contrast.Contrast(effect, np.ones(8000), np.ones(8000), np.full(8000, 1000.0))
    null, changed = 0.8 * stats.norm.pdf(effect), 0.2 * stats.norm.pdf(effect, 4, np.sqrt(5))
    assert np.abs(contrast.fit_mixture(genes).unchanged(genes) - null / (null + changed)).mean() < 0.03
