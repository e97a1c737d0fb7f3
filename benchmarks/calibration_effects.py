"""Calls and effects on two real RNA-seq experiments, beside DESeq2's.

    BAYESFDR_DATA=... python benchmarks/calibration_effects.py [MODEL]

Reads ``airway`` and ``pasilla`` (each ``matrix.tsv.gz`` and ``samples.tsv``), and needs R with DESeq2.
"""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfdr as bf

WELL_MEASURED = 100  # mean normalised count
EXPERIMENTS = {"airway": ("dexamethasone", "cell_line"), "pasilla": ("treated", "type")}
DESEQ2 = """
args <- commandArgs(TRUE)
sheet <- read.delim(args[2])
sheet$condition <- relevel(factor(sheet$condition), "untreated")
counts <- as.matrix(read.delim(args[1], row.names = 1, check.names = FALSE))[, sheet$sample]
set <- DESeq2::DESeqDataSetFromMatrix(counts, sheet, as.formula(args[3]))
write.csv(as.data.frame(DESeq2::results(DESeq2::DESeq(set, quiet = TRUE), alpha = 0.05)))
"""

print(
    "| Data | Block | Calls | DESeq2's | Both | Well measured | Correlation | Slope |\n" + "| --- " * 8 + "|"
)
for name, (treatment, column) in EXPERIMENTS.items():
    files = [Path(os.environ["BAYESFDR_DATA"]) / name / file for file in ("matrix.tsv.gz", "samples.tsv")]
    for block in (None, column):
        data = bf.read(*files, control="untreated", treatment=treatment, values="counts", block=block)
        ours = bf.table(bf.analyze(data, *sys.argv[1:2], threads=1)).set_index("gene")
        command = ["Rscript", "-e", DESEQ2.strip().replace("\n", ";"), *files, f"~{block or 1}+condition"]
        answer = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        theirs = pd.read_csv(io.StringIO(answer), index_col=0).loc[ours.index]
        called, by_them = ours["called"].to_numpy(bool), (theirs["padj"] <= 0.05).to_numpy()
        well = called & (theirs["baseMean"] >= WELL_MEASURED).to_numpy()
        effects = theirs["log2FoldChange"][well], ours["log2fc"][well]
        print(
            f"| {name} | {block or 'none'} | {called.sum()} | {by_them.sum()} | {(called & by_them).sum()} "
            f"| {well.sum()} | {np.corrcoef(*effects)[0, 1]:.3f} | {np.polyfit(*effects, 1)[0]:.2f} |"
        )
