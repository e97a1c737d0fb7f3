import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import iqr, norm

from bayesfdr import InputError
from bayesfdr.estimators import local_fdr, pi0, q_values
from bayesfdr.shrinkage import double_shrink, spade
from benchmarks.ghosh_shrinkage import PUBLISHED, james_stein, table2_cell

RNG = np.random.default_rng(0)
MEANS = 3.0 * (np.arange(5000) < 1000)
T = MEANS + RNG.normal(size=5000)
P = 2 * norm.sf(abs(T))


def test_the_printed_form_follows_equations_5_to_7():
    t = T[::10]
    width = 0.9 * min(t.std(ddof=1), iqr(t) / 1.34) * t.size**-0.2
    w = np.minimum(1, 0.8 * norm.pdf(t) / norm.pdf(t[:, None], t, width).mean(axis=1))
    parts = [t - min(1, 498 / np.sum((t - target) ** 2)) * (t - target) for target in (0, t.mean() / 0.2)]
    expected = w * parts[0] + (1 - w) * parts[1]
    np.testing.assert_allclose(double_shrink(t, pi0=0.8, form="printed"), expected, atol=1e-3)
    np.testing.assert_allclose(double_shrink(t, pi0=1, form="printed"), parts[0])


def test_the_weighted_form_beats_james_stein_by_a_quarter():
    assert np.mean((double_shrink(T) - MEANS) ** 2) < 0.75 * np.mean((james_stein(T) - MEANS) ** 2)


def test_rare_large_effects_survive():
    t = np.append(np.random.default_rng(1).normal(size=5000), [9.0, 10.0, 11.0])
    shrunken = double_shrink(t, pi0=1)
    assert shrunken[-3:].min() > 7
    assert np.mean(shrunken[:-3] ** 2) < 0.02


@pytest.mark.parametrize("form", ["weighted", "printed"])
def test_a_null_sample_sets_the_scale(form):
    null = np.append(np.random.default_rng(1).normal(size=1_100_000), [np.nan, np.inf])
    rescaled = (double_shrink(5 + 3 * T, null=5 + 3 * null, form=form) - 5) / 3
    assert np.abs(rescaled - double_shrink(T, form=form)).mean() < 0.03


def test_scores_bring_their_own_null():
    null = np.abs(np.random.default_rng(1).normal(size=(5, 4000)))
    scores = xr.Dataset({"observed": ("gene", abs(T)), "null": (("resample", "null_gene"), null)})
    xr.testing.assert_equal(
        double_shrink(scores), xr.DataArray(double_shrink(abs(T), null=null), dims="gene")
    )


@pytest.mark.parametrize("form", ["weighted", "printed"])
@given(st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 9)), min_size=3, max_size=30).map(np.array))
def test_estimates_stay_between_the_data_and_zero(form, t):
    shrunken = double_shrink(t, pi0=0.7, form=form)
    assert np.all((shrunken >= min(t.min(), 0) - 1e-6) & (shrunken <= max(t.max(), 0) + 1e-6))
    np.testing.assert_allclose(
        double_shrink(-t, pi0=0.7, form=form), -shrunken, atol=0.01 * (1 + abs(t).max())
    )


@pytest.mark.parametrize(("variant", "method"), [(1, "smoother"), (2, "splosh"), (3, "lbe")])
def test_spade_follows_its_formulas(variant, method):
    share = pi0(P, method)
    target = np.clip((P.mean() - share / 2) / (1 - share), 0, 0.5)
    spread = max(0, (np.mean(P**2) - share / 3) / (1 - share) - target**2)
    null, changed = (
        P - min(1, 4998 * v / np.sum((P - mean) ** 2)) * (P - mean)
        for mean, v in [(0.5, 1 / 12), (target, spread)]
    )
    w, q = local_fdr(P, share), q_values(P, share)
    np.testing.assert_allclose(spade(P, variant), w * null + (1 - w) * changed)
    np.testing.assert_allclose(spade(P, variant, weight="q_value"), q * null + (1 - q) * changed)
    np.testing.assert_allclose(spade(P, variant, form="printed"), w / 2 + (1 - w) * target)


def test_printed_spade_with_prior_weights_is_the_mean_p_value():
    np.testing.assert_allclose(spade(P, pi0=0.7, form="printed", weight="pi0"), P.mean())


@given(st.lists(st.floats(0, 1), min_size=3, max_size=30), st.floats(0.01, 1))
def test_spade_stays_in_the_unit_interval(p, share):
    assert np.all(abs(spade(p, pi0=share) - 0.5) <= 0.5)


@pytest.mark.filterwarnings("ignore:SPLOSH")
@pytest.mark.parametrize("row", PUBLISHED)
def test_the_q_value_column_of_table_2(row):
    ours = [table2_cell(row[1], share, repetitions=12)[0] for share in (0.2, 0.5, 0.8)]
    np.testing.assert_allclose(ours, PUBLISHED[row][0], atol=0.01 if row[0] == "Large" else 0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: double_shrink([1, 2, np.nan]), "at least 3"),
        (lambda: double_shrink([1, 2, -np.inf]), "-inf"),
        (lambda: double_shrink(T, null=np.ones(9)), "no spread"),
        (lambda: double_shrink(T, form="literal"), "form"),
        (lambda: double_shrink(xr.Dataset()), "observed"),
        (lambda: spade([0.1, 0.2]), "at least 3"),
        (lambda: spade(P, 4), "variant"),
        (lambda: spade(P, weight="p"), "weight"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
