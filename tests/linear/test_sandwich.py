import numpy as np
import pytest
from scipy import stats

from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.basis import Basis
from bayesfdr.linear.regression import LeastSquares
from bayesfdr.linear.sandwich import Sandwich


def t_of(values, treated, **terms):
    design = Design(Hypothesis(np.array(treated, float)[:, None]), **terms)
    sandwich = Sandwich(design, basis := Basis.of(design))
    white = LeastSquares(design).whitened(values)
    return np.abs(white @ basis.tested[:, 0]) / np.sqrt(sandwich.variance(white)), sandwich.df


Y = np.random.default_rng(0).normal(size=(4, 12))


def test_two_groups_get_welchs_t_and_the_df_of_equal_variances():
    t, df = t_of(Y, [0] * 9 + [1] * 3)
    np.testing.assert_allclose(t, abs(stats.ttest_ind(Y[:, :9], Y[:, 9:], axis=1, equal_var=False)[0]), 1e-6)
    assert df == pytest.approx((1 / 9 + 1 / 3) ** 2 / (1 / 9**2 / 8 + 1 / 3**2 / 2))


@pytest.mark.parametrize("term", ["block", "subject"])
def test_pairs_get_the_paired_t(term):
    t, df = t_of(Y, [0] * 6 + [1] * 6, **{term: np.arange(12) % 6})
    np.testing.assert_allclose(t, abs(stats.ttest_rel(Y[:, :6], Y[:, 6:], axis=1)[0]), 1e-6)
    assert df == pytest.approx(5)


def test_subjects_within_groups_get_the_t_of_their_means():
    t, df = t_of(Y, [0, 0, 0, 1, 1, 1] * 2, subject=np.arange(12) % 6)
    means = Y[:, :6] + Y[:, 6:]
    np.testing.assert_allclose(t, abs(stats.ttest_ind(means[:, :3], means[:, 3:], axis=1)[0]), 1e-6)
    assert df == pytest.approx(4)


def test_a_lone_sample_borrows_the_variance_of_the_others():
    t, df = t_of(Y, [0] * 11 + [1])
    np.testing.assert_allclose(t, abs(stats.ttest_ind(Y[:, :11], Y[:, 11:], axis=1)[0]), 1e-6)
    assert df == pytest.approx(10)
