"""The spike-and-slab regression of George & McCulloch, in PyMC."""

import pymc as pm

from bayesfdr.selection.problem import Problem


def declare(problem: Problem) -> pm.Model:
    """Declare the model. The sampler reads the data and every constant from its ``pm.Data``."""
    coords = {"predictor": problem.names[problem.varies], "observation": range(problem.y.size)}
    with pm.Model(coords=coords) as model:
        x = pm.Data("x", problem.x, dims=("observation", "predictor"))
        y = pm.Data("y", problem.y, dims="observation")
        tau = pm.Data("tau", problem.tau, dims="predictor")
        c = pm.Data("c", problem.c, dims="predictor")
        nu = pm.Data("nu", problem.nu)

        p = pm.Uniform("p", 0, 1) if problem.p is None else pm.Data("p", problem.p, dims="predictor")
        gamma = pm.Bernoulli("gamma", p, dims="predictor")
        beta = pm.Normal("beta", 0, pm.math.switch(gamma, c * tau, tau), dims="predictor")
        sigma2 = pm.InverseGamma("sigma2", nu / 2, nu / 2)
        intercept = pm.Flat("intercept")
        pm.Normal("response", intercept + x @ beta, pm.math.sqrt(sigma2), observed=y, dims="observation")
    return model
