"""Run limma's tests of gene sets on our normalised values."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from bayesfdr.data.view import Experiment

PEERS = ("camera", "fry", "preranked")


def peers(
    tasks: list[tuple[Experiment, sparse.csr_array]], timed: bool = False
) -> tuple[list[np.ndarray], list[float]]:
    """Each task's p-values as (peer, set), and camera's CPU seconds. If ``timed``, also those of matching names."""
    with tempfile.TemporaryDirectory() as folder:
        for k, (experiment, members) in enumerate(tasks, 1):
            design = np.hstack([experiment.design.nuisance, experiment.design.hypothesis.columns])
            parts = [experiment.log2, design, np.column_stack(members.nonzero())]
            shapes = np.array([part.shape for part in parts])
            np.concatenate([part.ravel() for part in (shapes, *parts)], dtype=float).tofile(
                f"{folder}/{k}.bin"
            )
        command = [
            "Rscript",
            str(Path(__file__).with_suffix(".R")),
            folder,
            str(len(tasks)),
            *["timed"] * timed,
        ]
        seconds = list(map(float, subprocess.check_output(command, text=True).split()))
        return [
            np.fromfile(f"{folder}/{k + 1}.out").reshape(-1, members.shape[0])
            for k, (_, members) in enumerate(tasks)
        ], seconds
