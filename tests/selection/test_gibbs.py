import numpy as np
import pytest
from scipy import stats

from bayesfdr.selection import model, select
from benchmarks.ghosh_enumeration import enumerate_models


@pytest.mark.parametrize(
    ("rows", "correlation", "prior"),
    [
        (50, 0, {}),
        (50, 0.9, {}),
        (50, 0.999, {"tau": 0.01, "c": 50}),
        (10, 0.5, {}),
        (30, 0.8, {"p": np.linspace(0.1, 0.6, 12), "tau": np.linspace(0.1, 0.01, 12), "c": 10}),
    ],
    ids=["independent", "correlated", "near copies", "more predictors than rows", "own prior"],
)
def test_agrees_with_enumeration_of_12_predictors(regression, rows, correlation, prior):
    x, y = regression(rows, 12, [1, 0, 0.5, 0, 0, 0.4, 0, 0, 0.8], correlation)
    result = select(x, y, **prior)
    constants = result["constant_data"]
    exact, sigma2 = enumerate_models(x, y, constants["tau"].values, constants["c"].values, prior.get("p"))
    assert np.any((exact > 0.15) & (exact < 0.85))
    np.testing.assert_allclose(result["selection"]["prob_included"], exact, atol=0.02)
    np.testing.assert_allclose(result["posterior"]["gamma"].mean(["chain", "draw"]), exact, atol=0.04)
    assert float(result["posterior"]["sigma2"].mean()) == pytest.approx(sigma2, rel=0.05)


def test_the_draws_follow_the_declared_model(regression):
    """Under the posterior, the log density's gradient has mean 0, and covariance -1 with its own variable."""
    x, y = regression(30, 3, [1, 0.4], 0.6)
    draws = select(x, y, draws=2000)["posterior"].to_dataset().stack(all=["chain", "draw"])
    declared = model(x, y)
    p, sigma2 = draws["p"].values, draws["sigma2"].values
    free = {"p_interval__": np.log(p / (1 - p)), "sigma2_log__": np.log(sigma2)}
    free |= {"beta": draws["beta"].values.T, "intercept": draws["intercept"].values}
    variables = [declared[name] for name in ("p", "sigma2", "beta", "intercept")]
    gradient = declared.compile_fn(declared.dlogp(variables), inputs=declared.value_vars, mode="FAST_COMPILE")
    gamma = draws["gamma"].values.T.astype(int)
    kept = range(0, p.size, 4)
    slopes = np.array(
        [gradient({name: v[i] for name, v in free.items()} | {"gamma": gamma[i]}) for i in kept]
    )
    values = np.column_stack(list(free.values()))[kept]
    for identity in (slopes, slopes * (values - values.mean(axis=0)) + 1):
        assert np.all(abs(identity.mean(axis=0)) < 4 * stats.sem(identity))


def test_exact_copies_share_their_probability(regression):
    x, y = regression(40, 200, [3])
    x[:, 1] = x[:, 0]
    included = select(x, y)["selection"]["prob_included"].values
    np.testing.assert_allclose(included[:2], 0.51, atol=0.03)
