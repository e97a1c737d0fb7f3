import numpy as np
import pytest

import bayesfdr as bf
from bayesfdr.data.contrast import Contrast
from bayesfdr.nulls import cleaning, drift

AMPLE = drift.Causes(0.0, 0.0, 10.0)


def genes_with(bias, changed, count=4000):
    rng = np.random.default_rng(0)
    level, variance = rng.normal(8, 2, count), 1 / rng.gamma(4, size=count)
    error, truth = np.sqrt(variance / 10), bias(level, variance)
    effect = truth + error * rng.normal(size=count) + (rng.random(count) < changed) * rng.uniform(1, 3, count)
    return Contrast(effect, error, variance, np.full(count, 200.0)), level[:, None], truth


def test_a_known_drift_is_recovered_although_many_genes_go_up():
    genes, values, truth = genes_with(lambda level, variance: -variance / (1 + np.exp(level - 6)), 0.3)
    error = drift.fit(genes, values, AMPLE).of(genes, values) - truth
    assert np.sqrt(np.mean(error**2)) < 0.2 * np.sqrt(np.mean(truth**2))


def test_chance_is_no_drift():
    genes, values, _ = genes_with(lambda level, _: np.zeros(len(level)), 0.1)
    assert drift.fit(genes, values, AMPLE) is None


@pytest.mark.parametrize("share", [0.0001, 0.05])
def test_a_real_change_of_most_weak_genes_is_kept_when_missing_cells_cannot_explain_it(share):
    rng, data = np.random.default_rng(0), bf.simulate.arrays(changed=0, sizes=(5, 5))
    values = data["expression"].values.copy()
    weak = values.mean(axis=1) < np.quantile(values.mean(axis=1), 0.25)
    values += np.outer(weak & (rng.random(len(values)) < 0.6), data["treated"])
    values.flat[rng.choice(values.size, int(share * values.size), replace=False)] = np.nan
    data = data.assign(
        expression=(("gene", "sample"), values), present=(("gene", "sample"), ~np.isnan(values))
    )
    assert not cleaning.clean(data, rng).drifts


def test_the_null_data_keep_the_bias_and_say_so():
    data = bf.simulate.arrays(sizes=(20, 20), changed=0, missing=0.4, loading_shift=2)
    null = bf.nulls.auto(data, 1).isel(resample=0)
    weak = (level := data["expression"].mean("sample")) < level.quantile(0.3)

    def bias(d):
        return float(d["expression"].groupby(d["treated"]).mean().diff("treated").where(weak).mean())

    assert bias(data) < -0.25
    assert abs(bias(null) - bias(data)) < 0.08
    assert "missing values" in null.attrs["null_notes"]
