import numpy as np
import pytest
from scipy.optimize import minimize

from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.logistic import Trials, common_overdispersion, probability

TREATED, AGE = np.repeat([0.0, 1], 5), np.random.default_rng(0).normal(size=(10, 1))


@pytest.mark.parametrize("tested", [False, True])
def test_the_fit_maximises_the_binomial_likelihood(tested):
    rng = np.random.default_rng(1)
    total = rng.integers(20, 200, 10) * (np.arange(10) != 3)
    successes = rng.binomial(total, probability(-3 + 3 * TREATED + AGE[:, 0]))
    trials = Trials(
        successes[None] * 1.0, total[None] * 1.0, Design(Hypothesis(TREATED[:, None]), covariates=AGE)
    )
    x, gained = np.column_stack([np.ones(10), AGE, TREATED])[:, : 2 + tested], total * trials.shares[0]
    best = minimize(lambda b: total @ np.logaddexp2(0, x @ b) - gained @ (x @ b), np.zeros(x.shape[1])).x
    np.testing.assert_allclose(trials.fit(0.0, tested=tested)[0], x @ best, atol=0.01)
    np.testing.assert_allclose(gained, successes, atol=0.3)


@pytest.mark.parametrize("rho", [0.02, 0.15])
def test_the_overdispersion_is_recovered(rho):
    rng = np.random.default_rng(0)
    share, total = rng.uniform(0.2, 0.8, (1000, 1)), rng.integers(10, 80, (1000, 10))
    successes = rng.binomial(total, rng.beta(share * (1 / rho - 1), (1 - share) * (1 / rho - 1), total.shape))
    logits = np.log2((successes + 0.5) / (total - successes + 0.5))
    assert common_overdispersion(logits, total, Design(Hypothesis(TREATED[:, None]))) == pytest.approx(
        rho, rel=0.2
    )
