from functools import partial

import numpy as np
import pytest
from bayesfdr.models import normal
from scipy import stats

import bayesfdr as bf
from bayesfdr.studies.compare import true_fdr
from tests.engine.test_gene_sets import MEMBER, own_share_and_shift

DATA = bf.simulate.paper(genes=300, changed=0.3)


def test_a_users_own_statistic_joins_by_its_signature():
    def pooled_t(data, null):
        def score(one):
            sides = (one["expression"].values[:, one["treated"].values == side] for side in (0, 1))
            return abs(stats.ttest_ind(*sides, axis=1).statistic)

        return bf.classical.scores(data, null, score)

    q = bf.compare(DATA, [pooled_t, "student_t"], resamples=5)["q_value"]
    np.testing.assert_allclose(q.sel(scorer="pooled_t"), q.sel(scorer="student_t"), rtol=1e-6)


def test_each_method_gives_what_it_gives_alone():
    methods = {"flat": partial(normal, trend=False), "SAM": bf.classical.sam}
    found = bf.compare(DATA, methods, resamples=20, seed=3)
    alone = bf.analyze(DATA, normal, settings={"trend": False}, resamples=20, seed=3)["significance"]
    np.testing.assert_array_equal(found["q_value"].sel(scorer="flat"), alone["q_value"])
    alone = bf.significance(bf.classical.sam(DATA, bf.nulls.auto(DATA, 20, 3)))
    np.testing.assert_array_equal(found["pbfdr_curve"].sel(scorer="SAM"), alone["pbfdr_curve"])
    assert found["calls"].sel(scorer="SAM") == alone["called"].sum() > 0


def test_overlaps_and_the_true_fdr_match_the_lists():
    found = bf.compare(DATA, ["sam", "student_t"], resamples=5, top=[40, 1000])
    first, second = (set(np.argsort(-score)[:40]) for score in found["score"].values)
    assert found["overlap"].loc["sam", "student_t"].values.tolist() == [len(first & second), 300]
    truth = 1 - DATA["changed"].values[list(first)].mean()
    assert found["true_curve"].loc["sam", 40] == pytest.approx(truth)


def test_repeated_gene_ids_stay_apart():
    data = DATA.assign_coords(gene=["a", "b", "c"] * 100)
    found, expected = (bf.compare(source, ["sam", "welch"], resamples=5) for source in (data, DATA))
    np.testing.assert_array_equal(found["q_value"], expected["q_value"])


@pytest.mark.parametrize(
    ("methods", "message"), [(["sam", "sam"], "once"), ([], "once"), (["x"], "Unknown method")]
)
def test_bad_methods_are_named(methods, message):
    with pytest.raises(bf.InputError, match=message):
        bf.compare(DATA, methods)


def test_the_true_fdr_follows_the_ranking():
    found = true_fdr(np.array([[4, 3, 2, 1], [1, 2, 3, 4]]), np.array([True, False, True, False]))
    np.testing.assert_allclose(found, [[0, 1 / 2, 1 / 3, 1 / 2], [1, 1 / 2, 2 / 3, 1 / 2]])


def test_studies_of_a_model_with_gene_sets_resample_whole_samples():
    values = np.random.default_rng(0).normal(0, 0.5, (len(MEMBER), 8))
    data = bf.simulate.paper(genes=len(MEMBER), sizes=(4, 4))
    data = data.assign(expression=(("gene", "sample"), values), set=("gene", MEMBER))
    compared = bf.compare(data, [own_share_and_shift, "sam"], resamples=2)
    calibrated = bf.calibrate(data, own_share_and_shift, changed=0.1, repetitions=2, resamples=2)
    assert compared.attrs["null_method"] == calibrated.attrs["null_method"] == "cleaned_permutation"
