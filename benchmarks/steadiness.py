"""Does the list depend on the seed, or on one bad sample? Does the normalisation depend on the subset of samples?

BAYESFDR_DATA=... python -m benchmarks.steadiness [seeds] [bad_samples] [centre]
"""

import os
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from benchmarks import real_data
from benchmarks.audit.study import Study, studies

SEEDS = 10
SMALL = {  # control, treatment, values, block
    "hedenfalk": ("BRCA1", "BRCA2", "linear", None),
    "pasilla": ("untreated", "treated", "counts", "type"),
    "airway": ("untreated", "dexamethasone", "counts", "cell_line"),
    "golden_spike": ("control", "spike", "log2", None),
}


def whole_experiments() -> Iterator[tuple[str, xr.Dataset]]:
    for name, (control, treatment, values, block) in SMALL.items():
        files = (Path(os.environ["BAYESFDR_DATA"], name, file) for file in ("matrix.tsv.gz", "samples.tsv"))
        yield name, bf.read(*files, control=control, treatment=treatment, values=values, block=block)
    for name in real_data.SOURCES:
        samples = sum(real_data.split(name, 1, np.random.default_rng(0)), [])
        yield name, real_data.experiment(name, real_data.load(name)[0], samples)


def subsets() -> Iterator[tuple[str, xr.Dataset]]:
    for name, size in (("gtex_brain", 20), ("skin_ageing", 10), ("lapointe_prostate", 15), ("yeast48", 3)):
        samples = real_data.split(name, size, np.random.default_rng(0))[0]
        yield f"{name}, {size} v {size}", real_data.experiment(name, real_data.load(name, 4000)[0], samples)


def seeds() -> None:
    print(
        "| Data | Genes | Calls | Longest over shortest | Resamples | pi0 | Sound calls | Flat but likely | CPU s |"
    )
    for source in (whole_experiments, subsets):
        for name, data in source():
            start = time.process_time()
            results = [bf.analyze(data, seed=seed) for seed in range(SEEDS)]
            seconds = (time.process_time() - start) / SEEDS
            calls = [int(result["significance"]["called"].sum()) for result in results]
            resamples = [result["significance"].attrs["resamples"] for result in results]
            assert all(result["sample_stats"].attrs["sampler"] != "NUTS" for result in results)
            table = bf.table(results[0])
            called, flat = table[table["called"]], table[table["p_value"] > 0.5]
            sound = ((called["prob_de"] > 0.5) & (called["log2fc"] / called["log2fc_raw"] >= 1 / 3)).mean()
            pi0, likely = results[0]["significance"].attrs["pi0"], (flat["prob_de"] > 0.5).mean()
            print(
                f"| {name} | {data.sizes['gene']} | {min(calls)} to {max(calls)}",
                f"| {max(calls) / max(min(calls), 1):.2f} | {min(resamples)} to {max(resamples)}",
                f"| {pi0:.2f} | {sound:.3f} | {likely:.3f} | {seconds:.2f} |",
                flush=True,
            )


def bad_samples(subsets: int = 3) -> None:
    """3 v 3 with one of yeast's bad replicates, against the 2 v 3 that is left without it."""
    matrix, sheet = real_data.load("yeast48", 2000, True)
    print("| Bad replicate | Calls with it | Without | Share | Named |")
    for bad, condition in sheet.query("bad_replicate == 1")[["sample", "condition"]].to_numpy():
        calls, named = np.zeros(2), 0
        for seed in range(subsets):
            good = real_data.split("yeast48", 3, np.random.default_rng(seed))[0]
            del good[0 if condition == "WT" else 3]
            both = [real_data.experiment("yeast48", matrix, samples) for samples in ([*good, bad], good)]
            calls += [int(bf.analyze(data, seed=seed)["significance"]["called"].sum()) for data in both]
            named += bad in both[0].attrs["cautions"]
        with_it, without = calls / subsets
        print(
            f"| {bad} | {with_it:.0f} | {without:.0f} | {with_it / without:.2f} | {named} of {subsets} |",
            flush=True,
        )


def _offsets(study: Study, samples: list[str], method: str) -> pd.Series:
    """What is taken off each sample's log2 values, from about 4000 genes."""
    matrix = study.matrix.iloc[:: -(-len(study.matrix) // 4000)][samples]
    sheet = study.sheet.loc[samples, ["condition"]].reset_index()
    data = bf.experiment(matrix, sheet, contrast=study.contrasts[0], values=study.values, normalize=method)
    if study.values == "counts":
        return np.log2(data["size_factor"].to_pandas())
    return (matrix - data["expression"].to_pandas()).mean()


def centre(subsets: int = 12) -> None:
    """The sd between subsets of the groups' difference in offsets, less the whole study's for those samples."""
    rng, rows = np.random.default_rng(0), []
    for name in ("yeast48", "gtex_brain", "skin_ageing", "lapointe_prostate", "colon_kim", "colon_sveen"):
        study = studies()[name]
        plain, condition = "tmm" if study.values == "counts" else "median", study.sheet["condition"]
        groups = [condition.index[condition == level].tolist() for level in study.contrasts[0].split(" - ")]
        whole = _offsets(study, groups[0] + groups[1], plain)
        for size in np.repeat([3, 5, 10], subsets):
            first, second = (rng.permutation(group)[:size].tolist() for group in groups)
            for label, method in (("default", "auto"), ("median or TMM", plain)):
                moved = _offsets(study, first + second, method) - whole
                rows.append((name, size, label, moved[second].mean() - moved[first].mean()))
    sd = pd.DataFrame(rows, columns=["data", "size", "method", "shift"]).pivot_table(
        "shift", ["data", "size"], "method", "std"
    )
    print(sd.round(3), "Root mean square:", ((sd**2).mean() ** 0.5).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", bf.BayesFDRWarning)
    for table in sys.argv[1:] or ["seeds", "bad_samples", "centre"]:
        {"seeds": seeds, "bad_samples": bad_samples, "centre": centre}[table]()
