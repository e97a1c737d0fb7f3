import numpy as np
import pytest

import bayesfdr as bf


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
