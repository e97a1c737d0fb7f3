import numpy as np
import pytest

from bayesfdr import InputError
from bayesfdr.classical import sam, student_t
from bayesfdr.classical.fudge import fudge_factor


@pytest.mark.parametrize("name", ["plain", "pairs", "few"])
def test_agrees_with_samr(case, answers, name):
    scores = sam(*case(name))
    assert scores.attrs["s0"] == pytest.approx(answers[f"{name}_s0"][0], rel=1e-6)
    np.testing.assert_allclose(scores["statistic"], answers[f"{name}_sam"][: scores.sizes["gene"]], atol=1e-6)


def test_without_a_fudge_factor_it_is_the_t(case):
    data, null = case("holed_age")
    np.testing.assert_array_equal(sam(data, null, s0=0)["null"], student_t(data, null)["null"])
    with pytest.raises(InputError, match="s0"):
        sam(data, null, s0=-1)


@pytest.mark.parametrize("errors", [[0.5], [0, 0.5], [0, 0, 0, 1, 2]])
def test_tied_and_zero_errors_give_a_positive_factor(errors):
    error = np.resize(np.array(errors, dtype=float), 1000)
    assert 0.5 <= fudge_factor(np.random.default_rng(0).normal(size=1000), error) <= 2
