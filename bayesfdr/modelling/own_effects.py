"""What the units' own effects add to the error of a gene's effect, as when each person has a slope of their own."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesfdr.design import Design
from bayesfdr.linear.inflation import Inflation
from bayesfdr.linear.own_effects import BALANCED
from bayesfdr.modelling.fitted import summarised, unscaled_variance
from bayesfdr.modelling.generic import experiment_of, log2_values
from bayesfdr.modelling.means import slab_axes


def own_effects(model: pm.Model, sd: TensorVariable) -> tuple[TensorVariable | float, TensorVariable | float]:
    r"""Declare ``own_shift``: the mean of the effects that subjects, or samples, have in any gene, changed or not.

    It is normal with the variance :math:`(I - 1) u \sigma^2`. The estimate has the variance :math:`u \sigma^2` under
    even noise, and each gene's residuals give its inflation :math:`I`. Nothing is declared where the design is
    balanced or hardly any gene is inflated. A model that leaves this out stays valid, with less power and narrower
    intervals.

    Parameters
    ----------
    model
        The model from :func:`bayesfdr.two_condition`.
    sd
        Each gene's noise sd, :math:`\sigma`.

    Returns
    -------
    own
        Add it to the effect that :func:`bayesfdr.signal` is given.
    widening
        :math:`\sqrt I`, by which to multiply a slab that is in proportion to ``sd``.
    """
    experiment = experiment_of(model)
    learned = Inflation.learn(experiment.log2, experiment.design, experiment.noise_level**-2)
    if learned is None or np.quantile(learned(experiment.well_measured), 0.99) < BALANCED:
        return 0.0, 1.0

    def inflation(
        values: np.ndarray, design: Design, weights: np.ndarray | float, ratio: float
    ) -> np.ndarray:
        # The engine finds out which axes a summary has by running it on other numbers of samples.
        return learned(values) if design.samples == experiment.design.samples else np.ones(len(values))

    excess = pt.maximum(summarised(model, inflation, log2_values(model), None) - 1, 1e-6)
    spread, axes = sd * pt.sqrt(excess * unscaled_variance(model)), slab_axes(experiment.design)
    with model:
        if "tested" in model.named_vars:
            own = pt.dot(pm.Normal("own_shift", 0, spread[:, None], dims=("gene", "coefficient")), axes.T)
        else:
            own = pm.Normal("own_shift", 0, spread, dims="gene") * axes.item()
    return own, pt.sqrt(1 + excess)
