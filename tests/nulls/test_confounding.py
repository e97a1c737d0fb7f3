import numpy as np
import pytest
from scipy import stats

import bayesfdr as bf
from bayesfdr.nulls import confounding
from bayesfdr.studies.simulate import arrays


def called(data):
    return bf.significance(bf.classical.moderated_t(data, bf.nulls.auto(data, 20)))["called"].values


def with_pattern(along_labels):
    """2 v 2, with one factor that the replicates show, and that is this much larger between the groups."""
    data, rng = arrays(sizes=(2, 2), changed=0, normalize="none"), np.random.default_rng(0)
    pattern = np.array([-1, 1, -1, 1]) + along_labels * np.array([-1, -1, 1, 1])
    noise = rng.normal(size=data["expression"].shape) + np.outer(
        rng.normal(0, 0.5, data.sizes["gene"]), pattern
    )
    return data.assign(expression=data["expression"].copy(data=8 + noise))


def test_the_rms_correlation_is_that_of_the_genes():
    rng = np.random.default_rng(0)
    found = []
    for _ in range(200):
        noise = 0.8**0.5 * rng.normal(size=(500, 12)) + 0.2**0.5 * np.outer(
            rng.choice([-1, 1], 500), rng.normal(size=12)
        )
        found.append(confounding.rms_correlation(noise, 12))
    assert np.mean(found) == pytest.approx(0.2, abs=0.02)
    assert confounding.rms_correlation(rng.normal(size=(5000, 12)), 12) < 0.01


def test_the_posterior_is_that_of_a_simulation():
    rng = np.random.default_rng(0)
    noise, real = 0.8 + 0.2 * stats.f.rvs(1, 4, size=10**6, random_state=rng), 30 ** rng.random(10**6)
    near = [np.mean(np.abs(np.log(v / 3)) < 0.05) for v in (noise, real)]
    assert confounding.all_noise(3, 0.2, 4) == pytest.approx(near[0] / sum(near), rel=0.05)


def test_a_pattern_that_the_residuals_allow_is_not_called(monkeypatch):
    assert called(with_pattern(2.5)).sum() == 0
    monkeypatch.setattr(confounding, "all_noise", lambda *_: 0.0)
    assert called(with_pattern(2.5)).sum() > 50


def test_one_residual_cannot_rule_out_a_shared_pattern(monkeypatch):
    data = with_pattern(2).assign_coords(block=("sample", [0, 1, 0, 1]))
    assert called(data).sum() == 0
    monkeypatch.setattr(confounding, "rms_correlation", lambda *_: 0.0)
    assert called(data).sum() > 50


def test_a_response_beyond_that_costs_next_to_nothing(monkeypatch):
    guarded = called(with_pattern(12)).sum()
    monkeypatch.setattr(confounding, "all_noise", lambda *_: 0.0)
    assert guarded > 0.97 * called(with_pattern(12)).sum() > 1000


def test_a_lone_gene_that_may_have_two_states_is_not_called(monkeypatch):
    data = with_pattern(0)
    data["expression"][0] = [4, 4.5, 11, 11.5]
    assert not called(data)[0]
    monkeypatch.setattr(confounding, "TWO_STATE_GENES", 0)
    assert called(data)[0]
