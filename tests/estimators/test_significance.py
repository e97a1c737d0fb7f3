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
from bayesfdr.estimators.null_record import Null, Rules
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
    assert any("cannot be told from 3 resamples" in note for note in json.loads(result.attrs["notes"]))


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


def test_weights_and_rules_by_hand():
    weight = xr.Variable(("resample", "null_gene"), [[4.0, 2, 0.5], [1, 0, 0.25]])
    own = np.array([1, 0.25, 0.5])
    given_scores = scores([5.0, 9, 1.5], [[1.0, 2, 6], [np.nan, 8, 7]])
    given_scores = given_scores.assign_coords(Null(Rules(False), weight, own).coords("null_gene"))
    np.testing.assert_allclose(
        significance(given_scores, pi0=1)["p_value"], ([0.75, 0, 2.75] + own) / (6.75 + own)
    )


def test_the_rules_set_the_share_of_unchanged_genes_above_one_half():
    rng = np.random.default_rng(0)
    plain = scores(
        np.abs(rng.normal(size=4000)) + 9 * (np.arange(4000) < 2400), np.abs(rng.normal(size=(20, 4000)))
    )
    for half, expected in [(0.5, 0.4), (0.25, 0.8), (0.1, 1), (0, 1)]:
        found = significance(plain.assign_coords(Null(Rules(upper_half=half)).coords()))
        assert found.attrs["pi0"] == pytest.approx(expected, rel=0.08)


def test_the_monte_carlo_range_holds_the_list_of_an_endless_null():
    from scipy import stats

    rng = np.random.default_rng(0)
    observed = np.abs(rng.normal(size=1000) + 3 * (np.arange(1000) < 150))
    exact = np.sum(false_discovery_control(2 * stats.norm.sf(observed)) <= 0.05)
    found = [
        significance(scores(observed, np.abs(rng.normal(size=(10, 1000)))), pi0=1).attrs for _ in range(100)
    ]
    assert np.mean([attrs["calls_low"] <= exact <= attrs["calls_high"] for attrs in found]) > 0.88
    assert np.mean([attrs["calls_high"] - attrs["calls_low"] for attrs in found]) < 0.3 * exact
