import numpy as np

from bayesfdr.output import summary


def cautions(result):
    return [check.name for check in summary.checks(result) if check.caution]


def test_the_answer_counts_each_direction(result):
    called = result["significance"]["called"].values
    up = int((result["effects"]["log2fc"].values[called] > 0).sum())
    assert up >= 20 > called.sum() - up >= 10
    assert summary.headline(result).startswith(f"{called.sum()} genes differ between 処理 and _<b>")
    assert summary.answer(result)[0].startswith(f"Higher in 処理: {up}.")
    assert summary.answer(result)[-1] == "Seen only in 処理, so listed apart, untested: 1 gene."


def test_an_empty_list_is_an_answer(result, result_for):
    empty = result_for(result["experiment"].to_dataset(), fdr=1e-9)
    assert summary.headline(empty).startswith("No gene is found")
    assert "smallest q-value" in summary.answer(empty)[0]


def test_trouble_is_marked(result):
    assert cautions(result) == []
    troubled = result.copy(deep=True)
    troubled["sample_stats"].attrs["max_rhat"] = 1.2
    troubled["significance"].attrs["fdp_bound"] = 0.6
    troubled["significance"]["p_value"].values[:] = np.linspace(0, 1, 297) ** 0.3
    assert cautions(troubled) == ["Convergence", "p-values", "Spread"]
