import numpy as np
import pytest
from scipy import stats

import bayesfdr as bf
from bayesfdr.studies import simulate


def differences(data):
    values, treated = data["expression"].values, data["treated"].values == 1
    if "size_factor" in data:
        values = np.log2((values + 0.5) / data["size_factor"].values)
    return np.ma.masked_invalid(values[:, treated]).mean(axis=1) - np.ma.masked_invalid(
        values[:, ~treated]
    ).mean(axis=1)


REPLICATES = np.random.default_rng(0).poisson(300, (1500, 14))
SOURCES = {
    "paper": simulate.paper,
    "paper_second": lambda seed: simulate.paper_second(simulate.paper(9, changed=0.5), seed),
    "arrays": lambda seed: simulate.arrays(seed, loading_sd=1, missing=0.1, tail_df=4, design="pairs"),
    "counts": lambda seed: simulate.counts(seed, correlation=0.2),
    "split counts": lambda seed: simulate.split(REPLICATES, seed, values="counts", loading_sd=0.5),
    "split log2": lambda seed: simulate.split(np.log2(REPLICATES), seed, values="log2"),
    "relabelled": lambda seed: simulate.relabelled(simulate.arrays(9, changed=0.3, effect_sd=3), seed),
    "relabelled counts": lambda seed: simulate.relabelled(simulate.counts(9, design="pairs"), seed),
}


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_the_stated_truth_is_what_the_data_hold(make):
    data = make(1)
    changed, found = data["changed"].values, differences(data)
    assert changed.mean() == pytest.approx(0.1, abs=0.03)
    assert stats.linregress(data["true_effect"][changed], found[changed]).slope == pytest.approx(1, abs=0.12)
    assert found[~changed].std() < 0.45
    assert data.identical(make(1))
    assert not data["expression"].equals(make(2)["expression"])


def test_the_papers_variances_are_inverse_gamma():
    values = simulate.paper(genes=3000, changed=0)["expression"].values
    assert stats.kstest(4 * values.var(axis=1, ddof=1), stats.f(11, 8).cdf).pvalue > 0.001


def test_the_options_bring_the_trouble_that_they_name():
    values = simulate.arrays(changed=0, sd_ratio=2)["expression"].values
    assert values[:, :6].var(axis=1).mean() / values[:, 6:].var(axis=1).mean() == pytest.approx(4, rel=0.1)
    values = simulate.arrays(genes=300, sizes=(100, 100), changed=0, correlation=0.6)["expression"].values
    assert np.linalg.eigvalsh(np.corrcoef(values))[-3:].sum() / 300 == pytest.approx(0.6, abs=0.08)
    data = simulate.arrays(missing=0.2)
    assert 1 - (data["present_control"] + data["present_treatment"]).mean() / 12 == pytest.approx(
        0.2, abs=0.01
    )
    depth = simulate.counts()["size_factor"]
    assert depth.max() / depth.min() == pytest.approx(4, rel=0.05)
    assert simulate.arrays(up=True)["true_effect"].min() == 0


def test_relabelling_keeps_the_design_and_the_gene_covariates():
    data = simulate.arrays(genes=200, design="covariate").assign(length=("gene", np.arange(200.0)))
    again = simulate.relabelled(data)
    np.testing.assert_allclose(np.sort(again["covariates"], axis=0), np.sort(data["covariates"], axis=0))
    np.testing.assert_array_equal(again["length"], np.arange(200))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"changed": 10}, "For 10%, give 0.1"),
        ({"sizes": (1, 3)}, "at least 2"),
        ({"design": "pairs", "sizes": (3, 4)}, "groups of one size"),
        ({"design": "twins"}, "Unknown design"),
        ({"tail_df": 2}, "above 2"),
        ({"sd_ratio": 0}, "sd_ratio"),
        ({"genes": 0}, "genes"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bf.InputError, match=message):
        simulate.arrays(**options)
