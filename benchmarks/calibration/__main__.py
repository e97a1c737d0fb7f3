"""Search random experiments for those in which the FDR runs over, and try the worst again on fresh seeds.

    BAYESFDR_DATA=... python -m benchmarks.calibration --workers 2 --checkpoint parts

An interrupted run resumes. It writes docs/calibration.tsv and docs/figures/calibration.png.
"""

import argparse
import itertools
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd

from bayesfdr.studies.runner import run_parts
from benchmarks.calibration.analyses import RATE, analysed
from benchmarks.calibration.figure import figure
from benchmarks.calibration.settings import FACTORS, PLAIN, Setting

DOCS = Path(__file__).parents[2] / "docs"
PART = 25  # analyses
FEWEST = 30  # analyses by which a combination is judged
# Real replicates, split at random: with nothing changed, the FDR is the chance of any call.
EMPTY = {name: level for name, level in PLAIN.items() if name != "values"} | {"noise": "real", "changed": "0"}


def _part(part: tuple[list[int], str, bool]) -> list[dict]:
    stream, fixed, ours = part
    return [analysed([*stream, number], json.loads(fixed), ours) for number in range(PART)]


def run(
    stream: list[int], count: int, fixed: Setting, options: argparse.Namespace, ours: bool = True
) -> pd.DataFrame:
    """Analyse ``count`` experiments that have the ``fixed`` levels; without ``ours``, by limma alone."""
    parts = [
        ([options.seed, *stream, start], json.dumps(fixed), ours) for start in range(math.ceil(count / PART))
    ]
    found = run_parts(_part, parts, executor=options.workers, checkpoint=options.checkpoint, threads=1)
    return pd.DataFrame([row for rows in found for row in rows])


def worst(rows: pd.DataFrame, method: str, count: int) -> list[Setting]:
    """The combinations of two or three levels that lie most standard errors above the nominal rate.

    Each takes its analyses out of the pool, so that one fault does not fill the list.
    """
    rows, found = rows.dropna(subset=method), []
    for _ in range(count):
        best = []
        for names in itertools.chain(*(itertools.combinations(FACTORS, size) for size in (2, 3))):
            groups = rows.groupby(list(names))[method].agg(["mean", "sem", "size"]).query("size >= @FEWEST")
            if len(excess := (groups["mean"] - RATE) / groups["sem"].clip(lower=1e-3)):
                best.append((excess.max(), dict(zip(names, excess.idxmax(), strict=True))))
        found.append(max(best, key=lambda pair: pair[0])[1])
        rows = rows[(rows[list(found[-1])] != pd.Series(found[-1])).any(axis=1)]
    return found


def summary(stage: str, levels: Setting, rows: pd.DataFrame) -> dict[str, object]:
    """One row of the table, from the analyses that have these ``levels``."""
    rows = rows[(rows[list(levels)] == pd.Series(levels, dtype=object)).all(axis=1)]
    row = {"stage": stage, "levels": "; ".join(f"{name}: {level}" for name, level in levels.items()) or "all"}
    row |= {"analyses": rows["limma"].count(), "refused": (rows["refused"] != "").sum()}
    for method in ("ours", "limma"):
        row |= {method: rows[method].mean(), f"{method}_se": rows[method].sem()}
        row[f"{method}_true"] = rows[f"{method}_true"].mean()
    return row | {"bound_holds": rows["bound_holds"].astype(float).mean()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--analyses", type=int, default=10_000)
    parser.add_argument("--worst", type=int, default=10, help="combinations of ours to try again")
    parser.add_argument("--limmas-worst", type=int, default=10)
    parser.add_argument("--repetitions", type=int, default=400, help="of each of those")
    parser.add_argument("--empty", type=int, default=1000, help="splits of real noise, at 2 v 2 and at 3 v 3")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--checkpoint", type=Path, help="a folder for finished parts")
    parser.add_argument("--out", type=Path, default=DOCS)
    options = parser.parse_args()
    (options.out / "figures").mkdir(parents=True, exist_ok=True)
    rows = run([0], options.analyses, {}, options)
    levels = [{}, *({name: level} for name, odds in FACTORS.items() for level in odds)]
    table = [summary("search", each, rows) for each in levels]
    for stream, (method, count) in enumerate(
        {"ours": options.worst, "limma": options.limmas_worst}.items(), 1
    ):
        for number, fixed in enumerate(worst(rows, method, count)):
            table.append(summary(f"worst of {method}", fixed, rows))
            again = run([stream, number], options.repetitions, fixed, options, ours=method == "ours")
            table.append(summary(f"again, {method}", fixed, again))
    for size in (2, 3) if options.empty else ():
        fixed = {"replicates": str(size)}
        table.append(summary("empty", fixed, run([3, size], options.empty, EMPTY | fixed, options)))
    frame = pd.DataFrame(table).round(4)
    frame.to_csv(options.out / "calibration.tsv", sep="\t", index=False)
    figure(frame).savefig(options.out / "figures" / "calibration.png", dpi=110)
    print(
        frame.to_string(), rows["refused"].str[:70].replace("", np.nan).value_counts().to_string(), sep="\n"
    )


if __name__ == "__main__":
    main()
