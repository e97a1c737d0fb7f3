"""What does each step of the default null earn? Prints the table of docs/nulls.md.

    BAYESFDR_DATA=... python -m benchmarks.null_steps

Each step is switched off in turn, on the same data sets. One fit serves all, since no step of the null enters it.
"""

import argparse
import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from bayesfdr.linear import working
from bayesfdr.nulls import exchange, resampler
from bayesfdr.studies.calibrate import outcomes
from benchmarks.calibration_cells import Cell, simulated

NOISE_LEVELS, PLAIN_PI0 = "noise levels", "pi0 for correlated genes"
STEPS = {
    "none": None,
    "removing the effects": (working, "WIDTHS", 0 * working.WIDTHS),
    "keeping shared noise": (working, "REACH", 0),
    "two-state genes": (resampler, "TWO_STATE_GENES", 0),
    "the turn": (exchange, "HALF_TURN", 0),
    NOISE_LEVELS: None,
    PLAIN_PI0: None,
}
CELLS = {
    "empty": [Cell("yeast", (2, 2), 0), Cell("skin", (3, 3), 0)],
    "changed": [
        Cell(noise, (3, 3), share) for noise in ("yeast", "skin", "brain", "prostate") for share in (0.1, 0.3)
    ],
    "unequal": [Cell("first sd doubled", (3, 9), 0.1)],
}


def q_values(data: xr.Dataset, seed: int) -> dict[str, np.ndarray]:
    def fitted(data: xr.Dataset) -> tuple:
        model = (bf.models.weighted_counts if "size_factor" in data else bf.models.normal)(data)
        return model, bf.fit(model, seed=seed)

    usual, found = fitted(data), {}
    for step, setting in STEPS.items():
        if step == PLAIN_PI0:
            found[step] = bf.estimators.q_values(found.pop("p"), "fixed")
            continue
        own = data.assign(noise_level=xr.ones_like(data["noise_level"])) if step == NOISE_LEVELS else data
        with ExitStack() as stack:
            if setting:
                stack.enter_context(patch.object(*setting))
            result = bf.significance(
                bf.score(*(usual if own is data else fitted(own)), bf.nulls.auto(own, 4, seed))
            )
        found[step] = result["q_value"].values
        found.setdefault("p", result["p_value"].values)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--empty-repetitions", type=int, default=100)
    parser.add_argument("--repetitions", type=int, default=10)
    options, rows = parser.parse_args(), []
    for kind, cells in CELLS.items():
        for cell in cells:
            for seed in range(options.empty_repetitions if kind == "empty" else options.repetitions):
                data = simulated(cell, 20_000 + seed)
                for step, q_value in q_values(data, seed).items():
                    (false,), _, (true,) = outcomes(q_value, data["changed"].values, [0.05])
                    rows.append({"kind": kind, "off": step, "fdr": false, "true calls": true})
    table = pd.DataFrame(rows).groupby(["kind", "off"], sort=False).agg(["mean", "sem"])
    print(table.round(3).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore", bf.BayesFDRWarning)
    main()
