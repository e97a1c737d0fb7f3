"""Does the default FDR hold, and with what power? Writes docs/calibration.tsv, and prints the summary of it.

    BAYESFDR_DATA=... python -m benchmarks.calibration --workers 2 --checkpoint parts

An interrupted run resumes. The suite ``peers`` needs R with edgeR and DESeq2.
"""

import argparse
import functools
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from bayesfdr.studies.calibrate import outcomes
from bayesfdr.studies.runner import run_parts
from benchmarks.calibration_cells import SUITES, Cell, simulated

TABLE = Path(__file__).parents[1] / "docs" / "calibration.tsv"
RATE = 0.05
RESAMPLES = 10  # fewer than an analysis takes, since a mean over repetitions has no use for a steady list
PART = 10  # repetitions
RERUN = 4  # a cell over two standard errors above nominal gets this many times its repetitions
LONGER = {Cell("yeast", (2, 2), 0): 1000}
KEY = ["suite", "noise", "design", "changed"]


def judged(method: str, q_value: np.ndarray, data: xr.Dataset) -> dict[str, float]:
    (false_share,), _, (true,) = outcomes(q_value, data["changed"].values, [RATE])
    return {f"{method}_fdr": false_share, f"{method}_true": true}


def peers(data: xr.Dataset) -> pd.DataFrame:
    """The q-values of voom, edgeR and DESeq2, on the raw counts of the tested genes."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(
            file := Path(folder, "counts.csv"), np.vstack([data["treated"], data["expression"]]), "%d", ","
        )
        subprocess.run(["Rscript", Path(__file__).with_name("calibration_peers.R"), file], check=True)
        return pd.read_csv(f"{file}.q")


def repetition(suite: str, cell: Cell, number: int, model: str | None = None) -> dict[str, float]:
    try:
        data = simulated(cell, number)
    except bf.InputError:  # the data cannot say how to normalise, so there is no list
        return {"ours_fdr": 0, "ours_true": 0, "refused": 1}
    with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
        result = bf.analyze(data, model, resamples=RESAMPLES, seed=number)
    found, effects = result["significance"], result["effects"]
    row = judged("ours", found["q_value"].values, data) | {"refused": 0}
    row |= judged("limma", bf.estimators.bh(bf.classical.limma_p_values(data).values), data)
    for name, q_value in peers(data).items() if suite == "peers" else ():
        row |= judged(str(name), q_value.to_numpy(), data)
    truth, called = data["true_effect"].values, found["called"].values
    covered = (effects["log2fc_low"].values <= truth) & (truth <= effects["log2fc_high"].values)
    row |= {"calls": called.sum(), "covered": covered[called].sum()}
    return row | {"bound_holds": row["ours_fdr"] <= found.attrs["fdp_bound"]}


def run(model: str | None, part: tuple[str, Cell, int]) -> list[dict[str, float]]:
    suite, cell, start = part
    return [repetition(suite, cell, number, model) for number in range(start, start + PART)]


def measure(suite: str, cell: Cell, options: argparse.Namespace) -> dict[str, object]:
    def repeated(count: int) -> pd.DataFrame:
        parts = [(suite, cell, start) for start in range(0, count, PART)]
        task = functools.partial(run, options.model)
        found = run_parts(task, parts, executor=options.workers, checkpoint=options.checkpoint, threads=1)
        return pd.DataFrame([row for rows in found for row in rows]).astype(float)

    count = LONGER.get(cell, options.repetitions if cell.changed else options.empty_repetitions)
    rows = repeated(count)
    if rows["ours_fdr"].mean() > RATE + 2 * rows["ours_fdr"].sem() and cell not in LONGER:
        rows = repeated(RERUN * count)
    means = rows.mean()
    means["covered"] /= means.pop("calls") or np.nan
    key = dict(zip(KEY, (suite, cell.noise, "{} v {}".format(*cell.sizes), cell.changed), strict=True))
    errors = {f"{method}_fdr_se": rows[f"{method}_fdr"].sem() for method in ("ours", "limma")}
    return key | {"repetitions": len(rows)} | (means.to_dict() | errors)


def summary(table: pd.DataFrame) -> pd.DataFrame:
    over = {f"{m}_over": table[f"{m}_fdr"] > RATE + 2 * table[f"{m}_fdr_se"] for m in ("ours", "limma")}
    table = table.assign(**over, cells=1)
    fair = table[~table["limma_over"]].groupby("suite", sort=False)[["ours_true", "limma_true"]].sum()
    means = table.groupby("suite", sort=False)[["ours_fdr", "limma_fdr", "covered", "bound_holds"]].mean()
    counts = table.groupby("suite", sort=False)[["cells", *over]].sum()
    return counts.join(means).assign(true_over_limmas=fair["ours_true"] / fair["limma_true"]).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", choices=list(SUITES), help="default: all")
    parser.add_argument("--repetitions", type=int, default=20, help=f"a multiple of {PART}")
    parser.add_argument("--empty-repetitions", type=int, default=100, help="where nothing changed")
    parser.add_argument("--model", help="default: the default model for each kind of data")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--checkpoint", type=Path, help="a folder for finished parts")
    parser.add_argument("--table", type=Path, default=TABLE, help="its other suites' rows are kept")
    options = parser.parse_args()
    for suite in options.suites or SUITES:
        rows = []
        for cell in SUITES[suite]:
            rows.append(measure(suite, cell, options))
            print(
                *(round(v, 3) if isinstance(v, float) else v for v in rows[-1].values()),
                file=sys.stderr,
                flush=True,
            )
        kept = (
            [pd.read_csv(options.table, sep="\t").query("suite != @suite")] if options.table.exists() else []
        )
        pd.concat([*kept, pd.DataFrame(rows)]).round(4).to_csv(options.table, sep="\t", index=False)
    print(summary(pd.read_csv(options.table, sep="\t")).to_string())


if __name__ == "__main__":
    main()
