"""Every sensible contrast of the public experiments, beside limma or voom, edgeR and DESeq2.

    BAYESFDR_DATA=... python -m benchmarks.audit FOLDER [--only mammary] [--studies more.toml]

FOLDER keeps the peers' answers and ours, so a rerun resumes; --again repeats our side. It gets audit.tsv, with a row
for each contrast, and for each contrast the genes on which we disagree with every peer, with their raw values.
Where our list is short, "limma alone" is limma's list without the groups that are not compared.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfdr as bf
from benchmarks.audit.study import STUDIES, Study, studies

FDR, SURE, DOUBTED = 0.05, 0.001, 0.25
KEPT, RATIO, MANY = (
    0.98,
    0.9,
    200,
)  # the aims: sure genes that we call, and our calls over limma's if it has many


def compare(ours: pd.DataFrame, peers: pd.DataFrame) -> tuple[dict[str, float], pd.DataFrame]:
    """One contrast's figures, and the genes that are in dispute.

    A gene is *sure* if every peer gives it q < 0.001 and a twofold change the same way. It is *missed* unless we call
    it that way, and *ours alone* if we call it while every peer that tests it has q > 0.25.
    """
    q, change = (peers.pivot(index="gene", columns="peer", values=name) for name in ("q_value", "log2fc"))
    ours = ours.set_index("gene").reindex(q.index.union(ours["gene"]))
    called, tested = ours["called"].eq(True), q.notna().any(axis=1).reindex(ours.index, fill_value=False)
    q, change = q.reindex(ours.index), change.reindex(ours.index)
    sure = (q < SURE).all(axis=1) & ((change >= 1).all(axis=1) | (change <= -1).all(axis=1))
    missed = sure & ~(called & (ours["log2fc"] * change.iloc[:, 0] > 0))
    alone = called & tested & ~(q <= DOUBTED).any(axis=1)
    calls = (q <= FDR).sum().rename({"voom": "limma"})
    figures = {
        "calls": called.sum(),
        **calls,
        "sure": sure.sum(),
        "missed": missed.sum(),
        "ours alone": alone.sum(),
        "untested by them": (called & ~tested).sum(),
        "offset": (ours["log2fc_raw"] - change.median(axis=1)).median().round(2),
    }
    shown = ours[["status", "log2fc", "log2fc_raw", "q_value"]].join(q.add_prefix("q_"))
    return figures, shown.assign(dispute=np.where(missed, "missed", "ours alone"))[missed | alone]


def audit(study: Study, contrast: str, folder: Path, again: bool) -> dict[str, object]:
    name, row = (
        study.name + "-" + re.sub(r"\W+", "-", contrast).strip("-"),
        {"study": study.name, "contrast": contrast},
    )
    peers = study.peers(folder / "peers").query("contrast == @contrast")
    if again or not (folder / "ours" / f"{name}.parquet").exists():
        try:
            study.ours(contrast).to_parquet(folder / "ours" / f"{name}.parquet")
        except bf.InputError as error:
            print(f"{name} is refused: {error}")
            return row | {"short": "refused"}
    figures, disputed = compare(pd.read_parquet(folder / "ours" / f"{name}.parquet"), peers)
    raw = study.matrix.set_axis(study.sheet["condition"], axis=1).sort_index(axis=1, kind="stable")
    disputed.join(raw).to_csv(folder / "disputed" / f"{name}.tsv", sep="\t", float_format="%.4g")
    aims = {
        "sure": figures["missed"] > (1 - KEPT) * figures["sure"],
        "calls": figures["limma"] >= MANY and figures["calls"] < RATIO * figures["limma"],
    }
    if aims["calls"]:  # limma pools all groups' variances, which flatters a noisy one
        alone = study.alone(contrast).peers(folder / "peers").query("peer in ['limma', 'voom']")
        figures["limma alone"] = (alone["q_value"] <= FDR).sum()
    return row | figures | {"short": ", ".join(aim for aim, short in aims.items() if short)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--studies", type=Path, default=STUDIES)
    parser.add_argument("--only", default="", help="a regular expression, sought in 'study contrast'")
    parser.add_argument("--again", action="store_true")
    options = parser.parse_args()
    for part in ("peers", "ours", "disputed"):
        (options.folder / part).mkdir(parents=True, exist_ok=True)
    rows = pd.DataFrame(
        audit(study, contrast, options.folder, options.again)
        for study in studies(options.studies).values()
        for contrast in study.contrasts
        if re.search(options.only, f"{study.name} {contrast}")
    ).convert_dtypes()
    rows.to_csv(options.folder / "audit.tsv", sep="\t", index=False)
    print(rows.to_string(index=False, max_colwidth=36))
    many = rows[rows["limma"] >= MANY]
    print(
        f"\n{len(rows)} contrasts. We call {1 - rows['missed'].sum() / rows['sure'].sum():.2%} of the sure genes."
    )
    print(f"Our calls over limma's, where it has {MANY} or more:")
    print((many["calls"] / many["limma"]).describe().round(2).to_string())


if __name__ == "__main__":
    main()
