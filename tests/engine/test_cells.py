"""Missing cells, latents for each cell and further matrices, against sums over grids."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import bayesfdr as bf
from bayesfdr.engine.graph.plan import plan_for
from bayesfdr.engine.graph.source import read
from tests.engine import oracle, zoo
from tests.engine.zoo import BOTH

pytestmark = pytest.mark.slow

POSTERIOR = oracle.as_posterior(p_r=0.5)
GRID = np.arange(-14, 14, 0.02)


def mean_of(model):
    return bf.baseline(model, pm.Normal.dist(0, 3)) + bf.signal(model, bf.gene_effect(model, 1.5))


def log_odds(cells):
    """Under `mean_of`, from each cell's log likelihood at the means `GRID`, as (sample, mean)."""
    control, treatment = cells[:4].sum(0) + stats.norm.logpdf(GRID, 0, 3), cells[4:].sum(0)
    shift = stats.norm.logpdf(GRID - GRID[:, None], 0, 1.5) + np.log(0.02)
    return logsumexp(control[:, None] + treatment + shift) - logsumexp(control + treatment)


def test_a_density_that_reads_present_keeps_its_missing_cells():
    def logp(y, mu, present):
        seen = pm.logp(pm.Normal.dist(mu, 0.5), pt.where(present, y, 0.0))
        return pt.where(present, seen, pm.logcdf(pm.Normal.dist(mu, 0.8), 0.3))

    data = zoo.small(missing=True)
    with bf.two_condition(data) as model:
        pm.CustomDist(
            "y", mean_of(model), model["present"], logp=logp, observed=model["expression"], dims=BOTH
        )
    for found, y in zip(
        bf.score(model, POSTERIOR)["observed"], data["expression"].values[..., None], strict=True
    ):
        cells = np.where(np.isnan(y), stats.norm.logcdf(0.3, GRID, 0.8), stats.norm.logpdf(y, GRID, 0.5))
        assert found == pytest.approx(log_odds(cells), abs=0.01)


def test_a_density_that_reads_present_and_the_missing_value_too_is_left_out():
    def scores(sd):
        with bf.two_condition(zoo.small(missing=True)) as model:
            pm.Normal("y", mean_of(model), sd(model), observed=model["expression"], dims=BOTH)
        return bf.score(model, POSTERIOR)["observed"]

    np.testing.assert_allclose(
        scores(lambda model: pt.where(model["present"], 0.5, 9)), scores(lambda _: 0.5)
    )


COUNTS = np.array(
    [
        [0, 1, 0, 2, 0, 0, 1, 0],
        [0, 0, 0, 0, 5, 9, 3, 14],
        [20, 31, 12, 25, 44, 60, 38, 29],
        [400, 310, 0, 520, 290, 480, 350, 610],
        [900, 700, 850, 990, 60, 45, 120, 80],
    ]
)
TOTALS = COUNTS + np.array([3, 40, 1, 0, 25, 9, 300, 12])


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_normal_latent_for_each_count_is_integrated_cell_by_cell(family):
    data = (
        zoo.small("counts")
        .isel(gene=slice(5))
        .assign(expression=(BOTH, COUNTS), size_factor=("sample", np.ones(8)))
    )
    data = data.assign(total=(BOTH, TOTALS)) if family == "binomial" else data
    with bf.two_condition(data, values="counts") as model:
        level = pm.Normal("level", mean_of(model), pm.HalfNormal("sd"), dims=BOTH)
        if family == "poisson":
            pm.Poisson("y", model["size_factor"] * 2**level, observed=model["expression"], dims=BOTH)
        else:
            pm.Binomial("y", model["total"], logit_p=level, observed=model["expression"], dims=BOTH)
    assert plan_for(read(model)).dimensions == 2
    # Each null gene is another observed one, with its own totals.
    null = data.isel(gene=slice(None, None, -1)).expand_dims(resample=1)
    for sd in (0.3, 1.2):
        found = bf.score(model, oracle.as_posterior(p_r=0.5, sd=sd), null)
        blur = stats.norm.pdf(GRID[:, None], GRID, sd)
        y, n = COUNTS[..., None], TOTALS[..., None]
        given = stats.poisson.pmf(y, 2**GRID) if family == "poisson" else stats.binom.pmf(y, n, expit(GRID))
        expected = [log_odds(cells) for cells in np.log(given @ blur + 1e-300)]
        assert found["observed"].values == pytest.approx(expected, abs=0.03, rel=0.005)
        assert found["null"].values[0, ::-1] == pytest.approx(expected, abs=0.03, rel=0.005)


def test_a_prior_on_all_of_a_genes_cells_at_once_is_written_out():
    with bf.two_condition(zoo.small()) as model:

        def logp(value, sd):
            return pm.logp(pm.Normal.dist(0, sd), value).sum(axis=-1)

        own = pm.CustomDist("own", 0.3 + 0 * model["treated"], logp=logp, signature="(n)->(n)", dims=BOTH)
        pm.Normal("y", mean_of(model) + own, 0.4, observed=model["expression"], dims=BOTH)
    for found, y in zip(bf.score(model, POSTERIOR)["observed"], model["expression"].get_value(), strict=True):
        assert found == pytest.approx(log_odds(stats.norm.logpdf(y[:, None], GRID, 0.5)), abs=0.01)


def test_a_model_of_counts_must_read_their_totals():
    data = zoo.small("counts")
    with pytest.raises(bf.ModelError, match="'total', which the model ignores.*proportions"):
        bf.fit(bf.models.negative_binomial(data.assign(total=data["expression"] + 5)))


def test_a_model_reads_proportions_as_they_were_given():
    shares = np.random.default_rng(0).beta(3, 5, (6, 8))
    data = zoo.experiment(shares, 4, "proportions")
    with bf.two_condition(data, values="proportions") as model:
        np.testing.assert_allclose(model["expression"].get_value(), shares, atol=1e-6)
        np.testing.assert_allclose(bf.log2_values(model).eval(mode="FAST_COMPILE"), data["expression"])
    with pytest.raises(bf.ModelError, match="values='proportions'"):
        bf.two_condition(zoo.small(), values="proportions")
