import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayesfdr as bf
from bayesfdr.output.findings import Findings
from bayesfdr.output.text import methods, summary
from tests.output.page.test_report import walk


@pytest.fixture(scope="module")
def pilot(paired):
    """A noisy copy of the first 150 genes' effects, named by ids without their versions."""
    own = bf.table(paired).set_index("gene")["log2fc_raw"].sort_index()[:150]
    log2fc = own.rename(lambda gene: gene.partition(".")[0]) + np.random.default_rng(0).normal(0, 0.5, 150)
    return pd.DataFrame({"log2FoldChange": log2fc, "stat": 2 * log2fc})


def with_alone(result):
    """As if only the ten best genes were called without the earlier study."""
    q = np.where(stats.rankdata(-result["scores"]["observed"], "ordinal") <= 10, 0.01, 0.5)
    alone = xr.Dataset({"q_value": ("gene", q), "p_value": result["significance"]["p_value"].variable})
    return result.assign(alone=xr.DataTree(alone.assign_attrs(model="known")))


@pytest.fixture(scope="module")
def after(designed, pilot):
    return with_alone(designed(control="WT", treatment="KO", block="patient", earlier=pilot))


def said(result):
    return " ".join(summary.text(result).split())


def test_the_table_has_the_earlier_estimate_and_the_q_value_alone_and_keeps_its_own(after, paired, pilot):
    table = bf.table(after).set_index("gene").sort_index()
    np.testing.assert_array_equal(table["earlier_log2fc"], [*pilot["log2FoldChange"], *[np.nan] * 50])
    assert (table["q_value_alone"] <= 0.05).sum() == 10
    np.testing.assert_array_equal(table["log2fc_raw"], bf.table(paired).sort_values("gene")["log2fc_raw"])


def test_the_words_say_what_was_matched_how_it_agrees_and_what_is_called_without_it(after):
    table = bf.table(after).dropna(subset="earlier_log2fc")
    agreement = stats.spearmanr(table["earlier_log2fc"], table["log2fc_raw"] / table["log2fc_raw_se"])[0]
    assert "150 of the 200 genes tested were matched" in said(after)
    assert f"rank correlation of {agreement:.2f}. Of its 20 strongest genes, 100% move the same" in said(
        after
    )
    assert "Without the earlier study, 10 genes would be called, 10 of them on this list." in said(after)
    assert "earlier, independent study (table 1, with 150 genes matched)" in methods.methods(Findings(after))


def test_a_reversed_study_a_joint_test_and_a_model_that_borrows_nothing_are_told(designed, pilot):
    ignored = designed(control="WT", treatment="KO", block="patient", earlier=-pilot)
    assert "other way round" in said(ignored)
    assert "nothing was borrowed" in said(ignored)
    assert "earlier" not in methods.methods(Findings(ignored))
    joint = with_alone(
        designed(design="~ patient + condition", test="condition", earlier=[pilot, pilot[:30]])
    )
    assert "only their sizes count" in said(joint)
    assert "That is few" in said(joint)
    assert {"earlier_log2fc[table 1]", "earlier_log2fc[table 2]"} < set(bf.table(joint))


def test_the_plot_shows_each_matched_gene_once_and_a_saved_result_keeps_all(after, paired, tmp_path):
    bf.save(after, tmp_path / "result.nc")
    pd.testing.assert_frame_equal(
        table := bf.table(loaded := bf.load(tmp_path / "result.nc")), bf.table(after)
    )
    points = np.vstack(
        [line.get_xydata() for line in bf.plots.earlier(loaded).axes[0].lines if "(" in line.get_label()]
    )
    expected = table[["earlier_log2fc", "log2fc_raw"]].dropna().sort_values("earlier_log2fc")
    np.testing.assert_allclose(points[points[:, 0].argsort()], expected)
    with pytest.raises(bf.InputError, match="0 earlier studies"):
        bf.plots.earlier(paired)


def test_the_page_plots_one_study_against_the_other(after, browse):
    page = browse(after)
    walk(page)
    assert "Called either way (10)" in page.inner_text("#earlier-0 .legend")
    assert {"q-value alone", "Earlier log₂ FC"} < set(
        map(str.strip, page.locator("#table th").all_text_contents())
    )
