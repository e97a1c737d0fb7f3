"""Real effects, judged against samples that were left out. Prints the first tables of docs/calibration.md.

    BAYESFDR_DATA=... python -m benchmarks.real_effects --workers 2

A few samples of each condition are analysed, and the other samples of the experiment say what is true.
"""

import argparse
import functools
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfdr as bf
from bayesfdr.studies.runner import run_parts
from benchmarks import real_data

GENES, SIZES = 4000, (3, 5, 10)
TOP_SIGNS, TOP_SLOPE, PLANTED, ERRORS = 150, 50, 20, 8


def depths(name: str, matrix: pd.DataFrame) -> pd.Series:
    """Each sample's log2 loading, by medians over the upper half of the genes."""
    logs = np.log2(matrix + 0.5) if real_data.SOURCES[name].values == "counts" else matrix
    level = logs.mean(axis=1)
    return logs.sub(level, axis=0)[level >= level.median()].median()


def held_out(name: str, matrix: pd.DataFrame, samples: list[str]) -> pd.Series:
    """Differences of mean log2 values. No part of the package computes them."""
    source, sheet = real_data.SOURCES[name], real_data.load(name, 1)[1].set_index("sample")
    values, depth = matrix[samples], depths(name, matrix[samples])
    logs = np.log2(values / 2**depth + 0.5) if source.values == "counts" else values - depth
    means = logs.T.groupby(sheet["condition"]).mean()
    return means.loc[source.treatment] - means.loc[source.control]


def analysed(name: str, matrix: pd.DataFrame, samples: list[str], adjust: bool, seed: int) -> pd.DataFrame:
    """The tested genes, best first, with limma's p-values on the same normalised values."""
    options = {"covariates": real_data.SOURCES[name].covariate} if adjust else {}
    data = real_data.experiment(name, matrix, samples, **options)
    table = bf.table(bf.analyze(data, seed=seed)).query("status == 'tested'").set_index("gene")
    return table.assign(limma_p=bf.classical.limma_p_values(data).to_pandas())


def planted(
    name: str,
    matrix: pd.DataFrame,
    samples: list[str],
    adjust: bool,
    table: pd.DataFrame,
    truth: pd.Series,
    seed: int,
) -> dict[str, float]:
    """Shuffle some genes across the samples, so that they have no effect of their own, and add a known one."""
    rng, side = np.random.default_rng(seed), np.repeat([-1, 1], len(samples) // 2)
    usable = table[table["mean_log2"] >= table["mean_log2"].quantile(0.25)]
    genes = rng.choice(truth[usable.index].abs().nsmallest(len(usable) // 4).index, PLANTED, replace=False)
    effect = ERRORS * table["log2fc_raw_se"][genes] * np.resize([1, -1], PLANTED)
    matrix, depth = matrix[samples].astype(float), depths(name, matrix[samples]).to_numpy()
    own, shift = (
        matrix.loc[genes].to_numpy(),
        np.maximum(np.outer(effect, side), 0) + depth,
    )  # raise one group
    if real_data.SOURCES[name].values == "counts":
        matrix.loc[genes] = np.rint(rng.permuted(own / 2**depth, axis=1) * 2**shift)
    else:
        matrix.loc[genes] = rng.permuted(own - depth, axis=1) + shift
    found = analysed(name, matrix, samples, adjust, seed).loc[genes]
    covered = (found["log2fc_low"] <= effect) & (effect <= found["log2fc_high"])
    return {"kept": (found["log2fc"] / effect).mean(), "covered": covered.mean()}


def one(plant: bool, part: tuple[str, int, bool, int]) -> dict[str, object] | None:
    name, size, adjust, seed = part
    matrix = real_data.load(name, GENES)[0]
    matrix = matrix.set_axis(matrix.index.astype(str))
    samples, rest = real_data.split(name, size, np.random.default_rng([size, seed]))
    try:
        table = analysed(name, matrix, samples, adjust, seed)
    except bf.InputError:  # in a small subset the covariate can coincide with the condition
        return None
    truth = held_out(name, matrix, rest)[table.index]
    right = np.sign(truth * table["log2fc_raw"])
    called, top, flat = table[table["called"]], table[:TOP_SLOPE], table[table["p_value"] > 0.5]
    row = {
        "data": name,
        "size": size,
        "adjusted": adjust,
        "wrong signs": (right[:TOP_SIGNS] < 0).mean(),
        "limma's wrong signs": (right[table["limma_p"].nsmallest(TOP_SIGNS).index] < 0).mean(),
        "replicated": right[called.index].sum(),
        "limma's replicated": right[bf.estimators.bh(table["limma_p"]) <= 0.05].sum(),
        "product": truth[top.index] @ top["log2fc"],
        "square": top["log2fc"] @ top["log2fc"],
        "calls": len(called),
        "sound calls": ((called["prob_de"] > 0.5) & (called["log2fc"] / called["log2fc_raw"] >= 1 / 3)).sum(),
        "flat but likely": (flat["prob_de"] > 0.5).mean(),
    }
    return row | (
        planted(name, matrix, samples, adjust, table, truth, seed) if plant and seed % 2 == 0 else {}
    )


def summary(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    means = (
        rows.groupby(by, sort=False)
        .mean(numeric_only=True)
        .drop(columns=["size", "adjusted"], errors="ignore")
    )
    means["slope"] = means.pop("product") / means.pop("square")
    means["sound calls"] /= means.pop("calls")
    return means.round(3)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--subsets", type=int, default=8, help="of each size")
    parser.add_argument("--first", type=int, default=100, help="the seed of the first subset")
    parser.add_argument("--no-planting", action="store_true")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--rows", type=Path, help="a file for each analysis's figures")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.subsets)
    parts = [
        (name, size, adjust, seed)
        for (name, source), size, adjust in itertools.product(real_data.SOURCES.items(), SIZES, (False, True))
        for seed in (seeds[: len(seeds) // 2] if adjust else seeds)
        if source.covariate or not adjust
    ]
    found = run_parts(functools.partial(one, not options.no_planting), parts, executor=options.workers)
    rows = pd.DataFrame(filter(None, found))
    if options.rows:
        rows.to_csv(options.rows, index=False)
    for by in (["data"], ["size"], ["adjusted"], ["data", "size"]):
        print(summary(rows, by).to_string(), end="\n\n")
    gaps = (rows["wrong signs"] - rows["limma's wrong signs"]).groupby(rows["data"])
    print("Wrong signs less limma's:", gaps.agg(["mean", "sem"]).round(4), sep="\n")
    print(
        "Wrong signs over limma's:", round(rows["wrong signs"].sum() / rows["limma's wrong signs"].sum(), 3)
    )


if __name__ == "__main__":
    main()
