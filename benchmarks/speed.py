"""Time every feature, through Python and through the command, beside the peers in the same run.

    BAYESFDR_DATA=... python benchmarks/speed.py [PART ...]

Prints the rows of docs/speed.md. The peers need R with samr, limma and DESeq2. Run it on a quiet machine.
"""

import argparse
import functools
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import hand_pymc
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

import bayesfdr as bf
from bayesfdr import catalog, models

HERE = Path(__file__).parent
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)


def seconds(work: Callable[[int], object], repeats: int = 5, warm: bool = True) -> float:
    """The median wall time over seeds, after one run that is not counted."""
    times = []
    for seed in range(repeats + warm):
        start = time.perf_counter()
        work(seed)
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm:])


def analysis(data: xr.Dataset, model: object = None, repeats: int = 5, **options: object) -> float:
    return seconds(lambda seed: bf.analyze(data, model, seed=seed, **options), repeats)


def row(what: str, ours: float, other: str = "", theirs: float = 0, target: str = "") -> None:
    beside = f"{other}: {theirs:.2f} s | {ours / theirs:.3f}" if theirs else " | "
    print(f"| {what} | {ours:.2f} s | {beside} | {target} |", flush=True)


def simulated(genes: int, m: int, g: int, seed: int = 11) -> xr.Dataset:
    return bf.simulate.arrays(genes=genes, sizes=(m, g), seed=seed)


def write(data: xr.Dataset) -> list[str]:
    """The experiment as a matrix and a sheet, controls first."""
    data["expression"].to_pandas().to_csv(FOLDER / "matrix.tsv", sep="\t", float_format="%.10g")
    sheet = pd.DataFrame({"sample": data["sample"], "condition": np.where(data["treated"], "b", "a")})
    sheet = sheet.assign(block=data["block"].values) if "block" in data else sheet
    sheet.sort_values("condition", kind="stable").to_csv(FOLDER / "samples.tsv", sep="\t", index=False)
    return [str(FOLDER / "matrix.tsv"), str(FOLDER / "samples.tsv")]


def peer(method: str, data: xr.Dataset) -> float:
    """R's own clock, without start-up or reading, on the genes that we test."""
    command = ["Rscript", HERE / "peers.R", method, *write(data), FOLDER / "peer.tsv"]
    return float(subprocess.check_output(command).split()[-1])


@functools.cache
def baseline() -> float:
    data = bf.datasets.hedenfalk()
    return seconds(
        lambda seed: hand_pymc.fit(data["expression"].values, data["treated"].values == 1, seed), 3
    )


def headline() -> None:
    ours = analysis(bf.datasets.hedenfalk(), models.cao, 9, null="permutation")
    row("`cao`, breast cancer data, 100 permutations", ours, "hand-marginalised fit alone", baseline(), "0.1")
    for genes, target in ((3000, "1"), (50_000, "0.5")):
        data = simulated(genes, 7, 8)
        samr = peer("sam", data)
        row(
            f"Default model, {genes:,} genes, 7 v 8, plain null",
            analysis(data, null="permutation"),
            "samr",
            samr,
            target,
        )
        row("The same with the default null", ours := analysis(data), "samr", samr, target)
        row("The same", ours, "limma, which resamples nothing", peer("limma", data))


def laplace_slab(data: xr.Dataset) -> pm.Model:
    with bf.two_condition(data) as model:
        shift = pm.Laplace("shift", 0, pm.HalfNormal("slab", 2), dims="gene")
        noise = pm.LogNormal("noise", -1, 0.5, dims="gene")
        effect = pm.Deterministic("effect", model["r"] * shift, dims="gene")
        mu = bf.baseline(model) + effect[:, None] * model["treated"]
        pm.Normal("y", mu, noise[:, None], observed=model["expression"], dims=("gene", "sample"))
    return model


def library() -> None:
    arrays, reads = simulated(3000, 7, 8), bf.simulate.counts(genes=3000, sizes=(7, 8), seed=11)
    for function in [*map(catalog.load, catalog.names()), laplace_slab]:
        name = function.__name__
        data = reads if name in ("weighted_counts", "negative_binomial") else arrays
        target = "5" if name in ("student", "gamma_gamma", "negative_binomial") else "1"
        ours = analysis(data, function, 1, null="permutation")
        row(f"`{name}`, 3000 genes, 7 v 8", ours, "hand-marginalised fit", baseline(), target)


def nested() -> None:
    data = simulated(200, 7, 8)
    model, null = models.cao(data), bf.nulls.permutation(data, resamples=4)
    idata = bf.fit(model)
    ours = seconds(lambda seed: bf.score(model, idata, null, method="nested", seed=seed), 1)
    shared = {name: float(draws.mean()) for name, draws in idata["posterior"].items()}

    def sample(gene: int) -> None:
        one = pm.do(models.cao(null.isel(resample=0, gene=[gene])), shared)
        pm.sample(model=one, chains=2, cores=2, progressbar=False, compute_convergence_checks=False)

    row(
        "Nested MCMC, 1000 genes", ours, "`pm.sample`, 1000 times one gene", 1000 * seconds(sample, 2), "0.05"
    )


def counts() -> None:
    folder = Path(os.environ["BAYESFDR_DATA"]) / "airway"
    control, treatment = pd.read_csv(folder / "samples.tsv", sep="\t")["condition"].unique()
    options = {"control": control, "treatment": treatment, "values": "counts", "block": "cell_line"}
    airway = bf.read(folder / "matrix.tsv.gz", folder / "samples.tsv", **options)
    for name, data in (("pasilla", bf.datasets.pasilla()), ("airway, paired", airway)):
        deseq2 = peer("deseq2", data)
        row(f"Default for counts, {name}", analysis(data, repeats=3), "DESeq2", deseq2, "0.5")
        bf.analyze(data.isel(gene=slice(200)), models.negative_binomial)
        ours = seconds(lambda seed, data=data: bf.analyze(data, models.negative_binomial), 1, warm=False)
        row(f"`negative_binomial`, {name}", ours, "DESeq2", deseq2, "5")


def pairs() -> None:
    data = simulated(10_000, 50, 50)
    paired = data.assign(
        block=(
            "sample",
            np.where(data["treated"], data["treated"].cumsum(), (1 - data["treated"]).cumsum()) - 1,
        )
    )
    row("Fifty pairs, 10,000 genes", analysis(paired, repeats=3), "unpaired", analysis(data, repeats=3), "2")


def command() -> None:
    environment = os.environ | {"BAYESFDR_CACHE": str(FOLDER / "cache")}

    def python(*arguments: object, repeats: int = 3) -> float:
        run = functools.partial(
            subprocess.run, [sys.executable, *arguments], env=environment, capture_output=True
        )
        return seconds(
            lambda _: run().check_returncode() if "missing.tsv" not in arguments else run(), repeats, False
        )

    def analyse(data: xr.Dataset, model: str, repeats: int) -> float:
        matrix, sheet = write(data)
        options = f"--control a --treatment b --values log2 --model {model} --out".split()
        return python(
            "-m", "bayesfdr", "run", matrix, "--samples", sheet, *options, FOLDER / "out", repeats=repeats
        )

    importing = python("-c", "import pymc")
    for model in ("normal", "cao"):
        environment["BAYESFDR_CACHE"] += model
        row(
            f"`bayesfdr run` with `{model}`, the very first",
            analyse(simulated(1000, 4, 4), model, 1),
            target="30 s",
        )
        row(
            "The second, 3000 genes, 7 v 8",
            analyse(simulated(3000, 7, 8), model, 3),
            "importing PyMC",
            importing,
            "3 s more",
        )
    row("`bayesfdr run` with `normal`, 60,000 genes, 7 v 8", analyse(simulated(60_000, 7, 8), "normal", 3))
    row("`--help`", python("-m", "bayesfdr", "--help"), target="1 s")
    wrong = ["--samples", "missing.tsv", "--control", "a", "--treatment", "b", "--values", "log2", "--out"]
    row(
        "An input error",
        python("-m", "bayesfdr", "run", FOLDER / "matrix.tsv", *wrong, FOLDER / "out"),
        target="1 s",
    )


def scale() -> None:
    base = analysis(data := simulated(10_000, 5, 5), repeats=3)
    row(
        "Ten times the genes",
        analysis(large := simulated(100_000, 5, 5), repeats=1),
        "10,000 genes, 5 v 5",
        base,
        "12",
    )
    row("Ten times the samples", analysis(simulated(10_000, 50, 50), repeats=1), "the same", base, "12")
    wide = simulated(10_000, 10, 10)
    row(
        "Ten times the resamples, 10 v 10",
        analysis(wide, repeats=1, resamples=1000),
        "100",
        analysis(wide, repeats=3),
        "12",
    )
    for model, data in (("normal", large), ("cao", simulated(30_000, 5, 5))):
        one, two = (analysis(data, model, 1, threads=threads) for threads in (1, 2))
        row(f"Two threads, `{model}`, {data.sizes['gene']:,} genes", two, "one", one, "0.625")


def memory() -> None:
    for data, model, target in (
        ("bf.datasets.hedenfalk()", "'cao'", "1 GB"),
        ("bf.simulate.arrays(genes=60_000, sizes=(50, 50))", None, "2 GB"),
        ("bf.simulate.arrays(genes=850_000, sizes=(12, 12))", None, "6 GB"),
    ):
        code = (
            f"import re, time, bayesfdr as bf; data = {data}; start = time.perf_counter();"
            f"bf.table(bf.analyze(data, {model}));"
            "peak = re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read());"
            "print(time.perf_counter() - start, int(peak[1]) / 1e6, *data['expression'].shape)"
        )
        taken, peak, genes, samples = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        what = f"{int(genes):,} genes, {samples} samples, in a new process"
        print(f"| {what} | {float(taken):.1f} s, {float(peak):.2f} GB | | | {target} |")


def script(name: str, *arguments: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, HERE / name, *arguments], check=True)


PARTS = {f.__name__: f for f in (headline, library, nested, counts, pairs, command, scale, memory)} | {
    "exploring": script("exploring.py", "sweep", "report"),
    "classical": script("classical_speed.py"),
    "ghosh": script("ghosh_speed.py"),
    "reading": script("reading.py"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    for part in parser.parse_args().parts or PARTS:
        print(f"\n{part}\n\n| What | Time | Beside | Ratio | Target |\n|---|---|---|---|---|", flush=True)
        PARTS[part]()
