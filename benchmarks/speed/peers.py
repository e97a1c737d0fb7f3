"""The times of the programs that we mean to beat. R's leave out start-up and reading."""

import functools
import itertools
import subprocess
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks import hand_pymc
from benchmarks.speed import inputs, timing

_METHODS = Path(__file__).parents[1] / "peers.R"
_QVALUE = """
p <- readBin(commandArgs(TRUE)[1], "double", 1e7)
invisible(loadNamespace("qvalue"))
best <- function(lfdr) min(replicate(3, system.time(qvalue::qvalue(p, lfdr.out = lfdr))[["elapsed"]]))
cat(best(TRUE), best(FALSE))
"""
_R_TICK = 0.001  # R's clock shows anything shorter as 0


def _r(*arguments: object) -> list[float]:
    last_line = subprocess.check_output(["Rscript", *map(str, arguments)], text=True).splitlines()[-1]
    return [max(float(seconds), _R_TICK) for seconds in last_line.split()]


def method(name: str, data: xr.Dataset) -> float:
    """One of the methods of peers.R, on the genes that we test."""
    return script(name, *inputs.write_experiment(data))


def script(name: str, matrix: Path, sheet: Path) -> float:
    """Run peers.R on files, and give the time that it says the method took."""
    return _r(_METHODS, name, matrix, sheet, inputs.scratch() / "result.tsv")[0]


def qvalue(p: np.ndarray) -> list[float]:
    """The best of three runs, with and without the local FDR."""
    file = inputs.scratch() / "p"
    p.tofile(file)
    return _r("-e", _QVALUE, file)


@functools.cache
def baseline() -> float:
    """The hand-marginalised fit of the breast cancer data, once compiled, over seeds."""
    data, seeds = inputs.real("hedenfalk"), itertools.count()
    y, treated = data["expression"].values, data["treated"].values == 1
    return timing.warm(lambda: hand_pymc.fit(y, treated, next(seeds)), least=3)
