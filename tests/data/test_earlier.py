from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayesfdr as bf

GENES = pd.Index([f"g{i}" for i in range(400)])


def table_of(scores, ids, **columns):
    return pd.DataFrame({"stat": scores, "log2FoldChange": np.divide(scores, 2), **columns}, ids)


def samples(count, effect, seed):
    """Two groups, of one tissue whose genes share three patterns of noise."""
    tissue, rng = np.random.default_rng(0), np.random.default_rng(seed)
    noise = rng.normal(size=(400, count)) + tissue.normal(0, 0.6, (400, 3)) @ rng.normal(size=(3, count))
    values = tissue.normal(8, 2, (400, 1)) + 0.3 * noise + np.outer(effect, np.arange(count) % 2 - 0.5)
    return pd.DataFrame(values, GENES).add_prefix("s")


def experiment(matrix, **options):
    sheet = pd.DataFrame({"sample": matrix.columns, "condition": np.resize(["A", "B"], matrix.shape[1])})
    return bf.experiment(
        matrix, sheet, control="A", treatment="B", values="log2", independent=True, **options
    )


def t_tests(matrix):
    control, treated = matrix.iloc[:, ::2], matrix.iloc[:, 1::2]
    p = stats.ttest_ind(treated, control, axis=1).pvalue
    return pd.DataFrame({"logFC": treated.mean(axis=1) - control.mean(axis=1), "P.Value": p})


def as_result(data):
    return xr.DataTree.from_dict({"experiment": data, "significance": xr.Dataset()})


def test_genes_are_joined_by_id_with_or_without_a_version_or_by_symbol(build, matrix):
    ids = ["ENSG01.4", "ENSG02", "ENSG03.1", "ENSG04", "AC7.1", "AC7.2", "ENSG07"]
    matrix = matrix.set_axis([*ids, *matrix.index[7:]]).assign(
        symbol=["A", "B", "C", "Tp53", "", "", ""] + [""] * 53
    )
    theirs = ["ENSG01", "ENSG02.9", "ENSG03.2", "probe", "AC7.2", "weaker", "other", "ENSG07"]
    symbols = ["", "", "", "TP53", "", "TP53", "A", ""]
    data = build(matrix, earlier=table_of([1, 2, 3, -4, 5, 0.5, 9, np.nan], theirs, SYMBOL=symbols))
    assert data["earlier_score"].values[:7, 0].tolist() == [1, 2, 3, -4, 0, 5, 0]
    assert np.flatnonzero(data["earlier_known"]).tolist() == [0, 1, 2, 3, 5]
    np.testing.assert_array_equal(data["earlier_log2fc"][:5, 0], [0.5, 1, 1.5, -2, np.nan])


def test_row_numbers_are_not_taken_for_entrez_ids(build, matrix):
    matrix = matrix.set_axis([str(i) for i in range(1, 120, 2)])
    data = build(matrix, earlier=table_of([1.0, 2, 3], ["1", "2", "3"], ENTREZID=[7, 9, 200]))
    assert data["earlier_score"].values[:5, 0].tolist() == [0, 0, 0, 1, 2]


def test_several_studies_get_names_that_differ(build, matrix, tmp_path):
    files = [tmp_path / name / "results.csv" for name in ("pilot", "cohort")]
    for number, file in enumerate(files, 1):
        file.parent.mkdir()
        table_of([number], ["g3"]).to_csv(file)
    data = build(matrix, earlier=files)
    assert data["earlier_score"].sel(gene="g3").to_series().to_dict() == {
        "pilot/results.csv": 1,
        "cohort/results.csv": 2,
    }


@pytest.mark.parametrize(
    ("given", "cause"),
    [(table_of([1.0], ["ENSG01"]), "'ENSG01'.*'g0'"), ({"g0": 1}, "not a dict"), ("absent.csv", "absent.csv")]
    + [(xr.DataTree(), "result of bayesfdr.analyze"), ([table_of([1.0], ["g0"])] * 9, "9 earlier studies")],
)
def test_a_study_that_cannot_serve_is_refused(build, matrix, given, cause):
    with pytest.raises(bf.InputError, match=cause):
        build(matrix, earlier=given)


@pytest.mark.parametrize("format", ["format1", "format2"])
def test_our_own_saved_results_serve_in_every_form(build, matrix, format):
    folder = Path(__file__).parents[1] / "output" / format
    table = bf.table(result := bf.load(folder)).query("status == 'tested'").drop_duplicates("gene")
    matrix = matrix.iloc[: len(table)].set_axis(table["gene"].tolist())
    for given in (result, folder, folder / "result.nc", table):
        data = build(matrix, earlier=given)
        np.testing.assert_allclose(data["earlier_score"][:, 0], table["log2fc_raw"] / table["log2fc_raw_se"])
    assert build(matrix, earlier=folder / "results.tsv")["earlier_known"].all()


@pytest.mark.parametrize("size", [0, 0.3, 3])
def test_the_same_samples_or_some_of_them_are_refused_and_others_never(size):
    effect = np.random.default_rng(1).normal(0, size, 400)
    matrix = samples(12, effect, 2)
    for part in (matrix, matrix.iloc[:, :6]):
        with pytest.raises(bf.InputError, match="same samples"):
            experiment(matrix, earlier=t_tests(part))
    for count in (4, 12, 200):
        assert experiment(matrix, earlier=t_tests(samples(count, effect, 3)))["earlier_known"].all()


def test_a_result_that_shares_its_controls_is_refused_by_their_names():
    matrix, other = samples(6, np.zeros(400), 2), samples(6, np.zeros(400), 3)
    experiment(matrix, earlier=as_result(experiment(other)))
    other.iloc[:, ::2] = matrix.iloc[:, ::2]
    with pytest.raises(bf.InputError, match="same values for 's0', 's2'"):
        experiment(matrix, earlier=as_result(experiment(other)))


def test_a_workbook_of_several_comparisons_is_refused_with_a_remedy_that_exists(build, matrix, tmp_path):
    with pd.ExcelWriter(file := tmp_path / "pilot.xlsx") as book:
        for name in ("early", "late"):
            table_of([1.0, 2, 3], ["g0", "g1", "g2"]).to_excel(book, sheet_name=name)
    with pytest.raises(bf.InputError, match="'early', 'late'. Save the one that you mean"):
        build(matrix, earlier=file)
