"""At fixed shared parameters, every form of model agrees with brute force."""

import numpy as np
import pymc as pm
import pytest
from scipy.special import expit, logsumexp

import bayesfdr as bf
from bayesfdr import models
from bayesfdr.modelling import slabs
from tests.engine import oracle, zoo

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")]

PAIRS = {"sheet": {"pair": list("pqrs") * 2}, "block": "pair"}
DOSE = {"sheet": {"dose": [0.1, 2.2, 0.9, 1.4, 0.3, 1.9, 2.5, 1.1]}, "covariates": ["dose"]}
COUNTS = {"kind": "counts"}
CASES = [
    *(
        (model, {})
        for model in (models.cao, models.normal, models.adaptive, models.student, models.three_way)
    ),
    (models.gamma_gamma, {}),
    (models.weighted_counts, COUNTS),
    (models.negative_binomial, COUNTS),
    (models.normal, PAIRS),
    (models.normal, DOSE),
    (models.cao, PAIRS),
    (models.weighted_counts, COUNTS | PAIRS),
    (models.negative_binomial, COUNTS | PAIRS),
    (zoo.poisson, COUNTS),
    (zoo.laplace_slab, {}),
    (zoo.narrow_cauchy_slab, {}),
    (zoo.student_slab_flat_mean, {}),
    (zoo.uniform_priors, {}),
    (zoo.truncated_priors, {}),
    (zoo.non_centred, {}),
    (zoo.local_scale, {}),
    (zoo.categorical, {}),
    (zoo.mixture, {}),
    (zoo.mixture_noise, {}),
    (zoo.laplace_noise, {}),
    (zoo.custom_logp, {}),
    (zoo.custom_dist, {}),
    (zoo.censored, {}),
    (zoo.variance_by_group, {}),
    (zoo.correlated_vector, {}),
    (zoo.covariate_p_r, {}),
    (zoo.nothing_shared, {}),
    (zoo.samples_first, {}),
    (zoo.potential, {}),
    (zoo.summaries_of_the_data, {}),
    (zoo.array_offsets, {}),
    (zoo.index_from_the_end, {}),
    (zoo.cut_by_its_transform, {}),
    (zoo.correlated_samples, {}),
]


def scores(model, **options):
    return bf.score(model, oracle.as_posterior(**zoo.shared_of(model)), **options)


@pytest.mark.parametrize(
    ("function", "options"), CASES, ids=[f.__name__ + "-designed" * ("sheet" in o) for f, o in CASES]
)
def test_log_odds_agree_with_brute_force(function, options):
    model = function(zoo.small(**options))
    found = scores(model)
    expected = oracle.log_odds(
        model, zoo.shared_of(model), {"part": 3, "slab_width": 5 if function is models.adaptive else 3}
    )
    assert found.attrs["nested"] == 0
    np.testing.assert_allclose(found["prob_de"], expit(expected), atol=0.01)
    assert found.get("log_odds", found["observed"]).values == pytest.approx(expected, abs=0.05, rel=0.01)


def test_a_term_about_missing_cells_is_honoured():
    data = zoo.small(missing=True)
    with zoo.nothing_shared(data) as model:
        pm.Potential("dropout", pm.math.where(model["present"], 0, 0.7 * model["r"][:, None]))
    gain = scores(model)["observed"] - scores(zoo.nothing_shared(data))["observed"]
    np.testing.assert_allclose(gain, 0.7 * (~data["present"]).sum("sample"), atol=1e-9)


def test_a_vanishing_slab_leaves_the_prior_odds():
    found = bf.score(zoo.laplace_slab(zoo.small()), oracle.as_posterior(p_r=0.2, slab=1e-9))
    np.testing.assert_allclose(found["observed"], np.log(0.25), atol=1e-3)


@pytest.mark.parametrize("pairs", [3, 48])
def test_pairs_under_a_flat_prior_equal_their_differences(pairs):
    values = np.random.default_rng(0).normal(size=(20, 2 * pairs))
    data = zoo.experiment(values, pairs, sheet={"pair": [f"p{i}" for i in range(pairs)] * 2}, block="pair")
    found = scores(models.normal(data, trend=False, p_r=0.3))["observed"]
    differences, k = values[:, pairs:] - values[:, :pairs], 2 / pairs
    df = 6 + pairs - 1
    t2 = differences.mean(1) ** 2 / (k * (6 * 0.25 + pairs * differences.var(1) / 2) / df)
    ratio = (1 + np.square(slabs.ERRORS) + (2 * np.array(slabs.MULTIPLES)) ** 2 / k)[:, None]
    # The B statistic of Lönnstedt & Speed, for each width.
    each = np.log(0.3 / 0.7 / ratio**0.5) + (df + 1) / 2 * np.log((t2 + df) / (t2 / ratio + df))
    expected = logsumexp(each.T, 1, slabs.SHARES)
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_an_indicator_for_each_cell_equals_the_mixture():
    data = zoo.small()
    found, expected = scores(zoo.outlier_for_each_cell(data)), scores(zoo.mixture_noise(data))
    np.testing.assert_allclose(found["observed"], expected["observed"], atol=0.02)


@pytest.mark.parametrize("method", ["auto", "nested"])
def test_a_latent_for_each_cell_equals_student_noise(method):
    data = zoo.small()
    found, expected = scores(zoo.weight_for_each_cell(data), method=method), scores(zoo.student_noise(data))
    assert found["prob_de_error"].max() <= 0.01
    np.testing.assert_allclose(found["prob_de"], expected["prob_de"], atol=0.02)


@pytest.mark.parametrize("function", [models.cao, zoo.laplace_slab])
def test_the_two_routes_agree_within_the_reported_error(function):
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.5, (100, 8)) + rng.normal(0, 1, (100, 1)) * np.repeat([0, 1], 4)
    model = function(zoo.experiment(values, 4))
    nested, exact = scores(model, method="nested"), scores(model)
    assert nested.attrs["nested"] == 100
    assert nested["prob_de_error"].max() <= 0.01
    gaps = ((nested["prob_de"] - exact["prob_de"]) / (nested["prob_de_error"] + 1e-4)).values
    assert np.sqrt(np.mean(gaps**2)) < 1.5


@pytest.mark.parametrize(
    ("function", "settings", "options"),
    [
        (models.cao, {"prior": 2}, {}),
        (models.student, {}, {}),
        (models.normal, {"trend": False, "p_r": 0.3}, PAIRS),
    ],
)
def test_a_missing_cell_counts_as_if_its_sample_were_absent(function, settings, options, monkeypatch):
    monkeypatch.setattr(bf, "typical_variance", lambda data: 0.25)  # which the other genes would move
    for gene in (1, 2):  # each alone, since other genes would move the start from which its nodes are laid
        masked = zoo.small(missing=True, **options).isel(gene=[gene])
        absent = masked.isel(sample=masked["present"].values[0]).drop_vars("present")
        found, expected = (scores(function(data, **settings))["observed"].item() for data in (masked, absent))
        assert found == pytest.approx(expected, abs=1e-3)
