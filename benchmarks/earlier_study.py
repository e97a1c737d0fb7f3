"""What an earlier study gains, and whether the FDR holds. Prints the tables of docs/earlier-study.md.

    BAYESFDR_DATA=... python -m benchmarks.earlier_study colon --repetitions 12
    BAYESFDR_DATA=... python -m benchmarks.earlier_study planted --repetitions 20

``colon`` analyses a few samples of one cohort after the other cohort, and the samples left out say which calls
replicate. ``planted`` adds effects to real noise, and the earlier study has other samples of the same tissue.
"""

import argparse
import functools
import os
import shutil
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from benchmarks.calibration import experiments, settings

COHORTS = {"colon_kim": "colon_sveen", "colon_sveen": "colon_kim"}
# The kind of earlier study, and the share of the genes that change now.
PLANTED = [("mostly right", 0.1), ("half right", 0.1), ("reversed", 0.1), ("irrelevant", 0.1), ("strong", 0)]
RATE = 0.05
IHW = """x <- read.csv(commandArgs(TRUE)[1]); set.seed(0)
q <- unsplit(lapply(split(x, x$run), function(d) IHW::adj_pvalues(IHW::ihw(d$p, d$w, 0.05, nbins = 4))), x$run)
cat(q)"""


@functools.cache
def cohort(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    folder = Path(os.environ["BAYESFDR_DATA"]) / name
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t").query("tissue in ('normal', 'tumour')")
    matrix = pd.read_csv(folder / "matrix.tsv.gz", sep="\t", index_col=0)[sheet["sample"]]
    return matrix, sheet[["sample", "tissue"]].rename(columns={"tissue": "condition"})


def compared(matrix: pd.DataFrame, sheet: pd.DataFrame, earlier: pd.DataFrame | None = None) -> xr.Dataset:
    options = {"control": "normal", "treatment": "tumour", "values": "log2", "independent": True}
    return bf.experiment(matrix[sheet["sample"]], sheet, earlier=earlier, **options)


def limma_table(data: xr.Dataset) -> pd.DataFrame:
    values, treated = data["expression"].values, data["treated"].values == 1
    log2fc = values[:, treated].mean(axis=1) - values[:, ~treated].mean(axis=1)
    return pd.DataFrame(
        {"logFC": log2fc, "P.Value": bf.classical.limma_p_values(data).values}, data["gene"].values
    )


@functools.cache
def whole_table(name: str) -> pd.DataFrame:
    return limma_table(compared(*cohort(name)))


def lists(data: xr.Dataset, seed: int) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """Each method's calls, and the CPU seconds with the earlier study and of its repeat without."""
    clock = []
    result = bf.analyze(
        data, seed=seed, threads=1, progress=lambda text: clock.append((text, time.process_time()))
    )
    repeat, end = next(at for text, at in clock if text.startswith("Repeating")), time.process_time()
    q_values = {
        "limma": bf.estimators.bh(bf.classical.limma_p_values(data).values),
        "alone": result["alone"]["q_value"].values,
        "earlier": result["significance"]["q_value"].values,
    }
    seconds = {"seconds": end - clock[0][1], "seconds alone": end - repeat}
    return {method: q <= RATE for method, q in q_values.items()}, seconds


def colon(options: argparse.Namespace) -> None:
    """A call counts 1 if the samples left out give it the same sign, and -1 if not."""
    rows = []
    for seed, size, name in np.ndindex(options.repetitions, 2, 2):
        size, name, seed = (3, 5)[size], list(COHORTS)[name], seed + options.first
        (matrix, sheet), table = cohort(name), whole_table(COHORTS[name])
        matrix = matrix if options.all_genes else matrix[matrix.index.isin(table.index)]
        matrix = matrix.sample(options.genes, random_state=seed)
        few = sheet.groupby("condition").sample(size, random_state=seed)
        data = compared(matrix, few, table)
        rest = limma_table(compared(matrix, sheet.drop(few.index)))["logFC"].reindex(data["gene"].values)
        right = np.sign(rest * limma_table(data)["logFC"]).fillna(0).to_numpy()
        called, seconds = lists(data, seed)
        rows.append({"data": name, "size": size} | {m: right[c].sum() for m, c in called.items()} | seconds)
        rows[-1]["shorter"] = called["earlier"].sum() < called["alone"].sum()
    means = pd.DataFrame(rows).groupby(["data", "size"]).mean()
    print(means.round(2).to_string())
    for other in ("limma", "alone"):
        print(
            f"Over {other}, in the geometric mean: {np.exp(np.log(means['earlier'] / means[other]).mean()):.2f}"
        )


def planted(options: argparse.Namespace) -> None:
    rows, tests = [], []
    for seed, case in np.ndindex(options.repetitions, len(PLANTED)):
        (kind, changed), seed = PLANTED[case], seed + options.first
        if options.kinds and kind not in options.kinds:
            continue
        setting = settings.PLAIN | {
            "replicates": "3",
            "noise": "real",
            "earlier": kind,
            "changed": str(changed),
        }
        data = experiments.experiment(
            setting | {"values": ("log2", "counts")[seed % 2]}, np.random.default_rng(seed), options.effect_sd
        )
        true, p = data["true_effect"].values != 0, bf.classical.limma_p_values(data).values
        called, seconds = lists(data, seed)
        rows.append(({"earlier study": kind} | seconds, true, called))
        tests.append(pd.DataFrame({"run": len(tests), "p": p, "w": abs(data["earlier_score"].values[:, 0])}))
    for (_, _, called), q in zip(rows, ihw(tests), strict=False):
        called["IHW"] = q <= RATE
    outcomes = pd.DataFrame(
        row
        | {f"{method} true": (c & true).sum() for method, c in called.items()}
        | {f"{method} FDR": (c & ~true).sum() / max(c.sum(), 1) for method, c in called.items()}
        for row, true, called in rows
    ).groupby("earlier study", sort=False)
    print(outcomes.mean().assign(error=outcomes["earlier FDR"].sem()).round(3).T.to_string())


def ihw(tests: list[pd.DataFrame]) -> list[np.ndarray]:
    """IHW's adjustment of limma's p-values, with the size of the earlier score as the covariate. Needs R."""
    if not shutil.which("Rscript"):
        return []
    with tempfile.TemporaryDirectory() as folder:
        pd.concat(tests).to_csv(file := Path(folder, "tests.csv"), index=False)
        run = subprocess.run(["Rscript", "-e", IHW.replace("\n", ";"), file], capture_output=True, text=True)
    if run.returncode:
        print("IHW did not run:", run.stderr)
        return []
    return np.split(np.array(run.stdout.split(), float), np.cumsum([len(test) for test in tests])[:-1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=["colon", "planted"])
    parser.add_argument("--repetitions", type=int, default=12)
    parser.add_argument("--first", type=int, default=100, help="the seed of the first repetition")
    parser.add_argument("--genes", type=int, default=2000, help="of the colon cohorts")
    parser.add_argument("--all-genes", action="store_true", help="also those that the other cohort lacks")
    parser.add_argument("--effect-sd", type=float, default=1.5, help="of the planted effects, in log2")
    parser.add_argument("--kinds", nargs="*", help="of earlier study, among the planted")
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
        {"colon": colon, "planted": planted}[options.study](options)


if __name__ == "__main__":
    main()
