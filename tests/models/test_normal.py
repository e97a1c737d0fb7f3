import numpy as np

import bayesfdr as bf
from tests.engine import zoo


def true_calls(data, changed, **settings):
    return int(bf.analyze(data, "normal", settings=settings)["significance"]["called"].values[changed].sum())


def test_the_trend_costs_nothing_when_all_genes_have_one_level():
    data = bf.simulate.paper(seed=1, genes=4000)
    changed = data["changed"].values
    assert true_calls(data, changed) >= 0.97 * true_calls(data, changed, trend=False) > 50


def test_the_trend_gains_when_noise_falls_with_the_level():
    rng = np.random.default_rng(0)
    level, changed = rng.uniform(4, 12, (4000, 1)), np.arange(4000) < 400
    values = level + rng.normal(size=(4000, 6)) * np.exp(-0.25 * level + 1)
    values[changed, 3:] += rng.normal(size=(400, 1))
    data = zoo.experiment(values, 3)
    assert true_calls(data, changed) > 1.1 * true_calls(data, changed, trend=False)
