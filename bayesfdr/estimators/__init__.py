"""Estimators that work on any p-values or posterior probabilities. None of them needs PyMC.

Each takes an array, a pandas Series or a DataArray and returns the same kind. NaN stays NaN and is not
counted as a test.
"""

from bayesfdr.estimators.density import local_fdr
from bayesfdr.estimators.null_share import PI0_METHODS, Pi0, estimate_pi0, pi0
from bayesfdr.estimators.rates import bayesian_fdr, bh, by, q_values

__all__ = ["PI0_METHODS", "Pi0", "bayesian_fdr", "bh", "by", "estimate_pi0", "local_fdr", "pi0", "q_values"]
