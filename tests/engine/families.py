"""Every continuous distribution of PyMC that has one value, with a positive parameter ``s`` near 1."""

import numpy as np
import pymc as pm

REAL = {
    "AsymmetricLaplace": lambda s: pm.AsymmetricLaplace.dist(kappa=1.3, mu=0.2, b=1 / s),
    "Cauchy": lambda s: pm.Cauchy.dist(0.2, s),
    "ExGaussian": lambda s: pm.ExGaussian.dist(-0.3, s, nu=0.7),
    "Gumbel": lambda s: pm.Gumbel.dist(0.2, s),
    "Laplace": lambda s: pm.Laplace.dist(0.2, s),
    "Logistic": lambda s: pm.Logistic.dist(0.2, s),
    "Moyal": lambda s: pm.Moyal.dist(0.2, s),
    "Normal": lambda s: pm.Normal.dist(0.2, s),
    "NormalMixture": lambda s: pm.NormalMixture.dist([0.6, 0.4], [-1, 1], pm.math.stack([s, 2 * s], -1)),
    "SkewNormal": lambda s: pm.SkewNormal.dist(mu=0.2, sigma=s, alpha=2),
    "SkewStudentT": lambda s: pm.SkewStudentT.dist(3, 2, mu=0.2, sigma=s),
    "StudentT": lambda s: pm.StudentT.dist(4, mu=0.2, sigma=s),
}
POSITIVE = {
    "ChiSquared": lambda s: pm.ChiSquared.dist(3 * s),
    "Exponential": lambda s: pm.Exponential.dist(s),
    "Gamma": lambda s: pm.Gamma.dist(2, s),
    "HalfCauchy": lambda s: pm.HalfCauchy.dist(s),
    "HalfNormal": lambda s: pm.HalfNormal.dist(s),
    "HalfStudentT": lambda s: pm.HalfStudentT.dist(4, s),
    "InverseGamma": lambda s: pm.InverseGamma.dist(3, s),
    "LogNormal": lambda s: pm.LogNormal.dist(-0.3, s),
    "Pareto": lambda s: pm.Pareto.dist(s, 0.05),
    "Rice": lambda s: pm.Rice.dist(0.7, s),
    "Wald": lambda s: pm.Wald.dist(s, 2, alpha=0.04),
    "Weibull": lambda s: pm.Weibull.dist(1.5, s),
}
BOUNDED = {
    "Beta": lambda s: pm.Beta.dist(2, 2 * s),
    "Kumaraswamy": lambda s: pm.Kumaraswamy.dist(2, 2 * s),
    "LogitNormal": lambda s: pm.LogitNormal.dist(0.2, s),
    "Mixture": lambda s: pm.Mixture.dist([0.6, 0.4], [pm.Beta.dist(2, 3 * s), pm.Beta.dist(4, 2)]),
    "Triangular": lambda s: pm.Triangular.dist(-s, 1 + s, 0.3),
    "Truncated": lambda s: pm.Truncated.dist(pm.Logistic.dist(0.2, s), -0.5, 2),
    "TruncatedNormal": lambda s: pm.TruncatedNormal.dist(0.2, s, lower=-0.5, upper=2),
    "Uniform": lambda s: pm.Uniform.dist(-s, 1 + s),
    "VonMises": lambda s: pm.VonMises.dist(1, s),
}
DENSITIES = REAL | POSITIVE | BOUNDED
# These put mass on single points, or cannot be followed.
OTHERS = {
    "Censored": lambda s: pm.Censored.dist(pm.Normal.dist(0.2, s), 0.05, 0.95),
    "HurdleGamma": lambda s: pm.HurdleGamma.dist(0.7, 2, s),
    "HurdleLogNormal": lambda s: pm.HurdleLogNormal.dist(0.7, 0.2, s),
    "DiracDelta": lambda s: pm.DiracDelta.dist(0.5 * s),
    "Interpolated": lambda s: pm.Interpolated.dist(np.linspace(-1, 2, 4), np.array([0.1, 1, 2, 0.1])),
    "PolyaGamma": lambda s: pm.PolyaGamma.dist(1, s),
}
