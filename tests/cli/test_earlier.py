import numpy as np
import pandas as pd
import pymc as pm
from typer.testing import CliRunner

import bayesfdr as bf
from bayesfdr.cli import app


def borrowing(data):
    with bf.two_condition(data, p_r=lambda model: bf.share_by_earlier(model, 0.2)) as model:
        signal = bf.signal(model, bf.earlier_effect(model, 1.0, 0.25, noise=0.5))
        pm.Normal(
            "y",
            bf.baseline(model, pm.Flat.dist()) + signal,
            0.5,
            observed=model["expression"],
            dims=("gene", "sample"),
        )
    return model


def test_a_pilot_lengthens_the_list_and_the_q_values_alone_are_those_without_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    effect = np.r_[np.tile([1.1, -1.1], 40), np.zeros(320)]
    matrix = pd.DataFrame(
        rng.normal(8, 0.5, (400, 6)) + np.outer(effect, [-0.5] * 3 + [0.5] * 3), columns=list("abcdef")
    )
    matrix.rename("g{}".format).to_csv("matrix.csv")
    pd.DataFrame({"sample": list("abcdef"), "condition": list("AAABBB")}).to_csv("sheet.csv", index=False)
    pd.DataFrame({"t": rng.normal(3 * effect)}).rename("g{}".format).to_csv("pilot.csv")
    options = (
        "matrix.csv --samples sheet.csv --control A --treatment B --values log2 --out out --earlier pilot.csv"
    )
    run = CliRunner().invoke(app, ["run", *options.split(), "--model", f"{__file__}:borrowing"])
    assert run.exit_code == 0, run.output
    table = pd.read_table("out/results.tsv", index_col="gene").loc[[f"g{i}" for i in range(400)]]
    alone = bf.analyze(
        bf.read("matrix.csv", "sheet.csv", control="A", treatment="B", values="log2"), borrowing
    )
    np.testing.assert_allclose(table["q_value_alone"], alone["significance"]["q_value"])
    assert table["called"][:80].sum() > 1.4 * alone["significance"]["called"][:80].sum()
    assert table["called"][80:].sum() < 0.12 * table["called"].sum()

    again = CliRunner().invoke(
        app, ["run", *options.replace("pilot.csv", "out/results.tsv").replace("out out", "out again").split()]
    )
    assert again.exit_code
    assert "same samples" in again.output
