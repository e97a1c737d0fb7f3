import numpy as np

import bayesfdr as bf


def with_pattern(pattern, changed=0.0):
    """3 v 3, with one pattern over the samples that every gene follows to its own degree."""
    data = bf.simulate.paper(genes=2000, sizes=(3, 3), changed=changed)
    return data.assign(
        expression=data["expression"] + np.outer(np.random.default_rng(1).normal(size=2000), pattern)
    )


def calls(data, null):
    return int(bf.significance(bf.classical.moderated_t(data, null))["called"].sum())


def test_a_pattern_that_follows_the_condition_does_not_flood_the_list():
    data = with_pattern(np.array([-1.4, -1, -0.2, 0.3, 1, 1.3]))
    null = bf.nulls.auto(data)
    assert (null["treated"][-1] == data["treated"]).all()
    assert "shared noise" in null.attrs["null_notes"]
    assert calls(data, bf.nulls.permutation(data)) > 100
    assert calls(data, null) < 10


def test_a_pattern_that_follows_a_relabelling_is_damped_there():
    data = with_pattern(0.7 * np.array([-1, 1, -1, 1, -1, 1]))
    widest = [
        bf.classical.moderated_t(data, null)["null"].median("null_gene").max()
        for null in (bf.nulls.permutation(data), bf.nulls.auto(data))
    ]
    observed = bf.classical.moderated_t(data, bf.nulls.permutation(data))["observed"].median()
    assert widest[0] > 2.5 * observed
    assert 1.35 * observed < widest[1] < 1.65 * observed


def test_many_strong_changes_in_independent_genes_are_not_taken_for_a_pattern():
    null = bf.nulls.auto(bf.simulate.arrays(sizes=(3, 3), changed=0.5, effect_sd=3))
    assert null.sizes["resample"] == 9
    assert "resample" not in null["expression"].dims
