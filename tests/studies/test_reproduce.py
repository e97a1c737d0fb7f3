import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from bayesfdr.cli import app
from bayesfdr.cli.reproduce import FIGURES, RESULT, TABLES
from bayesfdr.studies import reproduce


@pytest.mark.slow
def test_the_command_bears_out_the_paper(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(reproduce, "EXAMPLE_RESAMPLES", 20)
    CliRunner().invoke(
        app, ["reproduce", "--repetitions", "2", "--out", str(tmp_path)], catch_exceptions=False
    )
    assert {file.name for file in tmp_path.glob("[!.]*")} == {RESULT, *TABLES, *FIGURES}
    assert len(FIGURES) == 8

    def read(name):
        return pd.read_csv(tmp_path / f"{name}.tsv", sep="\t")

    overlap = read("sam_overlap")
    np.testing.assert_allclose(overlap["slab_sd=learned"], overlap["paper"], rtol=0.06)
    assert (read("table1").set_index("p_r").loc[:, "score=-3":"score=3"].diff().dropna() < 0).all(axis=None)
    fixed = read("simulation1").query("slab_sd == '10'")
    assert (fixed["pbfdr"] - fixed["true_fdr"]).abs().mean() < (
        fixed["bfdr"] - fixed["true_fdr"]
    ).abs().mean()
