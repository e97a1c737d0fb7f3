import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesfdr as bf
from bayesfdr.nulls.binomial import BetaBinomial

pytestmark = pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")


@pytest.mark.parametrize(("total", "error"), [(1, 1e-9), (8, 1e-9), (90, 1e-9), (4000, 0.005)])
@pytest.mark.parametrize(("share", "rho"), [(0.04, 0.01), (0.5, 0.3), (0.9, 1e-4)])
def test_the_distribution_is_scipys(total, share, rho, error):
    z, size = np.linspace(-3, 3, 14)[None], 1 / rho - 1
    exact = stats.betabinom(total, size * share, size * (1 - share))
    law = BetaBinomial(total + 0 * z, np.log2(share / (1 - share)) + 0 * z, rho + 0 * z)
    found, cdf = law.quantile(z), np.r_[0, exact.pmf(np.arange(total + 1)).cumsum()]
    low, high = cdf[found.astype(int)], cdf[found.astype(int) + 1]
    assert np.all((low - error <= stats.norm.cdf(z)) & (stats.norm.cdf(z) <= high + error))
    np.testing.assert_allclose(law.interval(found), [low, high], atol=error)


def methylation(values, genes=1500):
    """Nearly all sites near 0 or 1, and one group with a fifth of the other's reads. The first tenth change."""
    rng, case = np.random.default_rng(0), np.arange(8) >= 4
    odds = rng.choice([-4, 4], (genes, 1)) + rng.normal(0, 1, (genes, 1))
    effect = -np.sign(odds[:, 0]) * 4 * (np.arange(genes) < genes // 10)
    total = rng.poisson(np.where(case, 6, 30), (genes, 8))
    total[::7, 1] = 0
    successes = rng.binomial(
        total, 1 / (1 + 2 ** -(odds + np.outer(effect, case) + rng.normal(0, 0.3, total.shape)))
    )
    sheet = pd.DataFrame({"sample": range(8), "condition": np.where(case, "b", "a")})
    options = {"min_count": 0} if values == "counts" else {}
    data = bf.experiment(
        pd.DataFrame(successes),
        sheet,
        contrast="b - a",
        values=values,
        matrices={"total": pd.DataFrame(total)},
        **options,
    )
    return data, effect[data["row"].values]


def test_null_genes_keep_their_totals_and_have_one_proportion_in_both_groups():
    data, effect = methylation("counts", 600)
    null = bf.nulls.cleaned_permutation(data, 40)
    successes, total = null["expression"].values, data["total"].values
    assert null["total"].dims == ("gene", "sample")
    assert (np.isnan(successes) == (total == 0)).all()
    assert not ((successes < 0) | (successes > total) | (successes % 1 > 0)).any()
    for genes in (
        effect > 0,
        (effect == 0) & (data["expression"].sum("sample") < data["total"].sum("sample") / 2),
    ):
        deep, thin = (
            np.nansum(successes[:, genes, s]) / total[genes, s].sum() / 40 for s in (slice(4), slice(4, 8))
        )
        assert thin == pytest.approx(deep, abs=0.02)  # the changed genes have 0.5 and 0.06


def test_unequal_coverage_makes_no_false_calls_and_shrinks_no_effect():
    data, effect = methylation("proportions")
    result = bf.analyze(data)
    called, found = result["significance"]["called"].values, result["effects"]["log2fc"].values
    assert (result.attrs["model"], result["scores"].attrs["null_method"]) == ("weighted_proportions", "auto")
    assert (effect[called] == 0).mean() < 0.1
    assert called[effect != 0].mean() > 0.8
    assert np.median(found[effect != 0] / effect[effect != 0]) == pytest.approx(1, abs=0.15)
