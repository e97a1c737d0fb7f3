import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesfdr as bf
from bayesfdr.notes import Note, stored
from bayesfdr.output import samples
from bayesfdr.output.findings import Findings
from bayesfdr.output.text import power, summary
from bayesfdr.output.text.checks import checks
from bayesfdr.output.text.methods import methods


def cautions(result):
    return [check.name for check in checks(result) if check.caution]


def said(result):
    return " ".join(summary.text(result).split())


def test_the_answer_counts_each_direction(result):
    called = result["significance"]["called"].values
    up = int((result["effects"]["log2fc"].values[called] > 0).sum())
    assert up >= 20 > called.sum() - up >= 10
    assert summary.headline(result).startswith(f"{called.sum()} genes differ between 処理 and _<b>")
    assert summary.answer(result)[0].startswith(f"Higher in 処理: {up}.")
    assert summary.answer(result)[-1] == "Seen only in 処理, so listed apart, untested: 1 gene."


def test_an_empty_list_is_an_answer(result, result_for):
    empty = result_for(result["experiment"].to_dataset(), fdr=1e-9)
    assert summary.headline(empty).startswith("No gene is found")
    assert "smallest q-value" in summary.answer(empty)[0]
    assert "cannot support a list of fewer than" in said(empty)


def test_trouble_is_marked_with_what_to_do(result, tmp_path):
    assert cautions(result) == []
    assert "All checks passed." in said(result)
    troubled = result.copy(deep=True)
    troubled["sample_stats"].attrs |= {"max_rhat": 1.2, **stored([Note.of("worded caution", text="Odd.")])}
    troubled["significance"].attrs |= {"fdp_bound": 0.6, "calls_low": 20, "calls_high": 40}
    troubled["significance"]["p_value"].values[:] = np.linspace(0, 1, 297) ** 0.3
    bf.save(troubled, tmp_path / "result.nc")
    troubled = bf.load(tmp_path)
    assert "5 checks need" in said(troubled)
    assert cautions(troubled) == ["The analysis", "Model fit", "p-values", "False calls", "Repeatability"]
    assert all(check.advice in said(troubled) for check in checks(troubled) if check.caution)
    assert "about 20 to 40 genes" in said(troubled)
    assert "Raise the number of resamples from 40 to 160" in said(troubled)
    assert said(troubled).count("Odd.") == 1


def test_a_noisy_sample_is_named_once_even_in_a_result_that_kept_no_noise_levels(study, result_for):
    matrix, sheet = study
    matrix = matrix.assign(s03=matrix["s03"] + np.random.default_rng(0).normal(0, 2, 200))
    with pytest.warns(bf.BayesFDRWarning, match="s03"):
        data = bf.experiment(matrix, sheet, control="WT", treatment="KO", values="log2")
    old = data.drop_vars("noise_level").assign_attrs(stored([]))
    for experiment, name in ((data, "Your data"), (old, "Samples")):
        (check,) = (check for check in checks(result_for(experiment)) if "nois" in check.text.lower())
        assert (check.name, check.caution) == (name, True)
        assert list(check.samples) == ["s03"]
        assert (
            f"{samples.quality(experiment).set_index('sample')['noise_level']['s03']:.1f} times" in check.text
        )


def test_a_warning_about_one_sample_does_not_hide_the_noise_of_another(result, result_for):
    data = result["experiment"].to_dataset().assign(noise_level=("sample", [1, 1, 1, 2.5, 1, 1, 1, 1]))
    warning = stored([Note.of("worded caution", ["s0"], text="The sample 's0' has few reads, unlike 's3'.")])
    assert "s3 (2.5 times)" in said(result_for(data.assign_attrs(warning)))


@pytest.mark.parametrize(
    ("design", "phrases"),
    [
        (
            {"control": "WT", "treatment": "KO", "block": "patient", "covariates": "age"},
            ["WT (n = 4) and KO (n = 4)", "paired by patient and adjusted for age."],
        ),
        ({"control": "WT", "treatment": "KO", "covariates": "<i>sex $$x$$"}, ["adjusted for <i>sex $$x$$."]),
        (
            {"contrast": "KO - drug"},
            ["differ between KO and drug", "drug (n = 4), WT (n = 4) and KO (n = 4). "],
        ),
        ({"design": "~ age"}, ["differ with age", "with age from 23 to 71", "the design ~ age"]),
        (
            {"control": "WT", "treatment": "KO", "subject": "patient"},
            ["random effect for patient (4 subjects)"],
        ),
        (
            {"design": "~ condition", "reference": {"condition": "WT"}},
            ["among the levels", "samples: WT (n = 4)"],
        ),
    ],
)
def test_the_summary_and_the_methods_name_the_design_by_its_columns(designed, design, phrases):
    doubtful = "age" in (design.get("covariates"), design.get("design", "").removeprefix("~ "))
    with pytest.warns(bf.BayesFDRWarning, match="condition") if doubtful else nullcontext():
        result = designed(**design)
    for text in (said(result), methods(Findings(result))):
        assert [phrase for phrase in phrases if phrase not in text] == []
        assert not any(word in text for word in ("pi0", "R-hat", "4 blocks", "batches", "=F", "=M"))


def test_a_samples_scatter_is_the_sd_of_its_noise(joint):
    np.testing.assert_allclose(samples.scatter(joint["experiment"].to_dataset()), 0.5, atol=0.2)
    assert samples.scatter(joint["experiment"].to_dataset()).mean() == pytest.approx(0.5, abs=0.05)


def test_the_cells_of_a_factorial_design_are_in_order_with_the_references_first(study, result_for):
    sheet = study[1].assign(genotype=["WT"] * 6 + ["KO"] * 6, drug=["none", "X"] * 6)
    options = {
        "design": "~ genotype * drug",
        "test": "genotype:drug",
        "reference": {"genotype": "WT", "drug": "none"},
    }
    with pytest.warns(bf.BayesFDRWarning, match="'condition' is not in the design"):
        data = bf.experiment(study[0], sheet, values="log2", **options)
    assert [label.replace("drug ", "") for label in samples.groups(data).categories] == [
        "WT, none",
        "WT, X",
        "KO, none",
        "KO, X",
    ]
    assert "in how the effect of drug depends on genotype" in summary.headline(result_for(data))


def test_a_slope_and_a_threshold_are_put_in_words(slope, paired):
    assert summary.answer(slope)[0].startswith("Rising with age: ")
    beyond = paired.copy(deep=True)
    beyond["scores"].attrs["min_lfc"] = np.log2(1.5)
    assert "between KO and WT, by more than 1.5-fold, at" in summary.headline(beyond)
    assert "odds of a change of more than 1.5-fold" in methods(Findings(beyond))


def test_the_methods_give_the_model_in_words_and_the_filter(result):
    named = result.copy()
    named.attrs = named.attrs | {"model": "normal", "settings": json.dumps({"p_r": None, "trend": True})}
    text = methods(Findings(named))
    assert "(“normal”) with normal errors" in text
    assert "True" not in text
    assert f"scoring {40 * 297:,} artificial unchanged genes" in text
    assert "tested if they had enough values to estimate the effect and the noise (297 of 300)" in text
    named.attrs["model_module"] = "own"
    assert "custom Bayesian model (“normal”). The model had trend on." in methods(Findings(named))
    assert "custom Bayesian model (“known”). The model had sd set to 0.5." in methods(Findings(result))


def test_the_methods_name_only_the_parts_that_the_model_had(result):
    named = result.copy(deep=True)
    named.attrs["model"] = "normal"
    plain = methods(Findings(named))
    assert "shrunk toward a common value" in plain
    assert "prior probability" not in plain
    for name in ("trend", "peptide_slope", "p_r_slope"):
        named["posterior"][name] = named["posterior"]["p_r"]
    full = methods(Findings(named))
    assert "a trend in the mean level and the number of peptides" in full
    assert "prior probability of a change depended" in full
    assert "less weight" in full
    named.attrs["model"] = "cao"
    assert "less weight" not in methods(Findings(named))


def test_a_nearly_empty_sample_is_named_but_a_bare_group_is_not(proteins):
    assert "Missing values" not in cautions(proteins)
    bare = proteins.copy(deep=True)
    present = bare["experiment"]["expression"].values
    present[:] = np.random.default_rng(0).normal(20, 1, present.shape)
    present[present.shape[0] // 10 :, 0] = np.nan
    assert "replicates have: a (90% missing)." in said(bare)
    present[present.shape[0] // 10 :, :4] = np.nan
    assert "Missing values" not in cautions(bare)


@pytest.mark.parametrize(
    ("most", "words"), [(0.2, "no call is"), (1, "1 of {} calls is"), (3.7, "3 of {} calls are")]
)
def test_the_bound_on_false_calls_is_a_whole_number(result, most, words):
    bounded, calls = result.copy(deep=True), Findings(result).calls
    bounded["significance"].attrs["fdp_bound"] = most / calls
    assert f"{words.format(calls)} false, with 90% confidence" in said(bounded)


def test_the_untested_genes_are_counted_once(result):
    recorded = json.loads(result["experiment"].attrs["notes"])
    (hidden,) = set(recorded) - set(summary.notes(result))
    assert hidden.startswith("3 of 300 ")
    assert "297 of 300 genes. Not tested:" in said(result)


def test_intervals_that_reach_zero_and_bounds_are_explained(paired, proteins):
    wide = paired.copy(deep=True)
    wide["effects"]["log2fc_low"].values[:] = wide["effects"]["log2fc_high"].values[:] = -1
    assert "reaches zero" not in said(wide)
    wide["effects"]["log2fc_high"].values[[0, 1, 2, 199]] = 0
    assert "reaches zero for 3 of the calls" in said(wide)
    bounds = bf.table(proteins).query("called and flag != ''")
    assert bounds.set_index("gene")["flag"]["P0"] == "no value in treatment"
    assert f"{(bounds['flag'] == 'no value in treatment').sum()} has no value at all in KO" in said(proteins)


def test_the_rows_are_called_what_the_user_calls_them(result, result_for):
    data = result["experiment"].to_dataset()
    taxa = result_for(data.assign_attrs(feature="taxon", **stored([Note.of("not normalised")])))
    text = said(taxa) + methods(Findings(taxa))
    assert "taxa differ" in text
    assert "too few taxa" in text
    assert "gene" not in text
    assert "taxons" not in text


def test_a_joint_test_is_summed_up_by_its_span(joint):
    called = bf.table(joint).query("called")
    assert f"{(called['log2fc_span'] >= 1).sum()} of the calls change at least twofold" in said(joint)
    assert "log2(each level / WT), for condition drug and condition KO" in said(joint)


@pytest.mark.parametrize(("changed", "warned"), [(0, False), (40, True)])
def test_a_hole_near_zero_is_no_sound_histogram(result, changed, warned):
    """Even beside a peak of changed genes. Beyond the hole the p-values are flat, so none pile up near 1."""
    holed = result.copy(deep=True)
    flat = np.linspace(0.2 * warned, 1, 297 - changed)
    holed["significance"]["p_value"].values[:] = np.r_[np.full(changed, 1e-4), flat]
    assert ("hole near 0" in said(holed)) == warned == ("p-values" in cautions(holed))


def test_the_change_that_could_have_been_found_is_found_four_times_in_five(result_for):
    rng = np.random.default_rng(0)
    sd = 0.3 * np.sqrt(6 / rng.chisquare(6, (2000, 1)))
    values = rng.normal(8, sd, (2000, 8))
    sheet = pd.DataFrame({"sample": list("abcdefgh"), "condition": list("AAAABBBB")})
    matrix = pd.DataFrame(values, [f"g{i}" for i in range(2000)], list("abcdefgh"))
    found = Findings(result_for(bf.experiment(matrix, sheet, control="A", treatment="B", values="log2")))
    change = power.detectable(found)

    # A moderated t with the true prior, on each gene given that change.
    a, b = values[:, :4], values[:, 4:] + change
    variance = (6 * 0.3**2 + 3 * (a.var(axis=1, ddof=1) + b.var(axis=1, ddof=1))) / 12
    p = 2 * stats.t.sf((b.mean(axis=1) - a.mean(axis=1)) / np.sqrt(variance / 2), 12)
    assert np.mean(p <= 0.05 * (found.calls + 1) / 2000) == pytest.approx(0.8, abs=0.04)


def test_a_change_too_large_to_mean_anything_is_not_given_as_a_number(result_for):
    values = np.random.default_rng(0).normal(20, 2, (300, 4))
    sheet = pd.DataFrame({"sample": list("abcd"), "condition": list("AABB")})
    matrix = pd.DataFrame(values, [f"g{i}" for i in range(300)], list("abcd"))
    data = bf.experiment(matrix, sheet, control="A", treatment="B", values="log2")
    assert "even a 100-fold change would often be missed" in said(result_for(data, fdr=1e-9))
