"""The examples in the README and the manual run as they stand, each page from top to bottom."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())
]


@pytest.mark.docs
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("BAYESFDR_DATA", str(real_data))
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "examples.py").write_text("\n".join(BLOCK.findall(page.read_text())))
    done = subprocess.run(
        [sys.executable, "examples.py"], cwd=tmp_path, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.docs
def test_the_snakefile_runs(tmp_path, monkeypatch):
    if not (snakemake := shutil.which("snakemake")) and not os.environ.get("CI"):
        pytest.skip("Snakemake is not installed")
    snakefile = re.findall(r'(?s)title="Snakefile"\n(.*?)```', (ROOT / "docs/recipes.md").read_text())
    (tmp_path / "Snakefile").write_text(snakefile[0])
    counts = (
        pd.DataFrame(np.random.default_rng(0).poisson(100, (300, 9))).add_prefix("s").rename("g{}".format)
    )
    counts.iloc[:20, 6:] *= 4
    counts.to_csv(tmp_path / "counts.tsv", sep="\t")
    sheet = pd.DataFrame({"sample": counts.columns, "condition": np.repeat(["day0", "day1", "day7"], 3)})
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run([snakemake, "--cores", "1"], cwd=tmp_path, check=True, timeout=900)
    early, late = (pd.read_table(tmp_path / "results" / name / "results.tsv") for name in ("early", "late"))
    assert set(late.query("called")["gene"]) >= set(counts.index[:20])
    assert early["called"].sum() < 5
