"""CPU time and peak memory of the classical statistics and of significance, with 100 resamples.

python benchmarks/classical_speed.py [--genes 3000] [--per-group 6] [--null permutation] [STATISTIC ...]
"""

import argparse
import resource
import time

import bayesfdr as bf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("statistics", nargs="*", default=list(bf.classical.STATISTICS))
parser.add_argument("--genes", type=int, default=3000)
parser.add_argument("--per-group", type=int, default=6)
parser.add_argument("--null", default="permutation", choices=bf.nulls.GENERATORS)
options = parser.parse_args()

data = bf.simulate.paper(genes=options.genes, sizes=(options.per_group,) * 2)
null = bf.nulls.GENERATORS[options.null](data)
print("| Statistic | Scores, s | Significance, s | Peak so far, GB |\n|---|---|---|---|")
for name in options.statistics:
    start = time.process_time()
    scores = bf.classical.STATISTICS[name](data, null)
    scored = time.process_time()
    bf.significance(scores)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts in KiB
    print(f"| {name} | {scored - start:.3f} | {time.process_time() - scored:.3f} | {peak:.2f} |", flush=True)
    del scores
