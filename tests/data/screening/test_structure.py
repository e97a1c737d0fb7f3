"""What the genes say about the sheet: numbered batches, repeats, forgotten columns and swapped labels."""

import json

import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf

pytestmark = [
    pytest.mark.filterwarnings("error::bayesfdr.BayesFDRWarning"),
    pytest.mark.filterwarnings("ignore:.*(partly confounded|as noisy)"),
]
GENES = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noise(rng, labels, sd=0.3):
    """An effect of each label on each gene."""
    codes = np.unique(labels, return_inverse=True)[1]
    return rng.normal(0, sd, (GENES, codes.max() + 1))[:, codes]


def make(values, columns, kind="log2", **options):
    samples = values.shape[1]
    names = [f"s{j}" for j in range(samples)]
    values = values + np.linspace(5, 12, GENES)[:, None]
    if kind == "counts":
        values = np.random.default_rng(1).poisson(2**values * np.linspace(0.5, 2, samples))
    sheet = pd.DataFrame({"sample": names, "condition": np.repeat(["A", "B"], samples // 2)} | columns)
    if "contrast" not in options:
        options |= {"control": "A", "treatment": "B"}
    return bf.experiment(pd.DataFrame(values, columns=names), sheet, values=kind, **options)


@pytest.mark.parametrize(
    ("numbers", "effect", "written", "terms"),
    [
        ([1, 2, 3, 4], "none", "x", 3),
        ([101, 205, 307, 412], "levels", "x", 3),
        ([20240105, 20240219, 20240304, 20240511], "levels", "x", 3),
        ([8, 12, 16, 24], "line", "x", 1),
        ([0.5, 1, 2, 4], "none", "x", 1),
        ([1, 2, 3, 4], "none", "numeric(x)", 1),
        ([0.5, 1, 2, 4], "none", "factor(x)", 3),
    ],
)
def test_numbers_are_batches_or_slopes_whatever_the_header(rng, numbers, effect, written, terms):
    x = np.array(numbers * 4)
    added = {"none": 0, "levels": noise(rng, x), "line": noise(rng, [0]) * x / x.std()}[effect]
    assert make(noise(rng, range(16)) + added, {"x": x}, covariates=written).sizes["covariate"] == terms


def test_asks_if_numbered_batches_cannot_be_fitted(rng):
    with pytest.raises(bf.InputError, match=r"(?s)fully confounded.*write 'numeric\(stage\)'"):
        make(noise(rng, range(12)), {"stage": np.repeat([1, 2, 3, 4], 3)}, covariates="stage")


@pytest.mark.parametrize("kind", ["log2", "counts"])
@pytest.mark.parametrize(("mice", "runs", "run_sd"), [(6, 3, 0.1), (4, 2, 0.1), (12, 2, 0.3)])
def test_undeclared_repeats_stop_the_analysis(rng, kind, mice, runs, run_sd):
    mouse = np.repeat(range(mice), runs)
    values = noise(rng, mouse) + noise(rng, range(mouse.size), run_sd)
    with pytest.raises(bf.InputError, match="agree in 'mouse'.*--subject.*--merge.*--independent"):
        make(values, {"mouse": mouse}, kind)
    assert make(values, {"mouse": mouse}, kind, independent=True).sizes["sample"] == mouse.size
    assert make(values, {"mouse": mouse}, kind, subject="mouse")["subject"].values.tolist() == mouse.tolist()
    assert make(values, {"mouse": mouse}, kind, merge="mouse").sizes["sample"] == mice


@pytest.mark.parametrize("options", [{}, {"block": "mouse"}])
def test_mice_that_are_numbered_anew_in_each_group_are_not_taken_for_pairs(rng, options):
    mouse = np.repeat(range(6), 3)
    with pytest.raises(bf.InputError, match="agree in 'mouse'.*rename"):
        make(noise(rng, mouse) + noise(rng, range(18), 0.1), {"mouse": mouse % 3}, **options)


@pytest.mark.parametrize(
    ("mice", "run_sd", "named"),
    [
        (np.repeat(range(6), 2), 0.18, "'s0', 's1'; 's2', 's3'; 's4', 's5'; 's6'"),
        ([0, *range(11)], 0.05, r"'s0', 's1'\. "),
    ],
)
def test_repeats_without_a_column_are_named(rng, mice, run_sd, named):
    with pytest.warns(bf.BayesFDRWarning, match=f"alike.*: {named}"):
        data = make(noise(rng, mice) + noise(rng, range(12), run_sd), {})
    assert len(json.loads(data.attrs["cautions"])) == 1


@pytest.mark.parametrize("column", [list("xy") * 6, list("uvwxyz") * 2, np.sin(np.arange(12))])
def test_a_forgotten_column_is_named(rng, column):
    added = noise(rng, column) if isinstance(column, list) else noise(rng, [0], 0.5) * column
    values, columns = noise(rng, range(12)) + added, {"day": column, "lane": list("ppqqrr") * 2}
    with pytest.warns(bf.BayesFDRWarning, match=r"'day' is not in the design.*--block"):
        make(values, columns)
    make(values, columns, covariates="day")


def test_cells_of_a_forgotten_factor_are_no_repeats(rng):
    line = np.array(list("xxxyyy") * 2)
    columns = {"line": line, "title": line + np.repeat(["A", "B"], 6)}
    with pytest.warns(bf.BayesFDRWarning, match="'line' is not in the design.*--block"):
        make(noise(rng, range(12)) + noise(rng, line, 1.0), columns)


def test_blocks_that_answer_differently_are_a_caution(rng):
    units = np.repeat(range(6), 3)
    with pytest.warns(bf.BayesFDRWarning, match="agree in 'line'"):
        make(noise(rng, range(18)) + noise(rng, units, 0.4), {"line": units % 3}, block="line")


def test_columns_that_mean_nothing_pass_in_silence(rng):
    for samples in (4, 6, 8, 20):
        columns = {f"c{k}": rng.integers(0, 2 + k, samples) for k in range(8)}
        data = make(noise(rng, range(samples)), columns | {"cage": np.arange(samples) // 2})
        assert data.attrs["cautions"] == "[]"


def changed(rng, labels):
    return noise(rng, range(len(labels))) + noise(rng, labels, 1.0) * (np.arange(GENES) % 6 == 0)[:, None]


@pytest.mark.parametrize("kind", ["log2", "counts"])
@pytest.mark.parametrize("size", [3, 4, 10])
def test_swapped_samples_are_named_and_keep_their_labels(rng, kind, size):
    values = changed(rng, np.repeat([0, 1], size))
    make(values, {}, kind)
    values[:, [0, size]] = values[:, [size, 0]]
    with pytest.warns(
        bf.BayesFDRWarning, match=rf"wrong: 's0' \(A\) resembles B; 's{size}' \(B\) resembles A\."
    ):
        data = make(values, {}, kind)
    assert data["treated"].values.tolist() == [0] * size + [1] * size


def test_a_wrong_label_among_three_conditions(rng):
    values = changed(rng, list("AAAACBBBCCCC"))
    with pytest.warns(bf.BayesFDRWarning, match=r"wrong: 's4' \(B\) resembles C\."):
        make(values, {"condition": np.repeat(list("ABC"), 4)}, contrast="(B + C)/2 - A")


def test_a_swap_within_a_pair(rng):
    pair = list("uvwxyz") * 2
    values = changed(rng, [1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1]) + noise(rng, pair, 1.0)
    with pytest.warns(bf.BayesFDRWarning, match=r"wrong: 's0' \(A\) resembles B; 's6'"):
        make(values, {"pair": pair}, block="pair")
