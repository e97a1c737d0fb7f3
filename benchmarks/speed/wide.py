"""Studies that are large in one way: in groups, pairs, contrasts or sites."""

import itertools
import subprocess
from functools import partial

import numpy as np
import pandas as pd

import bayesfdr as bf
from bayesfdr import models
from benchmarks.speed import inputs, peers, processes, sizes, timing
from benchmarks.speed.rows import Row, Rows

_EDGER = """
files <- commandArgs(TRUE); suppressMessages(library(edgeR))
design <- model.matrix(~ 0 + condition, read.delim(files[2]))
y <- calcNormFactors(DGEList(as.matrix(read.delim(files[1], row.names = 1))))
fit <- glmQLFit(estimateDisp(y, design), design)
for (k in 2:ncol(design)) {
  contrast <- (1:ncol(design) == k) - (1:ncol(design) == 1)
  write.table(topTags(glmQLFTest(fit, contrast = contrast), Inf), file.path(files[3], k), sep = "\t")
}
"""


def _groups(genes: int, groups: int, size: int = 3) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Log2 values, of which a tenth change in each group, and their sheet."""
    rng, group, genes = np.random.default_rng(inputs.SEED), np.repeat(range(groups), size), sizes.genes(genes)
    effects = rng.normal(size=(genes, groups)) * (rng.random((genes, 1)) < 0.1)
    noise = 0.3 * rng.lognormal(0, 0.3, (genes, 1)) * rng.normal(size=(genes, len(group)))
    matrix = pd.DataFrame(rng.normal(8, 2, (genes, 1)) + effects[:, group] + noise)
    matrix = matrix.add_prefix("s").rename("g{}".format).rename_axis("gene")
    return matrix, pd.DataFrame({"sample": matrix.columns, "condition": [f"c{k:02}" for k in group]})


def joint() -> Rows:
    """A joint test of all groups, beside one half of the same samples against the other."""
    for groups, missing in ((sizes.sized(30, 4), False), (6, False), (6, True)):
        matrix, sheet = _groups(2000, groups)
        if missing:
            matrix = matrix.mask(matrix + np.random.default_rng(0).logistic(0, 0.5, matrix.shape) < 6.2)
        data = bf.experiment(matrix, sheet, values="log2", design="~ condition")
        halves = sheet.assign(condition=np.repeat(["a", "b"], len(sheet) // 2))
        two = bf.experiment(matrix, halves, values="log2", control="a", treatment="b", independent=True)
        what = f"{groups} groups of 3" + ", a fifth missing" * missing
        yield Row(what, timing.analysis(data), "Two groups", timing.analysis(two), most=5)
        yield Row("Its first run", processes.call(partial(bf.analyze, data), inputs.scratch()).seconds)


def pairs() -> Rows:
    """`negative_binomial` on simulated pairs."""
    for count in (20, sizes.sized(100, 5)):
        data = bf.simulate.counts(inputs.SEED, genes=sizes.genes(1500), sizes=(count, count), design="pairs")
        ours = timing.analysis(data, models.negative_binomial)
        yield Row(inputs.shape(data), ours, "DESeq2", peers.method("deseq2", data), most=0.5)


def contrasts() -> Rows:
    """Twenty contrasts of counts in one command, beside an edgeR script that fits once and writes twenty tables."""
    logs, sheet = _groups(20_000, sizes.sized(21, 3))
    counts = (0 * logs + np.random.default_rng(0).poisson(2**logs)).astype(int)
    files, out = [inputs.write_table(counts.reset_index()), inputs.write_table(sheet)], inputs.scratch()
    first, *others = sheet["condition"].unique()
    asked = itertools.chain(*(["--contrast", f"{other} - {first}"] for other in others))
    run = partial(
        processes.command, "run", files[0], "--samples", files[1], "--values", "counts", "--out", out
    )
    run("--contrast", f"{others[0]} - {first}", "--resamples", 1)
    for path in list(out.glob("[!.]*")):
        path.unlink()
    ours = run(*asked).seconds
    (source := inputs.scratch() / "contrasts.R").write_text(_EDGER)
    script = ["Rscript", source, *files, inputs.scratch()]
    theirs = timing.once(partial(subprocess.run, script, check=True))
    yield Row("{:,} × {}".format(*counts.shape), ours, "edgeR", theirs, most=1)
    written = {path.stat().st_ino: path.stat().st_size for path in out.rglob("*") if path.is_file()}
    yield Row("Written", sum(written.values()) / 1e6, unit="MB", limit=300)


def _analyze(matrix: pd.DataFrame, sheet: pd.DataFrame) -> None:
    bf.analyze(bf.experiment(matrix, sheet, values="log2", control="c00", treatment="c01"))


def sites() -> Rows:
    """As many rows as a methylation array has, all with one sd, in a new process that also holds the input."""
    matrix, sheet = _groups(450_000, 2, 10)
    matrix[:] = np.random.default_rng(0).normal(matrix.mean(axis=1).to_frame(), 0.3, matrix.shape)
    matrix.iloc[::20, 10:] += 0.5
    _analyze(matrix[:2000], sheet)
    cost = processes.call(partial(_analyze, matrix, sheet))
    yield Row("{:,} × {}".format(*matrix.shape), cost.seconds, limit=30)
    yield Row("Its memory", cost.gigabytes, unit="GB", limit=2.5)
