import numpy as np
import pytest


@pytest.fixture(scope="session")
def regression():
    """Simulate X, with neighbours correlated, and y with unit noise; ``beta`` is padded with zeros."""

    def simulate(rows, columns, beta, correlation=0.0, seed=0):
        rng = np.random.default_rng(seed)
        index = np.arange(columns)
        x = (
            rng.normal(size=(rows, columns))
            @ np.linalg.cholesky(correlation ** abs(index - index[:, None])).T
        )
        return x, x[:, : len(beta)] @ np.array(beta, dtype=float) + rng.normal(size=rows)

    return simulate
