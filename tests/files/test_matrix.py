import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf


@pytest.mark.parametrize(
    "reshape",
    [
        lambda m: m.reset_index(),
        lambda m: m.reset_index().iloc[:, ::-1],
        lambda m: m.reset_index(names="Symbol").set_axis(range(100, 160)),
        lambda m: m.reset_index().reset_index(names=""),
        lambda m: m.T,
        lambda m: m.T.astype(str).assign(condition=list("AAABBB")).reset_index(),
        lambda m: m.astype(str),
        lambda m: m.astype(object),
        lambda m: m.astype("Float64"),
        lambda m: pd.concat([m, m.sum().to_frame("Total").T]),
        lambda m: pd.concat([m, m.sum().to_frame("").T]),
    ],
)
def test_usual_shapes_give_the_same_experiment(build, matrix, reshape):
    assert build(reshape(matrix)).equals(build(matrix))


def test_ids_are_kept_as_typed(build, matrix, notes):
    ids = ["007", "NA", "TP53", "TP53", "", "=SUM(A1)", "1-Mar", "2.31E+13", "43891", *matrix.index[9:]]
    with pytest.warns(bf.BayesFDRWarning, match="3 gene id.*'1-Mar', '2.31E\\+13', '43891'"):
        data = build(matrix.set_axis(ids))
    assert data["gene"].values.tolist() == ids
    assert "1 gene id(s) repeat" in notes(data)


@pytest.mark.filterwarnings("error")
def test_numeric_ids_are_no_damage(build, matrix):
    assert build(matrix.set_axis(np.arange(43000, 43060)))["gene"].values[0] == "43000"


def test_text_is_annotation_and_other_numbers_are_listed(build, matrix, notes):
    table = matrix.assign(symbol="ABC", entrez_id=np.arange(60.0), c9=1.5, empty="")
    data = build(table)
    assert [name for name in data.coords if "annot" in name] == ["annotation_symbol", "annotation_entrez_id"]
    assert data["annotation_entrez_id"].values[7] == "7"
    assert "left out: 'c9'" in notes(data)
    assert build(table, gene_column="entrez_id")["gene"].values[7] == "7"


def test_a_bad_cell_is_named(build, matrix):
    table = matrix.astype(str)
    table.loc["g41", "b2"] = "about 7"
    with pytest.raises(bf.InputError, match="row 42 .*'g41'.*'b2': 'about 7' is not a number"):
        build(table)


def test_samples_in_rows_after_row_numbers(read, write, matrix):
    path = write(matrix.T.rename_axis("sample").reset_index().to_csv())
    data = read(path, values="log2")
    np.testing.assert_array_equal(data.expression, matrix)
    assert data["gene"].values.tolist() == matrix.index.tolist()


def test_a_long_table_is_told_what_shape_to_take(read, write, matrix):
    rows = matrix.reset_index().melt("gene", var_name="sample")[["sample", "gene", "value"]]
    with pytest.raises(bf.InputError, match="a column for each sample"):
        read(write(rows.to_csv(index=False)), values="log2")


def test_a_column_of_flags_is_not_taken_for_the_ids(build, matrix):
    table = matrix.reset_index(drop=True).assign(flag=["+"] + [""] * 59, symbol=matrix.index)
    assert build(table)["gene"].values.tolist() == matrix.index.tolist()


def test_the_sheets_column_that_names_the_matrix_columns_is_pointed_out(build, matrix, sheet):
    runs = [f"SRR{j}" for j in range(6)]
    with pytest.raises(bf.InputError, match="column 'Run' does name them"):
        build(matrix.set_axis(runs, axis=1), sheet.assign(Run=runs))
