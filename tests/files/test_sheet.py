import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf


@pytest.mark.parametrize(
    ("conditions", "options", "message"),
    [
        ("A B B B B B", {}, r"'A' has 1 sample.*'A' \(1\), 'B' \(5\)"),
        ("A A A A A A", {}, "No sample has the condition 'B'"),
        ("A A a B B B", {}, "also spelt 'a'"),
        ("A A A B B B", {"treatment": "A"}, "must differ"),
        ("A A A B B B", {"condition_column": "genotype"}, "no column 'genotype'"),
    ],
)
def test_refuses_groups_that_cannot_be_compared(build, matrix, sheet, conditions, options, message):
    with pytest.raises(bf.InputError, match=message):
        build(matrix, sheet.assign(condition=conditions.split()), **options)


@pytest.mark.parametrize(
    ("labels", "control", "treatment"),
    [((0.0, 1.0), "0", 1), (("None", "drug"), "None", "drug"), (("CD4-", "CD4+"), "CD4-", "CD4+")]
    + [((" WT ", "wt"), "WT", "wt"), (("1.0", "2.0"), "1", "2"), (("-1", "1"), -1, 1)],
)
def test_labels_are_text(build, matrix, sheet, labels, control, treatment):
    data = build(matrix, sheet.assign(condition=np.repeat(labels, 3)), control=control, treatment=treatment)
    assert data.treated.values.tolist() == [0, 0, 0, 1, 1, 1]


def test_other_and_blank_conditions_are_left_out_and_named(build, matrix, sheet, notes):
    with pytest.warns(bf.BayesFDRWarning, match="blank condition.*'b3'"):
        data = build(matrix, sheet.assign(condition=["A", "A", "C", "B", "B", None]))
    assert data["sample"].values.tolist() == ["a1", "a2", "b1", "b2"]
    assert "'C' (1)" in notes(data)


def test_rows_for_each_lane_merge_unless_they_disagree(build, matrix, sheet):
    lanes = pd.concat([sheet.assign(fastq="L1"), sheet.assign(fastq="L2")])
    assert build(matrix, lanes).sizes["sample"] == 6
    lanes.iloc[-1, 1] = "A"
    with pytest.raises(bf.InputError, match="'b3' twice"):
        build(matrix, lanes)


@pytest.mark.parametrize(
    "reshape",
    [
        lambda sheet: sheet.set_index("sample").rename_axis(None),
        lambda sheet: sheet.set_axis(["Sample ID", "Group"], axis=1),
        lambda sheet: sheet.set_axis(["Run", "genotype"], axis=1),
        lambda sheet: sheet.set_axis(["Run", "condition"], axis=1).iloc[::-1],
        lambda sheet: sheet.reset_index().set_axis(["", "Run", "condition"], axis=1),
    ],
)
def test_finds_the_columns_under_their_usual_names(build, matrix, sheet, reshape):
    assert build(matrix, reshape(sheet)).equals(build(matrix))


def test_a_sheet_without_a_header_loses_no_sample(build, matrix, sheet):
    with pytest.raises(bf.InputError, match="Add a header"):
        build(matrix, sheet[1:].set_axis(["a1", "A"], axis=1).reset_index(drop=True))


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("{}-a", "X{}.a"),
        ("0{}", "{}"),
        ("wt_{}", "WT {}"),
        ("s{}", "/data/run/s{}.markdup.sorted.bam"),
        ("s{}", "C:\\run\\s{}_Aligned.sortedByCoord.out.bam"),
        ("s{}", "star/s{}/Aligned.out.bam"),
        ("GSM{}", "raw/GSM{}_liver.txt.gz"),
    ],
)
def test_altered_names_match_one_to_one(build, matrix, sheet, notes, name, header):
    renamed = matrix.set_axis([header.format(i) for i in range(1, 7)], axis=1).iloc[:, ::-1]
    data = build(renamed, sheet.assign(sample=[name.format(i) for i in range(1, 7)]))
    np.testing.assert_array_equal(data.expression, matrix)
    assert "matched one to one" in notes(data)


@pytest.mark.parametrize(
    ("names", "headers"),
    [
        (["x+1", "x-1"], ["x.1", "x.1.1"]),
        (["x+_1", "a2"], ["x-_1", "a2"]),
        (["x", "y"], ["1/x.bam", "2/x.bam"]),
    ],
)
def test_doubtful_names_do_not_match(build, matrix, sheet, names, headers):
    renamed = matrix.set_axis([*headers, *matrix.columns[2:]], axis=1)
    with pytest.raises(bf.InputError, match="not columns of the matrix"):
        build(renamed, sheet.assign(sample=[*names, *matrix.columns[2:]]))


def test_a_missing_sample_gets_a_suggestion(build, matrix):
    with pytest.raises(bf.InputError, match="Is 'a2' the column 'a22'"):
        build(matrix.rename(columns={"a2": "a22"}))


def test_a_repeated_column_is_refused(build, matrix):
    with pytest.raises(bf.InputError, match="more than one column for 'a1'"):
        build(pd.concat([matrix, matrix["a1"]], axis=1))


def test_a_likely_typo_in_a_condition_is_pointed_out(build, matrix, sheet):
    sheet["condition"] = ["control", "contorl", "control", *"BBB"]
    with pytest.warns(bf.BayesFDRWarning, match="'contorl'. Is that 'control'"):
        build(matrix, sheet, control="control")


@pytest.mark.parametrize("spelling", ["A.", "\N{FULLWIDTH LATIN CAPITAL LETTER A}"])
def test_a_condition_spelt_two_ways_loses_no_sample(build, matrix, sheet, spelling):
    sheet.loc[0, "condition"] = spelling
    with pytest.raises(bf.InputError, match="also spelt"):
        build(matrix, sheet)


@pytest.mark.parametrize("level", ["null", "Filtered", "none"])
@pytest.mark.parametrize("options", [{"contrast": "{} - A"}, {"design": "~ condition"}])
def test_a_word_for_a_missing_number_can_be_a_level(matrix, sheet, level, options):
    options = {key: text.format(level) for key, text in options.items()}
    data = bf.experiment(matrix, sheet.replace("B", level), values="log2", **options)
    assert data["treated"].values.tolist() == [0, 0, 0, 1, 1, 1]


def test_a_word_among_numbers_is_shown_to_count_as_blank(build, matrix, sheet):
    with pytest.raises(bf.InputError, match="no value for 'a1', 'b1' .'none' counts as blank"):
        build(matrix, sheet.assign(dose=["none", 1, 10] * 2), covariates="dose")
