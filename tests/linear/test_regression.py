import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.regression import LeastSquares, regress
from bayesfdr.linear.subjects import common_ratio


def random_design(rng, size, blocks, subjects):
    codes = rng.permutation(np.arange(14) % 4)
    return Design(
        Hypothesis(rng.normal(size=(14, size))),
        rng.permutation(np.arange(14) % 2) if blocks else None,
        rng.normal(size=(14, 2)),
        codes if subjects else None,
    )


@given(st.integers(0, 10**6), st.integers(1, 2), st.booleans(), st.booleans())
def test_equals_generalised_least_squares_on_the_cells_present(seed, size, blocks, subjects):
    rng = np.random.default_rng(seed)
    design, ratio = random_design(rng, size, blocks, subjects), rng.lognormal(size=3)
    weights, values = rng.lognormal(size=(3, 14)), rng.normal(8, 1, (3, 14))
    weights[[0, 1, 1], [2, 0, 5]], values[[0, 1, 1], [2, 0, 5]] = 0, np.nan
    model = LeastSquares(design, weights, ratio)
    fit = model.solve(values)[0]
    for gene, seen in enumerate(weights > 0):
        x = np.column_stack([design.nuisance, design.hypothesis.columns])[seen]
        covariance = np.diag(1 / weights[gene, seen])
        if subjects:
            covariance += ratio[gene] * np.equal.outer(design.subject[seen], design.subject[seen])
        precision, y = np.linalg.inv(covariance), values[gene, seen]
        unscaled = np.linalg.inv(x.T @ precision @ x)
        residual = y - x @ (beta := unscaled @ x.T @ precision @ y)
        np.testing.assert_allclose(fit.effect[gene], beta[-size:], atol=1e-7)
        np.testing.assert_allclose(fit.unscaled[gene], unscaled[-size:, -size:], atol=1e-7)
        assert fit.rss[gene] == pytest.approx(residual @ precision @ residual)
        assert fit.df[gene] == len(y) - x.shape[1]
        np.testing.assert_allclose(model.fitted(values)[gene, seen], x @ beta, atol=1e-7)
        white = model.whitened(np.nan_to_num(values - model.fitted(values)))
        assert white[gene] @ white[gene] == pytest.approx(fit.rss[gene])
        np.testing.assert_allclose(model.coloured(white)[gene, seen], residual, atol=1e-7)


def test_an_effect_that_the_missing_cells_hide_is_nan_and_a_lost_block_costs_no_df():
    design = Design(Hypothesis(np.tile([[0.0], [1.0]], (4, 1))), np.repeat(np.arange(4), 2))
    values = np.random.default_rng(0).normal(size=(2, 8))
    values[0, 1::2] = values[1, :2] = np.nan
    fit = regress(values, design)
    assert np.isnan(fit.effect[0, 0])
    assert fit.effect[1, 0] == pytest.approx(np.mean(values[1, 3::2] - values[1, 2::2]))
    assert fit.df.tolist() == [0, 2]


@pytest.mark.parametrize("ratio", [0.3, 4.0])
def test_the_common_ratio_is_that_of_the_simulation(ratio):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(8), [1, 2, 3, 4] * 2)
    values = rng.normal(size=(1500, 20)) + np.sqrt(ratio) * rng.normal(size=(1500, 8))[:, subject]
    design = Design(Hypothesis((subject[:, None] >= 4) * 1.0), subject=subject)
    assert common_ratio(values * rng.lognormal(size=(1500, 1)), design) == pytest.approx(ratio, rel=0.15)
