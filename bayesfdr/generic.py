"""The generic model of Cao & Zhang (2010), and the helpers with which models are written."""

import inspect
from collections.abc import Callable
from numbers import Real
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import scipy.linalg
import xarray as xr
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor import TensorVariable

from bayesfdr.cores import in_parallel, slices
from bayesfdr.design import Design, Hypothesis
from bayesfdr.engine.graph.roles import Datum, Roles, declare
from bayesfdr.errors import InputError, ModelError

type Setting = float | TensorVariable | Callable[..., Any] | None
"""A number, a PyMC ``.dist()``, a function that builds the variable, or None for the model's default."""

# Block and covariate terms share the prior of the level, at this fraction of its width.
_TERM_SCALE = 0.25
_EQUAL_DEPTH = 0.2  # size factors within this log range may be ignored


def two_condition(
    data: xr.Dataset, *, p_r: Setting = None, values: Literal["log2", "linear", "counts"] = "log2"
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
        What ``model["expression"]`` holds. Intensities can be read as ``"log2"`` or ``"linear"``, and counts only
        as ``"counts"``. Missing cells are NaN: the engine leaves them out, and ``pm.sample`` fails on them.
    """
    if not isinstance(data, xr.Dataset) or "expression" not in data or not {"treated", "tested"} & set(data):
        raise InputError(f"Expected an experiment from bf.read or bf.experiment, not {type(data).__name__}.")
    if values not in ("log2", "linear", "counts"):
        raise ModelError(f"values must be 'log2', 'linear' or 'counts', not {values!r}.")
    held = data.attrs.get("values", "log2")
    if (values == "counts") != (held == "counts"):
        advice = "weighted_counts or negative_binomial" if held == "counts" else "normal"
        raise ModelError(
            f"The model reads {values} values, but the data are {held}. Use a model such as {advice}."
        )
    if isinstance(p_r, Real) and not 0 < float(p_r) < 1:
        raise InputError(f"p_r is {p_r}, but must lie strictly between 0 and 1.")
    dims = dict.fromkeys(dim for variable in data.data_vars.values() for dim in variable.dims)
    roles = Roles(
        tuple(
            _datum(data, str(name), values == "linear")
            for name in data.data_vars
            if data[name].dtype.kind in "biuf"
        ),
        response="expression",
        present="present",
        tested="tested" if "tested" in data else "treated",
        indicator="r",
        effect="effect",
        attrs=(("values", held),),
    )
    with pm.Model(coords={dim: data[dim].values.tolist() for dim in dims}) as model:
        declare(model, roles)
        for datum in roles.data:
            variable = data.variables[datum.name].transpose("gene", "sample", ..., missing_dims="ignore")
            array = (
                variable.values.astype(float, copy=False) if datum.name == "expression" else variable.values
            )
            array = datum.convert(array) if datum.convert else array
            # pm.Data refuses NaN, so the values go in afterwards, and without a copy.
            holder = pm.Data(datum.name, np.zeros((1,) * array.ndim, array.dtype), dims=variable.dims)
            holder.set_value(array.astype(holder.dtype, copy=False), borrow=True)
        pm.Bernoulli("r", prior("p_r", p_r, default=lambda: pm.Uniform("p_r")), dims="gene")
    return model


def _datum(data: xr.Dataset, name: str, linear: bool) -> Datum:
    """What the engine may assume of a variable. A model must read whatever the null data respect."""
    match name:
        case "expression" if linear:
            return Datum(name, "positive", convert=np.exp2)
        case "present":
            return Datum(name, "binary")
        case "treated" if Hypothesis.of(data).groups is not None:
            return Datum(name, "binary")
        case "block" | "covariates" | "subject":
            return Datum(
                name,
                if_ignored="Take each gene's level from bf.baseline(model), or choose a model that does.",
            )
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


def baseline(model: pm.Model, level: TensorVariable | None = None) -> TensorVariable:
    """Each gene's level without the effect, as (gene, sample), with the design's block and covariate terms.

    Without a design this declares ``mean(gene)``. With one it declares ``baseline(gene, term)``, whose first
    term is the mean; the others get a prior a quarter as wide.

    Parameters
    ----------
    model
        The model from :func:`bayesfdr.two_condition`.
    level
        The prior, as a ``.dist()``; ``Normal(0, 10)`` by default. Under a normal likelihood, the terms of a
        ``Flat`` prior cost nothing, however many there are.
    """
    with model:
        level = pm.Normal.dist(0, 10) if level is None else level
        design = _design(model)
        if design is None:
            return prior("mean", level, dims="gene")[:, None] + pt.zeros(model.dim_lengths["sample"])
        return pt.dot(prior("baseline", level, dims=("gene", "term")), design.T)


def _design(model: pm.Model) -> TensorVariable | None:
    """The design as a function of the model's data, so that it follows the null data. Adds the coord ``term``."""
    columns, values, names = [], [], []
    if "block" in model.named_vars:
        codes = np.unique(model["block"].get_value())
        columns.append(pt.eq(model["block"][:, None], codes).astype("float64"))
        values.append(model["block"].get_value()[:, None] == codes)
        names += [f"block {code}" for code in codes]
    if "covariates" in model.named_vars:
        spread = np.maximum(model["covariates"].get_value().std(0), 1e-300)
        columns.append(model["covariates"] / spread)
        values.append(model["covariates"].get_value() / spread)
        names += [str(name) for name in model.coords["covariate"]]
    if not columns:
        return None
    centre = np.column_stack(values).mean(0)
    triangle, order = scipy.linalg.qr(np.column_stack(values) - centre, mode="r", pivoting=True)
    keep = np.sort(order[: int((np.abs(np.diag(triangle)) > 1e-7).sum())])
    model.add_coord("term", ["mean", *(names[i] for i in keep)])
    terms = _TERM_SCALE * (pt.concatenate(columns, axis=1) - centre)[:, keep]
    return pt.concatenate([pt.ones((model.dim_lengths["sample"], 1)), terms], axis=1)


def gene_effect(model: pm.Model, sd: TensorVariable | float, *, nu: float | None = None) -> TensorVariable:
    """Declare ``shift``, from a normal slab, and ``effect``: the shift of a changed gene, and 0 for any other.

    With two groups, ``shift`` is the log2 fold change. With a numeric predictor it is the change over the
    predictor's range, so that units do not matter, and ``effect`` is the slope. In a joint test it has the dims
    (gene, coefficient), as ``effect`` has, and is measured along axes that the design makes orthogonal. The slab
    then does not depend on the reference level, and any two of several equal groups differ with this ``sd``.

    Parameters
    ----------
    model
        The model from :func:`bayesfdr.two_condition`.
    sd
        A number, a shared parameter or a value for each gene. A latent in it mixes slabs of several widths.
    nu
        Gives the slab the tails of a t on this many degrees of freedom.
    """
    with model:
        design = _design_of(model)
        columns, r = design.hypothesis.columns, model["r"]
        if "tested" not in model.named_vars:
            shift = (
                pm.StudentT("shift", nu, sigma=sd, dims="gene")
                if nu
                else pm.Normal("shift", 0, sd, dims="gene")
            )
            return pm.Deterministic("effect", r * shift / np.ptp(columns), dims="gene")
        rest = columns - design.nuisance @ np.linalg.lstsq(design.nuisance, columns)[0]
        root = np.linalg.cholesky(np.linalg.inv(rest.T @ rest) * len(rest) / (2 * rest.shape[1] + 2))
        dims = ("gene", "coefficient")
        if nu:  # one scale for all axes, since independent t variates would favour the axes themselves
            sd = sd * pt.sqrt(pm.InverseGamma("slab_tail", nu / 2, nu / 2, dims="gene"))
        shift = pm.Normal("shift", 0, pt.shape_padright(sd), dims=dims)
        return pm.Deterministic("effect", r[:, None] * pt.dot(shift, root.T), dims=dims)


def signal(model: pm.Model, effect: TensorVariable) -> TensorVariable:
    """The tested part of each gene's mean, as (gene, sample): ``effect`` times the tested column or columns.

    Columns other than a 0 or 1 for the group are centred, so that the baseline stays the level of a real sample.
    """
    joint = "tested" in model.named_vars
    if effect.ndim != 1 + joint:
        raise ModelError(
            f"The experiment tests {'several columns' if joint else 'one column'}, so the effect needs the dims "
            f"{'(gene, coefficient)' if joint else '(gene)'}. bf.gene_effect(model, sd) suits any experiment."
        )
    columns = model["tested" if joint else "treated"]
    if _design_of(model).hypothesis.groups is None:
        columns = columns - columns.mean(axis=0)
    return pt.dot(effect, columns.T) if joint else effect[:, None] * columns


def _design_of(model: pm.Model) -> Design:
    names = {"treated", "tested", "block", "covariates", "subject"} & set(model.named_vars)
    return Design.of(
        xr.Dataset({name: (model.named_vars_to_dims[name], model[name].get_value()) for name in names})
    )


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
    spread = level.std()
    position = pt.tanh((level - level.mean()) / (2 * spread + 0.01))
    model = pm.modelcontext(None)
    if "power" not in model.coords:
        model.add_coord("power", [1, 2, 3])
    a = pm.Normal(name, 0, sd, dims="power")
    fade = pt.clip(spread / 0.4 - 1, 0, 1) ** 2
    return fade * (a[0] * position + a[1] * position**2 + a[2] * position**3)


def typical_variance(data: xr.Dataset) -> float:
    """The mean over genes of the residual variance on the log2 scale: a number by which to scale priors.

    For counts it is that of the best-measured quarter of the genes, where counting noise is least.
    """
    values = data.variables["expression"].transpose("gene", "sample").values
    if data.attrs.get("values") == "counts":
        values = np.log2((values + 0.5) / data.variables["size_factor"].values)
        level = np.nanmean(values, axis=1)
        values = values[level >= np.quantile(level, 0.75)]
    design = Design.of(data)
    basis = scipy.linalg.orth(np.column_stack([design.nuisance, design.hypothesis.columns]))

    def sum_of_variances(rows: slice) -> float:
        part = values[rows]
        present = ~np.isnan(part)
        if not present.all():
            part = np.where(present, part - np.nanmean(part, axis=1, keepdims=True), 0)
            for _ in range(10):  # missing cells move to their fitted values
                part = np.where(present, part, part @ basis @ basis.T)
        residuals = part - part @ basis @ basis.T
        return (np.vecdot(residuals, residuals) / np.maximum(present.sum(1) - basis.shape[1], 1)).sum()

    total = sum(in_parallel(sum_of_variances, slices(len(values), (1 << 17) // design.samples)))
    if not total > 1e-20 * len(values):
        raise InputError(
            "No gene varies within its groups: the replicates are copies. Supply real replicates."
        )
    return float(total / len(values))
