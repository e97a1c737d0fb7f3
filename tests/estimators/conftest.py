from pathlib import Path

import pandas as pd
import pytest

REFERENCE = Path(__file__).parent / "reference"


@pytest.fixture(params=["smooth", "tied", "flat"])
def qvalue(request):
    """Simulated p-values with R's answer for each, and R's estimates of pi0."""
    tests = pd.read_csv(REFERENCE / "tests.csv.gz", converters={"p": float})
    return tests[tests["set"] == request.param], pd.read_csv(REFERENCE / "pi0.csv", index_col=0).loc[
        request.param
    ]
