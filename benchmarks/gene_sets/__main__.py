"""How often some set is called when none moved, and what share of five moved sets is found, at an FDR of 5%.

    BAYESFDR_DATA=... python -m benchmarks.gene_sets

The peers need R with limma, and take the plain designs only. `--speed` times 5000 sets on 20,000 genes instead.
"""

import argparse
import itertools
import time
import tracemalloc
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

import bayesfdr as bf
from bayesfdr.data.view import Experiment
from bayesfdr.sets.members import FEWEST
from bayesfdr.sets.rotation import p_values
from bayesfdr.sets.scores import set_scores
from benchmarks.gene_sets.experiments import COLLECTIONS, DESIGNS, FURTHER, STUDIES, experiment, study
from benchmarks.gene_sets.peers import PEERS, peers

RATE, MOVED, SMALLEST_MOVED = 0.05, 5, 15


def cell(name: str, design: str, changed: float, options: argparse.Namespace) -> pd.DataFrame:
    """One row for each collection. An experiment in which no set moved serves both."""
    rng = np.random.default_rng([options.seed, zlib.crc32(f"{name} {design} {changed}".encode())])
    sets, rows, tasks, waiting = study(name, options.genes)[2], [], [], []

    every = sparse.csr_array(np.vstack(list(sets.values()))).astype(float)  # both are scored at once
    source = np.repeat(COLLECTIONS, list(map(len, sets.values())))

    def judge(method: str, p: np.ndarray, collection: str, moved: np.ndarray) -> None:
        called = bf.estimators.bh(p) <= RATE
        kind, value = ("found", called[moved].mean()) if moved.any() else ("false", called.any())
        rows.append({"collection": collection, "figure": f"{kind} {method}", "value": float(value)})

    for number, moving in [
        *itertools.product(range(options.repetitions), [None]),
        *itertools.product(range(options.moved), COLLECTIONS),
    ]:
        pool = sets[moving or COLLECTIONS[0]]
        picked = rng.choice(
            np.flatnonzero(pool.sum(axis=1) >= SMALLEST_MOVED), MOVED * bool(moving), replace=False
        )
        view, tested = experiment(name, design, changed, pool[picked], options.genes, options.whole, rng)
        inside = every[:, tested]
        usable = np.flatnonzero(inside.sum(axis=1) >= FEWEST)
        scores = set_scores(view, np.arange(len(tested)), inside[usable])
        for collection in [moving] if moving else COLLECTIONS:
            own = source[usable] == collection
            members, moved = (
                inside[usable[own]],
                np.isin(usable[own] - np.argmax(source == collection), picked),
            )
            part = replace(scores, **{key: array[own] for key, array in vars(scores).items() if key != "z"})
            judge("ours", p_values(part)[1], collection, moved)
            if number < options.peers and design in DESIGNS:
                tasks.append((view, members))
                waiting.append((collection, moved))
    for found, truth in zip(peers(tasks)[0] if tasks else [], waiting, strict=True):
        for method, p in zip(PEERS, found, strict=True):
            judge(method, p, *truth)
    table = pd.DataFrame(rows).pivot_table("value", "collection", "figure").reset_index()
    return table.assign(study=name, design=design, changed=changed).set_index(
        ["study", "design", "changed", "collection"]
    )


def speed() -> None:
    """Ours includes matching the members by name, which limma does in a step of its own."""
    rng = np.random.default_rng(0)
    genes = np.array([f"G{k}" for k in range(20_000)], object)
    chosen = [rng.choice(len(genes), int(size), replace=False) for size in 5 + rng.lognormal(3.7, 1.1, 5000)]
    sets = {f"set {k}": genes[rows].tolist() for k, rows in enumerate(chosen)}
    members = sparse.vstack(
        [sparse.csr_array(np.bincount(rows, minlength=len(genes))[None]) for rows in chosen]
    )
    for samples in (12, 100):
        matrix = pd.DataFrame(rng.normal(8, 0.5, (len(genes), samples)), genes).add_prefix("s")
        sheet = pd.DataFrame({"sample": matrix.columns, "condition": ["a", "b"] * (samples // 2)})
        data = bf.experiment(matrix, sheet, control="a", treatment="b", values="log2")
        tracemalloc.start()
        bf.enrichment(data, sets)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        start = time.process_time()
        bf.enrichment(data, sets)
        ours = time.process_time() - start
        camera, matching = peers([(Experiment.of(data), members)], timed=True)[1]
        print(
            f"{samples} samples: {ours:.2f} CPU seconds and {peak / 1e6:.0f} MB; "
            f"camera {camera:.2f} s, ids2indices {matching:.2f} s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--studies", nargs="*", default=STUDIES)
    parser.add_argument("--designs", nargs="*", default=DESIGNS, choices=[*DESIGNS, *FURTHER])
    parser.add_argument("--repetitions", type=int, default=400, help="in which no set moved")
    parser.add_argument("--moved", type=int, default=20, help="repetitions in which some did")
    parser.add_argument("--peers", type=int, default=20, help="how many of each the peers get")
    parser.add_argument("--genes", type=int, default=4500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--whole", action="store_true", help="make every experiment with bf.experiment")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    if options.speed:
        speed()
        return
    first = True
    for design, changed in itertools.product(options.designs, (0.0, 0.3)):
        for name in [FURTHER[design]] if design in FURTHER else options.studies:
            table = cell(name, design, changed, options)
            names = [f"{kind} {method}" for kind in ("false", "found") for method in ("ours", *PEERS)]
            print(table.reindex(columns=names).round(3).to_csv(sep="\t", header=first), end="", flush=True)
            first = False


if __name__ == "__main__":
    main()
