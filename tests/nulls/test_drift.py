import numpy as np

import bayesfdr as bf
from bayesfdr.data.contrast import Contrast
from bayesfdr.nulls import drift


def genes_with(bias, changed=0.0, count=4000):
    rng = np.random.default_rng(0)
    level, variance = rng.normal(8, 2, count), 1 / rng.gamma(4, size=count)
    error, truth = np.sqrt(variance / 10), bias(level, variance)
    effect = truth + error * rng.normal(size=count) + (rng.random(count) < changed) * rng.uniform(1, 3, count)
    return Contrast(effect, error, variance, np.full(count, 200.0)), level[:, None], truth


def test_a_known_drift_is_recovered_although_many_genes_go_up():
    genes, values, truth = genes_with(lambda level, variance: -variance / (1 + np.exp(level - 6)), 0.3)
    error = drift.fit(genes, values, levelled=True).of(genes, values) - truth
    assert np.sqrt(np.mean(error**2)) < 0.2 * np.sqrt(np.mean(truth**2))


def test_neither_chance_nor_a_shift_of_all_genes_in_raw_data_is_a_drift():
    for shift in (0, 0.5):
        genes, values, _ = genes_with(lambda level, _, shift=shift: np.full(len(level), shift), 0.1)
        assert drift.fit(genes, values, levelled=False) is None


def test_the_null_data_keep_the_bias_and_say_so():
    data = bf.simulate.arrays(sizes=(20, 20), changed=0, missing=0.4, loading_shift=2)
    null = bf.nulls.auto(data, 1).isel(resample=0)
    weak = (level := data["expression"].mean("sample")) < level.quantile(0.3)

    def bias(d):
        return float(d["expression"].groupby(d["treated"]).mean().diff("treated").where(weak).mean())

    assert bias(data) < -0.25
    assert abs(bias(null) - bias(data)) < 0.08
    assert "missing values" in null.attrs["null_notes"]
