import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import false_discovery_control

from bayesfdr import InputError
from bayesfdr.estimators import significance as module
from bayesfdr.estimators.significance import significance

SCORE = st.sampled_from([-np.inf, -2.5, 0.0, 1.0, 3.0, np.inf, np.nan])


def scores(observed, null):
    return xr.Dataset({"observed": ("gene", observed), "null": (("resample", "null_gene"), null)})


@given(arrays(float, 8, elements=SCORE), arrays(float, (3, 5), elements=SCORE))
def test_p_values_count_the_pooled_null_and_q_values_step_up(observed, null):
    observed[0] = null[0, 0] = 1
    result = significance(scores(observed, null), fdr=0.3, pi0=0.5)
    known = ~np.isnan(observed)
    counts = np.sum(null.reshape(-1, 1) >= observed[known], axis=0)
    p = (counts + 1) / (np.sum(~np.isnan(null)) + 1)
    np.testing.assert_allclose(result["p_value"][known], p)
    np.testing.assert_allclose(result["q_value"][known], 0.5 * false_discovery_control(p))
    np.testing.assert_array_equal(result["called"], result["q_value"] <= 0.3)
    assert result["q_value"][~known].isnull().all()


def test_curves_by_hand():
    given_scores = scores([5.0, 9, 5, 0], [[1.0, 2, 6], [-1, 1, 1], [1, 1, 1]])
    result = significance(given_scores.assign(prob_de=("gene", [0.7, 1, 0.7, 0.2])), pi0=1)
    p = (np.array([0, 1, 1, 8]) + 1) / 10
    np.testing.assert_allclose(result["pbfdr_curve"], 4 * p / [1, 3, 3, 4])
    np.testing.assert_allclose(result["bfdr_curve"], [0, 0.2, 0.2, 0.35])
    np.testing.assert_allclose(result["bfdr"], [0.2, 0, 0.2, 0.35])
    assert result.attrs["smallest_p"] == p[0]
    assert np.isnan(result.attrs["fdp_bound"])
    assert any("withheld" in note for note in json.loads(result.attrs["notes"]))


def test_scores_that_differ_by_rounding_are_tied():
    assert significance(scores([0.1 + 0.2, 0.3], [[0.3, 0.3]]), pi0=1)["p_value"].min() > 0.8


def test_layout_and_block_size_are_irrelevant_and_the_input_is_untouched(monkeypatch):
    rng = np.random.default_rng(0)
    given_scores = scores(abs(rng.normal(4.0 * (np.arange(300) < 50))), abs(rng.normal(size=(25, 200))))
    before = given_scores.copy(deep=True)
    whole = significance(given_scores)
    monkeypatch.setattr(module, "BLOCK", 500)
    xr.testing.assert_identical(significance(given_scores.transpose()), whole)
    xr.testing.assert_identical(given_scores, before)


def test_the_bound_covers_with_correlated_genes():
    covered, bounds = [], []
    for rng in np.random.default_rng(0).spawn(200):
        z = 0.4 * rng.normal(size=(60, 1)) + np.sqrt(0.84) * rng.normal(size=(60, 500))
        z[0, :50] += 4
        result = significance(scores(abs(z[0]), abs(z[1:])), fdr=0.1)
        called = result["called"].values
        bounds.append(result.attrs["fdp_bound"])
        covered.append(called[50:].sum() / max(1, called.sum()) <= bounds[-1])
    assert np.mean(covered) > 0.9 - 2 * np.sqrt(0.09 / 200)
    assert np.mean(bounds) < 0.3


@pytest.mark.parametrize(
    ("given_scores", "options", "message"),
    [
        (scores([1.0], [[1.0]]), {"fdr": 5}, "0.05"),
        (scores([1.0], [[1.0]]), {"pi0": 0}, "pi0"),
        (scores([1.0], [[np.nan]]), {}, "null scores"),
        (scores([np.nan], [[1.0]]), {}, "observed scores"),
        (np.ones(3), {}, "Dataset"),
    ],
)
def test_bad_input(given_scores, options, message):
    with pytest.raises(InputError, match=message):
        significance(given_scores, **options)


def test_the_extended_rule_changes_only_the_genes_beyond_every_null_score():
    plain = scores([5.5, 10.0, 21.0, 1e6], [np.arange(11.0)])
    found = significance(plain.assign_attrs(p_value_rule="extended"), pi0=1)
    # The ten largest null scores exceed the eleventh by 55 in all, and the gene at 21 lies 11 beyond them.
    np.testing.assert_allclose(found["p_value"] * 12, [6, 2, (1 + 11 / 110) ** -10, 0.01])
    assert found.attrs["smallest_p"] == found["p_value"].min()
    np.testing.assert_allclose(significance(plain, pi0=1)["p_value"] * 12, [6, 2, 1, 1])


@pytest.mark.parametrize("draw", ["exponential", "normal", "lognormal"])
def test_extended_p_values_stay_valid_below_the_plain_floor(draw):
    rng, below = np.random.default_rng(0), []
    for _ in range(100):
        given_scores = scores(getattr(rng, draw)(size=5000), getattr(rng, draw)(size=(1, 500)))
        p = significance(given_scores.assign_attrs(p_value_rule="extended"), pi0=1)["p_value"].values
        below.append(np.mean(p <= 0.3 / 501))
    assert 0 < np.mean(below) < 0.3 / 501 + 2 * np.std(below) / np.sqrt(len(below))


def test_the_upper_pi0_allows_for_the_spread_between_resamples():
    rng = np.random.default_rng(0)
    observed, null = (
        np.abs(rng.normal(size=4000)) + 9 * (np.arange(4000) < 1200),
        np.abs(rng.normal(size=(50, 4000))),
    )
    independent, correlated = (
        scores(observed, own).assign_attrs(pi0_rule="upper")
        for own in (null, null * rng.lognormal(0, 0.1, (50, 1)))
    )
    assert significance(independent).attrs["pi0"] == pytest.approx(0.7 + 2 / np.sqrt(4000), abs=0.03)
    assert significance(correlated).attrs["pi0"] > significance(independent).attrs["pi0"] + 0.08
    assert significance(correlated, pi0="fixed").attrs["pi0"] == pytest.approx(0.7, abs=0.04)
