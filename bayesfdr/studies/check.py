"""Show how the engine understands a model, and catch the mistakes that would spoil a gene table."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from bayesfdr import catalog, nulls
from bayesfdr.cores import available
from bayesfdr.engine.graph.plan import Plan
from bayesfdr.engine.inference.effects import effects
from bayesfdr.engine.inference.fit import fit
from bayesfdr.engine.inference.score import score
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.errors import ModelError
from bayesfdr.generic import typical_variance
from bayesfdr.linear.values import log2_values

_GENES = 400  # tried, besides the extreme ones
_PLANTED = 12  # made-up genes with a known change
_SAMPLES = 200  # in those genes; with few, a right model's shrinkage would look like a wrong scale
# The slopes that pass: with that many samples, and in a model that is tied to the experiment's own.
_SLOPES, _SHRUNKEN_SLOPES = (0.85, 1.15), (0.2, 1.3)


@dataclass(frozen=True)
class Check:
    """What :func:`check` found. Printing it gives the report."""

    model: str
    plan: Plan
    nested: bool
    error: float
    """The largest integration error in the probability of a change, among the genes that were tried."""
    effect_slope: float
    """The model's effect over the true one, in genes with a planted change; NaN if it has no ``effect``."""
    seconds: float
    """The expected time of a warm analysis."""

    def __str__(self) -> str:
        terms = self.plan.terms
        lines = [f"Model {self.model}", ""]
        for title, parameters in (("Shared", terms.shared), ("Per gene", terms.latents)):
            names = (
                p.name + (f" ({n} values)" if (n := p.values.cells.size) > 1 else "") for p in parameters
            )
            lines.append(f"{title}: {', '.join(names) or 'nothing'}")
        lines += ["", "How each gene's latents are integrated"]
        for branch in self.plan.branches:
            groups: dict[str, dict[str, None]] = {}
            for name, how in branch.methods.items():
                how = how.replace("numerical", "nested MCMC" if self.nested else "adaptive quadrature")
                groups.setdefault(how, {})[name.partition("[")[0]] = None
            groups.pop("enumerated")
            lines += [
                f"  {branch.label}",
                *(f"    {', '.join(names)}: {how}" for how, names in groups.items()),
            ]
        exact = not self.plan.dimensions
        lines += [
            "",
            "Error in prob_de: " + ("none, all is in closed form" if exact else f"at most {self.error:.1g}"),
        ]
        slope = f"{self.effect_slope:.2f} times a planted log2 fold change"
        lines.append(
            "Effect: " + ("not declared, so the table has none" if np.isnan(self.effect_slope) else slope)
        )
        return "\n".join([*lines, f"Expected time, once compiled: about {float(f'{self.seconds:.1g}'):g} s"])

    __repr__ = __str__


def check(
    model: catalog.ModelFunction | str,
    data: xr.Dataset,
    *,
    settings: Mapping[str, Any] | None = None,
    resamples: int = 100,
    seed: int = 0,
) -> Check:
    """Try a model on a sample of the genes, and on made-up genes with a known change.

    Parameters
    ----------
    model
        A function from an experiment to a ``pm.Model``, or its name.
    data
        The experiment.
    settings
        Keyword arguments of the model.
    resamples
        The number for which the time is estimated.
    seed
        Seeds the fit.

    Raises
    ------
    ModelError
        If the model is not of the two-condition form, or its ``effect`` is not the log2 fold change of
        treatment over control.
    """
    function = catalog.resolve(model, data)
    plan = Likelihood(catalog.build(function, data, settings)).plan
    sample = _sample(data)
    built = catalog.build(function, sample, settings)
    null = nulls.permutation(sample, resamples=4, seed=seed)
    idata = fit(built, seed=seed)
    scores = score(built, idata, seed=seed)
    slope = np.nan
    if plan.has_effect:
        copies = max(1, _SAMPLES // sample.sizes["sample"]) if plan.terms.reusable else 1
        planted, change = _planted(sample, copies)
        found = effects(catalog.build(function, planted, settings), idata, seed=seed)
        slope = _effect_slope(found, change, _SLOPES if plan.terms.reusable else _SHRUNKEN_SLOPES)

    # Now that everything is compiled, time a fit and some null genes.
    start = time.process_time()
    fit(built, seed=seed, threads=1)
    fitted = time.process_time()
    score(built, idata, null, seed=seed, threads=1)
    rounds = nulls.auto(data, resamples=resamples).sizes["resample"] + 1
    work = fitted - start + (time.process_time() - fitted) * rounds / (null.sizes["resample"] + 1)
    seconds = work * data.sizes["gene"] / sample.sizes["gene"] / available()
    nested = idata["sample_stats"].attrs.get("method") == "nested"
    return Check(
        catalog.name_of(function), plan, nested, float(scores["prob_de_error"].max()), slope, seconds
    )


def _sample(data: xr.Dataset) -> xr.Dataset:
    """A spread of the genes, and those with the most extreme differences and variances."""
    logs, treated = log2_values(data), data["treated"].values == 1
    difference = np.nanmean(logs[:, treated], 1) - np.nanmean(logs[:, ~treated], 1)
    noise = np.nanvar(logs[:, treated], 1) + np.nanvar(logs[:, ~treated], 1)
    extremes = [np.argsort(key)[ends] for key in (difference, noise) for ends in (slice(5), slice(-5, None))]
    return data.isel(gene=np.unique(np.concatenate([spaced(len(logs), _GENES), *extremes])))


def _planted(data: xr.Dataset, copies: int) -> tuple[xr.Dataset, np.ndarray]:
    """Made-up genes in the same design, each sample repeated, that go up and down by turns."""
    levels = np.nanmean(log2_values(data), 1)
    rows = np.resize(np.argsort(levels)[len(levels) // 2 :: max(1, len(levels) // 2 // _PLANTED)], _PLANTED)
    made = data.isel(gene=rows, sample=np.tile(np.arange(data.sizes["sample"]), copies))
    treated, sd = made["treated"].values, typical_variance(data) ** 0.5
    noise, rng = np.empty(len(treated)), np.random.default_rng(0)
    for group in (treated == 0, treated == 1):  # symmetric, so that every estimate of a group's centre agrees
        noise[group] = rng.permutation(ndtri((np.arange(group.sum()) + 0.5) / group.sum()))
    change = np.resize([2 * sd, -2 * sd], _PLANTED)
    values = levels[rows, None] + sd * noise + change[:, None] * (treated - 0.5)
    if data.attrs.get("values") == "counts":
        values = np.rint(made["size_factor"].values * 2 ** (values + np.maximum(8 - levels[rows, None], 0)))
    return made.assign(expression=(("gene", "sample"), values)).drop_vars("present", errors="ignore"), change


def _effect_slope(found: xr.Dataset, change: np.ndarray, allowed: tuple[float, float]) -> float:
    slopes = found["log2fc"].values / change
    # A one-sided slab does not follow the changes that go the other way.
    followed = [slope for half in (slopes[0::2], slopes[1::2]) if abs(slope := float(np.median(half))) > 0.1]
    slope = max(followed, key=lambda slope: abs(slope - 1), default=0.0)
    if allowed[0] <= slope <= allowed[1]:
        return slope
    if slope < 0:
        remedy = "It has the wrong sign: it must be treatment minus control."
    else:
        remedy = (
            "Divide a natural log by np.log(2), and multiply a standardised shift by its scale. If the scale is "
            "right, the slab is too narrow to follow a plain change."
        )
    raise ModelError(
        f"'effect' is {slope:.2f} times a planted log2 fold change of {abs(change[0]):.2g}. {remedy}"
    )
