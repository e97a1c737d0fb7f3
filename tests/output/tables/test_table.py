import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf


def test_every_input_row_is_listed_once_with_its_own_values(result, frames):
    table = bf.table(result).set_index("symbol")
    matrix = frames[0].reset_index().set_index("symbol")
    assert sorted(table.index) == sorted(matrix.index)
    table = table.loc[matrix.index]
    control, treatment = matrix.loc[:, "s0":"s3"], matrix.loc[:, "s4":"s7"]
    assert list(table["gene"]) == list(matrix["index"])
    assert list(table["n_control"]) == list(control.count(axis=1))
    assert list(table["n_treatment"]) == list(treatment.count(axis=1))
    tested = table["status"] == "tested"
    np.testing.assert_allclose(
        table["log2fc_raw"][tested], (treatment.mean(axis=1) - control.mean(axis=1))[tested]
    )
    np.testing.assert_array_equal(table["q_value"][tested], result["significance"]["q_value"])
    assert set(table["annotation_status"]) == {"mine"}


def test_best_genes_come_first_and_untested_ones_last(result):
    table = bf.table(result)
    assert table["log_odds"][:-3].is_monotonic_decreasing
    assert list(table["status"][-3:]) == ["only in treatment", "constant", "all missing"]
    assert table[-3:][["log2fc", "p_value", "q_value"]].isna().all(axis=None)
    assert table["called"].dtype == bool
    assert table["called"].equals(table["q_value"] <= 0.05)


def test_a_model_without_an_effect_has_no_effect_columns(result):
    table = bf.table(result.drop_nodes("effects"))
    assert [name for name in table if name.startswith(("log2fc", "prob_"))] == [
        "log2fc_raw",
        "log2fc_raw_se",
        "prob_de",
    ]


def test_counts_are_levelled_and_a_silent_group_is_flagged(result_for):
    counts = np.random.default_rng(0).poisson(100, (60, 6))
    counts[:2] = [[10, 20, 40, 40, 80, 160], [0, 0, 0, 50, 50, 50]]
    sheet = pd.DataFrame({"sample": list("abcdef"), "condition": list("AAABBB"), "size": [0.5, 1, 2] * 2})
    matrix = pd.DataFrame(counts, [f"g{i}" for i in range(60)], list("abcdef"))
    data = bf.experiment(matrix, sheet, control="A", treatment="B", values="counts", size_factors="size")
    table = bf.table(result_for(data)).set_index("gene")
    assert table["log2fc_raw"]["g0"] == pytest.approx(
        np.log2([40.5 / 10.5, 80.5 / 20.5, 160.5 / 40.5]).mean()
    )
    assert table["flag"][table["flag"] != ""].to_dict() == {"g1": "all zero in control"}


def test_genes_dropped_from_an_experiment_keep_their_rows(result, result_for):
    table = bf.table(result_for(result["experiment"].to_dataset().isel(gene=slice(100))))
    assert table["status"].value_counts()[["tested", "left out"]].tolist() == [100, 197]


def test_something_else_is_refused(result):
    with pytest.raises(bf.InputError, match="result of bf.analyze"):
        bf.table(result["scores"].to_dataset())


def test_a_joint_test_has_each_effect_once_for_each_coefficient(joint, study):
    table = bf.table(joint).set_index("gene").loc[study[0].index]
    values = study[0].iloc[:, :12].to_numpy().reshape(200, 4, 3).mean(axis=1)
    for name, column in zip(joint["experiment"]["coefficient"].values, (2, 1), strict=True):
        np.testing.assert_allclose(table[f"log2fc_raw[{name}]"], values[:, column] - values[:, 0], atol=1e-8)
    assert list(table.columns[:3].str.partition("[").get_level_values(0)) == [
        "log2fc_span",
        "log2fc",
        "log2fc",
    ]
    levels = table.filter(like="log2fc[").assign(reference=0)
    np.testing.assert_allclose(table["log2fc_span"], levels.max(axis=1) - levels.min(axis=1), atol=1e-12)
    assert (table["n_present"] == 12).all()
    assert (table["signed_score"] > 0).all()


def test_a_group_that_the_contrast_leaves_out_makes_no_bound(study, result_for):
    matrix, sheet = study[0].iloc[:, :12].mul(10).round().clip(0), study[1]
    matrix.iloc[0, 1::3], matrix.iloc[1, 2::3] = 0, 0
    matrix.iloc[:2, ::3] = [50, 60, 70, 80]
    matrix[2:] = np.random.default_rng(0).poisson(np.geomspace(20, 2000, 198)[:, None], (198, 12))
    table = bf.table(result_for(bf.experiment(matrix, sheet, contrast="KO - WT", values="counts")))
    assert table[table["flag"] != ""][["gene", "flag"]].values.tolist() == [
        [matrix.index[0], "all zero in KO"]
    ]


def test_the_level_of_a_protein_in_one_group_is_that_groups(proteins):
    assert bf.table(proteins).set_index("gene")["mean_log2"]["P0"] == pytest.approx(25)
