"""The gamma-gamma model of Newton et al. (2001) and Kendziorski et al. (2003)."""

import numpy as np
import pymc as pm
import xarray as xr

import bayesfdr as bf


def gamma_gamma(
    data: xr.Dataset, *, p_r: bf.Setting = None, shape: bf.Setting = None, rate_shape: bf.Setting = None
) -> pm.Model:
    """Unlogged intensities with one coefficient of variation; a changed gene draws a new rate under treatment.

    ``shape`` is that of the intensities, and ``rate_shape`` that of the gamma prior on the genes' rates.
    """
    with bf.two_condition(data, p_r=p_r, values="linear") as model:
        if "treated" not in data or not np.isin(data["treated"], (0, 1)).all():
            raise bf.ModelError("gamma_gamma compares two groups only. Use a model such as normal.")
        log_shape = -np.log(bf.typical_variance(data) * np.log(2) ** 2)
        shape = bf.prior("shape", shape, default=pm.LogNormal.dist(log_shape, 2))
        rate_shape = bf.prior("rate_shape", rate_shape, default=pm.LogNormal.dist(0, 2))
        level = pm.LogNormal("level", np.log(2) * float(data["expression"].mean()), 2)  # a typical intensity

        control = pm.Gamma("control_rate", rate_shape, rate_shape * level / shape, dims="gene")
        treatment = pm.Gamma("treatment_rate", rate_shape, rate_shape * level / shape, dims="gene")
        pm.Deterministic("effect", model["r"] * pm.math.log(control / treatment) / np.log(2), dims="gene")
        rate = pm.math.where(model["r"][:, None] * model["treated"], treatment[:, None], control[:, None])
        pm.Gamma("y", shape, rate, observed=model["expression"], dims=("gene", "sample"))
    return model
