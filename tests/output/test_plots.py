import io
import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import bayesfdr as bf
from bayesfdr.output.plots.style import cloud

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.fixture(autouse=True)
def _close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def drawn(figure):
    """The figure's axes, once drawing has shown that every label can be set."""
    figure.savefig(io.BytesIO(), dpi=30)
    return figure.axes


def test_the_curves_are_the_results(result):
    (ax,) = drawn(bf.plots.fdr_curve(result, longest=50))
    for line, name in zip(ax.lines, ("pbfdr_curve", "bfdr_curve"), strict=False):
        np.testing.assert_array_equal(line.get_ydata(), result["significance"][name][:50])


def test_the_histograms_hold_every_gene(result):
    (ax,) = drawn(bf.plots.scores(result))
    assert [patch.get_data().values.sum() for patch in ax.patches] == pytest.approx([297, 297])
    assert ax.lines[0].get_xdata()[0] == bf.table(result).query("called")["log_odds"].min()
    (ax,) = drawn(bf.plots.p_values(result))
    assert ax.patches[0].get_data().values.mean() == pytest.approx(1)
    assert ax.lines[0].get_ydata()[0] == result["significance"].attrs["pi0"]


@pytest.mark.parametrize(
    ("plot", "columns"), [("volcano", ["log2fc_raw", "log_odds"]), ("ma", ["mean_log2", "log2fc_raw"])]
)
def test_the_points_marked_up_are_the_tables(result, plot, columns):
    (ax,) = drawn(getattr(bf.plots, plot)(result))
    up = bf.table(result).query("called and log2fc > 0")[columns]
    assert ax.lines[-1].get_label() == f"Up ({len(up)})"
    assert sorted(ax.lines[-1].get_xydata().tolist()) == sorted(up.to_numpy().tolist())


def test_pca_agrees_with_the_svd_and_names_both_groups(result):
    (ax,) = drawn(bf.plots.pca(result))
    values = result["experiment"]["expression"].dropna("gene").values
    _, singular, right = np.linalg.svd(values - values.mean(axis=1, keepdims=True), full_matrices=False)
    points = np.vstack([line.get_xydata() for line in ax.lines])
    np.testing.assert_allclose(np.abs(points), np.abs(right[:2].T * singular[:2]))
    assert len(ax.get_legend().texts) == 2


def test_a_gene_is_found_by_id_and_a_repeated_one_by_position(result, frames):
    data, _ = drawn(bf.plots.gene(result, "$\\frac$"))
    np.testing.assert_array_equal(data.lines[1].get_ydata(), frames[0].iloc[6, 4:8])
    assert len(bf.plots.gene(result.drop_nodes("effects"), 5).axes) == 1
    for gene, message in (("twice", r"positions \[4, 5\]"), ("g41", "not among"), (297, "outside")):
        with pytest.raises(bf.InputError, match=message):
            bf.plots.gene(result, gene)


def test_shrinkage_takes_a_result_or_two_arrays(result):
    (ax,) = drawn(bf.plots.shrinkage(result))
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), result["effects"]["log2fc"])
    with pytest.raises(bf.InputError, match="one for each"):
        bf.plots.shrinkage([1, 2], [1])


def test_a_crowd_is_thinned_but_keeps_its_strays():
    x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    x[7], y[7] = 40, -40
    cloud(ax := plt.gca(), x, y)
    points = ax.lines[0].get_xydata().tolist()
    assert len(points) < 20_000
    assert [40, -40] in points


def test_a_sweep_is_drawn_for_the_priors_asked_for():
    z = np.random.default_rng(0).random((2, 2, 30))
    variables = dict.fromkeys(("prob_de", "log_odds"), (("a", "b", "gene"), z))
    variables |= dict.fromkeys(("bfdr_curve", "pbfdr_curve"), (("a", "b", "list_length"), np.sort(z)))
    variables |= {"calls": (("a", "b"), [[1, 2], [3, 4]]), "bfdr_calls": (("a", "b"), [[5, 6], [7, 8]])}
    sweep = xr.Dataset(
        variables, {"a": [1, 2], "b": ["None", "10"]}, {"swept": json.dumps(["a", "b"]), "fdr": 0.05}
    )

    (ax,) = drawn(bf.plots.priors(sweep, {"b": None}, {"a": 2, "b": 10}))
    np.testing.assert_array_equal(ax.lines[-1].get_xydata().T, [z[0, 0], z[1, 1]])
    *_, bayesian, predictive = drawn(bf.plots.sensitivity(sweep))
    assert [text.get_text() for text in (*predictive.texts, *bayesian.texts)] == list("12345678")
    assert bayesian.get_yticklabels()[2].get_text() == "a=2, b=None"
    with pytest.raises(bf.InputError, match="no a=3"):
        bf.plots.priors(sweep, {"a": 3})


def test_a_comparison_and_a_calibration_show_each_method():
    study = bf.compare(bf.simulate.paper(genes=200), ["sam", "moderated_t"], resamples=5)
    (ax,) = drawn(bf.plots.comparison(study))
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines[0:4:2]], study["pbfdr_curve"])
    study = bf.calibrate(bf.simulate.paper(genes=200), "sam", repetitions=3, resamples=5)
    _, ax = drawn(bf.plots.calibration(study))
    shown = [bars.lines[0].get_ydata() for bars in ax.containers]
    np.testing.assert_array_equal(shown, study["realised_fdr"].sel(changed=0.1))
