"""What the fit costs on every public data set and for hard models, and how far its seed moves the list.

    BAYESFDR_DATA=... python -m benchmarks.fits [--seeds 10]

Times are warm CPU seconds on one thread. The null data stay fixed, so the lists differ only through the fit.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import bayesfdr as bf
from bayesfdr import catalog
from benchmarks import any_model, real_data

SMALLER = {
    "hedenfalk": "linear",
    "pasilla": "counts",
    "airway": "counts",
    "golden_spike": "log2",
    "ups1_ratio2": "log2",
    "ups1_missing": "linear",
}


def cases() -> Iterator[tuple[str, xr.Dataset, Any, float]]:
    """A label, an experiment, a model and a threshold."""
    folder = Path(os.environ["BAYESFDR_DATA"])
    for name, values in SMALLER.items():
        control, treatment, *_ = pd.read_csv(folder / name / "samples.tsv", sep="\t")["condition"].unique()
        files = folder / name / "matrix.tsv.gz", folder / name / "samples.tsv"
        yield name, bf.read(*files, control=control, treatment=treatment, values=values), None, 0
    files = folder / "dhhc_pulldown" / "proteinGroups.txt", folder / "dhhc_pulldown" / "samples.tsv"
    yield "dhhc_pulldown", bf.read(*files, control="S2R", treatment="CG1407"), None, 0
    for name in real_data.SOURCES:
        matrix, sheet = real_data.load(name, 3000)
        yield name, (data := real_data.experiment(name, matrix, sheet["sample"].tolist())), None, 0
    yield f"{name}, `min_lfc=1`", data, None, 1
    yield "20 gene sets", any_model.in_sets(0, 0.1), any_model.gene_sets, 0
    yield "Two modes", any_model.arrays(0, 0.1), any_model.one_size, 0


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def row(label: str, data: xr.Dataset, model: Any, min_lfc: float, seeds: int) -> list[object]:
    generator = bf.nulls.cleaned_permutation if model is any_model.gene_sets else bf.nulls.auto
    options = {"min_lfc": min_lfc, "threads": 1}
    null = generator(data, 8, min_lfc=min_lfc).load()
    results = [bf.analyze(data, model, null=null, seed=seed, **options) for seed in range(seeds)]
    calls = [int(result["significance"]["called"].sum()) for result in results]
    built = catalog.resolve(model, data)(data)
    return [
        label,
        f"{data.sizes['gene']:,} by {data.sizes['sample']}",
        results[0].attrs["model"],
        ", ".join({result["sample_stats"].attrs["sampler"] for result in results}),
        f"{seconds(lambda: bf.fit(built, threads=1)):.2f}",
        f"{seconds(lambda: bf.analyze(data, model, **options)):.2f}",
        f"{min(calls)} to {max(calls)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore", bf.BayesFDRWarning)
    print(
        "| Data | Size | Model | Sampler | Fit, s | Analysis, s | Calls over the seeds |\n" + "|---" * 7 + "|"
    )
    for case in cases():
        print(f"| {' | '.join(map(str, row(*case, seeds)))} |", flush=True)


if __name__ == "__main__":
    main()
