"""Files far larger than the experiment that they hold."""

import gzip
from functools import partial

import anndata
import numpy as np
import pandas as pd
import scipy.sparse

import bayesfdr as bf
from benchmarks.speed import inputs, processes
from benchmarks.speed.files import GROUPS
from benchmarks.speed.rows import Row, Rows


def large_files() -> Rows:
    """Each runs in a new process. The refusal is that of the whole command."""
    rng, folder = np.random.default_rng(0), inputs.scratch()
    sheet = pd.DataFrame({"sample": [f"s{j}" for j in range(20)], "condition": ["a", "b"] * 10})
    sheet.to_csv(samples := folder / "runs.csv", index=False)

    (huge := folder / "huge.tsv.gz").write_bytes(gzip.compress(b"g\t1\t2\t3\t4\n" * 10**6) * 150)
    options = ["--samples", samples, "--control", "a", "--treatment", "b", "--values", "counts"]
    cost = processes.command("run", huge, *options, "--out", folder / "never", error="which is the limit")
    yield Row("Refusing a gzip of 150 million rows", cost.seconds, limit=2)
    yield Row("Its peak memory", cost.gigabytes, unit="GB", limit=1)

    keys = [sheet["sample"], [f"P{i}" for i in range(5000)], [f"AK{i}" for i in range(10)]]
    rows = pd.MultiIndex.from_product(keys, names=["R.FileName", "PG.ProteinGroups", "PEP.StrippedSequence"])
    quantity = np.repeat(rng.lognormal(12, 1, len(rows) // 10).round(2), 10)
    pd.DataFrame({"PG.Quantity": quantity}, rows).to_csv(report := folder / "report.csv")
    cost = processes.call(partial(bf.read, report, samples, **GROUPS))
    yield Row("A long report of a million precursors", cost.seconds)
    yield Row("Its peak memory", cost.gigabytes, unit="GB")

    cells, genes, seen = 50_000, 20_000, 400
    columns = (genes * rng.random(cells * seen) ** 2).astype("int32")
    parts = rng.integers(1, 5, cells * seen).astype("float32"), columns, np.arange(cells + 1) * seen
    obs = sheet.sample(cells, replace=True, random_state=0).set_axis([f"c{j}" for j in range(cells)])
    anndata.AnnData(scipy.sparse.csr_matrix(parts, (cells, genes)), obs).write_h5ad(folder / "cells.h5ad")
    cost = processes.call(partial(bf.read, folder / "cells.h5ad", values="counts", merge="sample", **GROUPS))
    yield Row("Merging 50,000 sparse cells by 20,000 genes", cost.seconds)
    yield Row("Its peak memory", cost.gigabytes, unit="GB")
