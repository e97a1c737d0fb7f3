"""How strongly genes are correlated, from the spread of their residuals' eigenvalues (Efron 2010)."""

import numpy as np


def mean_square_correlation(residuals: np.ndarray, df: float) -> float:
    r"""Over all pairs of the :math:`n` genes, from standardised residuals (gene, sample). Chance gives :math:`1/n`.

    .. math:: \frac{\operatorname{var} \lambda}{(d - 1) \bar\lambda^2}

    One eigenvalue has no spread, and cannot rule out that all the noise is shared.
    """
    if df <= 1 + 1e-9:
        return 1.0
    gram = residuals.T @ residuals
    return float(df * np.sum(gram**2) / (np.trace(gram) ** 2 + 1e-300) - 1) / (df - 1)
