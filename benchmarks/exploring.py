"""What exploring costs: a sensitivity sweep, and the report.

BAYESFDR_DATA=... python benchmarks/exploring.py [sweep] [report]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bayesfdr as bf


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def sweep(folder: Path) -> None:
    """Further settings of a graph that is already compiled, against whole analyses under the same settings."""
    from bayesfdr.models import cao

    from bayesfdr.engine.compile import cache

    data = bf.datasets.hedenfalk()
    found = bf.sensitivity(data, cao, {"prior": [1, 2], "slab_sd": [None, 1, 10]}, null="permutation")
    for name, variable in (("BFDR", "bfdr_calls"), ("PBFDR", "calls")):
        print(
            f"| {name} calls over the six priors | {int(found[variable].min())} to {int(found[variable].max())} | |"
        )
    kernels = len(cache._loaded)
    slabs = [0.5, 0.7, 1.5, 2, 3, 5]
    swept = seconds(lambda: bf.sensitivity(data, cao, {"slab_sd": slabs}, null="permutation"))
    print(f"| Kernels compiled for six more values of a setting | {len(cache._loaded) - kernels} | 0 |")
    alone = seconds(
        lambda: [bf.analyze(data, cao, settings={"slab_sd": sd}, null="permutation") for sd in slabs]
    )
    print(
        f"| A further setting | {swept / len(slabs):.2f} s | one warm analysis: {alone / len(slabs):.2f} s |"
    )


def report(folder: Path) -> None:
    """In a new process, so that importing matplotlib counts."""
    bf.save(bf.analyze(bf.simulate.paper(genes=60_000)), folder / "result.nc")
    code = (
        "import time, bayesfdr as bf; result = bf.load('result.nc'); start = time.perf_counter();"
        "bf.report(result, 'report.html'); print(time.perf_counter() - start)"
    )
    taken = statistics.median(
        float(subprocess.check_output([sys.executable, "-c", code], cwd=folder)) for _ in range(3)
    )
    size = (folder / "report.html").stat().st_size / 1e6
    print(f"| Report of 60,000 genes | {taken:.2f} s, {size:.1f} MB | 3 s, 10 MB |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sweep, report)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    print("| What | Measured | Target |\n|---|---|---|")
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
