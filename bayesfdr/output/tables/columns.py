"""What each column of the tables is called and means, for the report and the workbook."""

from typing import NamedTuple

from bayesfdr.output.findings import Findings
from bayesfdr.output.text.words import capital, readable


class Column(NamedTuple):
    """``style`` says how a cell is printed: by one of the formats in base.js, or with so many decimals."""

    title: str
    style: str | int
    meaning: str


# {noun} is "gene" or "protein".
GENE_COLUMNS = {
    "gene": Column("{Noun}", "text", "The id, as in your matrix."),
    "q_value": Column("q-value", "small", "Share of false calls if the list ended here."),
    "log2fc_span": Column("log₂ span", "fixed", "The highest fitted value less the lowest."),
    "log2fc": Column("log₂ FC{per}", "fixed", "Best estimate; drawn toward 0 if the data are weak."),
    "log2fc_low": Column("Low", "fixed", "How low the change could be: the 95% interval's end."),
    "log2fc_high": Column("High", "fixed", "How high the change could be: the 95% interval's end."),
    "log2fc_raw": Column("Raw log₂ FC{per}", "fixed", "Not drawn toward 0: limma's logFC."),
    "log2fc_raw_se": Column("Standard error", "fixed", "The standard error of the raw fold change."),
    "prob_de": Column("P(changed)", "fixed", "The model's probability of a real change."),
    "prob_up": Column("P(up)", "fixed", "The model's probability of a rise."),
    "prob_down": Column("P(down)", "fixed", "The model's probability of a fall."),
    "log_odds": Column("Log-odds", "fixed", "The natural log of the odds of a change."),
    "score": Column("Score", "fixed", "The statistic that ranks the {nouns}."),
    "signed_score": Column("Signed score", "fixed", "Strength of evidence, with the sign of the change."),
    "bfdr": Column(
        "Bayesian FDR", "small", "The FDR if the priors were exactly right. The calls do not use it."
    ),
    "p_value": Column("p-value", "small", "How often an unchanged {noun} scores as high."),
    "called": Column("Call", "text", "Whether the q-value is within the FDR asked for."),
    "status": Column("Result", "text", "Whether it is called, or why it was not tested."),
    "q_value_alone": Column("q-value alone", "small", "Without the earlier study."),
    "earlier_log2fc": Column("Earlier log₂ FC", "fixed", "As the earlier study's table has it."),
    "earlier_score": Column("Earlier score", "fixed", "The earlier study's result, as a normal score."),
    "mean_log2": Column("Level", "fixed", "Mean normalised log₂ value."),
    "n_control": Column("Control values", "whole", "The control samples that have a value."),
    "n_treatment": Column("Treatment values", "whole", "The treated samples that have a value."),
    "n_present": Column("Values", "whole", "The samples that have a value."),
    "flag": Column(
        "Flag", "text", "A group without any value or read. The size of the change is then not measured."
    ),
}
# Where the model's change is no shift in the mean, and it has named its {effect}.
OWN_COLUMNS = {
    "log2fc": Column("Effect", "fixed", "Best estimate of {effect}."),
    "log2fc_raw": Column("Raw shift in the mean", "fixed", "In log₂. The model tests something else."),
    "log2fc_raw_se": Column("Standard error", "fixed", "The standard error of the raw shift."),
    "prob_up": Column("P(above 0)", "fixed", "The model's probability of an effect above 0."),
    "prob_down": Column("P(below 0)", "fixed", "The model's probability of an effect below 0."),
}
SAMPLE_COLUMNS = {
    "sample": Column("Sample", "text", "As in your sheet."),
    "caution": Column("Caution", "text", "Why the checks name it."),
    "group": Column("Group", "text", "Its place in the design."),
    "noise_level": Column("Noise", 1, "Times that of the typical sample."),
    "scatter": Column("Scatter", "fixed", "Its usual distance from its replicates, in log₂."),
    "reads": Column("Reads", "whole", "In the tested {nouns}."),
    "size_factor": Column("Size factor", "fixed", "Its counts are divided by this."),
    "zeros": Column("Zeros", "percent", "Tested {nouns} without a read."),
    "missing": Column("Missing", "percent", "Tested {nouns} without a value."),
    "detection_limit": Column(
        "Detection limit", "fixed", "The log₂ level at which half the values are lost."
    ),
}


def described(name: str, found: Findings) -> Column:
    """A column's words. In a joint test, ``log2fc[x]`` is the column ``log2fc`` of the coefficient x."""
    base, _, coefficient = name.partition("[")
    column = (GENE_COLUMNS | SAMPLE_COLUMNS | (OWN_COLUMNS if found.own else {}))[base]
    said = {"noun": found.noun, "nouns": found.nouns, "Noun": capital(found.noun), "effect": found.own}
    said["per"] = " per unit" * (found.measure.kind == "slope")
    title = column.title.format(**said) + (f": {readable(coefficient[:-1])}" if coefficient else "")
    style = found.decimals if base.startswith("log2fc") and base != "log2fc_span" else column.style
    return Column(title, style, column.meaning.format(**said))
