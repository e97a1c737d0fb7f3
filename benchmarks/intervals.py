"""Do the intervals hold what other samples show? Prints the table on intervals in docs/calibration.md.

    BAYESFDR_DATA=... python -m benchmarks.intervals

A few samples of each condition are analysed. An interval holds the left-out samples' estimate if that lies within it,
once each of its arms has 1.96 of that estimate's standard errors added in quadrature.
"""

import argparse
import functools
import itertools

import numpy as np
import pandas as pd

import bayesfdr as bf
from bayesfdr.data.view import Experiment
from bayesfdr.linear.unshrunk import raw_effects
from bayesfdr.studies.runner import run_parts
from benchmarks import real_data

GENES, SIZES = 2000, (3, 5)


def left_out(name: str, matrix: pd.DataFrame, samples: list[str]) -> pd.DataFrame:
    """limma's estimate, standard error and calls."""
    data = real_data.experiment(name, matrix, samples)
    experiment = Experiment.of(data)
    effect, error = raw_effects(experiment.log2, experiment.design, trend=True)
    called = bf.estimators.bh(bf.classical.limma_p_values(data).values) <= 0.05
    return pd.DataFrame({"other": effect[:, 0], "error": error[:, 0], "real": called}, data["gene"].values)


def held(genes: pd.DataFrame, low: pd.Series, high: pd.Series) -> pd.Series:
    return (genes["other"] - (low + high) / 2).abs() <= np.hypot((high - low) / 2, 1.96 * genes["error"])


def one(model: str | None, part: tuple[str, int, int]) -> dict[str, object]:
    name, size, seed = part
    matrix = real_data.load(name, GENES)[0].rename(index=str)
    samples, rest = real_data.split(name, size, np.random.default_rng([size, seed]))
    result = bf.analyze(real_data.experiment(name, matrix, samples), model, resamples=1, seed=seed)
    genes = bf.table(result).query("status == 'tested'").set_index("gene")
    genes = genes.join(left_out(name, matrix, rest), how="inner")
    low, high, raw, margin = (
        genes["log2fc_low"],
        genes["log2fc_high"],
        genes["log2fc_raw"],
        2 * genes["log2fc_raw_se"],
    )
    ours, plain = held(genes, low, high), held(genes, raw - margin, raw + margin)
    return {
        "data": name,
        "size": size,
        "held": ours.mean(),
        "held of real": ours[genes["real"]].mean(),
        "raw held": plain.mean(),
        "raw held of real": plain[genes["real"]].mean(),
        "width over raw": (high - low).median() / (2 * margin).median(),
        "no width": (high == low).sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--subsets", type=int, default=8, help="of each size")
    parser.add_argument("--model", help="for the arrays alone")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    names = [
        name for name, source in real_data.SOURCES.items() if source.values == "log2" or not options.model
    ]
    parts = list(itertools.product(names, SIZES, range(options.subsets)))
    rows = pd.DataFrame(run_parts(functools.partial(one, options.model), parts, executor=options.workers))
    print(rows.groupby(["data", "size"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
