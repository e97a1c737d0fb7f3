"""Run the parts that are asked for, and print their tables."""

import argparse
import inspect
import logging
import sys
import time
import traceback
import warnings

from benchmarks import speed
from benchmarks.speed import (
    analyses,
    commands,
    designs,
    files,
    ghosh,
    large_files,
    page,
    proteins,
    scaling,
    sizes,
    steps,
    wide,
)
from benchmarks.speed.rows import print_table

DEFAULT = [
    analyses.headline,
    analyses.whole_process,
    analyses.counts,
    analyses.nested,
    analyses.library,
    commands.run,
    commands.studies,
    commands.tables,
    commands.start_up,
    scaling.threads,
    scaling.memory,
    designs.designs,
    designs.tenfold,
    designs.cohort,
    wide.joint,
    wide.pairs,
    wide.contrasts,
    wide.sites,
    proteins.proteins,
    steps.nulls,
    steps.classical,
    steps.engine,
    steps.sweep,
    files.reading,
    files.writing,
    large_files.large_files,
    page.page,
    ghosh.estimators,
    ghosh.selection,
]
PARTS = {part.__name__: part for part in [*DEFAULT, commands.reproduce]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=speed.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "parts",
        nargs="*",
        choices=PARTS,
        metavar="PART",
        help="any of %(choices)s; all but the last by default",
    )
    parser.add_argument("--quick", action="store_true", help="tiny inputs, only to see that the parts work")
    options = parser.parse_args()
    sizes.quick = options.quick
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")

    failed = []
    for part in [PARTS[name] for name in options.parts] or DEFAULT:
        print(f"\n## {part.__name__}\n\n{inspect.getdoc(part)}\n")
        start = time.perf_counter()
        try:
            print_table(part())
        except Exception:
            traceback.print_exc()
            failed.append(part.__name__)
        print(f"[{part.__name__} took {time.perf_counter() - start:.0f} s]", file=sys.stderr)
    if failed:
        sys.exit(f"These parts failed, and their tables are incomplete: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
