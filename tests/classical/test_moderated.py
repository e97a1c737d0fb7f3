import numpy as np
import pytest

from bayesfdr import InputError
from bayesfdr.classical import b_statistic, limma_p_values, moderated_t

CASES = ["plain", "trend", "pairs", "age", "holed", "holed_trend", "holed_pairs", "even", "even_trend"]


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_limma(case, answers, name):
    data, null = case(name)
    trend = "trend" in name
    scores = moderated_t(data, null, trend=trend)
    np.testing.assert_allclose(scores["statistic"], answers[f"{name}_t"], rtol=1e-6, atol=1e-9)
    np.testing.assert_array_equal(scores["observed"], abs(scores["statistic"]))
    assert np.isinf(scores.attrs["prior_df"]) == ("even" in name)
    np.testing.assert_allclose(limma_p_values(data, trend=trend), answers[f"{name}_p"], rtol=1e-6)
    np.testing.assert_allclose(
        b_statistic(data, null, trend=trend)["observed"], answers[f"{name}_b"], atol=1e-5
    )


def test_the_prior_is_not_refitted_to_null_genes(case):
    data, null = case("plain")
    few = null.isel(gene=slice(5))
    np.testing.assert_allclose(moderated_t(data, few)["null"], moderated_t(data, null)["null"][:, :5])


@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("genes", [1, 2, 3, 6, 30])
def test_a_handful_of_genes(case, genes, trend):
    data, null = (part.isel(gene=slice(genes)) for part in case("plain"))
    assert np.isfinite(b_statistic(data, null, trend=trend)["null"]).all()


def test_a_gene_without_noise_gets_a_finite_score(case):
    data, null = case("plain")
    data["expression"][0] = 7.1 + data["treated"]
    assert 3 < moderated_t(data, null)["observed"][0] < 100


def test_counts_are_logged_over_their_size_factors(case):
    data, null = case("plain")
    size = ("sample", np.geomspace(0.5, 2, 10))
    counts = [
        part.assign(size_factor=size).assign(expression=lambda d: 2**d.expression * d.size_factor - 0.5)
        for part in (data, null)
    ]
    scores = moderated_t(*(part.assign_attrs(values="counts") for part in counts))
    np.testing.assert_allclose(scores["null"], moderated_t(data, null, trend=True)["null"], atol=1e-8)


def test_bad_proportion(case):
    with pytest.raises(InputError, match="proportion"):
        b_statistic(*case("plain"), proportion=1)


def test_a_threshold_is_not_ignored_in_a_joint_test(case):
    data, _ = case("plain")
    joint = data.assign(tested=(("sample", "coefficient"), np.eye(data.sizes["sample"])[:, :2]))
    with pytest.raises(InputError, match="2 are tested jointly"):
        limma_p_values(joint, min_lfc=1)
