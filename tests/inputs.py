"""Small matrices, sheets and files, as fixtures for every folder of tests."""

import io
import json
import re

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
        path.parent.mkdir(parents=True, exist_ok=True)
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


def _by_r(table):
    """As write.csv(read.delim(file)) leaves a table: dots in the header, row numbers and NA."""
    names = [re.sub(r"[^\w.]", ".", name if name[:1].isalpha() else "X" + name) for name in table.columns]
    return table.set_axis(names, axis=1).set_axis(range(1, len(table) + 1)).to_csv(na_rep="NA")


def _by_excel(table):
    table.to_excel(content := io.BytesIO(), index=False)
    return content.getvalue()


_SAVERS = {
    "as written": lambda table: table.to_csv(sep="\t", index=False),
    "R": _by_r,
    "xlsx": _by_excel,
    "German CSV": lambda table: table.to_csv(sep=";", decimal=",", index=False).encode("utf-8-sig"),
    "Unicode text": lambda table: table.to_csv(sep="\t", index=False, lineterminator="\r\n").encode("utf-16"),
    "Parquet": lambda table: table.to_parquet(index=False),
}


@pytest.fixture(params=_SAVERS)
def save(request, write):
    """Write a table as its program does, or as something else saves it again."""
    return lambda table, name="table.txt": write(_SAVERS[request.param](table), name)
