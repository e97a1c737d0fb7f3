"""Reading data, and writing results."""

from functools import partial

import pandas as pd

import bayesfdr as bf
from benchmarks.speed import inputs, processes, timing
from benchmarks.speed.rows import Row, Rows

GROUPS = {"control": "a", "treatment": "b"}


def reading() -> Rows:
    """`bf.read` checks and normalises; pandas only parses. Each runs in a new process."""
    for values, genes, per_group, ending in (
        ("log2", 3000, (7, 8), "tsv"),
        ("counts", 60_000, (50, 50), "tsv.gz"),
        ("log2", 20_000, (6, 6), "xlsx"),
        ("log2", 1_000_000, (12, 12), "tsv"),
    ):
        data = (inputs.counts if values == "counts" else inputs.arrays)(genes, per_group)
        matrix, sheet = inputs.write_experiment(data, ending)
        ours = processes.call(partial(bf.read, matrix, sheet, values=values, **GROUPS))
        parse = partial(pd.read_excel, engine="calamine") if ending == "xlsx" else pd.read_table
        theirs = processes.call(partial(parse, matrix))
        what = f"{inputs.shape(data)}, {values}, {ending} of {matrix.stat().st_size / 1e6:.1f} MB"
        yield Row(what, ours.seconds, "pandas", theirs.seconds)
        yield Row("Its peak memory", ours.gigabytes, "pandas", theirs.gigabytes, unit="GB")

    data = inputs.arrays(3000)
    matrix, sheet = map(pd.read_table, inputs.write_experiment(data))
    work = partial(bf.experiment, matrix, sheet, values="log2", **GROUPS)
    yield Row(f"`bf.experiment`, {inputs.shape(data)}", timing.warm(work))


def writing() -> Rows:
    """What is done with a result. The report is made in a new process, so that its imports count."""
    saved, page = inputs.scratch() / "result.nc", inputs.scratch() / "report.html"
    for data in map(inputs.arrays, (3000, 60_000)):
        result, shape = bf.analyze(data), inputs.shape(data)
        yield Row(f"`bf.table`, {shape}", timing.warm(partial(bf.table, result)))
        yield Row(f"`bf.save`, {shape}", timing.warm(partial(bf.save, result, saved)))
        yield Row(f"`bf.load`, {shape}", timing.warm(partial(bf.load, saved)))
        report = partial(processes.call, lambda result=result: bf.report(result, page))
        yield Row(f"`bf.report`, {shape}", timing.median(lambda run=report: run().seconds), limit=3)
