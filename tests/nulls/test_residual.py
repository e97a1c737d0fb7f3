import numpy as np
import pytest
from scipy import stats

import bayesfdr as bf
from bayesfdr.design import Design


def parts(data, values):
    fitted = values @ Design.of(data).nuisance @ np.linalg.pinv(Design.of(data).nuisance)
    return fitted, values - fitted


def test_freedman_lane_permutes_the_residuals_of_the_nuisance_model():
    data = bf.simulate.arrays(genes=30, design="covariate")
    fitted, residuals = parts(data, data["expression"].values)
    shuffled = bf.nulls.freedman_lane(data, 10)["expression"].values - fitted
    np.testing.assert_allclose(np.sort(shuffled), np.sort(residuals)[None].repeat(10, 0), atol=1e-9)
    assert (np.abs(shuffled - residuals).max(axis=(1, 2)) > 0.1).all()


def test_the_bootstrap_draws_whole_samples_of_rescaled_residuals():
    data = bf.simulate.paper(genes=30, sizes=(4, 4))
    values = data["expression"].values
    residuals = (
        np.hstack([part - part.mean(axis=1, keepdims=True) for part in np.hsplit(values, 2)]) / 0.75**0.5
    )
    drawn = bf.nulls.residual_bootstrap(data, 5)["expression"].values - values.mean(axis=1, keepdims=True)
    assert np.abs(drawn[..., None] - residuals[:, None]).max(axis=1).min(axis=-1).max() < 1e-9


def test_rotated_statistics_follow_students_t():
    data = bf.simulate.arrays(genes=2000, sizes=(3, 3), design="batch", changed=0.3)
    null = bf.nulls.rotation(data, 50)
    scores = bf.classical.student_t(data, null)["null"].values.ravel()
    assert stats.kstest(2 * stats.t.sf(scores, 3), "uniform").statistic < 0.02


def test_rotation_keeps_the_noise_of_each_group():
    values = bf.nulls.rotation(bf.simulate.arrays(sizes=(3, 9), sd_ratio=2), 30)["expression"].values
    ratio = values[..., :3].var(axis=-1, ddof=1).mean() / values[..., 3:].var(axis=-1, ddof=1).mean()
    assert ratio == pytest.approx(4, rel=0.12)


@pytest.mark.parametrize("name", ["freedman_lane", "residual_bootstrap"])
def test_counts_and_missing_cells_are_refused(name):
    with pytest.raises(bf.InputError, match="are counts. Use 'auto'"):
        bf.nulls.GENERATORS[name](bf.simulate.counts(genes=60))
    with pytest.raises(bf.InputError, match="have missing cells"):
        bf.nulls.GENERATORS[name](bf.simulate.arrays(genes=60, missing=0.1))
