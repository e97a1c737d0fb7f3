"""Time and peak memory of `bayesfdr.read`, beside `pandas.read_csv` on the same file.

Usage: python benchmarks/reading.py [--quick]

Each reading runs in a new process. Times leave out the imports; memory includes them.
"""

import argparse
import resource
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayesfdr import experiment, read

CASES = [
    ("log2", 3_000, 15, "tsv"),
    ("counts", 60_000, 100, "tsv.gz"),
    ("log2", 20_000, 12, "xlsx"),
    ("log2", 250_000, 24, "tsv"),
    ("log2", 1_000_000, 24, "tsv"),
]
GROUPS = {"control": "A", "treatment": "B"}


def simulate(values: str, genes: int, samples: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(0)
    level = rng.normal(6, 3, (genes, 1)) + rng.normal(0, 0.4, (genes, samples))
    names = [f"s{i}" for i in range(samples)]
    matrix = pd.DataFrame(rng.poisson(2**level) if values == "counts" else level.round(6), columns=names)
    matrix.insert(0, "gene", [f"g{i:08}" for i in range(genes)])
    return matrix, pd.DataFrame({"sample": names, "condition": np.resize(["A", "B"], samples)})


def write(path: Path, values: str, genes: int, samples: int) -> pd.DataFrame:
    matrix, sheet = simulate(values, genes, samples)
    if path.suffix == ".xlsx":
        matrix.to_excel(path, index=False)
    else:
        with pa.output_stream(path) as file:
            pyarrow.csv.write_csv(pa.table(matrix), file, pyarrow.csv.WriteOptions(delimiter="\t"))
    return sheet


def measure(path: Path, sheet: pd.DataFrame | None, values: str) -> str:
    start, cpu = time.perf_counter(), time.process_time()
    if sheet is not None:
        read(path, sheet, values=values, **GROUPS)
    elif path.suffix == ".xlsx":
        pd.read_excel(path, engine="calamine")
    else:
        pd.read_csv(path, sep="\t")
    seconds = f"{time.perf_counter() - start:.2f} ({time.process_time() - cpu:.2f})"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{seconds} | {peak:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the smallest file")
    cases = CASES[:1] if parser.parse_args().quick else CASES
    print("| Input | File, MB | `bf.read`, s (CPU) | Peak, MB | pandas alone, s (CPU) | Peak, MB |")
    print("|---|---|---|---|---|---|")
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with pool, tempfile.TemporaryDirectory() as folder:
        for values, genes, samples, ending in cases:
            path = Path(folder) / f"matrix.{ending}"
            sheet = pool.submit(write, path, values, genes, samples).result()
            ours, theirs = (pool.submit(measure, path, given, values).result() for given in (sheet, None))
            size = path.stat().st_size / 1e6
            print(
                f"| {genes:,} x {samples}, {values}, {ending} | {size:.1f} | {ours} | {theirs} |", flush=True
            )

    matrix, sheet = simulate("log2", 2000, 12)
    for normalize in ("none", "auto"):
        options = {"values": "log2", "normalize": normalize, **GROUPS}
        best = min(timeit.repeat(lambda: experiment(matrix, sheet, **options), number=10)) / 10  # noqa: B023
        print(f"\n`bf.experiment`, 2000 x 12, normalize={normalize}: {1000 * best:.1f} ms")


if __name__ == "__main__":
    main()
