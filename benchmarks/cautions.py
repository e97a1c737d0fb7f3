"""How often are clean real samples taken for swapped, repeated or batched, and how often are such faults found?

    BAYESFDR_DATA=... python -m benchmarks.cautions

Each analysis draws samples at random from the two conditions of a real experiment. Its sheet has three unused
columns that mean nothing: a factor across the conditions, cages within them, and a number.
"""

import json
import warnings

import numpy as np
import pandas as pd

import bayesfdr as bf
from benchmarks import real_data

SIZES = (3, 4, 6, 10)
REPETITIONS = 40
SIGNS = {"swap": "labels may be wrong", "column": "not in the design", "repeats": "far more alike"}


def said(matrix: pd.DataFrame, sheet: dict[str, np.ndarray], values: str) -> str:
    """The cautions of an experiment, or its refusal."""
    frame = pd.DataFrame({"sample": matrix.columns} | sheet)
    try:
        with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
            data = bf.experiment(matrix, frame, control="A", treatment="B", values=values)
    except bf.InputError as error:
        return f"Stopped: {error}"
    return " ".join(json.loads(data.attrs["cautions"]))


def trial(name: str, size: int, rng: np.random.Generator) -> dict[str, bool]:
    values, order = real_data.SOURCES[name].values, np.arange(2 * size)
    matrix = real_data.load(name, 2000)[0][real_data.split(name, size, rng)[0]]
    condition = np.repeat(["A", "B"], size)
    idle = {"day": rng.permutation(order % 2), "cage": order % size // 2 + 100 * (order >= size)}
    clean = said(matrix, {"condition": condition, "weight": rng.normal(size=2 * size)} | idle, values)
    found = {sign: text in clean for sign, text in SIGNS.items()}
    found |= {
        "any": any(found.values()),
        "noisy": "as noisy" in clean,
        "stopped": clean.startswith("Stopped"),
    }
    swapped = said(matrix, {"condition": np.where(order % size, condition, condition[::-1])}, values)
    return found | {"real swap found": all(f"'{sample}' (" in swapped for sample in matrix.columns[::size])}


def main() -> None:
    rng = np.random.default_rng(0)
    cells = [(name, size) for name in real_data.SOURCES for size in SIZES for _ in range(REPETITIONS)]
    index = pd.MultiIndex.from_tuples(cells, names=["data", "size"])
    found = pd.DataFrame([trial(*cell, rng) for cell in cells], index)
    for table in (found.groupby("data").mean(), found.groupby("size").mean(), found.mean()):
        print(table.to_string(float_format="{:.1%}".format), end="\n\n")


if __name__ == "__main__":
    main()
