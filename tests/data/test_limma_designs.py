"""Unshrunk estimates under each design, against limma's as stored by reference/make.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr.data.view import Experiment
from bayesfdr.linear.unshrunk import raw_effects

REFERENCE = Path(__file__).parent / "reference"
BASE = {"genotype": "WT", "drug": "none"}
DESIGNS = {
    "pairwise": {"contrast": "KO_dex - WT_dex", "block": "batch"},
    "differences": {"contrast": "(KO_dex - KO_none) - (WT_dex - WT_none)", "covariates": "batch"},
    "mean": {"contrast": "(KO_dex + KO_none)/2 - WT_none", "design": "~ 0 + condition + batch"},
    "interaction": {"design": "~ batch + genotype * drug", "test": "genotype:drug", "reference": BASE},
    "margin": {"design": "~ genotype * drug", "test": "genotype", "reference": BASE},
    "slope": {"design": "~ genotype + age", "test": "age"},
    "joint": {"design": "~ drug + batch", "test": "batch"},
    "curve": {"design": "~ drug + bs(age, df=4)", "test": "age"},
    "pairs": {"design": "~ drug + mouse", "test": "drug", "reference": {"drug": "none"}},
    "nested": {"design": "~ drug + genotype", "test": "genotype", "reference": BASE, "subject": "mouse"},
    "spanning": {"design": "~ drug + genotype", "test": "drug", "reference": BASE, "subject": "mouse"},
}


def case(values, design):
    sheet = pd.read_csv(REFERENCE / "samples.csv")
    matrix = pd.read_csv(REFERENCE / "values.csv.gz").filter(like=values).set_axis(sheet["sample"], axis=1)
    scale = {"size_factors": "depth"} if values == "counts" else {"normalize": "none"}
    data = bf.experiment(matrix, sheet, values=values, independent=True, **scale, **DESIGNS[design])
    return data, pd.read_csv(REFERENCE / "answers.csv.gz").query("values == @values and design == @design")


@pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")
@pytest.mark.parametrize("values", ["log2", "counts"])
@pytest.mark.parametrize("design", DESIGNS)
def test_estimates_and_errors_are_limmas(values, design):
    data, limma = case(values, design)
    view = Experiment.of(data)
    effect, error = (array.T.ravel() for array in raw_effects(view.log2, view.design, trend=view.counts))
    # limma's consensus correlation is a trimmed mean over the genes, where ours maximises their likelihood.
    tolerance = 0.08 if "subject" in data else 1e-5
    np.testing.assert_array_less(np.abs(effect - limma["log2fc"]), tolerance * limma["se"])
    np.testing.assert_allclose(error, limma["se"], rtol=tolerance)
