import numpy as np
import pytest
import xarray as xr
from scipy import linalg

import bayesfdr as bf
from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.basis import Basis
from bayesfdr.linear.own_effects import OwnEffects, sides_differ
from bayesfdr.linear.working import Priors
from benchmarks.calibration import experiments
from benchmarks.calibration.settings import PLAIN

SUBJECT, VISIT = np.repeat(np.arange(6), 4), np.tile(np.arange(4.0), 6)
DESIGNS = {
    "unbalanced": Design(Hypothesis(np.repeat([[0.0], [1.0]], [9, 3], axis=0))),
    "skewed": Design(
        Hypothesis(1.5 ** np.arange(10.0)[:, None]), covariates=np.cos(np.arange(10.0))[:, None]
    ),
    "joint": Design(Hypothesis(np.repeat(np.eye(3)[:, 1:], [8, 8, 3], axis=0))),
    "slopes": Design(Hypothesis((VISIT * (SUBJECT > 2))[:, None]), None, np.c_[VISIT, SUBJECT > 2], SUBJECT),
}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_every_multiple_gives_dense_generalised_least_squares(design):
    basis, n, size = Basis.of(design), design.samples, design.hypothesis.size
    own, x = OwnEffects(design, basis), np.c_[basis.tested, basis.nuisance]
    residuals = np.random.default_rng(0).normal(size=(5, n)) @ (np.eye(n) - x @ x.T)
    found, rest = own.corrected(residuals), linalg.null_space(x.T)
    assert own.matter
    for k in range(len(own.multiples)):
        root = own.stretched(np.eye(n), np.full(n, k))
        precision = np.linalg.inv(root @ root.T)
        unscaled = np.linalg.inv(x.T @ precision @ x)
        left = residuals - (coefficients := residuals @ precision @ x @ unscaled) @ x.T
        np.testing.assert_allclose(found.rss[k], np.vecdot(left @ precision, left))
        np.testing.assert_allclose(found.shift[k], coefficients[:, :size], atol=1e-9)
        assert own.unscaled[k] == pytest.approx(unscaled.diagonal()[:size].mean())
        assert np.linalg.slogdet(rest.T @ root @ root.T @ rest)[1] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_whitened_noise_is_white_whatever_was_fitted_along_the_nuisance_terms(design):
    own, rng = OwnEffects(design, Basis.of(design)), np.random.default_rng(0)
    which, shape = np.full(20_000, 7), (20_000, design.samples)
    noise = own.stretched(rng.normal(size=shape), which) + 5 * own.basis.nuisance.sum(axis=1)
    white = own.whitened(noise, which, rng.normal(size=shape))
    np.testing.assert_allclose(white.T @ white / len(white), np.eye(design.samples), atol=0.04)


@pytest.mark.parametrize("sizes", [(3, 3), (7, 8)])
def test_a_balanced_design_has_none(sizes):
    design = Design(Hypothesis(np.repeat([[0.0], [1.0]], sizes, axis=0)))
    assert not OwnEffects(design, Basis.of(design)).matter


@pytest.mark.parametrize("uneven", ["own responses", "no"])
def test_the_raw_standard_error_is_the_spread_of_unchanged_genes(uneven):
    setting = PLAIN | {"design": "subjects' slopes", "uneven": uneven, "changed": "0"}
    table = bf.table(bf.analyze(experiments.experiment(setting, np.random.default_rng(0))))
    t = table["log2fc_raw"] / table["log2fc_raw_se"]  # whose tails are heavy, so its quartile is the measure
    assert t.abs().median() / 0.6745 == pytest.approx(1, abs=0.12)


def sided(noise):
    design = Design(Hypothesis(np.repeat([[0.0], [1.0]], 6, axis=0)))
    return Priors.learn(noise, design, np.ones((1, 12)), np.zeros(len(noise))).own.matter


def test_genes_that_are_noisier_on_one_side_are_told_from_heavy_tails():
    rng = np.random.default_rng(0)
    noisier = np.where((rng.random((600, 1)) < 0.2) & (np.arange(12) >= 6), 3, 1)
    assert sided(noisier * rng.normal(size=(600, 12)))
    assert sum(sided(rng.standard_t(3, (600, 12))) for _ in range(20)) <= 3


def test_the_null_has_the_tail_of_a_t_whose_sides_differ():
    rng, treated = np.random.default_rng(0), np.repeat([0, 1], 5)
    values = rng.normal(size=(20_000, 10)) * np.where((np.arange(20_000) % 2 == 0)[:, None] & treated, 5, 1)
    data = xr.Dataset({"expression": (("gene", "sample"), values), "treated": ("sample", treated)})
    data = data.assign_coords(sample=list("abcdefghij"))
    p = bf.significance(bf.classical.student_t(data, bf.nulls.auto(data, 4)))["p_value"]
    assert (p < 0.005).mean() == pytest.approx(0.005, rel=0.35)


def test_a_noisy_side_is_allowed_for_beside_a_group_that_is_not_compared():
    levels = {"design": "contrast", "replicates": "3", "uneven": "a fifth of the genes", "changed": "0"}
    tail = []
    for seed in range(20):
        data = experiments.experiment(PLAIN | levels, np.random.default_rng(seed))
        tail.append(
            bf.significance(bf.classical.moderated_t(data, bf.nulls.auto(data, 8)))["p_value"] < 0.002
        )
    assert np.mean(tail) < 0.003


@pytest.mark.parametrize(("sd", "fewest", "most"), [(3, 90, 100), (1, 3, 18)])
def test_a_noisy_side_is_found_among_the_ten_splits_of_three_against_three(sd, fewest, most):
    """With even noise, the design's own split is the most extreme one time in ten."""
    rng, treated = np.random.default_rng(0), np.repeat([0, 1], 3)
    design = Design(Hypothesis(treated[:, None] * 1.0))
    scale = np.where((np.arange(2000) % 5 == 0)[:, None] & treated, sd, 1)
    found = sum(sides_differ(design, rng.normal(size=(2000, 6)) * scale, rng) for _ in range(100))
    assert fewest <= found <= most
