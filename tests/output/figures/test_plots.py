import io
import itertools
import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.text import Text
from scipy import stats

import bayesfdr as bf
from bayesfdr.output.figures.plots.style import cloud

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")  # the default font has no Japanese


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


def overlapping(ax):
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(name) for name in ax.texts]
    return sum(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_draws_give_each_coefficient_a_histogram(joint):
    effect = np.random.default_rng(0).normal([[0, 0], [5, -5]], 0.1, (2, 50, 2, 2))
    genes = joint["experiment"]["gene"].values[[9, 0]]
    posterior = xr.Dataset({"effect": (("chain", "draw", "gene", "coefficient"), effect)}, {"gene": genes})
    draws = xr.DataTree.from_dict({"posterior": posterior})
    _, ax = drawn(bf.plots.gene(joint, "MARCH1", draws))
    assert [patch.get_data().edges.mean() for patch in ax.patches] == pytest.approx([5, -5], abs=0.2)
    with pytest.raises(bf.InputError, match="not among those recovered"):
        bf.plots.gene(joint, "Sym5", draws)


def test_a_volcano_keeps_its_labels_apart_and_draws_its_thresholds(paired):
    table = bf.table(paired)
    (ax,) = bf.plots.volcano(paired, label=30, lfc=1.5).axes
    assert overlapping(ax) == 0
    np.testing.assert_array_equal([name.xy for name in ax.texts], table[["log2fc_raw", "log_odds"]][:30])
    cut, left, right = ax.lines[:3]
    assert cut.get_ydata()[0] == table.query("called")["log_odds"].min()
    assert (left.get_xdata()[0], right.get_xdata()[0]) == (-1.5, 1.5)
    (ax,) = bf.plots.volcano(paired, label=["Sym9", "ENSG00000000000.1", "ENSG00000000002.3"]).axes
    assert [name.get_text() for name in ax.texts] == ["Sym9", "MARCH1", "ENSG00000000002.3"]
    for label, message in ((["nobody"], "'nobody' is not among"), (-1, "from 0 to 500")):
        with pytest.raises(bf.InputError, match=message):
            bf.plots.volcano(paired, label=label)


def test_pca_names_each_of_many_samples_and_takes_a_column():
    names = [f"sample{j}" for j in range(80)]
    matrix = pd.DataFrame(
        np.random.default_rng(0).normal(8, 1, (60, 80)), [f"g{i}" for i in range(60)], names
    )
    sheet = pd.DataFrame(
        {"sample": names, "condition": ["A", "B"] * 40, "time": ["12h", "2h"] * 10 + ["0h"] * 60}
    )
    data = bf.experiment(matrix, sheet, control="A", treatment="B", values="log2")
    (ax,) = bf.plots.pca(data, color="time").axes
    assert sorted(name.get_text() for name in ax.texts) == sorted(names)
    assert overlapping(ax) == 0
    assert [(line.get_label(), len(line.get_xdata())) for line in ax.lines] == [
        ("0h", 60),
        ("2h", 10),
        ("12h", 10),
    ]
    with pytest.raises(bf.InputError, match="no column 'tim'.*'time'"):
        bf.plots.pca(data, color="tim")


def test_a_heat_map_holds_standardised_values_by_group(paired, study):
    ax, _ = drawn(bf.plots.heatmap(paired, ["Sym9", "MARCH1"]))
    columns = ["s00", "s03", "s06", "s09", "s01", "s04", "s07", "s10"]
    assert [label.get_text() for label in ax.get_xticklabels()] == columns
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Sym9", "MARCH1"]
    np.testing.assert_allclose(ax.images[0].get_array(), stats.zscore(study[0][columns].iloc[[9, 0]], axis=1))


def test_missing_values_are_drawn_with_each_samples_curve(proteins):
    (ax,) = drawn(bf.plots.missingness(proteins))
    first = proteins["experiment"].to_dataset().isel(sample=0)
    x, y = ax.lines[0].get_xydata()[:50].T
    seen = stats.norm.cdf(x, first["detection_limit"], first["detection_width"])
    np.testing.assert_allclose(y, 1 - (1 - float(first["missing_at_random"])) * seen)
    observed = ax.lines[-1].get_ydata()
    assert observed[0] > 0.3 > 0.05 > observed[-1]


def test_other_designs_are_drawn_along_their_own_axes(slope, joint, paired, study):
    data, _ = drawn(bf.plots.gene(slope, "Sym55"))
    points = sorted(np.vstack([line.get_xydata() for line in data.lines[:-1]]).tolist())
    assert points == sorted(map(list, zip(study[1]["age"], study[0].iloc[55, :12], strict=True)))
    data, effects = drawn(bf.plots.gene(joint, "Sym25"))
    assert [label.get_text() for label in data.get_xticklabels()] == ["WT", "drug", "KO"]
    assert [len(line.get_xdata()) for line in data.lines[:4]] == [3] * 4
    np.testing.assert_array_equal(effects.lines[0].get_xdata(), joint["effects"]["log2fc"][25])
    assert bf.plots.volcano(joint, label=0).axes[0].lines[-1].get_label().startswith("Called")
    noise = np.concatenate([line.get_ydata() for line in bf.plots.noise(paired).axes[0].lines[:2]])
    levels = paired["experiment"]["noise_level"].values
    assert sorted(noise) == sorted(levels / np.median(levels))


@pytest.mark.filterwarnings("ignore:.*is not in the design")
@pytest.mark.parametrize(
    "design", [{"design": "~ poly(age, 2)"}, {"design": "~ condition * poly(age, 2)", "test": "poly(age, 2)"}]
)
def test_a_curve_is_drawn_as_fitted_and_measured_by_its_span(study, result_for, design):
    matrix, sheet = study[0].iloc[:, :12].copy(), study[1]
    matrix.iloc[0] = (
        8 + (sheet["age"].to_numpy() - 45) ** 2 / 100 + np.tile([0, 1, 2], 4) * ("test" in design)
    )
    result = result_for(bf.experiment(matrix, sheet, values="log2", normalize="none", **design))
    result = result.drop_nodes("effects")  # least squares then passes through every point
    (ax,) = drawn(bf.plots.gene(result, 0))
    curves = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "-"]
    assert len(curves) == (3 if "test" in design else 1)
    np.testing.assert_allclose(
        sorted(np.vstack(curves).tolist()), sorted(zip(sheet["age"], matrix.iloc[0], strict=True)), atol=1e-4
    )
    assert bf.table(result).set_index("gene")["log2fc_span"][matrix.index[0]] == pytest.approx(
        (26**2 - 1) / 100
    )


def test_names_stay_on_their_own_side_of_the_volcano(paired):
    (ax,) = drawn(bf.plots.volcano(paired, label=30))
    ax.figure.draw_without_rendering()
    zero = ax.transData.transform((0, 0))[0]
    for name in ax.texts:
        box = name.get_bbox_patch().get_window_extent()
        assert box.x0 > zero - 3 if name.xy[0] > 0 else box.x1 < zero + 3


def test_weighted_null_scores_count_by_their_weights(result):
    scores = result["scores"].to_dataset()
    tilted = result.copy()
    tilted["scores"] = scores.assign_coords(weight=xr.where(scores["null"] < -3, 1.0, 0.0).variable)
    (ax,) = bf.plots.scores(tilted).axes
    expected, edges, _ = ax.patches[1].get_data()
    assert expected[edges[:-1] < -3].sum() == pytest.approx(297)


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
