import json

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf

NAMES = ["a1", "a2", "a3", "b1", "b2", "b3"]


def without_sheet(data):
    """Sheets that are written differently must give equal experiments, but for the copy of their text."""
    return data.drop_vars([name for name in data.coords if name.startswith("sheet_")])


@pytest.fixture
def sheet():
    return pd.DataFrame({"sample": NAMES, "condition": list("AAABBB")})


@pytest.fixture
def matrix():
    """Sixty genes on the log2 scale."""
    rng = np.random.default_rng(0)
    values = rng.normal(8, 2, (60, 1)) + rng.normal(0, 0.3, (60, 6))
    return pd.DataFrame(values.round(4), pd.Index([f"g{i}" for i in range(60)], name="gene"), NAMES)


@pytest.fixture
def counts(matrix):
    return (2**matrix).round().astype(int) + 20


@pytest.fixture
def build(sheet):
    """`bf.experiment` for A against B, on log2 values left as they are."""

    def build(matrix, samples=sheet, **options):
        defaults = {"control": "A", "treatment": "B", "values": "log2", "normalize": "none"}
        return without_sheet(bf.experiment(matrix, samples, **(defaults | options)))

    return build


@pytest.fixture
def write(tmp_path):
    def write(content, name="matrix.txt"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(sheet):
    """`bf.read` for A against B, with nothing normalised or filtered."""

    def read(matrix, samples=sheet, **options):
        defaults = {"control": "A", "treatment": "B", "normalize": "none", "min_count": 0}
        return without_sheet(bf.read(matrix, samples, **(defaults | options)))

    return read


@pytest.fixture
def notes():
    return lambda data: "\n".join(json.loads(data.attrs["notes"]))
