import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import bayesfdr as bf
from bayesfdr.output.tables.gene_sets import with_sets

TWO = {"control": "WT", "treatment": "KO", "values": "log2", "normalize": "none"}


def symbols(*bounds):
    return [f"Sym{i}" for i in range(*bounds)]


SETS = {
    "falls": symbols(5, 11),
    "=rises": symbols(20, 30),
    "still": symbols(100, 140),
    "few": ["Sym9", "other"],
}


@pytest.fixture(scope="module")
def table(paired):
    return bf.enrichment(paired, SETS)


def test_the_table_has_each_usable_set_with_its_members_mean_change(paired, table):
    assert list(table) == ["set", "size", "direction", "log2fc", "p_value", "q_value", "called", "genes"]
    assert table["p_value"].is_monotonic_increasing
    assert table.attrs["notes"][0].startswith("3 of 4 sets had the 5 members that a test needs; 56 of all 57")
    raw, rows = bf.table(paired).set_index("gene_name")["log2fc_raw"], table.set_index("set")
    assert rows["called"].to_dict() == {"falls": True, "=rises": True, "still": False}
    assert list(rows["direction"][["falls", "=rises"]]) == ["down", "up"]
    for name, row in rows.iterrows():
        assert sorted(row["genes"].split(",")) == sorted(SETS[name])
        assert row["log2fc"] == pytest.approx(raw[SETS[name]].mean() - raw.drop(SETS[name]).mean(), abs=0.01)
    assert not bf.enrichment(paired, SETS, fdr=1e-12)["called"].any()


def test_a_saved_result_gives_the_same_table_and_keeps_its_sets(paired, table, tmp_path):
    bf.save(with_sets(paired, SETS).result, tmp_path / "result.nc")
    loaded = bf.load(tmp_path)
    for again in (bf.enrichment(loaded), bf.enrichment(loaded, SETS)):
        pd.testing.assert_frame_equal(again, table)
    with pytest.raises(bf.InputError, match="holds no gene sets"):
        bf.enrichment(paired)


def test_ids_versions_case_and_order_change_nothing(study, table):
    matrix, sheet = study
    data = bf.experiment(matrix[::-1], sheet[::-1], block="patient", **TWO)
    for spelt in (str.upper, lambda name: f"ENSG{int(name[3:]):011}"):
        sets = {name: list(map(spelt, SETS[name])) for name in ("still", "=rises", "falls")}
        pd.testing.assert_frame_equal(bf.enrichment(data, sets).iloc[:, :-1], table.iloc[:, :-1], rtol=1e-4)


def test_a_gene_with_several_rows_counts_once_by_its_highest(study, table):
    matrix, sheet = study
    weaker = matrix[15:120].rename(index="probe {}".format)
    weaker[sheet["sample"]] = np.random.default_rng(0).normal(size=(len(weaker), 12))
    data = bf.experiment(pd.concat([weaker, matrix]), sheet, block="patient", **TWO)
    found = bf.enrichment(data, SETS)
    pd.testing.assert_frame_equal(found.iloc[:, :4], table.iloc[:, :4])


def test_sets_that_cannot_be_used_are_explained(paired):
    with pytest.raises(
        bf.InputError, match=r"sets have Entrez ids .*'7157'.* Ensembl ids .* symbols .*'gene_name'"
    ):
        bf.enrichment(paired, {"p53": range(7157, 7170)})
    with pytest.raises(bf.InputError, match="each needs 5 of the 200 tested genes"):
        bf.enrichment(paired, {"few": symbols(5, 8)})


def test_a_joint_test_has_no_direction(joint):
    rows = bf.enrichment(joint, SETS).set_index("set")
    assert set(rows["direction"]) == {""}
    assert rows["called"].to_dict() == {"falls": True, "=rises": True, "still": False}
    assert rows["log2fc"]["falls"] == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize("values", ["counts", "log2"])
def test_counts_and_values_that_go_missing_when_low(values):
    rng = np.random.default_rng(0)
    logs = rng.normal(rng.uniform(5, 10, (400, 1)), 0.4, (400, 8))
    logs[:20, 4:] -= 1
    cells = (
        rng.poisson(2**logs)
        if values == "counts"
        else np.where(logs < rng.normal(5.5, 0.5, logs.shape), np.nan, logs)
    )
    sheet = pd.DataFrame({"sample": list("abcdefgh"), "condition": ["WT"] * 4 + ["KO"] * 4})
    data = bf.experiment(
        pd.DataFrame(cells, symbols(400), list("abcdefgh")), sheet, **TWO | {"values": values}
    )
    found = bf.enrichment(data, {k: symbols(k, k + 20) for k in range(0, 200, 20)})
    assert list(found.loc[0, ["set", "direction", "called"]]) == ["0", "down", True]
    assert found["log2fc"][0] == pytest.approx(-1, abs=0.3)


def test_the_workbook_and_the_plot_show_the_table(paired, table, tmp_path):
    bf.workbook(paired, tmp_path / "results.xlsx", gene_sets=SETS)
    book = pd.read_excel(tmp_path / "results.xlsx", None, engine="openpyxl")
    pd.testing.assert_frame_equal(book["Gene sets"], table)
    about = book["About"].set_index("Item")["Meaning"]
    assert about["Gene sets"].startswith("2 sets move more than other genes do")
    assert "Gene sets with at least 5 tested members (3 of 4) were compared" in about["Methods"]
    for figure in (bf.plots.enrichment(table), bf.plots.enrichment(paired, SETS)):
        assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == list(table["set"])
        points = {line.get_label(): line.get_xdata()[0] for line in figure.axes[0].lines}
        assert points["Down"] == table.set_index("set")["log2fc"]["falls"]
        pyplot.close(figure)


@pytest.mark.filterwarnings("ignore:The sample .* as noisy")
def test_interferon_leads_in_people_with_symptoms_of_flu(real_data):
    sheet = pd.read_csv(real_data / "flu/samples.tsv", sep="\t").query(
        "condition == 'sx' and hours in (0, 60)"
    )
    matrix = pd.read_csv(real_data / "flu/matrix.tsv.gz", sep="\t", index_col=0)[sheet["sample"]]
    data = bf.experiment(matrix, sheet, values="log2", design="~ factor(hours)", subject="subject")
    best = bf.enrichment(data, real_data / "gene_sets/hallmark.gmt").head(2)
    assert set(best["set"]) == {f"HALLMARK_INTERFERON_{kind}_RESPONSE" for kind in ("ALPHA", "GAMMA")}
    assert best["called"].all()
    assert set(best["direction"]) == {"up"}
