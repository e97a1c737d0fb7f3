"""What does each step of the default null earn? Prints the table of docs/nulls.md.

    BAYESFDR_DATA=... python -m benchmarks.null_steps

Each step is switched off in the experiments that it is for. The score is the moderated t, which needs no fit.
"""

import argparse
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from bayesfdr.adjust import noise
from bayesfdr.cores import workers
from bayesfdr.linear import own_effects, working
from bayesfdr.nulls import confounding, exchange, joint
from bayesfdr.studies.calibrate import outcomes
from benchmarks.calibration import experiments, settings

type Switch = Callable[[], AbstractContextManager]

_JOINT = joint.Joint.of
OFF: dict[str, Switch] = {
    "removing the effects": partial(patch.object, working, "WIDTHS", 0 * working.WIDTHS),
    "own effects": partial(patch.object, own_effects, "MULTIPLES", own_effects.MULTIPLES[:1]),
    "noise by side": partial(patch.object, working, "sides_differ", lambda *_: False),
    "the rotation": partial(patch.object, exchange, "HALF_ROTATION", 0),
    "a shared pattern": partial(patch.object, confounding, "all_noise", lambda *_: 0.0),
    "two-state genes": partial(patch.object, confounding, "TWO_STATE_GENES", 0),
    "noise levels": partial(patch.object, noise, "FEWEST_GENES", np.inf),
    "pi0 for correlated genes": partial(
        patch.object, joint.Joint, "of", lambda s: replace(_JOINT(s), upper_half=0.5)
    ),
}
REAL = {"noise": "real", "replicates": "3"}
RARE = ["a shared pattern", "two-state genes", "the rotation", "pi0 for correlated genes"]
# The levels that differ from the plain setting, the share of the repetitions, and the steps.
STUDIES = {
    "real, 2 v 2, empty": (REAL | {"replicates": "2", "changed": "0"}, 1, RARE[:3]),
    "real, 2 v 2": (REAL | {"replicates": "2"}, 0.1, ["the rotation"]),
    "real, 3 v 3, empty": (REAL | {"changed": "0"}, 1, RARE[:2]),
    "real, 3 v 3": (REAL, 0.1, [*RARE, "removing the effects", "noise levels"]),
    "real, skewed predictor": (
        REAL | {"replicates": "10", "design": "slope", "balance": "unbalanced"},
        0.06,
        ["own effects"],
    ),
    "normal, 15 v 5": ({"balance": "unbalanced"}, 0.04, ["own effects"]),
    "15 v 5, some genes noisier": (
        {"balance": "unbalanced", "uneven": "a fifth of the genes"},
        0.04,
        ["own effects"],
    ),
    "5 v 5, some genes noisier, empty": (
        {"uneven": "a fifth of the genes", "changed": "0"},
        0.6,
        ["noise by side"],
    ),
    "15 v 5, a bad sample": ({"balance": "unbalanced", "uneven": "a bad sample"}, 0.04, ["noise levels"]),
    "15 v 5, a noisier cell": ({"balance": "unbalanced", "uneven": "a noisier cell"}, 0.04, ["noise levels"]),
}


def outcome(levels: settings.Setting, seed: int, switch: Switch, data: xr.Dataset | None) -> np.ndarray:
    """The false share and the true calls. Without ``data`` the experiment is made under the switch too."""
    with switch():
        data = data or experiments.experiment(levels, np.random.default_rng([7, seed]))
        found = bf.significance(bf.classical.moderated_t(data, bf.nulls.auto(data, 8, seed)))
    return outcomes(found["q_value"].values, data["true_effect"].values != 0, [0.05])[[0, 2], 0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--repetitions", type=int, default=400)
    repetitions, rows = parser.parse_args().repetitions, []
    for name, (levels, share, steps) in STUDIES.items():
        levels, found = settings.PLAIN | levels, []
        for seed in range(max(round(share * repetitions), 2)):
            data = experiments.experiment(levels, np.random.default_rng([7, seed]))
            off = [
                outcome(levels, seed, OFF[step], None if step == "noise levels" else data) for step in steps
            ]
            found.append([outcome(levels, seed, nullcontext, data), *off])
        on, *off = np.transpose(found, (1, 2, 0))
        for step, without in zip(steps, off, strict=True):
            errors = (without - on).std(axis=1, ddof=1) / on.shape[1] ** 0.5
            rows.append(
                [
                    step,
                    name,
                    on.shape[1],
                    *np.transpose([on.mean(axis=1), without.mean(axis=1), errors]).ravel(),
                ]
            )
    columns = ["step", "experiments", "n", "FDR", "without", "error", "true calls", "without", "error"]
    print(pd.DataFrame(rows, columns=columns).round(3).to_string(index=False))


if __name__ == "__main__":
    with workers(1):
        main()
