import numpy as np
import pytest
import xarray as xr
from bayesfdr.models.dropout import _unseen
from scipy import stats
from scipy.special import logsumexp

import bayesfdr as bf
from bayesfdr import models
from bayesfdr.modelling import slabs
from tests.engine import oracle
from tests.engine.zoo import BOTH

NAN = np.nan
VALUES = np.array(
    [
        [24.1, 24.4, 23.8, 24.2, 24.6, 24.3, 24.9, 24.5],
        [24.1, 24.4, 23.8, 24.2, NAN, NAN, NAN, NAN],
        [21.6, 22.1, 21.9, 22.3, 21.0, NAN, NAN, NAN],
        [21.2, NAN, 21.5, NAN, NAN, 20.9, 21.4, NAN],
        [NAN, NAN, NAN, NAN, 21.3, NAN, NAN, NAN],
        [25.0, NAN, 25.3, 24.8, 25.1, 25.4, 24.9, 25.2],
        [31.2, 30.8, 31.1, 31.0, NAN, NAN, NAN, NAN],
    ]
)
LIMIT, WIDTH, AT_RANDOM, TREATED = np.linspace(20.8, 21.2, 8), 0.7, 0.02, np.repeat([0, 1], 4)
SETTINGS = {"p_r": 0.5, "slab_sd": 1.0, "prior_df": 8, "prior_variance": 0.09, "trend": False}
SETTINGS |= {"erratic": 0, "erratic_decay": 0}


def experiment(values=VALUES, **variables):
    variables |= {} if "tested" in variables else {"treated": ("sample", TREATED)}
    curves = {"detection_limit": LIMIT, "detection_width": WIDTH, "missing_at_random": AT_RANDOM}
    variables |= {name: ("sample", value + np.zeros(8)) for name, value in curves.items()}
    variables |= {"expression": (BOTH, values), "present": (BOTH, ~np.isnan(values))}
    return xr.Dataset(variables, attrs={"values": "log2"})


def log_odds(data):
    return bf.score(models.dropout(data, **SETTINGS), oracle.as_posterior())["observed"].values


def test_log_odds_are_close_to_those_of_the_full_joint_density():
    data = experiment()
    with bf.two_condition(data) as model:
        scale = np.median(slabs.widened(model, 1.0, bf.typical_variance(data)).eval(mode="FAST_COMPILE"))
    mu, sd = np.arange(0, 45, 0.05)[:, None], np.geomspace(0.08, 2, 25)
    prior = stats.invgamma.logpdf(sd**2, 4, scale=4 * 0.09) + 2 * np.log(sd)
    expected = []
    least = 3 * bf.typical_variance(data) ** 0.5
    for y in VALUES:
        width = scale
        if np.isnan(y).reshape(2, 4).all(axis=1).any():
            fall = WIDTH * (0.5 + np.logaddexp(0, (np.nanmean(y) - LIMIT[np.isnan(y)].mean()) / WIDTH))
            width = least * max(1, fall / 2 / np.hypot(least, WIDTH))
        seen = (1 - AT_RANDOM) * stats.norm.cdf(mu, LIMIT[:, None, None], np.hypot(sd, WIDTH))
        y = y[:, None, None]
        cells = np.where(np.isnan(y), np.log(1 - seen), stats.norm.logpdf(y, mu, sd))
        control, treatment = cells[:4].sum(0) + prior, cells[4:].sum(0)
        slab = 0.05 * stats.t.pdf(mu - mu.T, 3, scale=width)
        slab[:, 0] = stats.t.sf(mu[:, 0], 3, scale=width)  # all that lies below the grid
        expected.append(
            np.log((np.exp(control) * (slab @ np.exp(treatment))).sum()) - logsumexp(control + treatment)
        )
    found = log_odds(data)
    # The noise is not integrated in the missing cells' terms, which shows where one value has to set it.
    assert np.all(np.abs(found - expected) < np.where((~np.isnan(VALUES)).sum(axis=1) > 1, 0.06, np.log(2)))
    assert found[1] > 8


def test_erratic_proteins_weaken_a_pattern_as_their_share_says():
    data = experiment(np.vstack([VALUES, [[25.0] + [NAN] * 7]]))
    model = models.dropout(data, **SETTINGS | {"erratic": 0.1})
    mixed = bf.score(model, oracle.as_posterior())["observed"].values
    # Far above the limit, seven missing cells are only likely in an erratic protein, and one value says nothing.
    assert log_odds(data)[-1] > 5
    assert mixed[-1] == pytest.approx(0, abs=0.05)
    assert 2 < mixed[1] < log_odds(data)[1]
    assert mixed[0] == pytest.approx(log_odds(data)[0], abs=0.01)


def test_a_protein_that_vanishes_has_an_effect_beyond_the_limit():
    effects = bf.effects(models.dropout(experiment(), **SETTINGS), oracle.as_posterior()).isel(gene=1)
    assert -10 < effects["log2fc"] < effects["log2fc_high"] < -2.5


@pytest.mark.parametrize("decay", [0, 0.3])
def test_the_brighter_a_protein_that_one_group_lacks_the_surer_and_larger_its_change(decay):
    levels = np.arange(21.0, 36)
    vanishing = levels[:, None] + [0.1, -0.2, 0.3, -0.2, NAN, NAN, NAN, NAN]
    data = experiment(np.vstack([vanishing, VALUES]))
    model = models.dropout(data, **SETTINGS | {"p_r": None, "erratic": 0.1, "erratic_decay": decay})
    posterior = oracle.as_posterior(p_r=0.2, p_r_slope=-1.0)
    scores = bf.score(model, posterior)["observed"].values[: len(levels)]
    falls = -bf.effects(model, posterior)["log2fc"].values[: len(levels)]
    assert np.diff(scores).min() > -0.01
    assert np.diff(falls).min() > 0
    assert scores[-1] > 3
    assert levels[-1] - LIMIT.max() < falls[-1] < 2 * (levels[-1] - LIMIT.max())


@pytest.mark.parametrize(
    "design",
    [
        {"block": ("sample", np.arange(8) % 4)},
        {"covariates": (("sample", "covariate"), np.random.default_rng(0).normal(size=(8, 2)))},
        {"subject": ("sample", np.arange(8) // 2)},
    ],
    ids=lambda design: next(iter(design)),
)
def test_a_missing_cell_is_predicted_as_generalised_least_squares_would(design, monkeypatch):
    monkeypatch.setattr("bayesfdr.modelling.fitted.common_ratio", lambda *_: 2.0)
    data, effect = experiment(VALUES[[0, 5]], **design), 0.7
    seen_by_model = []
    with bf.two_condition(data) as model:
        bf.missing_terms(
            model, bf.prior("effect", [effect] * 2), 0.1, lambda *args: seen_by_model.append(args) or 0
        )
    (low, rest), (middle, _), _ = (
        [v.eval(mode="FAST_COMPILE")[1, 1] for v in args] for args in seen_by_model
    )
    shared = (middle - low) / 3**0.5
    x, seen = bf.design.Design.of(data).nuisance, np.arange(8) != 1
    same = np.equal.outer(*[data["subject"].values] * 2) if "subject" in data else 0
    covariance = np.eye(8) + 2.0 * same + 1e6 * x @ x.T
    weights = np.linalg.solve(covariance[seen][:, seen], covariance[seen, 1])
    assert middle + shared == pytest.approx(weights @ (VALUES[5] - effect * TREATED)[seen], abs=1e-3)
    # A lone missing cell shares all the error of its prediction.
    assert 1 + shared**2 / rest == pytest.approx(covariance[1, 1] - weights @ covariance[seen, 1], rel=1e-3)


def test_more_peptides_mean_less_noise():
    rng = np.random.default_rng(0)
    peptides = rng.integers(1, 30, 600)
    values = rng.normal(size=(600, 8)) * peptides[:, None] ** -0.35 * rng.lognormal(0, 0.15, (600, 1))
    data = xr.Dataset(
        {"expression": (BOTH, values), "treated": ("sample", TREATED), "peptides": ("gene", peptides)}
    )
    assert bf.fit(models.normal(data))["posterior"]["peptide_slope"].mean() == pytest.approx(-0.7, abs=0.12)


GROUPS = {"tested": (("sample", "coefficient"), np.eye(3)[[0, 0, 0, 1, 1, 1, 2, 2]][:, 1:])}


@pytest.mark.slow
@pytest.mark.parametrize("design", [{}, {"block": ("sample", np.arange(8) % 3)}], ids=["groups", "blocks"])
def test_the_sites_of_a_joint_test_are_close_to_the_terms_that_they_stand_for(design, monkeypatch):
    data = experiment(**GROUPS, **design)
    found = log_odds(data)
    monkeypatch.setattr(
        bf, "missing_sites", lambda model, effect, typical, _: _unseen(model, effect, typical)
    )
    exact, gaps = log_odds(data), np.isnan(VALUES).sum(axis=1)
    assert np.all(np.abs(found - exact) < np.where(gaps < 4, 0.2, 1.0) + 0.1 * np.abs(exact))
    assert not np.allclose(found, exact)


def test_a_joint_test_finds_a_protein_that_one_group_lacks_however_bright():
    levels = np.arange(23.0, 36)
    vanishing = levels[:, None] + [0.1, -0.2, 0.3, NAN, NAN, NAN, 0.2, -0.1]
    model = models.dropout(experiment(np.vstack([vanishing, VALUES]), **GROUPS), **SETTINGS)
    scores = bf.score(model, oracle.as_posterior())["observed"].values[: len(levels)]
    falls = -bf.effects(model, oracle.as_posterior())["log2fc"].values[: len(levels), 0]
    assert scores.min() > 3
    assert np.diff(falls).min() > 0
    assert np.all(falls > levels - LIMIT.max())
