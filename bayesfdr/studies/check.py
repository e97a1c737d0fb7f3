"""Show how the engine understands a model, and catch the mistakes that would spoil a gene table."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from .. import catalog, nulls
from ..engine.compile.threads import available
from ..engine.graph.plan import Plan
from ..engine.inference.effects import effects
from ..engine.inference.fit import fit
from ..engine.inference.score import score
from ..engine.integrate.likelihood import Likelihood
from ..errors import ModelError

_GENES = 400
_PLANTED = 12
_FITTED_SLOPE = 0.8, 1.15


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
    """Try a model on a sample of the genes, some of them with a known change added.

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
    sample, planted, change = _planted(data)
    built = catalog.build(function, sample, settings)
    null = nulls.permutation(sample, resamples=4, seed=seed)
    idata = fit(built, seed=seed)
    scores = score(built, idata, seed=seed)
    slope = np.nan
    if plan.has_effect:
        slope = _effect_slope(effects(built, idata, seed=seed).isel(gene=planted), change)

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


def _planted(data: xr.Dataset) -> tuple[xr.Dataset, np.ndarray, np.ndarray]:
    """The most extreme genes and a spread of others; in the quietest of them, a plain change is planted."""
    values = data["expression"].transpose("gene", "sample").values
    treated, counts = data["treated"].values == 1, data.attrs.get("values") == "counts"
    logs = np.log2((values + 0.5) / data["size_factor"].values) if counts else values
    difference = np.nanmean(logs[:, treated], 1) - np.nanmean(logs[:, ~treated], 1)
    noise = np.sqrt(np.nanvar(logs[:, treated], 1) + np.nanvar(logs[:, ~treated], 1))
    extremes = [np.argsort(key)[ends] for key in (difference, noise) for ends in (slice(5), slice(-5, None))]
    rows = np.unique(np.concatenate([np.linspace(0, len(values) - 1, _GENES).astype(int), *extremes]))
    values, difference, noise = values[rows], difference[rows], noise[rows]

    # Small counts would round away, and a model is right to shrink a change that its noise could explain.
    usable = (
        np.nanmin(values, 1) >= np.quantile(np.nanmin(values, 1), 0.5) if counts else np.ones(len(rows), bool)
    )
    planted = np.argsort(np.where(usable, noise, np.inf))[: max(2, min(_PLANTED, len(rows) // 3))]
    change = np.resize([1.0, -1.0], len(planted)) * 4 * np.median(noise)
    step = (change - difference[planted])[:, None] * np.where(treated, 0.5, -0.5)
    values[planted] = np.rint(values[planted] * 2**step) if counts else values[planted] + step
    return data.isel(gene=rows).assign(expression=(("gene", "sample"), values)), planted, change


def _effect_slope(found: xr.Dataset, change: np.ndarray) -> float:
    given_changed = (found["log2fc"] / (found["prob_up"] + found["prob_down"])).values
    slopes = np.nan_to_num(given_changed / change)
    # A one-sided slab follows only half of the planted changes.
    slope = max(float(np.median(slopes[0::2])), float(np.median(slopes[1::2])))
    if _FITTED_SLOPE[0] <= slope <= _FITTED_SLOPE[1]:
        return slope
    if slope < 0:
        remedy = "It has the wrong sign: it must be treatment minus control."
    else:
        remedy = (
            "Divide a natural log by np.log(2), and multiply a standardised shift by its scale. If the scale is "
            "right, the slab is too narrow to follow a plain change."
        )
    raise ModelError(
        f"'effect' is {slope:.2f} times the log2 fold change of genes in which a change of {abs(change[0]):.2g} "
        f"was planted. {remedy}"
    )
