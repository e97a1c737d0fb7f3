"""What do missing values add, as evidence?

BAYESFDR_DATA=... python -m benchmarks.proteomics
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfdr as bf

PROTEINS, SIZE, REPETITIONS, VANISHING = 2000, 4, 30, 20


def vanishing(seed: int) -> float:
    """The share called of proteins that fall from four or more above the limit to nothing."""
    rng, treated = np.random.default_rng(seed), np.repeat([0, 1], SIZE)
    effect, level = rng.normal(size=PROTEINS) * (rng.random(PROTEINS) < 0.1), rng.normal(8, 2, PROTEINS)
    effect[:VANISHING], level[:VANISHING] = -12, rng.uniform(10, 13, VANISHING)
    values = level[:, None] + np.outer(effect, treated)
    values += rng.normal(size=values.shape) / np.sqrt(rng.gamma(4, size=(PROTEINS, 1)))
    values[values + rng.logistic(0, 0.5, values.shape) < 7] = np.nan
    names = [f"s{j}" for j in range(2 * SIZE)]
    matrix, sheet = pd.DataFrame(values, columns=names), pd.DataFrame({"sample": names, "condition": treated})
    result = bf.analyze(bf.experiment(matrix, sheet, control=0, treatment=1, values="log2"), seed=seed)
    return result["significance"]["called"].values[:VANISHING].mean()


def power(seed: int) -> list[int]:
    """True calls, ours and limma's, with a third missing by level; for effects of sd 1, and then 2."""
    found = []
    for sd in (1, 2):
        data = bf.simulate.arrays(seed, genes=PROTEINS, sizes=(SIZE, SIZE), missing=1 / 3, effect_sd=sd)
        ours = bf.analyze(data, seed=seed)["significance"]["called"].values
        limma = bf.estimators.bh(bf.classical.limma_p_values(data).values) <= 0.05
        found += [(called & data["changed"].values).sum() for called in (ours, limma)]
    return found


def bias(seed: int) -> list[float]:
    """The mean log2fc, and the raw one, of unchanged proteins with missing cells, when loading differs twofold."""
    data = bf.simulate.arrays(seed, genes=PROTEINS, sizes=(10, 10), missing=0.3, loading_shift=1)
    weak = data["gene"].values[~data["changed"].values & ~data["present"].values.all(axis=1)]
    table = bf.table(bf.analyze(data, seed=seed)).set_index("gene").loc[weak]
    return table[["log2fc", "log2fc_raw"]].mean().tolist()


def spiked() -> None:
    folder = Path(os.environ["BAYESFDR_DATA"])
    files = (folder / "ups1_missing" / name for name in ("matrix.tsv.gz", "samples.tsv"))
    control, treatment = pd.read_csv(folder / "ups1_missing" / "samples.tsv", sep="\t")["condition"].unique()
    result = bf.analyze(bf.read(*files, control=control, treatment=treatment, values="linear"))
    called = bf.table(result).query("called")["gene"]
    truth = pd.read_csv(folder / "ups1_missing" / "truth.tsv", sep="\t", index_col=0).iloc[:, 0] != 0
    print(
        f"ups1_missing, by {result.attrs['model']}: {truth[called].sum()} true, {(~truth[called]).sum()} false"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", bf.BayesFDRWarning)
    for measure in (power, vanishing, bias):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            found = np.mean([measure(seed) for seed in range(REPETITIONS)], axis=0)
            print(measure.__doc__, found.round(4), sep="\n  ", flush=True)
    spiked()
