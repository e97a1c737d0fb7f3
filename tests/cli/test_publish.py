"""What every command that writes must survive, and must refuse at once."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesfdr as bf
from bayesfdr.cli import app

DATA = "matrix.csv --samples sheet.csv --control A --treatment B --values log2 --resamples 10 --out out"
COMMANDS = {
    "run": f"run {DATA} --model cao",
    "demo": "demo --out out",
    "compare": f"compare {DATA} --method sam",
    "calibrate": f"calibrate {DATA} --model sam --repetitions 2",
    "sensitivity": f"sensitivity {DATA} --model cao --sweep prior=1,2",
    "select": "select table.csv --response y --out out",
    "adjust": "adjust table.csv --out out/adjusted.tsv",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = bf.simulate.paper(genes=200, changed=0.3)
    data["expression"].to_pandas().to_csv("matrix.csv")
    data["treated"].to_series().map({0: "A", 1: "B"}).rename("condition").to_csv("sheet.csv")
    table = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=["x", "p", "y"])
    table.to_csv("table.csv", index=False)


def invoke(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_write_that_runs_out_of_room_changes_nothing(name):
    resource = pytest.importorskip("resource")
    assert invoke(COMMANDS[name]).exit_code == 0
    written = list(Path("out").glob("[!.]*"))
    room = max(file.stat().st_size for file in written) // 2
    for file in written:
        file.write_text("earlier")
    before = set(Path("out").iterdir())

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        done = invoke(COMMANDS[name])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert done.exit_code == 1
    assert done.stderr.endswith(": File too large\n")
    assert {file.read_text() for file in written} == {"earlier"}
    assert set(Path("out").iterdir()) == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (COMMANDS["run"].replace("--control A", "--control C"), "'C'"),
        (f"{COMMANDS['compare']} --method cao --method nothing", "'nothing'"),
        (f"calibrate {DATA} --model cao --sizes 9 9", "18 replicates"),
        (f"{COMMANDS['calibrate']} --fdr 5", "give 0.05"),
        (f"{COMMANDS['sensitivity']} --sweep slab_sd=1,1", "different values"),
        (f"{COMMANDS['sensitivity']} --checkpoint sheet.csv", "Cannot write"),
        (f"{COMMANDS['select']} --rule nothing", "'nothing'"),
        ("reproduce --out taken", "figure3.pdf"),
    ],
)
def test_bad_input_is_refused_before_the_slow_imports(command, message):
    os.makedirs("taken/figure3.pdf")
    python = [sys.executable, "-X", "importtime", "-m", "bayesfdr"]
    done = subprocess.run([*python, *command.split()], capture_output=True, text=True)
    assert done.returncode in (1, 2)
    assert message in done.stderr.splitlines()[-1]
    assert not any(name in done.stderr for name in (" pymc", " matplotlib", " numba", "Traceback"))


def test_a_run_imports_no_library_that_it_does_not_use():
    python = [sys.executable, "-X", "importtime", "-m", "bayesfdr"]
    done = subprocess.run([*python, *COMMANDS["run"].split()], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "h5netcdf" in imported
    slow = {"arviz", "arviz_stats", "bokeh", "dask", "distributed", "itables", "matplotlib", "xlsxwriter"}
    assert not imported & slow
