import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import bayesfdr as bf
from bayesfdr.studies.calibrate import outcomes

QUICK = {"repetitions": 4, "resamples": 10, "changed": 0.2, "fdr": 0.1}


def test_outcomes_by_hand():
    q, changed = np.array([0.01, 0.05, 0.08, 0.5, np.nan]), np.array([True, False, True, True, True])
    np.testing.assert_allclose(
        outcomes(q, changed, [0.001, 0.05, 0.1]), [[0, 1 / 2, 1 / 3], [0, 1 / 4, 1 / 2], [0, 1, 2]]
    )


def test_the_default_model_holds_its_fdr_and_limma_has_its_known_one():
    found = bf.calibrate(
        partial(bf.simulate.arrays, genes=1000), changed=0.3, fdr=0.2, repetitions=12, resamples=30
    ).squeeze()
    assert found["scorer"].values.tolist() == ["normal", "limma"]
    ours, limma = found["realised_fdr"].values
    assert abs(limma - 0.7 * 0.2) < 3 * found["realised_fdr_se"][1] < 0.04  # pi0 times the level, as for BH
    assert limma < ours < 0.2 + 3 * found["realised_fdr_se"][0]
    assert found["power"][0] > found["power"][1]


def test_an_experiments_own_effects_are_not_counted_as_false_calls():
    data = bf.simulate.arrays(genes=500, changed=0.3, effect_sd=3)
    for sizes in (None, (3, 3)):
        found = bf.calibrate(data, "moderated_t", sizes=sizes, effect_sd=3, **QUICK).isel(scorer=0)
        assert found["realised_fdr"] < 0.16
        assert found["power"] > 0.4


def test_a_data_set_without_any_change_does_not_count_as_a_loss_of_power():
    def make(seed, changed, effect_sd):
        data = bf.simulate.paper(seed, genes=200, changed=changed * next(turns))
        data["expression"] += 20 * data["changed"] * data["treated"]
        return data

    turns = itertools.cycle([0, 1])
    found = bf.calibrate(make, "moderated_t", **QUICK | {"changed": [0, 0.2]})
    np.testing.assert_array_equal(found["power"].squeeze(), [[np.nan, 1]] * 2)
    np.testing.assert_array_equal(found["power_se"].squeeze(), [[np.nan, 0]] * 2)


@pytest.mark.parametrize("sizes", [None, (3, 3)])
def test_counts_out_of_totals_are_not_calibrated_as_plain_counts(sizes):
    data = bf.simulate.counts(genes=200)
    with pytest.raises(bf.InputError, match="consistent with 'total'"):
        bf.calibrate(data.assign(total=2 * data["expression"] + 1), "moderated_t", sizes=sizes, **QUICK)


def test_workers_and_checkpoints_do_not_change_the_answer(tmp_path):
    run = partial(bf.calibrate, bf.simulate.arrays(genes=200), "moderated_t", **QUICK)
    said = []
    with ThreadPoolExecutor(2) as pool:
        assert run(executor=pool, checkpoint=tmp_path).identical(run())
    assert run(checkpoint=tmp_path, repetitions=5, progress=said.append).identical(run(repetitions=5))
    assert "4 of 5" in said[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": (6, 6)}, "need 12 replicates"),
        ({"repetitions": 1}, "at least 2"),
        ({"fdr": 5}, "5"),
        ({"null": "shuffle"}, "Unknown null 'shuffle'"),
        ({"model": "limmma"}, "Unknown method 'limmma'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bf.InputError, match=message):
        bf.calibrate(bf.simulate.paper(genes=50), **{"model": "sam"} | options)
