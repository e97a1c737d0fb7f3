import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesfdr.data import normalize
from bayesfdr.errors import InputError


def loaded(seed, size=10, genes=2000, up=0.3):
    """Values, labels and the true offsets, with a share of the genes going up."""
    rng, treated = np.random.default_rng(seed), np.repeat([0, 1], size)
    loading = rng.normal(0, 0.5, 2 * size)
    effect = (rng.random(genes) < up) * np.abs(rng.normal(size=genes))
    values = rng.normal(8, 2, (genes, 1)) + rng.normal(0, 0.5, (genes, 2 * size)) + np.outer(effect, treated)
    return values + loading, treated, loading - loading.mean()


def between_groups(error, treated):
    return error[treated == 1].mean() - error[treated == 0].mean()


def test_one_sided_changes_drag_the_median_but_not_the_default():
    values, treated, truth = loaded(0)
    assert between_groups(normalize.offsets(values, treated, "median") - truth, treated) > 0.12
    error = normalize.offsets(values, treated) - truth
    assert abs(between_groups(error, treated)) < 0.03
    assert np.abs(error).max() < 0.05


def test_a_confounded_covariate_does_not_blur_the_offset():
    values, treated, truth = loaded(1)
    rng = np.random.default_rng(1)
    covariate = rng.normal(2 * treated, 1)
    slopes = rng.normal(size=len(values))
    values += np.outer(slopes - slopes.mean(), covariate)
    design = np.column_stack([np.ones(20), covariate])
    error = normalize.offsets(values, treated, nuisance=design) - truth
    assert abs(np.linalg.lstsq(np.column_stack([design, treated]), error)[0][-1]) < 0.05


def test_low_values_going_missing_do_not_hide_a_difference_in_loading():
    values, treated, truth = loaded(2, up=0)
    values += treated
    values[values < 7] = np.nan
    values = values[~np.isnan(values).all(axis=1)]
    assert between_groups(normalize.offsets(values, treated) - truth, treated) == pytest.approx(1, abs=0.03)


@given(st.integers(0, 1000), st.sampled_from(["unchanged", "median"]))
def test_offsets_follow_the_loading_and_ignore_order_and_the_choice_of_control(seed, method):
    values, treated, shift = loaded(seed, size=3, genes=150)
    rng = np.random.default_rng(seed)
    rows, columns = rng.permutation(150), rng.permutation(6)
    found = normalize.offsets((values + shift)[rows][:, columns], 1 - treated[columns], method)
    np.testing.assert_allclose(
        found, (normalize.offsets(values, treated, method) + shift)[columns], atol=1e-8
    )
    assert found.sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.filterwarnings("error")
def test_values_without_noise_and_scattered_gaps_give_the_exact_loading():
    loading, treated = np.array([-1.0, 0, 0.5, 0, 0.25, 0.25]), np.repeat([0, 1], 3)
    values = np.arange(200.0)[:, None] + loading
    np.testing.assert_allclose(normalize.offsets(values, treated), loading, atol=1e-6)
    values[np.arange(200), np.arange(200) % 6] = np.nan  # no row is complete
    np.testing.assert_allclose(normalize.offsets(values, treated), loading, atol=0.02)


def test_none_changes_nothing_and_an_unknown_method_is_named():
    values, treated, _ = loaded(3, genes=20)
    assert not normalize.offsets(values, treated, "none").any()
    with pytest.raises(InputError, match="'quantile'.*unchanged, median, none"):
        normalize.offsets(values, treated, "quantile")
