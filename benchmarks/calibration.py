"""Does the default FDR hold, and with what power? Prints the tables of docs/calibration.md.

    BAYESFDR_DATA=... python benchmarks/calibration.py --workers 2 --checkpoint parts

The real splits read ``lapointe_prostate`` and ``yeast48`` (each ``matrix.tsv.gz`` and ``samples.tsv``) from
``BAYESFDR_DATA``. The suite ``peers`` needs R with edgeR and DESeq2. An interrupted run resumes.
"""

import argparse
import functools
import itertools
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from bayesfdr.studies.calibrate import outcomes
from bayesfdr.studies.methods import resolve
from bayesfdr.studies.runner import run_parts

RATES = (0.05, 0.1)
PART = 25  # repetitions
RERUN = 1000
PEERS = ("voom", "edgeR", "DESeq2")
NOISES: dict[str, tuple[str, dict[str, Any]]] = {
    "normal": ("arrays", {}),
    "t4": ("arrays", {"tail_df": 4}),
    "real arrays": ("prostate", {}),
    "first sd doubled": ("arrays", {"sd_ratio": 2}),
    "second sd doubled": ("arrays", {"sd_ratio": 0.5}),
    "correlated": ("arrays", {"correlation": 0.4}),
    "pairs": ("arrays", {"design": "pairs"}),
    "batch": ("arrays", {"design": "batch"}),
    "covariate": ("arrays", {"design": "covariate"}),
    "missing": ("arrays", {"missing": 0.2}),
    "missing, loading confounded": ("arrays", {"missing": 0.2, "loading_shift": 1}),
    "40% missing, loading fourfold": ("arrays", {"missing": 0.4, "loading_shift": 2}),
    "missing, first sd doubled": ("arrays", {"missing": 0.2, "sd_ratio": 2}),
    "yeast": ("yeast", {}),
    "counts": ("counts", {}),
    "counts, pairs": ("counts", {"design": "pairs"}),
    "counts, batch": ("counts", {"design": "batch"}),
    "counts, covariate": ("counts", {"design": "covariate"}),
    "counts, first sd doubled": ("counts", {"sd_ratio": 2}),
}


class Cell(NamedTuple):
    noise: str
    sizes: tuple[int, int]
    changed: float


def cells(noises: list[str], sizes: list[tuple[int, int]], shares: list[float]) -> list[Cell]:
    return [Cell(*cell) for cell in itertools.product(noises, sizes, shares)]


SMALL, ALL_SHARES = [(3, 3), (6, 6)], [0, 0.02, 0.1, 0.3]
SUITES = {
    "arrays": cells(list(NOISES)[:4], [(2, 2), (3, 3), (3, 9), (6, 6), (20, 20)], ALL_SHARES)
    + cells(["second sd doubled"], [(3, 9)], ALL_SHARES),
    "counts": cells(["yeast", "counts"], SMALL, [0, 0.1, 0.3]),
    "designs": cells(["pairs", "batch", "missing", "counts, pairs", "counts, batch"], SMALL, [0, 0.1])
    + cells(["covariate", "counts, covariate"], [(6, 6)], [0.1]),
    "harder": cells(["correlated", "missing, loading confounded"], SMALL, [0, 0.1])
    + cells(["yeast"], [(2, 2)], [0, 0.1])
    + cells(["counts, first sd doubled"], [(3, 9), (20, 20)], [0, 0.1])
    + cells(["missing, loading confounded", "40% missing, loading fourfold"], [(20, 20)], [0, 0.1])
    + cells(["missing, first sd doubled"], [(20, 20)], [0.1]),
    "peers": cells(["yeast", "counts"], SMALL, [0.1]),
}


@functools.cache
def replicates(name: str) -> np.ndarray:
    folder = Path(os.environ["BAYESFDR_DATA"]) / {"prostate": "lapointe_prostate", "yeast": "yeast48"}[name]
    matrix = pd.read_csv(folder / "matrix.tsv.gz", sep="\t", index_col=0)
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t")
    if name == "prostate":
        return matrix[sheet.query("condition == 'primary'")["sample"]].to_numpy()
    # Every third gene leaves about 2000 to test, as in the other cells.
    return matrix[sheet.query("condition == 'WT' and bad_replicate == 0")["sample"]].to_numpy()[::3]


def simulated(cell: Cell, repetition: int) -> xr.Dataset:
    source, options = NOISES[cell.noise]
    options = options | {"sizes": cell.sizes, "changed": cell.changed, "up": cell.changed == 0.3}
    options["seed"] = zlib.crc32(repr(tuple(cell)).encode()) * 10_000 + repetition
    if options["up"] and source != "counts":  # whose depths always differ
        options["loading_sd"] = 0.5
    if source in ("arrays", "counts"):
        return getattr(bf.simulate, source)(**options)
    return bf.simulate.split(replicates(source), values="counts" if source == "yeast" else "log2", **options)


def judged(method: str, q_value: np.ndarray, data: xr.Dataset) -> dict[str, float]:
    false_share, _, true = outcomes(q_value, data["changed"].values, RATES)
    return {f"{method} fdr {rate}": value for rate, value in zip(RATES, false_share, strict=True)} | {
        f"{method} true {rate}": value for rate, value in zip(RATES, true, strict=True)
    }


def run(model: str | None, with_peers: bool, part: tuple[Cell, int]) -> list[dict[str, float]]:
    cell, start = part
    experiments, rows = [simulated(cell, repetition) for repetition in range(start, start + PART)], []
    for seed, data in enumerate(experiments, start):
        scores = resolve(model, data).scores(data, bf.nulls.auto(data, seed=seed), seed)
        found = bf.significance(scores, fdr=0.1)
        limma = bf.estimators.bh(bf.classical.limma_p_values(data).values)
        row = judged("ours", found["q_value"].values, data) | judged("limma", limma, data)
        rows.append(row | {"bound": found.attrs["fdp_bound"]})
    if with_peers:
        for row, data, q_values in zip(rows, experiments, peers(experiments), strict=True):
            for peer in PEERS:
                row |= judged(peer, q_values[peer].to_numpy(), data)
    return rows


def peers(experiments: list[xr.Dataset]) -> list[pd.DataFrame]:
    """The q-values of voom, edgeR and DESeq2, on the raw counts of the tested genes."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{index}.csv" for index in range(len(experiments))]
        for file, data in zip(files, experiments, strict=True):
            np.savetxt(file, np.vstack([data["treated"], data["expression"]]), "%d", ",")
        subprocess.run(["Rscript", Path(__file__).with_name("calibration_peers.R"), *files], check=True)
        return [pd.read_csv(f"{file}.q") for file in files]


def measure(suite: str, chosen: list[Cell], first: int, count: int, options: Any) -> dict[Cell, pd.DataFrame]:
    parts = list(itertools.product(chosen, range(first, first + count, PART)))
    results = run_parts(
        functools.partial(run, options.model, suite == "peers"),
        parts,
        executor=options.workers,
        checkpoint=options.checkpoint,
        progress=lambda text: print(f"{suite}: {text}", file=sys.stderr),
    )
    rows: dict[Cell, list] = {cell: [] for cell in chosen}
    for (cell, _), result in zip(parts, results, strict=True):
        rows[cell] += result
    return {cell: pd.DataFrame(own) for cell, own in rows.items()}


def excess(frame: pd.DataFrame, method: str, rate: float) -> float:
    """How many standard errors the realised FDR lies above nominal."""
    shares = frame[f"{method} fdr {rate}"]
    return (shares.mean() - rate) / max(shares.sem(), 1e-9)


def label(cell: Cell) -> list[str]:
    return [cell.noise, "{} v {}".format(*cell.sizes), f"{cell.changed:.0%}" + " up" * (cell.changed == 0.3)]


def both(frame: pd.DataFrame, column: str, errors: bool = False) -> str:
    """A column's means at the two rates; the standard errors are in thousandths."""
    series = [frame[f"{column} {rate}"] for rate in RATES]
    if "true" in column:
        return " / ".join(f"{values.mean():.1f}" for values in series)
    texts = (f"{v.mean():.3f}".removeprefix("0") + f" ({1000 * v.sem():.0f})" * errors for v in series)
    return " / ".join(texts)


def show(header: list[str], rows: list[list[str]]) -> None:
    header = ["Noise", "Design", "Changed", *header]
    print("", *("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]), sep="\n")


def report(suite: str, found: dict[Cell, pd.DataFrame]) -> None:
    print(f"\n## {suite}: {len(found)} cells of {len(next(iter(found.values())))} repetitions")
    if suite == "peers":
        rows = [
            [*label(cell), method, both(frame, f"{method} fdr", True), both(frame, f"{method} true")]
            for cell, frame in found.items()
            for method in ("ours", *PEERS)
        ]
        return show(["Method", "FDR", "True calls"], rows)
    columns = [("ours fdr", True), ("limma fdr",), ("ours true",), ("limma true",)]
    rows = [[*label(cell), *(both(frame, *column) for column in columns)] for cell, frame in found.items()]
    show(["FDR", "limma's FDR", "True calls", "limma's true calls"], rows)

    means = pd.DataFrame([frame.mean() for frame in found.values()])
    print(f"\nMean FDR over cells: {both(means, 'ours fdr')}; limma's: {both(means, 'limma fdr')}")
    ratios = sorted(
        (min(cell.sizes) >= 6, frame[f"ours true {rate}"].mean() / theirs, rate, ", ".join(label(cell)))
        for cell, frame in found.items()
        for rate in RATES
        if excess(frame, "limma", rate) <= 2 and (theirs := frame[f"limma true {rate}"].mean()) >= 10
    )
    for large, group in itertools.groupby(ratios, lambda entry: entry[0]):
        lowest = "; ".join(f"{ratio:.3f} ({name} at {rate})" for _, ratio, rate, name in list(group)[:3])
        print(f"Lowest shares of limma's true calls, {'from' if large else 'below'} 6 v 6: {lowest}")
    real = {cell: frame for cell, frame in found.items() if cell.noise == "real arrays" and cell.changed}
    if real:
        means = pd.DataFrame([frame.mean() for frame in real.values()])
        print(
            f"Mean true calls on real arrays: {both(means, 'ours true')}; limma's: {both(means, 'limma true')}"
        )
        rows = [
            [
                *label(cell),
                f"{(frame['ours fdr 0.1'] <= frame['bound']).mean():.3f}",
                f"{frame['bound'].mean():.3f}",
            ]
            for cell, frame in real.items()
            if min(cell.sizes) >= 6 and cell.changed >= 0.1
        ]
        show(["Bound covers", "Mean bound"], rows)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", choices=list(SUITES), help="default: all")
    parser.add_argument("--repetitions", type=int, default=200, help=f"a multiple of {PART}")
    parser.add_argument("--model", help="default: the default model for each kind of data")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--checkpoint", type=Path, help="a folder for finished parts")
    parser.add_argument("--no-rerun", action="store_true", help="do not rerun the cells above nominal")
    options = parser.parse_args()
    for suite in options.suites or SUITES:
        found = measure(suite, SUITES[suite], 0, options.repetitions, options)
        report(suite, found)
        high = [
            cell for cell, frame in found.items() if max(excess(frame, "ours", rate) for rate in RATES) > 2
        ]
        if high and suite != "peers" and not options.no_rerun:
            print(f"\nCells over two standard errors above nominal, with {RERUN} fresh repetitions:")
            rows = [
                [
                    *label(cell),
                    both(frame, "ours fdr", True),
                    f"{max(excess(frame, 'ours', r) for r in RATES):.1f}",
                ]
                for cell, frame in measure(suite, high, options.repetitions, RERUN, options).items()
            ]
            show(["FDR", "Standard errors above"], rows)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
