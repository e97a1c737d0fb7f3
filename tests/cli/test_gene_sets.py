import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesfdr as bf
from bayesfdr.cli import app

RUN = "run matrix.csv --samples sheet.csv --control A --treatment B --values log2 --out out"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, sheet):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(8, 0.3, (200, 6))
    values[:15, 3:] += 2
    pd.DataFrame(values, pd.Index([f"g{i}" for i in range(200)], name="gene"), sheet["sample"]).to_csv(
        "matrix.csv"
    )
    sheet.to_csv("sheet.csv", index=False)


def test_several_files_of_sets_give_one_table_that_the_result_keeps(write):
    write("\t".join(["=up", "na", *(f"g{i}" for i in range(15))]), "first.gmt")
    write("set,gene\n" + "".join(f"still,g{i}\n" for i in range(50, 70)), "second.csv")
    done = CliRunner().invoke(app, f"{RUN} --gene-sets first.gmt --gene-sets second.csv")
    assert done.exit_code == 0, done.output
    assert "1 set moves more than other genes do" in done.output
    written = pd.read_csv("out/gene_sets.tsv", sep="\t")
    assert written[["set", "called"]].to_numpy().tolist() == [["'=up", True], ["still", False]]
    pd.testing.assert_frame_equal(written.iloc[:, 1:], bf.enrichment(bf.load("out")).iloc[:, 1:])


def test_sets_of_other_ids_are_refused_before_the_fit(write, tmp_path):
    write("p53\tna\t7157\t472\t672\t675\t1026", "entrez.gmt")
    done = CliRunner().invoke(app, f"{RUN} --gene-sets entrez.gmt")
    assert done.exit_code != 0
    assert "The sets have Entrez ids" in done.output
    assert "Fitting" not in done.output
    assert not (tmp_path / "out").exists()
