"""Wall time and peak memory in a new process."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from benchmarks.speed.inputs import scratch
from benchmarks.speed.timing import Work

# Linux counts a parent's memory towards its child's peak, so a small process stands between the two.
_LAUNCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
_CALL = """
import pickle, sys, time
work = pickle.load(open(sys.argv[1], "rb"))
start = time.perf_counter()
work()
print(time.perf_counter() - start)
"""
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    printed: list[str]


def python(*arguments: object, cache: Path | None = None, error: str | None = None) -> Cost:
    """Run Python to its end, with this cache of machine code. With ``error``, it must fail and say that."""
    environment = os.environ | ({"BAYESFDR_CACHE": str(cache)} if cache else {})
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    launch = [sys.executable, "-S", "-c", _LAUNCH, sys.executable, *map(str, arguments)]
    done = subprocess.run(launch, env=environment, capture_output=True, text=True)
    as_expected = done.returncode == 0 if error is None else done.returncode != 0 and error in done.stderr
    if not as_expected:
        raise RuntimeError(f"{arguments} ended with status {done.returncode}:\n{done.stderr}")
    *printed, seconds, peak = done.stdout.split()
    return Cost(float(seconds), int(peak) * _RSS_BYTES / 1e9, printed)


def command(*arguments: object, cache: Path | None = None, error: str | None = None) -> Cost:
    return python("-m", "bayesfdr", *arguments, cache=cache, error=error)


def call(work: Work, cache: Path | None = None) -> Cost:
    """Time only the call, with the imports that it sets off. The peak is that of the whole process."""
    file = scratch() / "work.pickle"
    file.write_bytes(cloudpickle.dumps(work))
    cost = python("-c", _CALL, file, cache=cache)
    file.unlink()
    return cost._replace(seconds=float(cost.printed[-1]))
