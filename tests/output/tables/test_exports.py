import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr.cli.answer import files, publish, publish_several
from bayesfdr.output.tables import workbook


def written(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_run_writes_the_normalised_values_and_a_ranking(result, frames, tmp_path):
    publish(result, tmp_path)
    assert written(tmp_path) == set(files())
    as_typed = {"sep": "\t", "keep_default_na": False, "na_values": [""]}
    values = pd.read_csv(tmp_path / "normalized.tsv", index_col="gene", **as_typed)
    expected = frames[0].iloc[:, :8].drop(["g40", "g41", "g42"]).rename({"=1+1": "'=1+1"})
    pd.testing.assert_frame_equal(values, expected, check_names=False, rtol=1e-14)

    ranks = pd.read_csv(tmp_path / "ranking.rnk", header=None, index_col=0, **as_typed)[1]
    table = bf.table(result).dropna(subset="signed_score").drop_duplicates("gene").replace("=1+1", "'=1+1")
    assert ranks.is_monotonic_decreasing
    assert ranks.to_dict() == pytest.approx(dict(zip(table["gene"], table["signed_score"], strict=True)))
    assert len(ranks) == 296


def test_counts_are_written_as_log2_and_an_infinite_score_stays_a_number(result_for):
    counts = pd.DataFrame(
        np.random.default_rng(0).poisson(100, (60, 4)), [f"g{i}" for i in range(59)] + [""], list("abcd")
    )
    sheet = pd.DataFrame({"sample": list("abcd"), "condition": list("AABB"), "size": [0.5, 2, 1, 1]})
    result = result_for(
        bf.experiment(counts, sheet, control="A", treatment="B", values="counts", size_factors="size")
    )
    np.testing.assert_allclose(bf.normalized(result), np.log2((counts + 0.5) / [0.5, 2, 1, 1]))
    result["scores"]["observed"].values[7] = np.inf
    assert np.isfinite(ranks := bf.ranking(result)).all()
    assert ranks.abs().idxmax() == "g7"
    assert sorted(ranks.index) == sorted(counts.index[:-1])  # fgsea refuses an empty id


def test_the_workbook_keeps_text_as_text_and_numbers_as_numbers(study, result_for, tmp_path):
    texts = ["MARCH1", "=1+1", "007", "1E5", "http://a.b", "<r><t>x</t></r>", "{=A1}", "TRUE"]
    matrix = study[0].rename(
        index=dict(zip(study[0].index, texts, strict=False)), columns={"description": "=A1"}
    )
    result = result_for(bf.experiment(matrix, study[1], control="WT", treatment="KO", values="log2"))
    bf.workbook(result, tmp_path / "results.xlsx")
    book, table = openpyxl.load_workbook(tmp_path / "results.xlsx"), bf.table(result)
    assert book.sheetnames == ["Results", "Samples", "About"]
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    columns = {head.value: cells for head, *cells in book["Results"].columns}
    assert list(columns) == list(table)
    assert [(cell.value, cell.number_format) for cell in columns["gene"]] == [
        (gene, "@") for gene in table["gene"]
    ]
    assert [cell.value for cell in columns["q_value"]] == pytest.approx(list(table["q_value"]), rel=1e-15)
    assert [cell.value for cell in columns["called"]] == list(table["called"])
    assert set(table.columns[:-2]) < {row[0].value for row in book["About"]}


def test_a_table_too_long_for_excel_is_refused(result, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 299)
    with pytest.raises(bf.InputError, match="300 rows"):
        bf.workbook(result, tmp_path / "results.xlsx")
    assert written(tmp_path) == set()


def test_several_contrasts_are_written_together_or_not_at_all(paired, joint, result, tmp_path, capsys):
    results = {"KO": paired, "any": joint}
    publish_several(results, tmp_path, excel=True)
    assert written(tmp_path) == set(files(True, list(results)))
    overlap = pd.read_csv(tmp_path / "overlap.tsv", sep="\t", index_col="gene")
    for name, one in results.items():
        table = bf.table(one).set_index("gene")
        np.testing.assert_allclose(overlap[f"q_value[{name}]"][table.index], table["q_value"])
    assert f"KO and any share {(overlap['called_in'] == 2).sum()}." in capsys.readouterr().out

    (tmp_path / "KO/results.tsv").write_text("earlier")
    (tmp_path / "any/ranking.rnk").unlink()
    (tmp_path / "any/ranking.rnk").mkdir()
    with pytest.raises(bf.InputError, match="ranking.rnk"):
        publish_several(results, tmp_path)
    assert (tmp_path / "KO/results.tsv").read_text() == "earlier"
    with pytest.raises(bf.InputError, match="different genes"):
        bf.overlap_report({"a": paired, "b": result}, tmp_path / "other.html")


def test_a_workbook_from_an_earlier_run_is_kept_and_named(paired, tmp_path, capsys):
    (tmp_path / "results.xlsx").write_text("with notes")
    publish(paired, tmp_path)
    assert "from an earlier run: results.xlsx." in capsys.readouterr().err
    assert (tmp_path / "results.xlsx").read_text() == "with notes"


@pytest.mark.parametrize("links", [True, False])
def test_contrasts_share_equal_values_and_each_folder_stands_alone(
    designed, paired, tmp_path, monkeypatch, links
):
    results = {"KO": designed(contrast="KO - WT"), "pairs": paired, "drug": designed(contrast="drug - WT")}
    if not links:
        monkeypatch.setattr(Path, "hardlink_to", Mock(side_effect=PermissionError))
    publish_several(results, tmp_path)
    assert (tmp_path / "drug/normalized.tsv").samefile(tmp_path / "KO/normalized.tsv") == links
    assert 'href="../report.html"' in (tmp_path / "drug/report.html").read_text("utf-8")
    shutil.rmtree(tmp_path / "KO")
    for name in ("pairs", "drug"):
        read = pd.read_csv(tmp_path / name / "normalized.tsv", sep="\t", index_col="gene")
        pd.testing.assert_frame_equal(read, bf.normalized(results[name]))
