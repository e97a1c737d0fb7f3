"""Show how the engine understands a model, and catch the mistakes that would spoil a gene table."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayesfdr import catalog, nulls
from bayesfdr.analysis import null_batches
from bayesfdr.cores import available, workers
from bayesfdr.data.view import Experiment
from bayesfdr.design import Design
from bayesfdr.engine.graph.plan import Plan
from bayesfdr.engine.inference.effects import effects
from bayesfdr.engine.inference.fit import fit_shared
from bayesfdr.engine.inference.score import Scorer, require_valid_null
from bayesfdr.engine.inference.thin import Thinned, thin
from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.linear.regression import regress
from bayesfdr.studies.planted import effect_scale

_GENES = 400  # tried, besides the extreme ones
_DRAWS = 64  # at which the cost of a gene is timed
_FIT_DRAWS = 400  # the passes over all genes that a fit takes, roughly


@dataclass(frozen=True)
class Check:
    """What :func:`check` found. Printing it gives the report."""

    model: str
    plan: Plan
    nested: bool
    error: float
    """The largest integration error in the probability of a change, among the genes that were tried."""
    effect_slope: float
    """The model's effect over the true one, in genes with a planted change; NaN if none, or a named one."""
    effect_unit: str
    """What ``effect_slope`` is a multiple of, or the model's own name for its effect."""
    sets: int
    """How many sets of genes have parameters of their own."""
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
        if self.sets:
            lines.append(f"Gene sets: {self.sets}, whose parameters are integrated anew for each null gene")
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
        slope = f"{self.effect_slope:.2f} times {self.effect_unit}"
        if np.isnan(self.effect_slope):
            slope = f"{self.effect_unit}; not checked, since only a shift in the mean can be planted"
        lines.append("Effect: " + (slope if self.plan.has_effect else "not declared, so the table has none"))
        return "\n".join([*lines, f"Expected time, once compiled: about {float(f'{self.seconds:.1g}'):g} s"])

    __repr__ = __str__


def check(
    model: catalog.ModelFunction | str,
    data: xr.Dataset,
    *,
    settings: Mapping[str, Any] | None = None,
    resamples: int | None = None,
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
        The number for which the time is estimated; by default, that with which an analysis starts.
    seed
        Seeds the fit.

    Raises
    ------
    ModelError
        If the model is not of the two-condition form, or its ``effect`` is not the log2 fold change that
        the experiment tests (for counts out of totals, a log odds ratio).
    """
    function = catalog.resolve(model, data)
    with workers():
        whole = Likelihood(catalog.build(function, data, settings))
        null = null_batches(whole, data, "auto", resamples, seed, 0)[0]
        require_valid_null(whole, null)
        rows = _sample(data)
        sample = data.isel(gene=rows)
        likelihood = Likelihood(catalog.build(function, sample, settings))
        idata = fit_shared(likelihood, seed)
        thinned = thin(likelihood, idata)
        error = float(
            Scorer(Thinned(thinned.integrator, thinned.draws, thinned.weights), seed)
            .observed()["prob_de_error"]
            .max()
        )

        def estimate(genes: xr.Dataset) -> np.ndarray:
            return effects(catalog.build(function, genes, settings), idata, seed=seed)["log2fc"].values

        plan = whole.plan
        slope, unit = np.nan, whole.source.roles.effect_name
        if plan.has_effect and not unit:
            slope, unit = effect_scale(sample, estimate, plan.terms.reusable)

    # Now that everything is compiled, time a fit, a pass over the genes at one draw, and some resamples.
    with workers(1):
        many = thinned.draws[np.arange(_DRAWS) % len(thinned.draws)]
        fitting = _seconds(lambda: fit_shared(likelihood, seed))
        scorer = Scorer(Thinned(thinned.integrator, many, np.full(_DRAWS, 1 / _DRAWS)), seed)
        a_pass = _seconds(scorer.observed) / _DRAWS
        few = nulls.permutation(sample, resamples=4, seed=seed)
        a_resample = _seconds(lambda: Scorer(thinned, seed).null(few)) / few.sizes["resample"]
    times = data.sizes["gene"] / len(rows)
    work = (times - 1) * _FIT_DRAWS * a_pass + times * a_resample * (null.sizes["resample"] + 2)
    sets = len(whole.sets.coordinates) if whole.sets else 0
    seconds = fitting + work / available()
    return Check(
        catalog.name_of(function), plan, thinned.integrator.nested, error, slope, unit, sets, seconds
    )


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _sample(data: xr.Dataset) -> np.ndarray:
    """A spread of the genes, and those with the most extreme effects and variances."""
    found = regress(Experiment.of(data).log2, Design.of(data))
    keys = np.nan_to_num([found.single[0], found.variance])
    extremes = [np.argsort(key)[ends] for key in keys for ends in (slice(5), slice(-5, None))]
    return np.unique(np.concatenate([spaced(data.sizes["gene"], _GENES), *extremes]))
