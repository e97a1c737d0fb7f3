#!/bin/sh
# How these files were written, at commit cc6397d. They stand for users' saved results: never write them again.
set -e
here=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
python - <<'END'
import numpy as np
import pandas as pd

values = np.random.default_rng(0).normal(8, 0.5, (48, 8)).round(2)
values[:12, 4:] += np.tile([3, -3], 6)[:, None]
values[20], values[21, :4], values[22, 0] = 8, np.nan, np.nan
names = [f"s{j}" for j in range(8)]
matrix = pd.DataFrame(values, pd.Index([f"g{i}" for i in range(48)], name="gene"), names)
matrix.assign(**{"gene symbol": [f"β{i}" for i in range(48)]}).to_csv("matrix.csv")
sheet = {"sample": names, "condition": ["WT"] * 4 + ["KO"] * 4, "time": list("aabbccdd")}
pd.DataFrame(sheet).to_csv("sheet.csv", index=False)
END
given="matrix.csv --samples sheet.csv --values log2 --resamples 20"
bayesfdr run $given --design "~ time" --test time --model normal --out joint
given="$given --control WT --treatment KO --out ."
bayesfdr run $given --model cao
bayesfdr sensitivity $given --model cao --sweep prior=1,2 --sweep slab_sd=None,10
bayesfdr compare $given --method sam --method welch
bayesfdr calibrate $given --model sam --repetitions 2
cp ./*.nc results.tsv sensitivity.tsv "$here"
cp joint/result.nc "$here/joint.nc"
cp joint/results.tsv "$here/joint.tsv"
