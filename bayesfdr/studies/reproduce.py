"""The simulations and the example of Cao & Zhang (2010), run again."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr import classical, fit, nulls, score, significance
from bayesfdr.cores import workers
from bayesfdr.models import cao
from bayesfdr.output.atomic import PathLike
from bayesfdr.studies import simulate
from bayesfdr.studies.compare import true_fdr
from bayesfdr.studies.runner import Workers, repetition_seeds, run_parts
from bayesfdr.studies.sensitivity import sensitivity

# The paper gives no sd for the effects' prior. Its authors' code fixes 10, and `cao` learns it.
SWEEP: dict[str, dict] = {"prior": {1: 1, 2: 2}, "slab_sd": {"10": 10, "learned": None}}
SIMULATION_RESAMPLES = 20  # curves are averaged over repetitions, so few permutations of each suffice
EXAMPLE_RESAMPLES = 400
LONGEST = 500
PAPER_OVERLAP = {100: 78, 200: 167, 300: 267, 400: 355, 500: 440}
SHARES_CHANGED = (0.6, 0.2, 0.05)
DIFFERENCE_SCORES = np.arange(-5, 6)
TITLES = {
    "true_curve": "true_fdr",
    "true_curve_se": "true_fdr_se",
    "pbfdr_curve": "pbfdr",
    "known_pi0_curve": "pbfdr_true_pi0",
    "bfdr_curve": "bfdr",
    "pi0": "pi0",
}


def reproduce(
    cancer: xr.Dataset,
    *,
    repetitions: int = 100,
    seed: int = 0,
    threads: int | None = None,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: Callable[[str], None] | None = None,
) -> xr.DataTree:
    """Compute the numbers behind the paper's four figures, its overlap with SAM and its Table 1.

    Parameters
    ----------
    cancer
        The breast cancer data, from `bayesfdr.datasets.hedenfalk`.
    repetitions
        Data sets in each of the two simulations.
    seed, threads, executor, checkpoint, progress
        As for `bayesfdr.sensitivity`.

    Returns
    -------
    DataTree
        ``first`` (a sweep of the first simulated data set: Figure 1), ``simulation1`` and ``simulation2``
        (mean FDR curves: Figures 2 and 3), ``example`` (a sweep of the real data, with SAM: Figure 4) and
        ``table1``.
    """
    seeds = repetition_seeds(seed, repetitions)
    tell = progress or (lambda text: None)
    with workers(threads):
        tell("Figure 1 and Table 1")
        groups = {"first": _sweep(simulate.paper(seeds[0]), seeds[0] + 1), "table1": _table1(seed)}
        tell("Figure 4: the breast cancer data")
        groups["example"] = _example(cancer, seed)
    makers: list[Callable[[int], xr.Dataset]] = [simulate.paper, partial(simulate.paper_second, cancer)]
    for number, make in enumerate(makers, 1):
        tell(f"Figure {number + 1}: simulation {number}, {repetitions} repetitions")
        task = partial(_repetition, make)
        parts = run_parts(
            task, seeds, threads=threads, executor=executor, checkpoint=checkpoint, progress=progress
        )
        curves = xr.concat(parts, "repetition")
        errors = curves.std("repetition", ddof=1) / np.sqrt(repetitions)
        groups[f"simulation{number}"] = curves.mean("repetition").assign(
            {f"{name}_se": error for name, error in errors.items()}
        )
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs={"repetitions": repetitions, "seed": seed})} | groups)


def tables(study: xr.DataTree) -> dict[str, pd.DataFrame]:
    """The result of `reproduce` as tables, by name."""
    example = study["example"].to_dataset()
    found = {}
    for name, lengths in (("simulation1", [25, 50, 100, 200]), ("simulation2", [100, 200, 300, 500])):
        curves = study[name].to_dataset()[list(TITLES)].rename(TITLES).sel(list_length=lengths)
        found[name] = curves.to_dataframe(["slab_sd", "prior", "list_length"])
    found["calls"] = example[["calls", "bfdr_calls", "pi0", "sam_calls"]].to_dataframe(["slab_sd", "prior"])
    overlap = example["overlap"].sel(prior=1).to_pandas().T.add_prefix("slab_sd=")
    found["sam_overlap"] = overlap.assign(paper=example["paper_overlap"].values)
    found["table1"] = study["table1"]["prob_de"].to_pandas().rename(columns="score={}".format)
    return {name: frame.rename_axis(columns=None).reset_index() for name, frame in found.items()}


def _sweep(data: xr.Dataset, seed: int, null: xr.Dataset | None = None) -> xr.Dataset:
    null = nulls.permutation(data, SIMULATION_RESAMPLES, seed) if null is None else null
    return sensitivity(data, cao, SWEEP, null=null, pi0="smoother", seed=seed)


def _repetition(make: Callable[[int], xr.Dataset], seed: int) -> xr.Dataset:
    data = make(seed)
    sweep = _sweep(data, seed + 1)  # the analysis must not reuse the draws that made the data
    truth = true_fdr(sweep["log_odds"].values, data["changed"].values)
    curves = sweep[["bfdr_curve", "pbfdr_curve", "pi0"]].assign(true_curve=(sweep["bfdr_curve"].dims, truth))
    curves["known_pi0_curve"] = sweep["pbfdr_curve"] / sweep["pi0"] * (~data["changed"].values).mean()
    return curves.isel(list_length=slice(LONGEST)).drop_attrs()


def _example(data: xr.Dataset, seed: int) -> xr.Dataset:
    null = nulls.permutation(data, EXAMPLE_RESAMPLES, seed)
    sweep, sam = _sweep(data, seed, null), classical.sam(data, null)
    by_sam = significance(sam, pi0="smoother")
    place, sam_place = (
        scores.copy(data=(-scores.values).argsort().argsort())
        for scores in (sweep["log_odds"], sam["observed"])
    )
    top = xr.DataArray(list(PAPER_OVERLAP), {"top": list(PAPER_OVERLAP)})
    return sweep.assign(
        sam_curve=by_sam["pbfdr_curve"].variable,
        sam_calls=int(by_sam["called"].sum()),
        overlap=((place < top) & (sam_place.variable < top.variable)).sum("gene"),
        paper_overlap=("top", list(PAPER_OVERLAP.values())),
    )


def _table1(seed: int) -> xr.Dataset:
    """The same eleven genes' probabilities of change, under fits to data with different shares changed."""
    rows = []
    for share in SHARES_CHANGED:
        data = simulate.paper(seed, changed=share)
        # Both groups hold this pattern, whose variance is the simulation's mean of 1/3.
        pattern = np.linspace(-1, 1, 6) / np.linspace(-1, 1, 6).std(ddof=1) / np.sqrt(3)
        standard_error = np.sqrt(1 / 3 * (1 / 6 + 1 / 6))
        values = np.tile(pattern, 2) + np.outer(DIFFERENCE_SCORES * standard_error, data["treated"] - 0.5)
        probes = data.isel(gene=slice(len(values))).assign(
            expression=(("resample", "gene", "sample"), values[None])
        )
        model = cao(data, prior=1)
        log_odds = score(model, fit(model, seed=seed), probes)["null"]
        rows.append(1 / (1 + np.exp(-log_odds.values[0])))
    coords = {"p_r": list(SHARES_CHANGED), "difference_score": DIFFERENCE_SCORES}
    return xr.Dataset({"prob_de": (tuple(coords), rows)}, coords)
