import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesfdr as bf
from bayesfdr.cli import app

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(60, 4)), columns=["a", "b", "c", "=d"])
FRAME["drug"] = RNG.choice(["aspirin", "none"], 60)
FRAME["y"] = 2 * FRAME["b"] - 3 * (FRAME["drug"] == "none") + RNG.normal(size=60)


@pytest.fixture
def select(tmp_path):
    def run(frame, *options, **style):
        frame.to_csv(tmp_path / "in.csv", **style)
        arguments = ["select", f"{tmp_path}/in.csv", "--response", "y", "--out", f"{tmp_path}/out", *options]
        return CliRunner().invoke(app, arguments)

    return run


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ",", "index": False}])
def test_gives_what_the_function_gives(select, tmp_path, style):
    result = select(FRAME, **style)
    assert "2 of 5 predictors" in result.stdout
    table = pd.read_csv(tmp_path / "out/selection.tsv", sep="\t", index_col="predictor")
    assert set(table.index[:2]) == set(table.index[table["selected"]]) == {"b", "drug=none"}
    assert "'=d" in table.index
    assert table.loc["drug=none", "coefficient_low"] < -3 < table.loc["drug=none", "coefficient_high"]
    direct = bf.selection.select(FRAME.iloc[:, :5].assign(drug=FRAME["drug"] == "none"), FRAME["y"])
    saved = bf.load(tmp_path / "out/selection.nc")
    np.testing.assert_allclose(saved["selection"]["prob_included"], direct["selection"]["prob_included"])


def test_the_candidates_can_be_named(select):
    assert "of 2 predictors" in select(FRAME, "--predictor", "a", "--predictor", "b").stdout
    assert "of 4 predictors" in select(FRAME.rename(index="s{}".format), "--exclude", "drug").stdout


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME.drop(columns="y"), [], "no column 'y'"),
        (FRAME.assign(a=FRAME["a"].drop(2)), [], "'a' of observation '3'"),
        (FRAME.assign(drug=FRAME["drug"].drop(2)), [], "'drug=none' of observation '3'"),
        (FRAME.assign(a=["low", *FRAME["a"][1:]]), [], "'low' is not a number"),
        (FRAME.assign(y=FRAME["drug"]), [], "is not a number"),
        (FRAME.assign(site=[f"s{row // 2}" for row in range(60)]), [], "--exclude"),
        (FRAME[["y"]], [], "No predictor"),
        (FRAME[:0], [], "at least 4"),
        (FRAME, ["--predictor", "y"], "both"),
        (FRAME, ["--rule", "bh"], "rule"),
    ],
)
def test_bad_input(select, tmp_path, frame, options, message):
    result = select(frame, *options)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not (tmp_path / "out").exists()
