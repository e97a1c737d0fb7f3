import csv
import datetime
import gzip
import io
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bayesfdr as bf
from bayesfdr.files.readers.table import read_table

SAVED = {
    "tabs": lambda m: m.to_csv(sep="\t"),
    "gzip": lambda m: gzip.compress(m.to_csv().encode()),
    "write.table": lambda m: m.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "write.table with tabs": lambda m: m.to_csv(sep="\t", index_label=False),
    "write.table, saved again by Excel": lambda m: m.to_csv(index_label=False).replace("\n", ",\n", 1),
    "conditions as numbers below the header": lambda m: m.to_csv().replace("\n", "\nGroup,0,0,0,1,1,1\n", 1),
    "totals first": lambda m: m.to_csv().replace("\n", "\nTotal,9,9,9,9,9,9\n", 1),
    "transposed, with conditions as numbers": lambda m: m.T.assign(condition=[0, 0, 0, 1, 1, 1]).to_csv(),
    "write.csv2": lambda m: m.to_csv(sep=";", decimal=",", index_label=""),
    "write.csv with row numbers": lambda m: m.reset_index().to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "aligned": lambda m: m.reset_index().to_string(index=False),
    "BOM": lambda m: m.to_csv(lineterminator="\r\n").encode("utf-8-sig"),
    "UTF-16": lambda m: m.to_csv(sep="\t").encode("utf-16"),
    "old Mac": lambda m: "Title\r\r" + m.to_csv(lineterminator="\r"),
    "titles": lambda m: "Study 4,,,,,,\n,,,,,,\n,Control,,,Treated,,\n" + m.to_csv(),
    "full row of groups": lambda m: "group,A,A,A,B,B,B\n" + m.to_csv(),
    "comments": lambda m: "# made by x, y; z\n#" + m.to_csv(sep="\t") + "# end\n",
    "sep line": lambda m: "sep=;\n" + m.to_csv(sep=";"),
    "empty rows and columns": lambda m: m.to_csv(lineterminator=",,\n") + ",,,,,,,,\n\n  \n",
    "separator after data only": lambda m: m.to_csv(lineterminator=",\n").replace(",\n", "\n", 1),
    "spaces": lambda m: m.to_csv(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "footnote": lambda m: m.to_csv() + "\nValues are log2.\n",
    "transposed": lambda m: m.T.to_csv(),
    "transposed, with decimal commas": lambda m: m.T.to_csv(sep=";", decimal=","),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_matrix_reads_the_same_however_it_is_saved(read, write, build, matrix, way):
    matrix.iloc[3, 5] = matrix.iloc[0, 0] = float("nan")
    cells = matrix.astype(object).fillna("NA") if "write.table" in way else matrix
    assert read(write(SAVED[way](cells)), values="log2").equals(build(matrix))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, "utf-8") for text in ("Müller", "−1", "Село", "基因", "✅ 37°C")]
    + [("5 µM ± é", "cp1252"), ("TNF-α", "utf-16")],
)
def test_encodings(write, text, encoding):
    assert read_table(write(f'"id",name\n1,{text}\n'.encode(encoding))).iat[0, 1] == text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('ab1 ,;\t"é', max_size=6).map(str.strip), min_size=1, max_size=9),
    st.sampled_from(",;\t"),
)
def test_cells_come_back_as_typed(write, cells, separator):
    frame = pd.DataFrame({"id": "007", "text": cells, "value": "1.50"})
    pd.testing.assert_frame_equal(read_table(write(frame.to_csv(sep=separator, index=False))), frame)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.lists(st.sampled_from(["a1", "b1", "1", "2,5", ",", "\t", " ", "\n", "\r", '"', "#", "\0", "é"])))
def test_any_text_gives_a_table_or_a_message(write, pieces):
    try:
        table = read_table(write("".join(pieces)))
    except bf.InputError:
        return
    assert all(isinstance(cell, str) for cell in table.to_numpy().ravel())


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("p value\n0.1\n0.2\n", [["0.1"], ["0.2"]]),
        ("p\n0,1\n1,5e-3\n", [["0,1"], ["1,5e-3"]]),
        ("id,p\nP1;P2,0.1\nP3;P4,0.2\n", [["P1;P2", "0.1"], ["P3;P4", "0.2"]]),
        ("id,p\nP\t1,0.1\nP\t2,0.2\n", [["P\t1", "0.1"], ["P\t2", "0.2"]]),
        ("My results\n\nid,p\ng1,0.1\n", [["g1", "0.1"]]),
        (
            "id,p,note\ng1,0.1,odd\ng2,0.2\ng3,0.3\n",
            [["g1", "0.1", "odd"], ["g2", "0.2", ""], ["g3", "0.3", ""]],
        ),
        ("id\tname\ng1\t5' end, 3\" long\n", [["g1", "5' end, 3\" long"]]),
    ],
)
def test_narrow_tables(write, text, rows):
    assert read_table(write(text)).to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("name," * 99 + "\n" + "g,1\n" * 9, "most rows have 2"),
        ("gene,a,b\ng1,1,2,3\ng2,1,2,3\n", "Give every column a header"),
        ("# only a comment\n", "holds no table"),
        ("id,a,b\ng1,1,2\ng2,1,2\ng3,1", "Line 4 .*'g3', has 2 cell"),
        ("id,a,b\ng1,1,2\ng2,1,2\nENSG0", "Line 4 .*cut short"),
        ("id,a,b\ng1,1,2\ng2,1,5,2\ng3,1,2\n", "Line 3 .*has 4 cell"),
        ('id,a,b\ng0,1,2\n"g1,1,2\ng2,1,2\n"g3,1,2\ng4,1,2\n', "quotation mark"),
        ('id,a,b\ng0,1,x\ng1,1,"x\ng2,1,x\ng3,1,x\n', "quotation mark"),
        (gzip.compress(b"id,a\n" * 500, mtime=0)[:-12], "cut short"),
        (b"PK\x03\x04 broken", "as a workbook"),
        (gzip.compress(b"X\n\0\0\0\3", mtime=0), "R data file"),
        (bytes(range(256)) * 3, "not text"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(write, content, message):
    with pytest.raises(bf.InputError, match=message):
        read_table(write(content))


def test_a_file_that_is_not_there(tmp_path):
    with pytest.raises(bf.InputError, match="nope.csv: No such file"):
        read_table(tmp_path / "nope.csv")


def workbook(merged=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(content := io.BytesIO())
    return content.getvalue()


def rows_of(frame):
    return [list(frame.columns), *frame.to_numpy(dtype=object).tolist()]


def test_one_workbook_holds_notes_matrix_and_sheet(read, write, build, matrix, sheet):
    rows = [["Table S1"], [], *rows_of(matrix.reset_index())]
    rows[3][1], rows[4][2] = "#N/A", str(rows[4][2])
    matrix.iloc[0, 0] = float("nan")
    samples = [[], *([None, *row] for row in rows_of(sheet))]
    path = write(workbook(merged="C3:C5", notes=[["Made by us"]], values=rows, samples=samples))
    assert read(path, path, values="log2").equals(build(matrix))


def test_two_matrices_in_a_workbook_need_a_choice(read, write, build, matrix):
    path = write(workbook(raw=rows_of((matrix + 1).reset_index()), clean=rows_of(matrix.reset_index())))
    with pytest.raises(bf.InputError, match="'raw', 'clean'. Choose one with --worksheet"):
        read(path, values="log2")
    with pytest.raises(bf.InputError, match="no worksheet 'other'"):
        read(path, values="log2", worksheet="other")
    assert read(path, values="log2", worksheet="Clean").equals(build(matrix))


@pytest.mark.parametrize("ending", ["xls", "xlsb", "ods"])
def test_other_kinds_of_workbook(ending):
    table = read_table(Path(__file__).parents[1] / "fixtures" / f"table.{ending}")
    assert list(table.columns) == ["gene", "a1", "b1"]
    assert rows_of(table)[1:] == [["007", "1.234", "12"], ["Müller", "-0.5", "NA"], ["7157", "3", "4"]]


def test_numeric_ids_below_a_shifted_header_are_not_read_as_a_sample(read, write, counts):
    rows = [list(counts.columns), *([7157 + i, *row] for i, row in enumerate(counts.to_numpy().tolist()))]
    with pytest.raises(bf.InputError, match="'a1', may hold gene ids"):
        read(write(workbook(only=rows)), values="counts")


def test_a_formatted_cell_far_out_is_no_part_of_the_table(read, write, build, matrix):
    book = openpyxl.load_workbook(io.BytesIO(workbook(only=rows_of(matrix.reset_index()))))
    book.active["XFD1048576"].fill = openpyxl.styles.PatternFill("solid", fgColor="FFFF00")
    book.save(content := io.BytesIO())
    assert read(write(content.getvalue()), values="log2").equals(build(matrix))


def test_parquet_cells_become_text(write):
    table = pd.DataFrame({"id": ["007", None], "n": [3, 4], "p": [0.125, None]})
    assert rows_of(read_table(write(table.to_parquet()))) == [
        ["id", "n", "p"],
        ["007", "3", "0.125"],
        ["", "4", ""],
    ]


def test_typed_cells_become_text(write):
    rows = [["id", 1], [datetime.datetime(2020, 3, 1), 1.234], [7157, 12]]
    table = read_table(write(workbook(only=rows)))
    assert rows_of(table) == [["id", "1"], ["2020-03-01", "1.234"], ["7157", "12"]]
    assert table.attrs["decimal"] == "."


def test_a_row_of_counts_is_not_taken_for_numbered_samples(read, write, sheet):
    path = write("gene,X1,X2,X3,X4,X5,X6\ng1,6,5,4,3,2,1\ng2,9,8,9,7,9,9\n")
    data = read(path, sheet.assign(sample=range(1, 7)), values="counts")
    assert data.expression.values.tolist() == [[6, 5, 4, 3, 2, 1], [9, 8, 9, 7, 9, 9]]


def test_a_very_long_cell(write):
    assert len(read_table(write("id\tspectra\np1\t" + "1;" * 100_000 + "\n")).iat[0, 1]) == 200_000
