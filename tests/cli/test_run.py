import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
from bayesfdr.models import cao
from typer.testing import CliRunner

import bayesfdr as bf
from bayesfdr.cli import app
from bayesfdr.cli.parts import folder_names

OWN_MODEL = """
import pymc as pm
import bayesfdr as bf

def known_noise(data, *, slab=1.0):
    with bf.two_condition(data) as model:
        shift = pm.Normal("shift", 0, slab, dims="gene")
        level = (model["r"] * shift)[:, None] * model["treated"]
        pm.Normal("y", level, 0.6, observed=model["expression"], dims=("gene", "sample"))
    return model
"""


@pytest.fixture
def given(tmp_path, monkeypatch):
    """The data options for files in the current folder, which also holds a user's model."""
    monkeypatch.chdir(tmp_path)
    data = bf.simulate.paper(genes=200, changed=0.3)
    data["expression"].to_pandas().to_csv("matrix.csv")
    data["treated"].to_series().map({0: "A", 1: "B"}).rename("condition").to_csv("sheet.csv")
    (tmp_path / "own.py").write_text(OWN_MODEL)
    return ["matrix.csv", "--samples", "sheet.csv", "--control", "A", "--treatment", "B", "--values", "log2"]


@pytest.fixture
def earlier(tmp_path):
    """A folder of earlier results, which must be untouched when the test ends."""
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "results.tsv").write_text("earlier")
    yield ["--out", "out"]
    assert {file.name: file.read_text() for file in (tmp_path / "out").glob("[!.]*")} == {
        "results.tsv": "earlier"
    }


def invoke(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_run_writes_what_python_gives(given, tmp_path):
    options = (
        "--model cao --set prior=2 --null permutation --resamples 30 --fdr 0.2 --pi0 0.9 --seed 3 --out a/b"
    )
    done = invoke("run", *given, *options.split())
    data = bf.read("matrix.csv", "sheet.csv", control="A", treatment="B", values="log2")
    same = {"null": "permutation", "resamples": 30, "fdr": 0.2, "pi0": 0.9, "seed": 3}
    expected = bf.table(bf.analyze(data, cao, settings={"prior": 2}, **same))
    pd.testing.assert_frame_equal(pd.read_csv("a/b/results.tsv", sep="\t"), expected, check_dtype=False)
    pd.testing.assert_frame_equal(bf.table(bf.load("a/b")), expected)
    answer = f"{expected['called'].sum()} genes differ between B and A at a false discovery rate of 20%"
    assert answer in done.stdout
    assert answer in (tmp_path / "a/b/report.html").read_text("utf-8")


def test_a_users_model_is_checked_run_and_swept(given):
    given += ["--model", "own.py:known_noise"]
    assert "shift" in invoke("check", *given).stdout
    assert invoke("run", *given, "--set", "slab=2", "--out", "out").exit_code == 0
    assert (
        invoke(
            "sensitivity", *given, "--sweep", "slab=0.5, 2", "--workers", "2", "--out", "out"
        ).stderr.count("Warning")
        == 0
    )
    run, swept = (
        pd.read_csv(f"out/{name}.tsv", sep="\t", index_col="gene") for name in ("results", "sensitivity")
    )
    assert "log2fc" not in run
    assert swept["q_value[slab=2.0]"].to_dict() == run["q_value"].to_dict()


def test_demo_and_models(tmp_path):
    done = invoke("demo", "--out", str(tmp_path))
    assert f"Of the {bf.table(bf.load(tmp_path))['called'].sum()} called" in done.stdout
    assert "slab_sd=None" in invoke("models").stdout


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--treatment", "C"], "'C'"),
        (["--treatment", "B"], "'B' twice"),
        (["--resamples", "1000000000"], "limit"),
        (["--reference", "WT"], "genotype=WT"),
        (["--model", "nobody"], "nobody"),
        (["--model", "cao", "--set", "colour=1"], "colour"),
        (["--null", "nothing"], "permutation"),
        (["--fdr", "5"], "give 0.05"),
        (["--pi0", "2"], "pi0"),
        (["--pi0", "0,9"], "'0,9'"),
    ],
)
def test_bad_input_gets_a_message(given, earlier, extra, message):
    done = invoke("run", *given, *earlier, *extra)
    assert done.exit_code in (1, 2)
    assert message in done.stderr


@pytest.fixture
def factorial(given):
    """The same matrix as four conditions. Only B differs from the others."""
    sheet = pd.read_csv("sheet.csv")
    sheet["drug"] = (["none", "dex"] * len(sheet))[: len(sheet)]
    sheet["cell"] = sheet["condition"] + "_" + sheet["drug"]
    sheet.to_csv("sheet.csv", index=False)
    return ["matrix.csv", "--samples", "sheet.csv", "--values", "log2"]


def test_each_contrast_is_analysed_as_if_alone(factorial, tmp_path):
    contrasts = ["--contrast", "B_dex - A_dex", "--contrast", "A_dex - A_none"]
    done = invoke("run", *factorial, "--condition-column", "cell", *contrasts, "--excel", "--out", "out")
    assert done.exit_code == 0
    for text, folder in (("B_dex - A_dex", "B_dex_vs_A_dex"), ("A_dex - A_none", "A_dex_vs_A_none")):
        alone = bf.analyze(
            bf.read("matrix.csv", "sheet.csv", values="log2", contrast=text, condition_column="cell")
        )
        pd.testing.assert_frame_equal(bf.table(bf.load(f"out/{folder}")), bf.table(alone))
        assert (tmp_path / "out" / folder / "results.xlsx").exists()
        assert folder in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_formula_and_a_threshold_reach_the_analysis(factorial):
    formula = ["--design", "~ drug + condition", "--test", "condition", "--reference", "condition=B"]
    done = invoke("run", *factorial, *formula, "--min-lfc", "0.5", "--out", "out")
    assert "between condition A and condition B" in " ".join(done.stdout.split())
    assert bf.load("out")["scores"].attrs["min_lfc"] == 0.5


def test_a_file_is_no_folder_for_results(given):
    assert "Cannot write" in invoke("run", *given, "--out", "matrix.csv").stderr


def test_only_run_takes_several_treatments(given, earlier):
    assert "Only 'bayesfdr run'" in invoke("compare", *given, *earlier, "--treatment", "C").stderr


def test_every_contrast_gets_a_safe_folder_of_its_own():
    texts = ["KO - WT", "ko - wt", "CD4+", "CD4-", "../..", "a:b", "nul", "report.html"]
    wanted = ["KO_vs_WT", "ko_vs_wt_2", "CD4_plus", "CD4", "contrast", "a_x_b", "nul_2", "report_html"]
    assert folder_names(texts) == wanted


def test_the_backend_of_a_calling_notebook_does_not_matter(given):
    command = [sys.executable, "-m", "bayesfdr", "compare", *given, "--method", "sam", "--out", "out"]
    subprocess.run(command, env=os.environ | {"MPLBACKEND": "module://not_installed"}, check=True)
    assert os.path.getsize("out/comparison.png")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_changes_nothing(given, earlier):
    with subprocess.Popen(
        [sys.executable, "-m", "bayesfdr", "run", *given, *earlier],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 130
    assert said.endswith("Interrupted.\n")
    assert "Traceback" not in said
