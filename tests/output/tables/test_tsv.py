import csv

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from bayesfdr.output.tables.tsv import write_table


def cells(path, delimiter="\t"):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_formulas_become_text_and_ordinary_ids_stay_as_typed(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"]
    ordinary = ["007", "NA", "HLA-A", "-1.5e3", "+", "-", "β", 'a"b', "a\tb", "a\n=b"]
    write_table(pd.DataFrame({"=id": formulas + ordinary, "x": -1.5}), tmp_path / "t.tsv")
    header, *rows = cells(tmp_path / "t.tsv")
    assert header == ["'=id", "x"]
    assert rows == [["'" + text, "-1.5"] for text in formulas] + [[text, "-1.5"] for text in ordinary]


@given(st.lists(st.text("=+-@\t\r\n\",' a", max_size=5), min_size=1, max_size=5))
def test_no_text_breaks_a_row_or_starts_a_formula(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any.tsv"
    write_table(pd.DataFrame({"id": texts, "n": range(len(texts))}), path)
    rows = cells(path)[1:]
    assert [row[1] for row in rows] == [str(n) for n in range(len(texts))]
    assert not any(len(row[0]) > 1 and row[0].lstrip().startswith(tuple("=+-@")) for row in rows)


def test_numbers_are_exact_and_the_name_chooses_the_format(tmp_path):
    frame = pd.DataFrame({"p": [1 / 3, 1e-300, np.nan], "id": ["a", None, "c"]})
    write_table(frame, tmp_path / "t.csv.gz")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv.gz"), frame)
