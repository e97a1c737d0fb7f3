"""The large public experiments, read from ``BAYESFDR_DATA``, and subsets of their samples."""

import functools
import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf


class Source(NamedTuple):
    values: str
    control: str
    treatment: str
    noise: str  # the condition whose samples serve as noise; the null's constants were chosen on the other
    covariate: str | None  # a real column to adjust for


SOURCES = {
    "gtex_brain": Source("counts", "ACC", "FC", "FC", "sex"),
    "skin_ageing": Source("log2", "young", "old", "young", None),
    "lapointe_prostate": Source("log2", "normal", "primary", "normal", "chip_type"),
    "yeast48": Source("counts", "WT", "snf2", "WT", None),
}


@functools.cache
def load(name: str, genes: int | None = None, bad: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """About this many evenly spaced rows, and the sheet. Yeast's bad replicates are left out unless asked for."""
    folder = Path(os.environ["BAYESFDR_DATA"]) / name
    matrix = pd.read_csv(folder / "matrix.tsv.gz", sep="\t", index_col=0)
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t", dtype={"sample": str})
    if "bad_replicate" in sheet and not bad:
        sheet = sheet[sheet["bad_replicate"] == 0]
    step = max(1, round(len(matrix) / (genes or len(matrix))))
    return matrix.iloc[::step][sheet["sample"]], sheet


@functools.cache
def replicates(name: str, genes: int | None = None) -> np.ndarray:
    """The samples of one condition: real noise with no effect in it."""
    matrix, sheet = load(name, genes)
    return matrix[sheet["sample"][sheet["condition"] == SOURCES[name].noise]].to_numpy()


def split(name: str, size: int, rng: np.random.Generator) -> tuple[list[str], list[str]]:
    """This many samples of each condition at random, and those of the two conditions that are left."""
    sheet, source = load(name, 1)[1], SOURCES[name]
    groups = [rng.permutation(sheet["sample"][sheet["condition"] == c].tolist()) for c in source[1:3]]
    return [s for group in groups for s in group[:size]], [s for group in groups for s in group[size:]]


def experiment(name: str, matrix: pd.DataFrame, samples: list[str], **options: Any) -> xr.Dataset:
    """The real contrast among some samples."""
    sheet, source = load(name, 1, True)[1], SOURCES[name]
    sheet = sheet[sheet["sample"].isin(samples)][
        ["sample", "condition", *filter(None, [options.get("covariates")])]
    ]
    with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
        return bf.experiment(
            matrix[samples],
            sheet,
            control=source.control,
            treatment=source.treatment,
            values=source.values,
            **options,
        )
