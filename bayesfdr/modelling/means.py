"""The two parts of a gene's mean, under any design: its baseline, and the signal that is tested."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import scipy.linalg
from pytensor.tensor import TensorVariable

from bayesfdr.data.view import Experiment
from bayesfdr.design import Design
from bayesfdr.engine.graph.roles import roles_of
from bayesfdr.errors import ModelError
from bayesfdr.linear import subjects
from bayesfdr.linear.regression import present_weights, regress
from bayesfdr.linear.values import by_level, evenly
from bayesfdr.modelling.generic import experiment_of, prior

# Slopes on covariates share the prior of the level, at this fraction of its width.
_TERM_SCALE = 0.25
# The mixture's variances lie at these quantiles of the genes' own estimates. The last is far out, because a gene
# whose subjects differ by more than that looks changed.
_SUBJECT_QUANTILES = 0.2, 0.65, 0.97


def baseline(
    model: pm.Model, level: TensorVariable | None = None, *, noise: TensorVariable | None = None
) -> TensorVariable:
    """Each gene's level without the effect, as (gene, sample), with the design's blocks, covariates and subjects.

    Without blocks or covariates this declares ``mean(gene)``. With them it declares ``baseline(gene, term)``:
    the mean, or a level for each block, and then the covariates' slopes, whose prior is a quarter as wide.

    With subjects it adds ``subject_effect(gene, individual)``, which is normal. Each gene picks its variance from
    three that span those seen in the data, as ``subject_spread``, with the learned ``subject_weights``.

    Parameters
    ----------
    model
        The model from :func:`bayesfdr.two_condition`.
    level
        The prior, as a ``.dist()``; ``Normal(0, 10)`` by default. Under a normal likelihood, the terms of a
        ``Flat`` prior cost almost nothing, however many there are.
    noise
        Each gene's noise sd. The subjects' sds are then multiples of it, which keeps a conjugate variance in
        closed form. Without it they are on the log2 scale.
    """
    with model:
        level = pm.Normal.dist(0, 10) if level is None else level
        if {"block", "covariates"}.isdisjoint(model.named_vars):
            fixed = prior("mean", level, dims="gene")[:, None] + pt.zeros(model.dim_lengths["sample"])
        else:
            fixed = _fixed_terms(model, level)
        return fixed + _subject_effects(model, noise) if "subject" in model.named_vars else fixed


def _subject_effects(model: pm.Model, noise: TensorVariable | None) -> TensorVariable:
    sds = np.sqrt(_subject_variances(experiment_of(model), relative=noise is not None))
    model.add_coords(
        {"individual": range(model["subject"].get_value().max() + 1), "spread": ["low", "middle", "high"]}
    )
    weights = pm.Dirichlet("subject_weights", np.full(len(sds), 2.0), dims="spread")
    spread = pm.Categorical("subject_spread", weights, dims="gene")
    sd = pt.as_tensor(sds)[spread] * (1 if noise is None else noise)
    return pm.Normal("subject_effect", 0, sd[:, None], dims=("gene", "individual"))[:, model["subject"]]


def _subject_variances(experiment: Experiment, relative: bool) -> np.ndarray:
    """Three variances between subjects, at least threefold apart. If ``relative``, over the variance within."""
    values, design = experiment.well_measured, experiment.design
    values = values[evenly(by_level(values), 400)]
    ratios = subjects.RATIOS[subjects.log_likelihoods(values, design, present_weights(values)).argmax(0)]
    middle = max(float(np.median(ratios)), 0.1)
    within = np.ones(len(values)) if relative else regress(values, design, ratio=middle).variance
    low, centre, high = np.nanquantile(ratios * within, _SUBJECT_QUANTILES)
    centre = max(centre, 0.1 * np.nanmedian(within))
    return np.array([min(low, centre / 3), centre, max(high, 3 * centre)])


def _fixed_terms(model: pm.Model, level: TensorVariable) -> TensorVariable:
    """The blocks' levels and the covariates' slopes, through the model's data so that they follow the null data."""
    samples, names = len(model.coords["sample"]), ["mean"]
    levels, known = pt.ones((model.dim_lengths["sample"], 1)), np.ones((samples, 1))
    if "block" in model.named_vars:
        codes = np.unique(model["block"].get_value())
        block, names = pt.searchsorted(codes, model["block"]), [f"block {code}" for code in codes]
        levels, known = pt.eye(len(codes))[block], model["block"].get_value()[:, None] == codes
    if "covariates" not in model.named_vars:
        model.add_coord("term", names)
        return prior("baseline", level, dims=("gene", "term"))[:, block]
    values = model["covariates"].get_value()
    centre, spread = values.mean(0), np.maximum(values.std(0), 1e-300)
    standard = (values - centre) / spread
    within = standard - known @ np.linalg.lstsq(known, standard)[0]
    triangle, order = scipy.linalg.qr(within, mode="r", pivoting=True)
    keep = np.sort(order[: int((np.abs(np.diag(triangle)) > 1e-7).sum())])
    model.add_coord("term", names + [str(model.coords["covariate"][i]) for i in keep])
    slopes = _TERM_SCALE * ((model["covariates"] - centre) / spread)[:, keep]
    return pt.dot(prior("baseline", level, dims=("gene", "term")), pt.concatenate([levels, slopes], axis=1).T)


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
        axes, r = slab_axes(experiment_of(model).design), model["r"]
        if "tested" not in model.named_vars:
            shift = (
                pm.StudentT("shift", nu, sigma=sd, dims="gene")
                if nu
                else pm.Normal("shift", 0, sd, dims="gene")
            )
            return pm.Deterministic("effect", r * shift * axes.item(), dims="gene")
        dims = ("gene", "coefficient")
        if nu:  # one scale for all axes, since independent t variates would favour the axes themselves
            sd = sd * pt.sqrt(pm.InverseGamma("slab_tail", nu / 2, nu / 2, dims="gene"))
        shift = pm.Normal("shift", 0, pt.shape_padright(sd), dims=dims)
        return pm.Deterministic("effect", r[:, None] * pt.dot(shift, axes.T), dims=dims)


def effect_unit(model: pm.Model) -> float:
    """The ``effect`` of a shift of 1, where one column is tested: 1 for two groups, and else one over its range."""
    return float(slab_axes(experiment_of(model).design).item())


def slab_axes(design: Design) -> np.ndarray:
    """The effects, as (coefficient, axis), of a unit of ``shift`` along each axis."""
    columns = design.hypothesis.columns
    if design.hypothesis.size == 1:
        # But for two groups, the column's own range would follow the reference levels and the origin.
        return 1 / np.ptp(design.adjusted if design.hypothesis.groups is None else columns, keepdims=True)
    rest = design.adjusted
    return np.linalg.cholesky(np.linalg.inv(rest.T @ rest) * len(rest) / (2 * rest.shape[1] + 2))


def signal(model: pm.Model, effect: TensorVariable, *, centred: bool = False) -> TensorVariable:
    """The tested part of each gene's mean, as (gene, sample): ``effect`` times the tested column or columns.

    With two groups the baseline is then the control's level, unless ``centred``. Any other columns are always
    centred, which makes it the level of the average sample.
    """
    joint = "tested" in model.named_vars
    if effect.ndim != 1 + joint:
        raise ModelError(
            f"The experiment tests {'several columns' if joint else 'one column'}, so the effect needs the dims "
            f"{'(gene, coefficient)' if joint else '(gene)'}. bf.gene_effect(model, sd) suits any experiment."
        )
    columns = model["tested" if joint else "treated"]
    if centred or joint or roles_of(model)["treated"].range != "binary":
        columns = columns - columns.mean(axis=0)
    return pt.dot(effect, columns.T) if joint else effect[:, None] * columns
