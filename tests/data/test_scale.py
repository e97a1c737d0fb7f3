import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf
from bayesfdr.data import scale
from bayesfdr.notes import Notes


def test_linear_values_are_logged_and_those_not_above_zero_are_missing(build, matrix, notes):
    linear = 2**matrix
    linear.iloc[0, 0], linear.iloc[1, 3] = 0, -5
    matrix.iloc[0, 0] = matrix.iloc[1, 3] = np.nan
    data = build(linear, values="linear")
    np.testing.assert_allclose(data.expression, matrix)
    assert "2 value(s) at or below zero" in notes(data)


def test_fractional_counts_are_rounded(build, counts):
    np.testing.assert_array_equal(build(counts - 0.3, values="counts").expression, counts)


def test_the_log_of_zero_is_missing(build, matrix):
    matrix.iloc[0, 0] = -np.inf
    assert (~build(matrix)["present"]).sum() == 1


@pytest.mark.parametrize(
    ("change", "values", "message"),
    [
        (lambda m: 2**m, "log2", "cannot be a log2 value. Use --values linear"),
        (lambda m: m, "linear", "log them twice"),
        (lambda m: m - 8, "linear", "log them twice"),
        (lambda m: m, "counts", "look logged"),
        (lambda m: m / 20, "counts", "use --values proportions"),
        (lambda m: m - 8, "counts", "cannot be negative"),
        (lambda m: 1e6 * 2**m / (2**m).sum(), "counts", "TPM or CPM"),
        (lambda m: m.assign(b2=np.inf), "log2", "'g0' has inf in sample 'b2'"),
        (lambda m: m.assign(b2=np.nan), "log2", "no usable value in 'b2'"),
        (lambda m: (2**m).round().assign(a1=0), "counts", "no count above zero in 'a1'"),
    ],
)
def test_refuses_the_wrong_scale(build, matrix, change, values, message):
    with pytest.raises(bf.InputError, match=message):
        build(change(matrix), values=values)


def test_zeros_far_below_all_other_logs_are_missing(build, matrix, notes):
    high = (matrix + 16).mask(matrix < 6)
    data = build(high.fillna(0))
    assert data.equals(build(high))
    assert f"{high.isna().sum().sum()} zero(s) lie far below" in notes(data)


@pytest.mark.parametrize("change", [lambda m: m.round(1) - 8, lambda m: np.log2((2 ** (m - 7)).round() + 1)])
def test_zeros_among_other_logs_are_values(build, matrix, change):
    assert (change(matrix) == 0).any(axis=None)
    assert "present" not in build(change(matrix))


def lengths(y):
    return np.random.default_rng(2).lognormal(0.7, 0.7, (len(y), 1))


def tpm(y):
    return 1e6 * y / lengths(y) / (y / lengths(y)).sum(axis=0)


def above(y, least):
    return y[y.mean(axis=1) > least]


COUNTS = {
    "raw": lambda y, rng: y,
    "a few hundred genes": lambda y, rng: y[rng.choice(len(y), 400, replace=False)],
    "well measured": lambda y, rng: above(y, 100),
    "the top genes": lambda y, rng: y[np.argsort(-y.sum(axis=1))[:500]],
    "ten in every sample": lambda y, rng: y[y.min(axis=1) >= 10],
    "shallow and uneven": lambda y, rng: (
        1.0 * rng.binomial(y.astype(int), np.geomspace(0.01, 0.3, y.shape[1]))
    ),
    "a pseudocount": lambda y, rng: y + 1,
    "scaled for length": lambda y, rng: (
        y * rng.lognormal(0, 0.15, y.shape) * rng.lognormal(0, 0.2, (len(y), 1))
    ),
    "reads shared among genes": lambda y, rng: y * rng.uniform(0.1, 3, (len(y), 1)).clip(max=1),
}
NO_COUNTS = {
    "FPKM": (lambda y: 1e6 * y / lengths(y) / y.sum(axis=0), "counts", "FPKM"),
    "rounded FPKM": (lambda y: np.rint(above(1e6 * y / lengths(y) / y.sum(axis=0), 1)), "counts", "FPKM"),
    "filtered TPM": (lambda y: above(tpm(y), 5), "counts", "TPM"),
    "half the genes' TPM": (lambda y: tpm(y)[::2], "counts", "TPM"),
    "coverage": (lambda y: np.rint(y * 76 + np.sqrt(y) * 9), "counts", "base coverage"),
    "log2(TPM + 1)": (lambda y: np.log2(tpm(y) + 1), "linear", "log them twice"),
    "log(count + 1)": (lambda y: np.log1p(y), "linear", "log them twice"),
}


@pytest.fixture(scope="module", params=["simulated", "airway", "pasilla", "yeast48", "gtex_brain"])
def reads(request):
    rng = np.random.default_rng(0)
    if request.param == "simulated":
        return 1.0 * rng.poisson(rng.lognormal(5, 2.3, (8000, 1)) * rng.gamma(25, 0.04, (8000, 12)))
    path = request.getfixturevalue("real_data") / request.param / "matrix.tsv.gz"
    return pd.read_table(path, index_col=0).to_numpy(dtype=float)


def convert(y, values):
    return scale.convert(y.copy(), values, np.arange(len(y)), list("abcdefg")[: y.shape[1]], Notes())


@pytest.mark.parametrize("kind", COUNTS)
def test_counts_pass_in_every_guise(reads, kind):
    rng = np.random.default_rng(1)
    for size in (4, 7):
        y = COUNTS[kind](reads[:, rng.choice(reads.shape[1], size, replace=False)], rng)
        np.testing.assert_array_equal(convert(y, "counts"), np.rint(y))


@pytest.mark.parametrize("kind", NO_COUNTS)
def test_the_variance_gives_away_other_scales(reads, kind):
    change, values, message = NO_COUNTS[kind]
    with pytest.raises(bf.InputError, match=message):
        convert(change(reads[:, np.random.default_rng(1).choice(reads.shape[1], 6, replace=False)]), values)


def test_small_unlogged_values_pass_as_linear(reads):
    small = tpm(reads[:, :6])
    small *= 60 / small.max()
    np.testing.assert_allclose(np.nan_to_num(2 ** convert(small, "linear")), small)
