import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesfdr as bf
from bayesfdr.cli import app

GIVEN = "matrix.csv --samples sheet.csv --control A --treatment B --values log2 --out out --resamples 10"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = bf.simulate.arrays(genes=200, changed=0.3)
    data["expression"][0] = 5  # cannot be tested
    data["expression"].to_pandas().to_csv("matrix.csv")
    data["treated"].to_series().map({0: "A", 1: "B"}).rename("condition").to_csv("sheet.csv")


def invoke(command):
    return CliRunner().invoke(app, f"{command} {GIVEN}".split())


def test_compare_writes_every_input_gene_under_every_method(tmp_path):
    result = invoke("compare --method sam --method welch")
    assert result.exit_code == 0, result.output
    table, saved = pd.read_csv("out/comparison.tsv", sep="\t"), bf.load("out/comparison.nc")
    assert len(table) == 200
    assert table["gene"].iloc[-1] == "g0"
    written = table.set_index("gene").loc[saved["gene"].values, "q_value_welch"]
    assert written.to_numpy() == pytest.approx(saved["q_value"].sel(scorer="welch").values, rel=1e-4)
    assert (tmp_path / "out/comparison.png").stat().st_size


def test_calibrate_writes_a_row_for_each_share_rate_and_method(tmp_path):
    result = invoke("calibrate --model sam --repetitions 3 --fdr 0.1 --sizes 3 3")
    assert result.exit_code == 0, result.output
    table = pd.read_csv("out/calibration.tsv", sep="\t")
    assert table[["changed", "scorer"]].to_numpy().tolist() == [
        [0, "sam"],
        [0, "limma"],
        [0.1, "sam"],
        [0.1, "limma"],
    ]
    assert table["power"].isna().tolist() == [True, True, False, False]
    assert (tmp_path / "out/calibration.png").stat().st_size


@pytest.mark.parametrize("command", ["compare --method nothing", "calibrate --model sam --sizes 9 9"])
def test_a_mistake_gives_one_message_and_no_files(tmp_path, command):
    result = invoke(command)
    assert result.exit_code == 1
    assert "Error: " in result.output
    assert not list(tmp_path.glob("out/*"))
