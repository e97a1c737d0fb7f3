import numpy as np
import pytest
from scipy import stats

import bayesfdr as bf
from bayesfdr.cores import workers
from bayesfdr.nulls import cleaning


def cleaned_p_values(data):
    values = cleaning.clean(data, np.random.default_rng(0)).expression
    values, treated = cleaning.log_values(values, cleaning.size_factors(data)), data["treated"].values == 1
    return stats.ttest_ind(values[:, treated], values[:, ~treated], axis=1).pvalue


def test_cleaned_genes_are_distributed_as_unchanged_ones():
    data = bf.simulate.arrays(genes=4000, changed=0.3, effect_sd=4)
    assert stats.kstest(cleaned_p_values(data), "uniform").statistic < 0.04


def test_thinning_takes_the_effects_out_of_counts():
    data = bf.simulate.counts(genes=3000, changed=0.3, effect_sd=2)
    assert np.nanmean(cleaned_p_values(data) < 0.01) < 0.025  # a fifth of the genes were below it


def test_without_effects_nearly_every_gene_is_left_as_it_is():
    data = bf.simulate.arrays(changed=0)
    cleaned = cleaning.clean(data, np.random.default_rng(0))
    assert (cleaned.expression == data["expression"].values).all(axis=1).mean() > 0.97
    assert cleaned.width == 1


def test_the_order_of_centred_genes_changes_nothing():
    data = bf.simulate.arrays(genes=300, changed=0.3)
    data["expression"] -= data["expression"].mean("sample")
    first, second = (
        cleaning.clean(data.isel(gene=slice(None, None, step)), np.random.default_rng(0)) for step in (1, -1)
    )
    np.testing.assert_allclose(first.expression, second.expression[::-1], atol=1e-9)


def test_the_number_of_threads_changes_nothing():
    data = bf.simulate.counts(genes=9000, sizes=(20, 20))
    found = []
    for threads in (1, 3):
        with workers(threads):
            found.append(cleaning.clean(data, np.random.default_rng(0)).expression)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("mean", [0.5, 2, 10, 100])
def test_the_counting_variance_is_near_the_exact_one(mean):
    counts = np.arange(400)
    weights, logs = stats.poisson.pmf(counts, mean), np.log2(counts + 0.5)
    exact = weights @ logs**2 - (weights @ logs) ** 2
    assert cleaning.counting_variance(np.array(mean + 0.5)) == pytest.approx(exact, rel=0.2)
