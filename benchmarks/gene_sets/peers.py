"""Run limma's tests of gene sets on our normalised values."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from bayesfdr.data.view import Experiment

PEERS = ("camera", "fry", "preranked")


def peers(tasks: list[tuple[Experiment, sparse.csr_array]]) -> tuple[list[np.ndarray], float]:
    """Each task's p-values as (peer, set), and the CPU seconds that camera took over all."""
    with tempfile.TemporaryDirectory() as folder:
        for k, (experiment, members) in enumerate(tasks, 1):
            design = np.hstack([experiment.design.nuisance, experiment.design.hypothesis.columns])
            parts = [experiment.log2, design, np.column_stack(members.nonzero())]
            shapes = np.array([part.shape for part in parts])
            np.concatenate([part.ravel() for part in (shapes, *parts)], dtype=float).tofile(
                f"{folder}/{k}.bin"
            )
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), folder, str(len(tasks))]
        seconds = float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)
        return [
            np.fromfile(f"{folder}/{k + 1}.out").reshape(len(PEERS), -1) for k in range(len(tasks))
        ], seconds
