"""The whole analysis: the public steps, in order."""

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import pymc as pm
import xarray as xr

from bayesfdr import catalog
from bayesfdr.cores import workers
from bayesfdr.data.view import EARLIER, Experiment
from bayesfdr.engine.compile.cache import on_compile
from bayesfdr.engine.graph.roles import origin_of, roles_of
from bayesfdr.engine.inference.effects import Effects
from bayesfdr.engine.inference.fit import checked_seed, fit_shared
from bayesfdr.engine.inference.score import Scorer, require_valid_null, with_null
from bayesfdr.engine.inference.thin import thin
from bayesfdr.engine.inference.unchanged import require_generative, unchanged_genes_have_effects
from bayesfdr.engine.integrate.likelihood import Likelihood, Method, checked_threshold
from bayesfdr.errors import InputError, ModelError
from bayesfdr.estimators.significance import check_level, check_pi0, significance
from bayesfdr.linear.inflation import Inflation
from bayesfdr.modelling.earlier import borrows
from bayesfdr.modelling.generic import holds
from bayesfdr.modelling.model_null import model_null
from bayesfdr.nulls.checks import further_matrices, refuse_threshold
from bayesfdr.nulls.stable import stages, until_stable
from bayesfdr.output.display import Analysis
from bayesfdr.progress import reporting


def analyze(
    data: xr.Dataset | pm.Model,
    model: catalog.ModelFunction | pm.Model | str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    null: str | xr.Dataset = "auto",
    resamples: int | None = None,
    fdr: float = 0.05,
    min_lfc: float = 0.0,
    pi0: float | str | None = None,
    seed: int = 0,
    threads: int | None = None,
    method: Method = "auto",
    progress: Callable[[str], object] | None = None,
) -> xr.DataTree:
    """Find the genes that changed: fit the model, score observed and null genes, and read off the FDR.

    Parameters
    ----------
    data
        An experiment, from :func:`bayesfdr.read` or :func:`bayesfdr.experiment`. Or a built model alone, which
        brings its own.
    model
        A function from an experiment to a ``pm.Model``, its name, or a model that was built on ``data``. By default
        ``normal`` for intensities, ``dropout`` if low ones go missing, ``weighted_counts`` for counts, and
        ``weighted_proportions`` for counts out of totals.
    settings
        Keyword arguments of the model.
    null, resamples
        The name of a generator in ``bf.nulls`` and how many resamples it makes, or null data of your own. By default
        resampling goes on until the list is stable. ``"model"`` draws null genes from the model's own unchanged
        branch; it is the default where that branch has an ``effect``.
    fdr, pi0
        As for :func:`bayesfdr.significance`.
    min_lfc
        A call is false unless the true log2 fold change is further than this from 0. Genes are ranked by the
        posterior probability of that, which is then ``prob_de`` and the basis of ``bfdr``.
    seed, threads, method
        As for :func:`bayesfdr.fit`.
    progress
        Called with a short text as each step begins, and with the time left during a long one. Without it,
        only long steps speak, on standard error.

    Returns
    -------
    xarray.DataTree
        The groups ``posterior``, ``sample_stats``, ``experiment``, ``scores``, ``significance`` and, if the
        model has an effect, ``effects``. After an earlier study, ``alone`` has the q-values without it.
        Pass it to :func:`bayesfdr.table` or :func:`bayesfdr.save`. It
        displays as its answer and checks.
    """
    check_level(fdr)
    check_pi0(pi0)
    checked_seed(seed)
    checked_threshold(min_lfc)
    say = progress or (lambda text: None)
    if isinstance(data, pm.Model):
        if model is not None:
            raise InputError("Give a built model alone, or after its experiment: bf.analyze(data, model).")
        data, model = origin_of(data), data
    function = _as_function(model) if isinstance(model, pm.Model) else catalog.resolve(model, data)

    def steps(model: pm.Model, data: xr.Dataset, *, with_effects: bool) -> dict[str, xr.Dataset]:
        likelihood = Likelihood(model, method)
        # No refusal should wait for the fit.
        judged = likelihood.beyond(min_lfc)
        if from_model := _draws_own_null(likelihood, null, min_lfc):
            require_generative(likelihood)
        else:
            batches = null_batches(likelihood, data, null, resamples, seed, min_lfc)
            require_valid_null(judged, batches[0])
        say("Fitting the shared parameters")
        idata = fit_shared(likelihood, seed)
        if from_model:
            batches = [model_null(likelihood, idata, data, resamples, seed)]
        say("Scoring observed and null genes")
        thinned = thin(likelihood.beyond(min_lfc), idata)
        scorer = Scorer(thinned, seed)
        effects = Effects(thinned) if with_effects and likelihood.plan.has_effect else None
        observed = scorer.observed(effects.add if effects else None)
        scored, found = until_stable(
            batches, scorer.null, lambda part: significance(with_null(observed, part), fdr, pi0)
        )
        groups = {name: group.to_dataset() for name, group in idata.children.items()}
        groups |= {"experiment": data, "scores": with_null(observed, scored), "significance": found}
        return groups | ({"effects": effects.dataset()} if effects else {})

    with workers(threads), reporting(progress), _announcing_compilation(say):
        built = catalog.build(function, data, settings)
        groups = steps(built, data, with_effects=True)
        if borrows(built):
            say("Repeating the analysis without the earlier study")
            name, plain = _without_earlier(function, alone := data.drop_dims(EARLIER), settings)
            found = steps(plain, alone, with_effects=False)["significance"]
            groups["alone"] = found[["p_value", "q_value"]].drop_attrs().assign_attrs(model=name)
        experiment = Experiment.of(data)
        if inflation := Inflation.learn(experiment.log2, experiment.design, experiment.noise_level**-2):
            groups["own_effects"] = xr.Dataset(
                {"inflation": ("gene", inflation(experiment.log2))}, {"gene": data["gene"].values}
            )
    chosen = catalog.settings(function) | dict(settings or {})
    attrs = {"model": catalog.name_of(function), "seed": seed, "versions": versions()}
    attrs["model_module"] = getattr(getattr(function, "func", function), "__module__", None) or ""
    attrs["settings"] = json.dumps(chosen, default=setting_text)
    if own := roles_of(built).effect_name:
        attrs["effect"] = own
    return Analysis.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def _as_function(model: pm.Model) -> catalog.ModelFunction:
    """A built model, as a function that takes no settings and only its own experiment."""

    def custom(data: xr.Dataset) -> pm.Model:
        if not isinstance(data, xr.Dataset) or not holds(model, data):
            raise ModelError(
                "The model holds other data than this experiment, so its null genes would not match. Build it "
                "again on this experiment, or give the function that builds it."
            )
        return model

    custom.__module__ = "__main__"  # the user's, whose methods no text of ours describes
    return custom


def _without_earlier(
    function: catalog.ModelFunction, data: xr.Dataset, settings: Mapping[str, Any] | None
) -> tuple[str, pm.Model]:
    """The same model, or the default one if it cannot do without an earlier study; and its name."""
    try:
        model = catalog.build(function, data, settings)
    except ModelError:
        model = catalog.build(function := catalog.default(data), data)
    return catalog.name_of(function), model


def _draws_own_null(likelihood: Likelihood, null: str | xr.Dataset, min_lfc: float) -> bool:
    """Resampling tests for no effect at all. That is no default for a model whose unchanged genes have one."""
    if isinstance(null, str) and null == "model":
        refuse_threshold("model", min_lfc)
        return True
    return (
        isinstance(null, str)
        and null == "auto"
        and not min_lfc
        and unchanged_genes_have_effects(likelihood.plan)
    )


def null_batches(
    likelihood: Likelihood,
    data: xr.Dataset,
    null: str | xr.Dataset,
    resamples: int | None,
    seed: int,
    min_lfc: float,
) -> list[xr.Dataset]:
    """The null data for a model."""
    if not isinstance(null, str):
        return [null]
    return stages(data, null_name(likelihood, data, null), resamples, seed, min_lfc, costly=likelihood.costly)


def null_name(likelihood: Likelihood, data: xr.Dataset, name: str) -> str:
    """The generator that a name means for a model. Genes that share parameters by set must be resampled together."""
    return (
        "cleaned_permutation" if name == "auto" and likelihood.sets and not further_matrices(data) else name
    )


@contextmanager
def _announcing_compilation(say: Callable[[str], object]) -> Iterator[None]:
    token = on_compile.set(functools.cache(lambda: say("Compiling the model; later runs reuse this")))
    try:
        yield
    finally:
        on_compile.reset(token)


@functools.cache
def versions() -> str:
    """The versions that a result depends on, as JSON."""
    return json.dumps(
        {name: version(name) for name in ("bayesfdr", "pymc", "pytensor", "numba", "numpy", "xarray")}
    )


def setting_text(setting: Any) -> Any:
    """What stands for a setting that JSON cannot hold."""
    if hasattr(getattr(getattr(setting, "owner", None), "op", None), "ndim_supp"):
        from pymc.printing import str_for_dist

        return str_for_dist(setting).removeprefix("<unnamed> ~ ")
    if hasattr(setting, "tolist"):
        return setting.tolist()
    return catalog.name_of(setting) if callable(setting) else repr(setting)
