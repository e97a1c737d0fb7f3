"""Realised FDR and power of variable selection, beside Benjamini-Hochberg on least-squares p-values.

python benchmarks/ghosh_selection.py [--repetitions 200] [--seed 1] [--cells 0 1 ...]
"""

import argparse
from typing import NamedTuple

import numpy as np
from scipy import stats

import bayesfdr as bf

LEVELS = (0.05, 0.1)


class Cell(NamedTuple):
    """Noise has sd 1. Neighbouring predictors have the given correlation, which decays with distance."""

    observations: int
    predictors: int
    effects: int
    size: float
    correlation: float


CELLS = [
    Cell(100, 20, 5, 0.4, 0),
    Cell(100, 20, 5, 0.4, 0.8),
    Cell(100, 20, 0, 0, 0),
    Cell(100, 20, 0, 0, 0.8),
    Cell(200, 100, 10, 0.4, 0),
    Cell(100, 40, 20, 1, 0),
    Cell(60, 12, 9, 1, 0),
    Cell(40, 100, 5, 1, 0),
    Cell(40, 100, 5, 1, 0.8),
    Cell(40, 100, 0, 0, 0),
    Cell(40, 100, 0, 0, 0.8),
]


def simulate(cell: Cell, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    index = np.arange(cell.predictors)
    root = np.linalg.cholesky(cell.correlation ** np.abs(index - index[:, None]))
    x = rng.normal(size=(cell.observations, cell.predictors)) @ root.T
    real = rng.permutation(index) < cell.effects
    beta = real * cell.size * rng.choice([-1, 1], cell.predictors)
    return x, x @ beta + rng.normal(size=cell.observations), real


def least_squares_bh(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    design = np.column_stack([np.ones(len(y)), x])
    estimate, rss, rank, _ = np.linalg.lstsq(design, y)
    error = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * rss / (len(y) - rank))
    return stats.false_discovery_control(2 * stats.t.sf(np.abs(estimate / error)[1:], len(y) - rank))


def repetition(cell: Cell, rng: np.random.Generator) -> np.ndarray:
    """The false discovery proportion and the true discoveries, by level and rule."""
    x, y, real = simulate(cell, rng)
    result = bf.selection.select(x, y, seed=int(rng.integers(2**32)), threads=1)
    included, prior = result["selection"]["prob_included"].values, result["posterior"]["p"].values.mean()
    adjusted = least_squares_bh(x, y) if cell.observations > cell.predictors + 1 else None
    outcome = np.full((len(LEVELS), 4, 2), np.nan)
    for row, level in enumerate(LEVELS):
        lists = [rule(included, level, prior) for rule in bf.selection.RULES.values()]
        lists.append(result["selection"]["bfdr"].values <= level)
        lists += [] if adjusted is None else [adjusted <= level]
        for column, chosen in enumerate(lists):
            outcome[row, column] = np.sum(chosen & ~real) / max(1, chosen.sum()), np.sum(chosen & real)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cells", type=int, nargs="+", default=range(len(CELLS)))
    options = parser.parse_args()
    print(
        "| N × G | Effects | Correlation | Nominal | Default | Step-up | Padded | BH |\n" + "|---" * 8 + "|"
    )
    for index in options.cells:
        cell = CELLS[index]
        streams = np.random.default_rng([options.seed, index]).spawn(options.repetitions)
        outcomes = np.array([repetition(cell, rng) for rng in streams])
        mean, error = outcomes.mean(axis=0), stats.sem(outcomes, axis=0)
        for row, level in enumerate(LEVELS):
            texts = ["–" if np.isnan(fdr) else f"{fdr:.3f} / {found:.2f}" for fdr, found in mean[row]]
            texts[0] = texts[0].replace(" /", f" ± {error[row, 0, 0]:.3f} /")
            effects = f"{cell.effects} of size {cell.size}" if cell.effects else "none"
            design = f"{cell.observations} × {cell.predictors} | {effects} | {cell.correlation}"
            print(f"| {design} | {level:.2f} | {' | '.join(texts)} |", flush=True)


if __name__ == "__main__":
    main()
