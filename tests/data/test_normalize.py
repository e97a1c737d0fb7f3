import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesfdr as bf


def loaded(seed, size=10, genes=2000, up=0.3, effect=None):
    """Values, labels and the true offsets, with a share of the genes going up."""
    rng, treated = np.random.default_rng(seed), np.repeat([0, 1], size)
    loading = rng.normal(0, 0.5, 2 * size)
    effect = (np.arange(genes) < up * genes) * (np.abs(rng.normal(size=genes)) if effect is None else effect)
    values = rng.normal(8, 2, (genes, 1)) + rng.normal(0, 0.5, (genes, 2 * size)) + np.outer(effect, treated)
    return values + loading, treated, loading - loading.mean()


def built(matrix, treated, ids=None, columns=None, **options):
    names = [f"s{j:02}" for j in range(len(treated))]
    frame = pd.DataFrame(matrix, [f"g{i}" for i in range(len(matrix))] if ids is None else ids, names)
    sheet = pd.DataFrame({"sample": names, "condition": treated, **(columns or {})})
    return bf.experiment(frame, sheet, **{"control": 0, "treatment": 1, "values": "log2"} | options)


def offsets(values, treated, **options):
    data = built(values, treated, **options)
    return np.nanmean(values[data["row"].values] - data["expression"].values, axis=0)


def between_groups(error, treated):
    return error[treated == 1].mean() - error[treated == 0].mean()


def test_one_sided_changes_drag_the_median_but_not_the_default():
    values, treated, truth = loaded(0)
    assert between_groups(offsets(values, treated, normalize="median") - truth, treated) > 0.12
    error = offsets(values, treated) - truth
    assert abs(between_groups(error, treated)) < 0.03
    assert np.abs(error).max() < 0.05


@pytest.mark.parametrize("up", [0.55, 0.65])
def test_the_unchanged_genes_are_found_when_they_are_the_minority(up):
    values, treated, truth = loaded(4, up=up, effect=np.random.default_rng(0).uniform(0.8, 4, 2000))
    assert abs(between_groups(offsets(values, treated) - truth, treated)) < 0.03


def test_a_small_panel_of_counts_is_levelled_on_its_unchanged_genes():
    rng, treated, errors = np.random.default_rng(0), np.repeat([0, 1], 6), []
    for _ in range(10):
        effect = (np.arange(40) < 12) * rng.uniform(1, 3, 40)
        mean = rng.lognormal(6, 1, (40, 1)) * 2 ** np.outer(effect, treated) * rng.gamma(25, 0.04, (40, 12))
        data = built(rng.poisson(mean), treated, values="counts")
        errors.append(between_groups(np.log2(data["size_factor"].values), treated))
    assert abs(np.mean(errors)) < 0.04


def test_two_crowds_stop_the_analysis_until_control_genes_choose():
    values, treated, truth = loaded(5, up=0.55, effect=2.0)
    with pytest.raises(bf.InputError, match=r"two crowds .* 2(\.\d)? apart.*--control-genes"):
        built(values, treated)
    for controls in ("g19??", [f"g{i}" for i in range(1900, 2000)]):
        assert abs(between_groups(offsets(values, treated, control_genes=controls) - truth, treated)) < 0.07
    with pytest.raises(bf.InputError, match="among the control genes 'ERCC-"):
        built(values, treated, control_genes="ERCC-*")
    with pytest.raises(bf.InputError, match="takes the place of --normalize"):
        built(values, treated, control_genes="g1*", normalize="median")


def test_spike_ins_that_move_together_are_pointed_out_and_can_level_counts():
    rng, treated = np.random.default_rng(0), np.repeat([0, 1], 3)
    ids = [f"ERCC-{i:05}" for i in range(30)] + [f"g{i}" for i in range(600)]
    mean = rng.lognormal(6, 1, (630, 1)) * 2 ** np.outer(np.arange(630) >= 30, treated)
    counts = rng.poisson(mean * rng.gamma(50, 0.02, mean.shape))
    with pytest.warns(bf.BayesFDRWarning, match="30 spike-ins move together.*--control-genes"):
        built(counts, treated, ids, values="counts")
    data = built(counts, treated, ids, values="counts", control_genes="ERCC-*")
    assert between_groups(np.log2(data["size_factor"].values), treated) == pytest.approx(0, abs=0.1)
    assert data.attrs["normalize"] == "control_genes"


@pytest.mark.parametrize("sd", [1e-5, 0.02])
def test_genes_at_a_floor_are_set_aside_and_do_not_rule_the_offsets(sd):
    values, treated, truth = loaded(6, size=4, up=0)
    values[1400:] = np.random.default_rng(0).normal(4, sd, (600, 8))
    assert (built(values, treated)["status"][1400:] == "at the floor").all()
    assert (built(values, treated)["status"][:1400] == "tested").all()
    assert np.abs(offsets(values, treated) - truth).max() < 0.05


def test_a_confounded_covariate_does_not_blur_the_offset():
    values, treated, truth = loaded(1)
    rng = np.random.default_rng(1)
    covariate = rng.normal(2 * treated, 1)
    slopes = rng.normal(size=len(values))
    values += np.outer(slopes - slopes.mean(), covariate)
    with pytest.warns(bf.BayesFDRWarning, match="partly confounded"):
        error = offsets(values, treated, columns={"x": covariate}, covariates="x") - truth
    assert abs(np.linalg.lstsq(np.column_stack([np.ones(20), covariate, treated]), error)[0][-1]) < 0.05


def test_low_values_going_missing_do_not_hide_a_difference_in_loading():
    values, treated, truth = loaded(2, up=0)
    values += treated
    values[values < 7] = np.nan
    assert between_groups(offsets(values, treated) - truth, treated) == pytest.approx(1, abs=0.03)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from(["unchanged", "median"]))
def test_offsets_follow_the_loading_and_ignore_order_and_the_choice_of_control(seed, method):
    values, treated, shift = loaded(seed, size=3, genes=150)
    rng = np.random.default_rng(seed)
    rows, columns = rng.permutation(150), rng.permutation(6)
    found = offsets((values + shift)[rows][:, columns], 1 - treated[columns], normalize=method)
    np.testing.assert_allclose(
        found, (offsets(values, treated, normalize=method) + shift)[columns], atol=1e-6
    )
    assert found.sum() == pytest.approx(0, abs=1e-9)


def test_none_changes_nothing_and_an_unknown_method_is_named():
    values, treated, _ = loaded(3, genes=20)
    assert not offsets(values, treated, normalize="none").any()
    with pytest.raises(bf.InputError, match="'quantile'.*unchanged, trend, median, none"):
        built(values, treated, normalize="quantile")


def test_a_noisy_sample_is_named_and_a_noisy_group_is_not():
    rng, treated = np.random.default_rng(0), np.repeat([0, 1], 4)
    level, noise = rng.normal(8, 2, (800, 1)), rng.normal(0, 0.3, (800, 8))
    with pytest.warns(bf.BayesFDRWarning, match=r"'s05' is [45]\.\d times as noisy"):
        built(level + noise * np.where(np.arange(8) == 5, 5, 1), treated)
    assert not json.loads(built(level + noise * (1 + 2 * treated), treated).attrs["cautions"])


def test_quiet_genes_beside_large_effects_are_not_a_floor():
    rng, treated = np.random.default_rng(0), np.repeat([0, 1], 3)
    values = rng.normal(8, 2, (1000, 1)) + rng.normal(0, 0.1, (1000, 6))
    values[:400] += np.outer(rng.uniform(3, 6, 400), treated)
    assert (built(values, treated)["status"] == "tested").all()


def test_a_single_control_gene_leaves_the_noise_levels_alone():
    values, treated, _ = loaded(7, size=4, genes=500, up=0)
    np.testing.assert_allclose(built(values, treated, control_genes="g0")["noise_level"], 1, atol=0.25)


def test_a_handful_of_counts_cannot_be_normalised_on_themselves():
    counts = np.random.default_rng(0).poisson(500, (5, 6))
    with pytest.raises(bf.InputError, match="only 5 gene.*--size-factors"):
        built(counts, np.repeat([0, 1], 3), values="counts")


def test_a_panel_is_told_what_its_normalisation_assumed():
    values, treated, _ = loaded(0, size=5, genes=40, up=1)
    assert "these 40 genes alone" in built(values, treated).attrs["notes"]
    assert "genes alone" not in built(values, treated, control_genes="g1*").attrs["notes"]
