"""Does the FDR hold in every kind of design, and with what power? Prints the tables of docs/designs.md.

    BAYESFDR_DATA=... python -m benchmarks.designs --checkpoint parts

Real replicates of one condition get a random design, and known effects are added. Subjects need R with limma.
An interrupted run resumes, and so does one that asks for more repetitions.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from bayesfdr.data.view import Experiment
from bayesfdr.linear.values import log_counts
from bayesfdr.studies.calibrate import outcomes
from bayesfdr.studies.runner import run_parts
from benchmarks import real_data

RATE = 0.05
GENES = 800
RESAMPLES = 6  # each stands for many; more steady a list, but do not move its FDR
PART = 10  # repetitions
NOISE = {"log2": "lapointe_prostate", "counts": "yeast48"}
TWO_GROUPS = {"control": "A", "treatment": "B"}


class Layout(NamedTuple):
    """A sheet and the options that read it; the pattern of the tested effect, and those of the other terms."""

    sheet: dict[str, np.ndarray]
    options: dict[str, Any]
    tested: list[np.ndarray]
    others: list[np.ndarray]
    depth: np.ndarray | float = 1.0


def conditions(names: str, size: int) -> np.ndarray:
    return np.repeat(list(names), size)


def contrast(size: int, rng: np.random.Generator) -> Layout:
    """Two of four conditions, while the other two differ from them."""
    group = conditions("ABCD", size)
    return Layout({"condition": group}, {"contrast": "B - A"}, [group == "B"], [group == "C", group == "D"])


def interaction(size: int, rng: np.random.Generator) -> Layout:
    """Two by two, with both main effects and a batch."""
    genotype, drug = conditions("AABB", size), conditions("ABAB", size)
    batch = rng.permutation(2)[np.arange(4 * size) % 2]
    options = {"design": "~ batch + genotype * drug", "test": "genotype:drug"}
    sheet = {"genotype": genotype, "drug": drug, "batch": batch}
    return Layout(sheet, options, [(genotype == "B") & (drug == "B")], [genotype == "B", drug == "B", batch])


def slope(size: int, rng: np.random.Generator) -> Layout:
    """A trend with age, and sexes that differ."""
    age, sex = rng.uniform(20, 80, 2 * size), conditions("FM", size)
    return Layout(
        {"age": age, "sex": sex}, {"design": "~ sex + age", "test": "age"}, [age / 35], [sex == "M"]
    )


def joint(size: int, rng: np.random.Generator) -> Layout:
    """Any difference among three conditions, with a covariate."""
    group, age = conditions("ABC", size), rng.normal(size=3 * size)
    options = {"design": "~ age + condition", "test": "condition"}
    return Layout({"condition": group, "age": age}, options, [group == "B", group == "C"], [age / 2])


def nested(size: int, rng: np.random.Generator) -> Layout:
    """Each subject is in one condition, with two or three samples."""
    subject = np.repeat(np.arange(2 * size), np.resize([2, 3, 2], 2 * size))
    return _with_subjects(subject, subject >= size)


def spanning(size: int, rng: np.random.Generator) -> Layout:
    """Two thirds of the samples are in pairs, and the others' subjects gave one condition only."""
    subject = np.r_[np.arange(size), size // 3 + np.arange(size)]
    return _with_subjects(subject, np.arange(2 * size) >= size)


def _with_subjects(subject: np.ndarray, treated: np.ndarray) -> Layout:
    sheet = {"condition": np.where(treated, "B", "A"), "subject": subject}
    return Layout(sheet, TWO_GROUPS | {"subject": "subject"}, [treated], [])


def plain(size: int, rng: np.random.Generator) -> Layout:
    group = conditions("AB", size)
    return Layout({"condition": group}, TWO_GROUPS, [group == "B"], [])


def sparse(min_count: int, size: int, rng: np.random.Generator) -> Layout:
    """A few reads for each gene, and a quarter as many in one group."""
    layout = plain(size, rng)
    depth = np.where(layout.tested[0], 0.005, 0.02)
    return layout._replace(options=TWO_GROUPS | {"min_count": min_count}, depth=depth)


DESIGNS: dict[str, Callable[[int, np.random.Generator], Layout]] = {
    "contrast": contrast,
    "interaction": interaction,
    "slope": slope,
    "joint test": joint,
    "nested subjects": nested,
    "spanning subjects": spanning,
}
THRESHOLDS = {"min_lfc, smooth": plain, "min_lfc, a fifth at 0.9": plain}
FILTERS = {f"sparse, min_count {count}": partial(sparse, count) for count in (0, 1, 10)}


class Cell(NamedTuple):
    design: str
    values: str
    size: int
    changed: float


def cells(*choices: Any) -> list[Cell]:
    return [Cell(*cell) for cell in itertools.product(*choices)]


SUITES = {
    "designs": cells(DESIGNS, NOISE, (3, 6), (0, 0.1)),
    "threshold": cells(["min_lfc, smooth"], NOISE, (3, 6), [0.3])
    + cells(["min_lfc, a fifth at 0.9"], NOISE, (3, 6), (0, 0.1)),
    "filter": cells(FILTERS, ["counts"], (3, 6), [0]),
}


def simulated(cell: Cell, repetition: int) -> tuple[xr.Dataset, np.ndarray]:
    """An experiment, and the size of each tested gene's effect."""
    rng = np.random.default_rng([zlib.crc32(repr(tuple(cell)).encode()), repetition])
    layout = (DESIGNS | THRESHOLDS | FILTERS)[cell.design](cell.size, rng)
    pool = rng.permutation(real_data.replicates(NOISE[cell.values], GENES), axis=1)
    genes, samples = len(pool), len(layout.tested[0])

    def effects(share: float, patterns: int) -> np.ndarray:
        return (rng.random((genes, 1)) < share) * rng.normal(size=(genes, patterns))

    effect = effects(cell.changed, len(layout.tested)) * (1.5 if cell.design in THRESHOLDS else 1)
    if cell.design.endswith("0.9"):
        effect += np.sign(effect)  # these are all beyond the threshold
        edge = (effect[:, 0] == 0) & (rng.random(genes) < 0.2 / (1 - cell.changed))
        effect[edge, 0] = rng.choice([-0.9, 0.9], edge.sum())
    shift = effect @ layout.tested + sum(effects(0.3, 1) * other for other in layout.others)
    if (subject := layout.sheet.get("subject")) is not None:
        # Further replicates lend their noise to the subjects, with a correlation of its own for each gene.
        logs = pool if cell.values == "log2" else log_counts(pool, pool.sum(axis=0))
        correlation = 0.9 * rng.beta(2, 2, (genes, 1))
        lent = (logs - logs.mean(axis=1, keepdims=True))[:, samples + subject]
        shift += np.nan_to_num(lent) * np.sqrt(correlation / (1 - correlation))
    if cell.values == "log2":
        matrix = pool[:, :samples] + shift
    else:
        matrix = rng.binomial(
            pool[:, :samples], np.exp2(shift - shift.max(axis=1, keepdims=True)) * layout.depth
        )
    names = [f"s{j}" for j in range(samples)]
    sheet = pd.DataFrame({"sample": names} | layout.sheet)
    data = bf.experiment(pd.DataFrame(matrix, columns=names), sheet, values=cell.values, **layout.options)
    return data, np.abs(effect).max(axis=1)[data["row"].values]


def with_subjects(experiments: list[xr.Dataset]) -> list[dict[str, np.ndarray]]:
    """The q-values of duplicateCorrelation and of averaging, on our normalised values."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{index}.csv" for index in range(len(experiments))]
        for file, data in zip(files, experiments, strict=True):
            head = np.broadcast_arrays(data["treated"], data["subject"], "size_factor" in data)
            np.savetxt(file, np.vstack([*head, Experiment.of(data).log2]), "%.6g", ",")
        subprocess.run(["Rscript", Path(__file__).with_name("designs_peers.R"), *files], check=True)
        return [dict(pd.read_csv(f"{file}.q").items()) for file in files]


def run(part: tuple[Cell, int]) -> list[tuple]:
    cell, start = part
    threshold = 1.0 if cell.design in THRESHOLDS else 0.0
    seeds, rows = range(start, start + PART), []
    with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
        experiments, sizes = zip(*(simulated(cell, seed) for seed in seeds), strict=True)
        if "subject" in experiments[0]:
            peers = with_subjects(list(experiments))
        else:
            p_values = (bf.classical.limma_p_values(data, min_lfc=threshold) for data in experiments)
            peers = [{"treat" if threshold else "limma": bf.estimators.bh(p.values)} for p in p_values]
        for seed, data, size, q_values in zip(seeds, experiments, sizes, peers, strict=True):
            ours = bf.analyze(data, seed=seed, min_lfc=threshold, resamples=RESAMPLES)["significance"][
                "q_value"
            ]
            for method, q_value in ({"ours": ours} | q_values).items():
                false_share, _, true = outcomes(np.asarray(q_value), size > threshold, [RATE])[:, 0]
                rows.append((*cell, method, false_share, true))
    return rows


def row(label: tuple, found: pd.DataFrame) -> list[str]:
    """Beside ours, the peer with most true calls among those that hold the FDR, or else the nearest to holding it."""
    by_method = found.groupby("method").agg(fdr=("fdr", "mean"), se=("fdr", "sem"), true=("true", "mean"))
    by_method["over"] = by_method["fdr"] > RATE + 2 * by_method["se"]
    ours, peers = by_method.loc["ours"], by_method.drop("ours")
    name = peers["fdr"].idxmin() if peers["over"].all() else peers[~peers["over"]]["true"].idxmax()
    peer = peers.loc[name]
    rates = [f"{m['fdr']:.3f} ({m['se']:.3f})" + " **over**" * bool(m["over"]) for m in (ours, peer)]
    calls = (
        f"{ours['true']:.1f} / {peer['true']:.1f} = {ours['true'] / peer['true']:.2f}" if peer["true"] else ""
    )
    return [*map(str, label[:-1]), f"{label[-1]:.0%}", rates[0], str(name), rates[1], calls]


def show(found: pd.DataFrame, keys: list[str]) -> None:
    header = [*map(str.capitalize, keys), "FDR (se)", "Peer", "Its FDR", "True calls, ours / the peer's"]
    rows = [row(label, group) for label, group in found.groupby(keys, sort=False)]
    print("", *(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *rows]), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", choices=list(SUITES), help="default: all")
    parser.add_argument("--only", default="", help="the designs whose names hold this text")
    parser.add_argument("--repetitions", type=int, default=30, help=f"for each cell; a multiple of {PART}")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--checkpoint", type=Path, help="a folder for finished parts")
    options = parser.parse_args()
    chosen = [
        cell for suite in options.suites or SUITES for cell in SUITES[suite] if options.only in cell.design
    ]
    parts = run_parts(
        run,
        [(cell, start) for start in range(0, options.repetitions, PART) for cell in chosen],
        executor=options.workers,
        checkpoint=options.checkpoint,
        progress=partial(print, file=sys.stderr),
    )
    found = pd.DataFrame(itertools.chain(*parts), columns=[*Cell._fields, "method", "fdr", "true"])
    show(found, list(Cell._fields))
    show(found, ["design", "changed"])


if __name__ == "__main__":
    main()
