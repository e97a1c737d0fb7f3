"""Does the FDR hold whatever the model? Every shipped model and some of a user's, good and bad, on real noise.

    BAYESFDR_DATA=... python -m benchmarks.any_model --repetitions 30 --checkpoint parts

Prints the table of docs/any-model.md. Run it again with the same checkpoint to resume, or to add repetitions.
"""

import argparse
import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

import bayesfdr as bf
from bayesfdr import models
from bayesfdr.studies.runner import repetition_seeds, run_parts
from benchmarks import real_data

GENES, SIZES, SETS, FDR = 400, (5, 5), 20, 0.05
BOTH = ("gene", "sample")


def _observe(model: pm.Model, shift: Any, sd: Any = None) -> pm.Model:
    """Normal noise with shrunken variances, unless an ``sd`` is given."""
    if sd is None:
        variance = pm.InverseGamma("variance", pm.Gamma("a", 2, 0.5), pm.Gamma("b", 2, 1), dims="gene")
        sd = pm.math.sqrt(variance)[:, None]
    effect = pm.Deterministic("effect", model["r"] * shift, dims="gene")
    mu = bf.baseline(model, pm.Flat.dist()) + bf.signal(model, effect)
    pm.Normal("y", mu, sd, observed=model["expression"], dims=BOTH)
    return model


def laplace_slab(data: xr.Dataset) -> pm.Model:
    with bf.two_condition(data) as model:
        return _observe(model, pm.Laplace("shift", 0, pm.LogNormal("slab", 0, 0.5), dims="gene"))


def one_size(data: xr.Dataset) -> pm.Model:
    """All changes are about equal, so the posterior has a mode for the rises and one for the falls."""
    with bf.two_condition(data) as model:
        return _observe(model, pm.Normal("shift", pm.Normal("size", 0, 2), 0.1, dims="gene"))


def share_by_covariate(data: xr.Dataset) -> pm.Model:
    def share(model: pm.Model) -> Any:
        return pm.math.invlogit(pm.Normal("base", -2, 1.5) + pm.Normal("slope") * model["set"] / SETS)

    with bf.two_condition(data, p_r=share) as model:
        return _observe(model, pm.Normal("shift", 0, 1, dims="gene"))


def deliberately_bad(data: xr.Dataset) -> pm.Model:
    """Nine genes in ten are taken to change, with one noise sd for all that is several times too small."""
    with bf.two_condition(data, p_r=0.9) as model:
        return _observe(model, pm.Normal("shift", 0.5, 0.3, dims="gene"), sd=0.1)


def poisson(data: xr.Dataset) -> pm.Model:
    """Also bad: it allows for no variation between replicates beyond that of counting."""
    with bf.two_condition(data, values="counts") as model:
        log2_mean = bf.baseline(model) + bf.signal(model, bf.gene_effect(model, 1.0), centred=True)
        pm.Poisson("y", model["size_factor"] * 2**log2_mean, observed=model["expression"], dims=BOTH)
    return model


def gene_sets(data: xr.Dataset) -> pm.Model:
    """Each set has its own share of changed genes, and its own mean effect."""

    def share(model: pm.Model) -> Any:
        model.add_coord("pathway", range(SETS))
        return pm.Beta("set_share", 1, 4, dims="pathway")[model["set"]]

    with bf.two_condition(data, p_r=share) as model:
        centre = pm.Normal("set_shift", 0, 1, dims="pathway")[model["set"]]
        return _observe(model, pm.Normal("shift", centre, 0.5, dims="gene"))


def _split(name: str, seed: int, changed: float) -> xr.Dataset:
    """Genes and replicates at random from one condition of a real experiment, with effects of sd 1.5."""
    replicates = real_data.replicates(name, 4000)
    replicates = replicates[np.random.default_rng(seed).choice(len(replicates), GENES, replace=False)]
    values = real_data.SOURCES[name].values
    return bf.simulate.split(replicates, seed, values=values, sizes=SIZES, changed=changed, effect_sd=1.5)


def in_sets(seed: int, changed: float, correlation: float = 0.0) -> xr.Dataset:
    """Arrays in which half the genes of a few sets move together. A set may also share part of its noise."""
    data, rng = arrays(seed, 0), np.random.default_rng([seed, 1])
    member = np.arange(data.sizes["gene"]) % SETS
    moves = (member < 2 * changed * SETS) & (rng.random(len(member)) < 0.5)
    effect = moves * rng.normal(rng.choice([-1.2, 1.2], SETS)[member], 0.3)
    sd = data["expression"].std("sample").values[:, None] * (correlation / (1 - correlation)) ** 0.5
    added = np.outer(effect, data["treated"]) + sd * rng.normal(size=(SETS, data.sizes["sample"]))[member]
    return data.assign(expression=data["expression"] + added, set=("gene", member)).assign_coords(
        changed=("gene", moves)
    )


def with_gaps(seed: int, changed: float) -> xr.Dataset:
    return bf.simulate.arrays(seed, genes=GENES, sizes=SIZES, changed=changed, effect_sd=1.5, missing=0.25)


arrays, counts = functools.partial(_split, "lapointe_prostate"), functools.partial(_split, "yeast48")
CASES: dict[str, tuple[Callable[..., pm.Model], Callable[[int, float], xr.Dataset]]] = {
    "`normal`": (models.normal, arrays),
    "`cao`": (models.cao, arrays),
    "`adaptive`": (models.adaptive, arrays),
    "`student`": (models.student, arrays),
    "`three_way`": (models.three_way, arrays),
    "`gamma_gamma`": (models.gamma_gamma, arrays),
    "`dropout`": (models.dropout, with_gaps),
    "`weighted_counts`": (models.weighted_counts, counts),
    "`negative_binomial`": (models.negative_binomial, counts),
    "A Laplace slab": (laplace_slab, arrays),
    "One size of change, with two modes": (one_size, arrays),
    "`p_r` from a gene covariate": (share_by_covariate, in_sets),
    "Gene sets": (gene_sets, in_sets),
    "Gene sets, correlated by 0.5 within": (gene_sets, functools.partial(in_sets, correlation=0.5)),
    "Bad: fixed priors that are all wrong": (deliberately_bad, arrays),
    "Bad: Poisson counts": (poisson, counts),
}


def repetition(part: tuple[int, str, float]) -> tuple[float, float, float]:
    """The false share of the list, its true calls, and the false share of the list by the Bayesian FDR."""
    seed, name, changed = part
    model, simulate = CASES[name]
    with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
        data = simulate(seed, changed)
        resamples = 24 if model is gene_sets else 6
        try:
            found = bf.analyze(data, model, resamples=resamples, fdr=FDR, seed=seed)["significance"]
        except bf.ConvergenceError:
            return np.nan, np.nan, np.nan
    true, lists = data["changed"].values, (found["called"].values, found["bfdr"].values <= FDR)
    ours, bayesian = ((called & ~true).sum() / max(called.sum(), 1) for called in lists)
    return ours, (lists[0] & true).sum(), bayesian


def _mean(values: np.ndarray) -> str:
    values = values[~np.isnan(values)]
    return f"{values.mean():.3f} ± {values.std(ddof=1) / len(values) ** 0.5:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=30)
    parser.add_argument("--only", default="", help="run the rows whose name holds this text")
    parser.add_argument("--checkpoint")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    names = [name for name in CASES if options.only in name]
    # Each row has seeds of its own, so that their errors are independent.
    seeds = {name: repetition_seeds(list(CASES).index(name), options.repetitions) for name in names}
    parts = [
        (seeds[name][i], name, changed)
        for i in range(options.repetitions)
        for name in names
        for changed in (0, 0.1)
    ]
    results = run_parts(repetition, parts, threads=1, executor=options.workers, checkpoint=options.checkpoint)
    found = np.reshape(results, (options.repetitions, len(names), 2, 3))
    print(
        "| Model | FDR, nothing changed | FDR, 10% changed | True calls | FDR of the Bayesian list |"
        + "\n"
        + "|---" * 5
        + "|"
    )
    for name, row in [*zip(names, found.swapaxes(0, 1), strict=True), ("All", found.reshape(-1, 2, 3))]:
        true_calls, bayesian = np.nanmean(row[:, 1, 1:], 0)
        print(
            f"| {name} | {_mean(row[:, 0, 0])} | {_mean(row[:, 1, 0])} | {true_calls:.1f} | {bayesian:.2f} |"
        )
    for name, failed in zip(names, np.isnan(found[..., 0]).sum((0, 2)), strict=True):
        if failed:
            print(f"\n{name}: {failed} of {2 * options.repetitions} fits did not converge, and gave no list.")


if __name__ == "__main__":
    main()
