#!/bin/sh
# How these files were written, at commit ae6def0. They stand for users' saved results: never write them again.
set -e
here=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
python - <<'END'
import numpy as np
import pandas as pd
from scipy.special import ndtr

rng = np.random.default_rng(0)
effect = np.r_[np.tile([3, -3], 10), np.zeros(100)]
values = (rng.normal(8, 0.5, (120, 9)) + np.outer(effect, np.arange(9) >= 6)).round(2)
genes, names = pd.Index([f"g{i}" for i in range(120)], name="gene"), [f"s{j}" for j in range(9)]
pd.DataFrame(values, genes, names).to_csv("matrix.csv")
pd.DataFrame({"sample": names, "condition": ["WT"] * 6 + ["KO"] * 3}).to_csv("sheet.csv", index=False)
earlier = effect / 2 + rng.normal(0, 0.4, 120)
pd.DataFrame({"logFC": earlier, "P.Value": 2 * ndtr(-abs(earlier) / 0.4)}, genes).to_csv("earlier.csv")
with open("sets.gmt", "w") as file:
    for name, members in {"rising": genes[:24:2], "flat": genes[30:50], "mixed": genes[10:30]}.items():
        print(name, "", *members, sep="\t", file=file)
END
given="matrix.csv --samples sheet.csv --values log2 --resamples 10 --control WT --treatment KO --out ."
bayesfdr run $given --earlier earlier.csv --gene-sets sets.gmt
bayesfdr sensitivity $given --model cao --sweep prior=1,2 --sweep slab_sd=None,10
bayesfdr compare $given --method sam --method welch
bayesfdr calibrate $given --model sam --repetitions 2
cp ./*.nc results.tsv sensitivity.tsv "$here"
