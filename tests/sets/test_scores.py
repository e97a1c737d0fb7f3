"""The promise on simulated genes, whose sets share factors."""

import numpy as np
import pytest
from scipy import sparse, stats

from bayesfdr.data.view import Experiment
from bayesfdr.design import Design, Hypothesis
from bayesfdr.estimators import bh
from bayesfdr.sets.rotation import p_values
from bayesfdr.sets.scores import _tail_variance, set_scores

GENES, SETS, REPETITIONS = 400, 20, 80
MEMBERS = sparse.csr_array(np.kron(np.eye(SETS), np.ones(GENES // SETS)))


def two(first, second):
    return Design(Hypothesis(np.repeat([0.0, 1], [first, second])[:, None]))


def over_time(joint):
    """Two arms of five subjects at four times, tested for their interaction."""
    who, time = np.divmod(np.arange(40), 4)
    arm, times = (who % 2)[:, None], np.eye(4)[time, 1:] if joint else time[:, None] / 3
    return Design(Hypothesis(arm * times), covariates=np.hstack([arm, times]), subject=who)


def noise(samples, rng):
    shared = np.repeat(
        rng.normal(size=(SETS, samples)) + rng.normal(size=(SETS, 1)) * rng.normal(size=samples), 20, 0
    )
    return rng.normal(size=(GENES, samples)) + 0.4 * shared


def calls(values, design):
    experiment = Experiment(values, design, "log2", np.ones(design.samples))
    return bh(p_values(set_scores(experiment, np.arange(GENES), MEMBERS))[1]) <= 0.05


@pytest.mark.parametrize(
    ("design", "changed", "fault"),
    [
        (two(3, 3), 0, None),
        (two(6, 6), 0.3, None),
        (two(6, 6), 0.3, "missing"),
        (two(12, 4), 0, "noisy"),
        (over_time(False), 0, "own slopes"),
        (over_time(True), 0.3, "own slopes"),
    ],
)
def test_with_no_set_moved_few_experiments_call_one(design, changed, fault):
    rng, columns, wrong = np.random.default_rng(0), design.hypothesis.columns, 0
    for _ in range(REPETITIONS):
        values = noise(design.samples, rng)
        if fault == "noisy":
            values *= 1 + columns[:, 0]
        elif fault == "own slopes":
            values += np.kron(np.repeat(rng.normal(size=(SETS, 10)), 20, 0), np.arange(4))
        values += rng.normal(0, 3, (GENES, 1)) * (rng.random((GENES, 1)) < changed) * columns.sum(axis=1)
        if fault == "missing":
            values[rng.random(values.shape) < 0.1] = np.nan
        wrong += calls(values, design).any()
    assert wrong <= stats.binom.isf(0.01, REPETITIONS, 0.05)


@pytest.mark.parametrize("design", [two(6, 6), over_time(False), over_time(True)])
def test_a_moved_set_is_found_although_many_other_genes_change(design):
    rng, found = np.random.default_rng(0), []
    for _ in range(10):
        effect = rng.normal(0, 2, GENES) * (rng.random(GENES) < 0.3) + 4 * (np.arange(GENES) < 20)
        values = noise(design.samples, rng) + np.outer(effect, design.hypothesis.columns.sum(axis=1))
        found.append(calls(values, design)[0])
    assert sum(found) >= 8


def test_two_members_that_changed_a_great_deal_do_not_make_a_set():
    values = np.random.default_rng(0).normal(size=(GENES, 60))
    values[[0, 1, 100, 200], 30:] += 30
    members = sparse.csr_array(1.0 * (np.arange(GENES) < 5)[None])
    p = p_values(set_scores(Experiment(values, two(30, 30), "log2", np.ones(60)), np.arange(GENES), members))[
        1
    ]
    chance = stats.hypergeom.sf(1, GENES, 4, 5)  # that five random genes hold two of the four
    assert p[0] == pytest.approx(chance, rel=0.5)


def test_normal_effects_have_their_own_variance_in_the_tail():
    effects = 2 * stats.norm.ppf((np.arange(5000) + 0.5) / 5000)
    np.testing.assert_allclose(_tail_variance(effects, np.array([-2, 0, 0.5, 2])), 4, rtol=0.03)
