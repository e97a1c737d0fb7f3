import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayesfdr as bf
from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.basis import Basis
from bayesfdr.nulls.exchange import Exchange
from bayesfdr.studies.simulate import arrays, counts


@pytest.mark.parametrize(
    ("options", "df"),
    [
        ({"sizes": (2, 2)}, 2),
        ({"sizes": (3, 3), "design": "pairs"}, 2),
        ({"design": "covariate"}, 9),
        ({"sizes": (20, 20)}, 38),
    ],
)
def test_the_weighted_null_has_students_tail(options, df):
    levels, found = (0.5, 0.01, 1e-3), []
    for seed in range(3):
        data = arrays(seed, changed=0.2, effect_sd=3, **options)
        null = bf.classical.student_t(data, bf.nulls.auto(data, 20))["null"]
        p = 2 * stats.t.sf(null.values, df)
        found.append([np.average(p < level, weights=null["weight"].values) for level in levels])
    np.testing.assert_allclose(np.mean(found, axis=0), levels, rtol=0.2)


@pytest.mark.parametrize("simulate", [arrays, counts])
def test_a_noisier_group_stays_noisier_and_counts_stay_counts(simulate):
    data = simulate(genes=1500, sizes=(4, 8), sd_ratio=2)
    null = bf.nulls.cleaned_permutation(data, 10)

    def ratio(source):
        values = source["expression"].values
        if "size_factor" in source:
            assert (values == values.round()).all()
            assert values.min() >= 0
            values = np.log2((values + 0.5) / source["size_factor"].values)
        variances = [values[:, source["treated"] == side].var(axis=1, ddof=1).mean() for side in (0, 1)]
        return variances[0] / variances[1]

    assert ratio(data) > 3
    assert np.mean([ratio(null.isel(resample=b)) for b in range(10)]) == pytest.approx(ratio(data), rel=0.2)


def test_each_sample_loses_cells_as_it_does_in_the_experiment():
    data = arrays(missing=0.3, loading_shift=2)
    null = bf.nulls.auto(data, 4)
    assert (np.isnan(null["expression"].values) == ~null["present"].values).all()
    share = np.average(null["present"].values, (0, 1), null["weight"].values)
    assert np.ptp(share) > 0.25
    np.testing.assert_allclose(share, data["present"].mean("gene"), atol=0.03)


def test_whole_resamples_keep_the_correlation_between_genes():
    data = arrays(genes=500, sizes=(8, 8), correlation=0.6, changed=0)

    def largest_share(values):
        return np.linalg.svd(values - values.mean(axis=1, keepdims=True), compute_uv=False)[0] ** 2

    null = bf.nulls.cleaned_permutation(data, 2)["expression"].values
    assert largest_share(null[1]) == pytest.approx(largest_share(data["expression"].values), rel=0.1)


def test_maps_are_orthogonal_keep_the_blocks_and_exchange_whole_subjects():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(6), [2, 2, 3, 2, 3, 2])
    design = Design(Hypothesis((subject[:, None] > 2) * 1.0), subject=subject)
    exchange, tested = Exchange(design, Basis.of(design)), Basis.of(design).tested
    maps, noise = exchange.maps(200, rng), rng.normal(size=14)
    assert all(len(set(zip(subject, subject[order], strict=True))) == 6 for order in maps.order)
    assert len({tuple(subject[order]) for order in maps.order}) > 40  # of 4! 2!
    images = maps.applied(np.tile(noise, (200, 1)), np.arange(200))
    np.testing.assert_allclose(np.linalg.norm(images, axis=1), np.linalg.norm(noise))
    np.testing.assert_allclose(images @ tested[:, 0], maps.transposed(tested)[0] @ noise, atol=1e-5)

    design = Design(Hypothesis(np.tile([[0.0], [1.0]], (3, 1))), np.arange(6) // 2)
    pairs = Exchange(design, Basis.of(design))
    assert (pairs.orders(50, rng) // 2 == np.arange(6) // 2).all()
    assert pairs.repeat == pytest.approx(1 / 4, abs=0.05)


def test_the_rules_and_weights_survive_rebuilding_the_scores(tmp_path):
    data = arrays(genes=500, sizes=(3, 3))
    scores = bf.classical.moderated_t(data, bf.nulls.auto(data, 10))
    bf.save(xr.Dataset({name: scores[name].drop_attrs() for name in ("observed", "null")}), tmp_path / "s.nc")
    xr.testing.assert_identical(bf.significance(bf.load(tmp_path / "s.nc")), bf.significance(scores))


def test_a_threshold_holds_with_many_genes_just_inside_it():
    false, true, treat = [], 0, 0
    for seed in range(12):
        data, rng = arrays(seed, genes=1000, changed=0, normalize="none"), np.random.default_rng(seed)
        effect = np.concatenate([np.full(200, 0.9), rng.uniform(1, 3, 100), np.zeros(700)]) * rng.choice(
            [-1, 1], 1000
        )
        data["expression"] += np.outer(effect, data["treated"])
        scores = bf.classical.moderated_t(data, bf.nulls.auto(data, 6, seed, min_lfc=1))
        called, beyond = bf.significance(scores, 0.1)["called"].values, np.abs(effect) > 1
        false.append((called & ~beyond).sum() / called.sum())
        true += (called & beyond).sum()
        treat += (bf.estimators.bh(bf.classical.limma_p_values(data, min_lfc=1).values) <= 0.1)[beyond].sum()
    assert np.mean(false) < 0.1
    assert true > 1.05 * treat


@pytest.mark.parametrize("name", ["permutation", "freedman_lane"])
def test_a_null_without_effects_refuses_a_threshold(name):
    with pytest.raises(bf.InputError, match="cannot serve min_lfc"):
        bf.nulls.GENERATORS[name](arrays(genes=60), min_lfc=1)


def test_the_list_is_steady_over_seeds_where_genes_are_correlated():
    data = arrays(3, sizes=(7, 8), correlation=0.6, changed=0.3, effect_sd=0.5)
    results = [bf.analyze(data, seed=seed)["significance"] for seed in range(5)]
    calls = [int(found["called"].sum()) for found in results]
    assert 50 < max(calls) <= 1.2 * min(calls)
    assert all(
        found.attrs["calls_low"] <= n <= found.attrs["calls_high"]
        for found, n in zip(results, calls, strict=True)
    )
    assert bf.analyze(data, resamples=7)["scores"].sizes["resample"] == 7


def test_whole_resamples_relabel_pairs():
    data = arrays(genes=300, sizes=(12, 12), design="pairs", changed=0)
    scores = bf.classical.student_t(data, bf.nulls.cleaned_permutation(data, 10))
    assert np.median(np.corrcoef(scores["observed"], scores["null"])[0, 1:]) < 0.2


def test_a_missing_cell_needs_no_mask():
    data = arrays(genes=200)
    data["expression"][3, 0] = np.nan
    assert np.isfinite(bf.classical.moderated_t(data, bf.nulls.auto(data, 2))["null"]).all()


def test_double_shrinkage_reads_the_weights():
    data = bf.simulate.paper(seed=0)
    tilted, plain = (
        bf.classical.moderated_t(data, null(data, 200)) for null in (bf.nulls.auto, bf.nulls.rotation)
    )
    np.testing.assert_allclose(
        bf.shrinkage.double_shrink(tilted), bf.shrinkage.double_shrink(plain), atol=0.2
    )


@pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")
@pytest.mark.parametrize("generator", [bf.nulls.auto, bf.nulls.cleaned_permutation])
def test_a_few_reads_fall_in_a_shallow_group_as_often_as_by_the_binomial(generator):
    rng, depth = np.random.default_rng(0), np.repeat([1, 0.2], 6)
    values = rng.poisson(np.r_[rng.lognormal(5, 1, 300), np.full(900, 0.3)][:, None] * depth)
    sheet = pd.DataFrame({"sample": list("abcdefghijkl"), "condition": np.repeat(["A", "B"], 6)})
    matrix = pd.DataFrame(values, columns=sheet["sample"]).rename(index="g{}".format)
    data = bf.experiment(matrix, sheet, control="A", treatment="B", values="counts", min_count=0)
    null = generator(data, 40)
    three = data["expression"].values.sum(axis=1) == 3
    shallow = null["expression"].values[:, three][..., 6:].sum(axis=-1)
    weight = null["weight"].values[:, three] if "weight" in null.coords else None
    assert np.average(shallow == 3, weights=weight) == pytest.approx(6.0**-3, rel=0.35)


def test_flat_genes_are_not_called_where_nearly_all_others_change():
    data = arrays(genes=1000, changed=0, normalize="none")
    data["expression"][20:] += np.outer(np.resize([-6, 6], 980), data["treated"])
    found = bf.significance(bf.classical.moderated_t(data, bf.nulls.auto(data, 4)))
    assert found.attrs["pi0"] < 0.05
    assert found["called"][20:].all()
    assert found["called"][:20].sum() <= 3
