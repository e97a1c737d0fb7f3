import numpy as np
from scipy import stats

import bayesfdr as bf
from bayesfdr.nulls import importance
from bayesfdr.studies.simulate import arrays

ACROSS = np.tile([1.0, -1.0], 8)  # a direction that is neither tested nor fitted


def across(data):
    values = data["expression"].values
    return np.abs(stats.ttest_ind(values[:, ACROSS > 0], values[:, ACROSS < 0], axis=1).statistic)


def test_weighted_picks_are_uniform_and_bounded():
    log_odds = np.tile(np.linspace(0, 12, 16, dtype=np.float32)[:, None], (1, 200_000))
    picked, weight = importance.pick(log_odds, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(picked, weight) / len(picked), 1 / 16, rtol=0.06)
    assert weight.max() <= 1 / importance.DEFENSIVE
    assert np.mean(picked == 15) > 0.4


def test_a_score_that_looks_in_another_direction_has_its_own_tail():
    data = arrays(sizes=(8, 8), changed=0)
    null = bf.classical.scores(data, bf.nulls.auto(data, 40), across)["null"]
    p = 2 * stats.t.sf(null.values, 14)
    found = [np.average(p < level, weights=null["weight"].values) for level in (0.5, 0.01)]
    np.testing.assert_allclose(found, (0.5, 0.01), rtol=0.2)


def test_only_a_gene_in_the_favoured_tail_gets_a_p_value_below_one_null_genes_share():
    data = arrays(genes=500, sizes=(8, 8), changed=0)
    data["expression"][0] += 20 * ACROSS
    data["expression"][1] += 20 * data["treated"]
    null = bf.nulls.auto(data, 10)
    other, usual = (
        bf.significance(s)["p_value"].values * 5000
        for s in (bf.classical.scores(data, null, across), bf.classical.moderated_t(data, null))
    )
    assert other[0] > 1
    assert usual[1] < 0.02
