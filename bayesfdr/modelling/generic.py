"""The generic model of Cao & Zhang (2010), and the helpers with which models are written."""

import inspect
from collections.abc import Callable
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor import TensorVariable

from bayesfdr.data.view import Experiment, to_log2
from bayesfdr.design import Hypothesis
from bayesfdr.engine.graph.roles import Datum, Roles, declare, roles_of
from bayesfdr.errors import InputError, ModelError
from bayesfdr.linear.regression import regress
from bayesfdr.linear.subjects import common_ratio

type Setting = float | TensorVariable | Callable[..., Any] | None
"""A number, a PyMC ``.dist()``, a function that builds the variable, or None for the model's default."""

type Values = Literal["log2", "linear", "proportions", "counts"]

_EQUAL_DEPTH = 0.2  # size factors within this log range may be ignored
_USE_BASELINE = "Take each gene's level from bf.baseline(model), or choose a model that does."
_USE_TOTALS = (
    "These are counts out of totals: read model['total'], as a binomial does, or use the model "
    "weighted_proportions."
)


def _from_log2_odds(values: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp2(-values))


# From the experiment's log2 values to a model's, and back.
_SCALES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "linear": (np.exp2, np.log2),
    "proportions": (_from_log2_odds, lambda share: np.log2(share / (1 - share))),
}


def two_condition(
    data: xr.Dataset, *, p_r: Setting = None, values: Values = "log2", effect: str = ""
) -> pm.Model:
    """Start a model of form (1): each gene is changed, ``r = 1``, with probability ``p_r``.

    The model has the coords ``gene`` and ``sample``, one ``pm.Data`` for each variable of the experiment, and the
    variables ``p_r`` and ``r``. Use it as ``with bf.two_condition(data) as model:``.

    Parameters
    ----------
    data
        An experiment, from :func:`bayesfdr.read` or :func:`bayesfdr.experiment`.
    p_r
        Uniform by default. A function may give each gene its own value, from a gene covariate.
    values
        What ``model["expression"]`` holds. Intensities can be read as ``"log2"`` or ``"linear"``, proportions also as
        ``"proportions"``, and counts only as ``"counts"``. Missing cells are NaN: the engine leaves them out,
        and ``pm.sample`` fails on them.
    effect
        What the model's ``effect`` is, if not the log2 fold change: a phrase such as ``"the log2 ratio of the
        variances"``. The summary, the report and the plots then use it, and count no gene as higher or lower.
    """
    if not isinstance(data, xr.Dataset) or "expression" not in data or not {"treated", "tested"} & set(data):
        raise InputError(f"Expected an experiment from bf.read or bf.experiment, not {type(data).__name__}.")
    if values not in (known := get_args(Values.__value__)):
        raise ModelError(f"values must be one of {', '.join(known)}, not {values!r}.")
    if not isinstance(effect, str):
        raise ModelError(
            "effect= takes a phrase. Declare the variable itself as pm.Deterministic('effect', ...)."
        )
    experiment = Experiment.of(data)
    if values == "proportions" and experiment.scale != values:
        raise ModelError("The model reads proportions. Read the data with values='proportions'.")
    held = "counts" if experiment.counts else "log2"
    if (values == "counts") != (held == "counts"):
        advice = "weighted_counts or negative_binomial" if held == "counts" else "normal"
        raise ModelError(
            f"The model reads {values} values, but the data are {held}. Use a model such as {advice}."
        )
    if isinstance(p_r, Real) and not 0 < float(p_r) < 1:
        raise InputError(f"p_r is {p_r}, but must lie strictly between 0 and 1.")
    dims = dict.fromkeys(dim for variable in data.data_vars.values() for dim in variable.dims)
    roles = Roles(
        tuple(_datum(data, name, values) for name in _numeric(data)),
        response="expression",
        present="present",
        tested="tested" if "tested" in data else "treated",
        indicator="r",
        effect="effect",
        attrs=(("values", held),),
        effect_name=effect,
    )
    with pm.Model(coords={dim: data[dim].values.tolist() for dim in dims}) as model:
        declare(model, roles, data)
        for datum in roles.data:
            dims_held, array = _for_model(data, datum)
            # pm.Data refuses NaN, so the values go in afterwards, and without a copy.
            holder = pm.Data(datum.name, np.zeros((1,) * array.ndim, array.dtype), dims=dims_held)
            holder.set_value(array.astype(holder.dtype, copy=False), borrow=True)
        pm.Bernoulli("r", prior("p_r", p_r, default=lambda: pm.Uniform("p_r")), dims="gene")
    return model


def _for_model(data: xr.Dataset, datum: Datum) -> tuple[tuple[Any, ...], np.ndarray]:
    variable = data.variables[datum.name].transpose("gene", "sample", ..., missing_dims="ignore")
    array = np.asarray(variable.values, float if datum.name == "expression" else None)
    return variable.dims, datum.convert(array) if datum.convert else array


def holds(model: pm.Model, data: xr.Dataset) -> bool:
    """Whether a model's data are those of this experiment, no more and no fewer."""
    held = roles_of(model).data
    return (
        {datum.name for datum in held} == set(_numeric(data))
        and list(model.coords["gene"]) == data["gene"].values.tolist()
        and all(
            np.array_equal(model[d.name].get_value(borrow=True), _for_model(data, d)[1], equal_nan=True)
            for d in held
        )
    )


def _numeric(data: xr.Dataset) -> list[str]:
    return [str(name) for name, variable in data.data_vars.items() if variable.dtype.kind in "biuf"]


def _datum(data: xr.Dataset, name: str, values: Values) -> Datum:
    """What the engine may assume of a variable. A model must read whatever the null data respect."""
    match name:
        case "expression" if values in _SCALES:
            return Datum(name, "positive", convert=_SCALES[values][0])
        case "total" if values == "counts":
            return Datum(name, if_ignored=_USE_TOTALS)
        case "earlier_score" | "earlier_known":  # the null allows for the noise that these genes share
            return Datum(name, forms_sets=False)
        case "present":
            return Datum(name, "binary")
        case "treated" if Hypothesis.of(data).groups is not None:
            return Datum(name, "binary")
        case "block" | "covariates" | "subject":
            return Datum(name, if_ignored=_USE_BASELINE)
        case "size_factor" if np.ptp(np.log(data.variables[name].values)) >= _EQUAL_DEPTH:
            return Datum(name, "positive", "Multiply the expected counts by model['size_factor'].")
        case "size_factor" | "noise_level" | "detection_width":
            return Datum(name, "positive")
    return Datum(name)


def prior(
    name: str, setting: Setting, *, default: Setting = None, dims: str | tuple[str, ...] | None = None
) -> Any:
    """Turn a prior setting into something to use in the model on the context stack.

    A number stays fixed. A ``.dist()`` becomes a variable called ``name``, with these ``dims``. A function is
    called, with the model if it takes an argument. None stands for ``default``.
    """
    model = pm.modelcontext(None)
    setting = default if setting is None else setting
    if isinstance(setting, TensorVariable) and setting.owner and hasattr(setting.owner.op, "ndim_supp"):
        dims = (dims,) if isinstance(dims, str) else dims
        batch = (dims or ())[: len(dims or ()) - setting.owner.op.ndim_supp]
        size = [model.dim_lengths[dim] for dim in batch] if dims else None
        # A new node, so that one .dist() can serve in several models.
        fresh = (
            change_dist_size(setting, size, expand=False)
            if size
            else setting.owner.clone().outputs[setting.index]
        )
        return model.register_rv(fresh, name, dims=dims)
    if callable(setting):
        return setting(model) if inspect.signature(setting).parameters else setting()
    try:
        value = np.asarray(setting, float)
    except (TypeError, ValueError):
        value = np.array(np.nan)
    if not np.isfinite(value).all():
        raise InputError(f"The setting {name} is {setting!r}, but must be a finite number or a PyMC .dist().")
    return pt.constant(value, dtype="float64")


def experiment_of(model: pm.Model) -> Experiment:
    """The experiment that a model holds."""
    roles, dims = roles_of(model), model.named_vars_to_dims
    data = {datum.name: (dims[datum.name], model[datum.name].get_value(borrow=True)) for datum in roles.data}
    data["expression"] = dims["expression"], as_held(model, data["expression"][1])
    return Experiment.of(xr.Dataset(data))


def as_held(model: pm.Model, values: Any) -> Any:
    """Values of ``model["expression"]``, as an array or a tensor, on the experiment's scale."""
    convert = roles_of(model)["expression"].convert
    return next((back(values) for there, back in _SCALES.values() if there is convert), values)


def log2_values(model: pm.Model) -> TensorVariable:
    """``model["expression"]`` on the log2 scale, as :func:`bayesfdr.normalized` gives it.

    Counts gain a half, and are divided by their size factors. Counts out of a ``total`` become log2 odds.
    """
    named = model.named_vars
    return to_log2(as_held(model, model["expression"]), named.get("size_factor"), named.get("total"))


def gene_mean(model: pm.Model, values: TensorVariable | None = None) -> TensorVariable:
    """Each gene's mean over the cells that are present, of ``model["expression"]`` or of other ``values``."""
    values = model["expression"] if values is None else values
    if "present" not in model.named_vars:
        return values.mean(axis=1)
    return pt.where(model["present"], values, 0).sum(axis=1) / model["present"].sum(axis=1)


def trend(name: str, level: TensorVariable, *, sd: float = 1.0) -> TensorVariable:
    """A smooth curve in a per-gene ``level``, near 0 for the average gene and flat beyond the extremes.

    It is a cubic in the squashed, standardised level. Its coefficients ``name`` are ``Normal(0, sd)``.
    The level is on the log2 scale. Where genes hardly differ in it, as in centred or ratio data, what spread there
    is comes from noise and from the changes themselves, and a trend would count a change against its own gene. So
    the curve fades out as the sd of the levels falls from 0.8 to 0.4.
    """
    position, fade = _position(level)
    model = pm.modelcontext(None)
    if "power" not in model.coords:
        model.add_coord("power", [1, 2, 3])
    a = pm.Normal(name, 0, sd, dims="power")
    return fade * (a[0] * position + a[1] * position**2 + a[2] * position**3)


def variance_trend(model: pm.Model) -> TensorVariable:
    """A factor for each gene's prior variance: a learned ``trend`` in its mean.

    If the experiment has ``peptides``, a learned power ``peptide_slope`` of their number joins it, as in DEqMS.
    """
    curve = trend("trend", gene_mean(model, log2_values(model)))
    if "peptides" in model.named_vars:
        peptides = pt.log(pt.maximum(model["peptides"], 1))
        curve += pm.Normal("peptide_slope", -0.3, 0.5) * (peptides - peptides.mean())
    return pt.exp(curve)


def _position(level: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
    """Each gene's place among the levels, from -1 to 1, and how far the levels differ at all, from 0 to 1."""
    spread = level.std()
    return pt.tanh((level - level.mean()) / (2 * spread + 0.01)), pt.clip(spread / 0.4 - 1, 0, 1) ** 2


def share_by_level(model: pm.Model) -> TensorVariable:
    """A setting for ``p_r`` under which genes of a higher level are likelier to change, as they are in real data.

    It declares ``p_r``, the chance for a gene of average level, and ``p_r_slope``, on the log-odds scale. The
    level is squashed, and fades out, as in :func:`bayesfdr.trend`.
    """
    position, fade = _position(gene_mean(model, log2_values(model)))
    share, slope = pm.Uniform("p_r"), pm.Normal("p_r_slope", 1, 0.4)
    return pm.math.sigmoid(pm.math.logit(share) + slope * fade * position)


def typical_variance(data: xr.Dataset) -> float:
    """The mean over genes of the residual variance on the log2 scale: a number by which to scale priors.

    For counts it is that of the best-measured quarter of the genes, where counting noise is least. With subjects
    it is the variance within one.
    """
    experiment = Experiment.of(data)
    values, design = experiment.well_measured, experiment.design
    variances = regress(values, design, ratio=common_ratio(values, design)).variance
    mean = np.nansum(variances) / max(np.isfinite(variances).sum(), 1)
    if not mean > 1e-20:
        raise InputError(
            "No gene varies within its groups: the replicates are copies. Supply real replicates."
        )
    return float(mean)
