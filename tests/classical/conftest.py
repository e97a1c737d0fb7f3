from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

REFERENCE = Path(__file__).parent / "reference"


@pytest.fixture(scope="session")
def answers():
    """What limma and samr give, in columns named CASE_STATISTIC."""
    return pd.read_csv(REFERENCE / "answers.csv.gz")


@pytest.fixture(scope="session")
def case():
    """Build the experiment of a case in reference/make.R, with three relabellings as its null data."""
    values, samples = pd.read_csv(REFERENCE / "values.csv.gz"), pd.read_csv(REFERENCE / "samples.csv")

    def build(name):
        words = name.split("_")
        matrix = values.filter(regex=rf"^{words[0] if words[0] in ('holed', 'even') else 'y'}\.").to_numpy()
        matrix = matrix[: 200 if name == "few" else None].copy()
        data = xr.Dataset(
            {
                "expression": (("gene", "sample"), matrix),
                "treated": ("sample", samples["treated"].to_numpy()),
            },
            coords={"gene": [f"g{index}" for index in range(len(matrix))]},
            attrs={"values": "log2"},
        )
        if "holed" in words:
            data["present"] = data["expression"].notnull()
        if "pairs" in words:
            data["block"] = "sample", samples["block"].to_numpy() - 1
        if "age" in words:
            data["covariates"] = ("sample", "covariate"), samples[["age"]].to_numpy()
        flips = np.array([[1, 0, 0, 1, 0], [0, 1, 1, 1, 0], [0, 0, 0, 0, 1]])
        null = data.assign(treated=(("resample", "sample"), np.hstack([flips, 1 - flips])))
        return data, null.assign_attrs(null_method="by hand")

    return build
