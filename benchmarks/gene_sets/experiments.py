"""Real samples that are labelled at random, with genes changed at random and with sets moved."""

import functools
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfdr as bf
from bayesfdr.adjust.noise import noise_levels
from bayesfdr.data.view import Experiment
from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.values import well_measured
from bayesfdr.sets.collection import collected

COLLECTIONS = ("hallmark", "wikipathways")
STUDIES = ("colon_kim", "gtex_brain", "flu")
DESIGNS = ("3 v 3", "6 v 6", "6 pairs")
FURTHER = {
    "12 v 3": "colon_sveen",
    "missing cells": "colon_sveen",
    "joint, 4 groups of 3": "colon_sveen",
    "subjects": "flu",
    "subjects, joint": "flu",
}
SHIFT = 0.6  # log2, in half of a moved set's genes


def folder() -> Path:
    return Path(os.environ["BAYESFDR_DATA"])


@functools.cache
def study(name: str, genes: int) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, np.ndarray]]:
    """About this many evenly spaced genes, the sheet, and each collection as (set, gene)."""
    matrix = pd.read_csv(folder() / name / "matrix.tsv.gz", sep="\t", index_col=0).select_dtypes("number")
    if name == "gtex_brain":
        symbols = pd.read_csv(folder() / "gene_sets/ensembl_to_symbol.tsv.gz", sep="\t", index_col=0)[
            "symbol"
        ]
        matrix.index = matrix.index.map(symbols)
        matrix = matrix[matrix.index.notna() & ~matrix.index.duplicated()]
    matrix = matrix.iloc[:: max(1, round(len(matrix) / genes))]
    sets = {
        each: np.array([matrix.index.isin(s) for s in collected(folder() / f"gene_sets/{each}.gmt").values()])
        for each in COLLECTIONS
    }
    return matrix, pd.read_csv(folder() / name / "samples.tsv", sep="\t"), sets


def _samples(
    name: str, design: str, sheet: pd.DataFrame, rng: np.random.Generator
) -> tuple[pd.DataFrame, dict]:
    """Samples whose ``condition`` is dealt at random, and the options that ask about it."""
    two = {"control": "c0", "treatment": "c1"}
    if design.startswith("subjects"):
        sheet = sheet[sheet["hours"].isin([0, 29, 60, 84, 108])]
        arms = dict(zip(who := sheet["subject"].unique(), rng.permutation(len(who)) % 2, strict=True))
        chosen = sheet[["sample", "subject", "hours"]].assign(
            condition=[f"c{arms[s]}" for s in sheet["subject"]]
        )
        time = "factor(hours)" if "joint" in design else "hours"
        return chosen, {"design": f"~ condition * {time}", "test": f"condition:{time}", "subject": "subject"}
    if design == "6 pairs" and name in ("flu", "colon_kim"):  # a person's two samples, in a random order
        who, rule = ("subject", "hours in (0, 12)") if name == "flu" else ("patient", "tissue != 'normal'")
        pairs = sheet.query(rule).sort_values(who)["sample"].to_numpy().reshape(-1, 2)
        names = np.array([rng.permutation(pair) for pair in rng.permutation(pairs)[:6]]).T.ravel()
    else:
        rules = {"flu": "hours == 0", "gtex_brain": "condition == 'FC'", "colon_kim": "tissue == 'normal'"}
        names = rng.permutation(sheet.query(rules.get(name, "tissue == 'tumour'"))["sample"].to_numpy())
    sizes = {"3 v 3": [3, 3], "12 v 3": [12, 3], "joint, 4 groups of 3": [3] * 4}.get(design, [6, 6])
    chosen = pd.DataFrame({"condition": np.repeat([f"c{k}" for k in range(len(sizes))], sizes)})
    chosen["sample"] = names[: len(chosen)]
    if design == "6 pairs":
        return chosen.assign(pair=[f"p{k % 6}" for k in range(12)]), two | {"block": "pair"}
    return chosen, {"design": "~ condition"} if len(sizes) > 2 else two


def experiment(
    name: str,
    design: str,
    changed: float,
    moved: np.ndarray,
    genes: int,
    whole: bool,
    rng: np.random.Generator,
) -> tuple[Experiment, np.ndarray]:
    """A share of the genes is ``changed`` by N(0, 1) in log2, and the sets ``moved`` (set, gene) go up or down.

    Gives the experiment and the rows that it tests. Unless ``whole``, a plain design skips `bf.experiment`.
    """
    matrix, sheet, _ = study(name, genes)
    sheet, options = _samples(name, design, sheet, rng)
    effect = rng.normal(size=len(matrix)) * (rng.random(len(matrix)) < changed)
    effect += rng.choice([-SHIFT, SHIFT], len(moved)) @ (moved * (rng.random(moved.shape) < 0.5))
    treated = (sheet["condition"] == "c1").to_numpy(float)
    shift = np.outer(effect, treated * (sheet["hours"] / 108 if "hours" in sheet else 1))
    values = matrix[sheet["sample"]].to_numpy()
    if counts := name == "gtex_brain":  # binomial thinning
        values = rng.binomial(values.astype(int), 2 ** (shift - shift.max(axis=1, keepdims=True)))
    else:
        values = values + shift
    if design == "missing cells":
        low = rng.normal(values, 0.5) < np.quantile(values, 0.2)
        values[low | (rng.random(values.shape) < 0.03)] = np.nan
    if design in DESIGNS and not whole:
        block = np.arange(12) % 6 if "block" in options else None
        return _levelled(values, Design(Hypothesis(treated[:, None]), block), counts)
    with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
        data = bf.experiment(
            pd.DataFrame(values, matrix.index, sheet["sample"].to_numpy()),
            sheet,
            values="counts" if counts else "log2",
            independent="subject" not in options,
            **options,
        )
    return Experiment.of(data), data["row"].values


def _levelled(values: np.ndarray, design: Design, counts: bool) -> tuple[Experiment, np.ndarray]:
    """Normalise by the median and learn the samples' noise levels, in a sixth of the time of `bf.experiment`."""
    rows = np.flatnonzero((values >= 10).mean(axis=1) >= 0.5 if counts else np.ptp(values, axis=1) > 0)
    logs = np.log2(values[rows] + 0.5) if counts else values[rows]
    offsets = np.median(logs - logs.mean(axis=1, keepdims=True), axis=0)
    if not counts:
        return Experiment(logs - offsets, design, "log2", noise_levels(logs - offsets, design)), rows
    noise = noise_levels((logs - offsets)[well_measured(values[rows], 2**offsets)], design)
    return Experiment(values[rows], design, "counts", noise, 2**offsets), rows
