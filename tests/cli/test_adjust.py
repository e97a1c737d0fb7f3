import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, norm
from typer.testing import CliRunner

from bayesfdr import estimators, shrinkage
from bayesfdr.cli import app

Z = np.random.default_rng(0).normal(3.0 * (np.arange(400) < 80))
TESTS = pd.DataFrame({"gene": ["007", "NA", "=1+1", *range(397)], "z": Z, "P.Value": 2 * norm.sf(abs(Z))})


@pytest.fixture
def adjust(tmp_path):
    def run(text, *options, out="out.tsv"):
        (tmp_path / "in.txt").write_text(text)
        result = CliRunner().invoke(
            app, ["adjust", f"{tmp_path}/in.txt", "--out", f"{tmp_path}/{out}", *options]
        )
        if result.exit_code:
            assert not (tmp_path / "out.tsv").exists()
            return result, None
        return result, pd.read_csv(
            tmp_path / "out.tsv", sep="\t", dtype={"gene": str}, keep_default_na=False, na_values=[""]
        )

    return run


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "lineterminator": "\r\n"}])
def test_adds_its_columns(adjust, style):
    result, table = adjust(TESTS.to_csv(index=False, **style), "--statistic-column", "z", "--spade", "3")
    p = TESTS["P.Value"]
    assert table["gene"][:3].tolist() == ["007", "NA", "'=1+1"]
    np.testing.assert_allclose(table["q_value"], estimators.q_values(p))
    np.testing.assert_allclose(table["local_fdr"], estimators.local_fdr(p))
    np.testing.assert_allclose(table["spade"], shrinkage.spade(p, 3))
    np.testing.assert_allclose(table["shrunken"], shrinkage.double_shrink(Z))
    assert table["called"].equals(table["q_value"] <= 0.05)
    assert f"{table['called'].sum()} of 400" in result.stdout


def test_a_short_list_with_a_gap_gets_bh_and_keeps_its_own_columns(adjust):
    result, table = adjust("gene,pvalue,q_value\na,0.01,7\nb,NA,8\nc,0.04,9\n")
    assert result.stderr.count("pi0 was set to 1") == 1
    assert table["q_value"].tolist() == [7, 8, 9]
    np.testing.assert_allclose(
        table["new_q_value"], np.insert(false_discovery_control([0.01, 0.04]), 1, np.nan)
    )


def test_statistics_alone_and_a_given_pi0(adjust):
    _, table = adjust(TESTS[["z"]].to_csv(index=False), "--statistic-column", "z", "--pi0", "0.8")
    assert list(table) == ["z", "shrunken"]
    np.testing.assert_allclose(table["shrunken"], shrinkage.double_shrink(Z, pi0=0.8))


def test_a_pi0_typed_as_a_whole_number_also_binds_spade(adjust):
    _, table = adjust(TESTS.to_csv(index=False), "--pi0", "1")
    np.testing.assert_allclose(table["spade"], shrinkage.spade(TESTS["P.Value"], pi0=1.0))


def test_text_is_not_written_under_a_workbooks_name(adjust, tmp_path):
    assert ".tsv or .csv" in adjust("p\n0.1\n", out="out.xlsx")[0].stderr


def test_adjusted_p_values_are_pointed_out(adjust):
    assert "already adjusted" in adjust("padj\n0.1\n0.2\n0.3\n", "--p-column", "padj")[0].stderr


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0.01\n0.2\n0.5\n", [], "no header"),
        ("gene,score\na,0.1\n", [], "--p-column"),
        ("p,pvalue\n0.1,0.2\n", [], "--p-column"),
        ("gene,p\na,0.1\nb,<0.001\n", [], "row 2"),
        ("gene,p\na,0.1\nb,3.2\n", [], "3.2"),
        ("gene,p\n", [], "no p-values"),
        ("gene,p\na,0.1\n", ["--p-column", "q"], "no column 'q'"),
        ("gene,p\na,0.1\n", ["--form", "literal"], "--form"),
        ("z\n1\n2\nInf\n", ["--statistic-column", "z"], "inf"),
    ],
)
def test_bad_input(adjust, text, options, message):
    result, _ = adjust(text, *options)
    assert result.exit_code == 1
    assert message in result.stderr


def test_the_input_is_never_replaced(adjust, tmp_path):
    result, _ = adjust("p\n0.1\n", out="in.txt")
    assert "replace an input" in result.stderr
    assert (tmp_path / "in.txt").read_text() == "p\n0.1\n"
