"""One random experiment, analysed with the true defaults and by limma."""

import warnings
from typing import Any

import numpy as np

import bayesfdr as bf
from bayesfdr.studies.calibrate import outcomes
from benchmarks.calibration import experiments, settings

RATE = 0.05


def analysed(seed: list[int], fixed: settings.Setting | None = None, ours: bool = True) -> dict[str, Any]:
    """The setting, and each method's share of false calls and number of true ones. A refusal has no list."""
    rng = np.random.default_rng(seed)
    setting = settings.drawn(rng, fixed)
    min_lfc, model = float(setting["min_lfc"]), setting["model"].removeprefix("default") or None
    row: dict[str, Any] = (
        setting | {"refused": ""} | dict.fromkeys(["ours", "ours_true", "bound_holds"], np.nan)
    )
    q_values = {}
    try:
        with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
            data = experiments.experiment(setting, rng)
            if ours:
                result = bf.analyze(data, model, min_lfc=min_lfc, seed=int(rng.integers(2**31)))
                q_values["ours"] = result["significance"]["q_value"].values
    except bf.BayesFDRError as error:
        return row | {"refused": str(error)}
    q_values["limma"] = bf.estimators.bh(bf.classical.limma_p_values(data, min_lfc=min_lfc).values)
    for method, q_value in q_values.items():
        (row[method],), _, (row[f"{method}_true"],) = outcomes(
            q_value, np.abs(data["true_effect"].values) > min_lfc, [RATE]
        )
    return row | ({"bound_holds": row["ours"] <= result["significance"].attrs["fdp_bound"]} if ours else {})
