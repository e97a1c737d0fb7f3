"""``bayesfdr compare``: models and classical statistics on the same null data."""

from typing import Annotated

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import AnalysisOptions, DataOptions, Fdr, Out, StudyOptions
from bayesfdr.cli.publish import check_folder, show_ending, write_files

GENES, CURVES, OVERLAP, RESULT, FIGURE = FILES = (
    "comparison.tsv",
    "comparison_curves.tsv",
    "comparison_overlap.tsv",
    "comparison.nc",
    "comparison.png",
)


def compare(
    out: Out,
    data: DataOptions,
    analysis: AnalysisOptions,
    study: StudyOptions,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            "--model",
            metavar="NAME|FILE.py:FUNCTION",
            help="A model, or student_t, welch, sam, moderated_t, moderated_t_trend, b_statistic or odp; "
            "repeatable.  [default: the default model, moderated_t, sam, student_t]",
        ),
    ] = None,
    fdr: Fdr = 0.05,
) -> None:
    """Compare models and classical statistics on the same null data.

    Gives each method's FDR against the length of its list, and the overlap of the top lists.
    """
    check_folder(out, FILES, data.files)
    experiment = data.read()

    from bayesfdr.studies.compare import compare as run_methods

    say("Scoring observed and null genes by each method")
    result = run_methods(experiment, methods or None, fdr=fdr, **analysis.keywords, **study.keywords)
    from bayesfdr.output.figures import plots
    from bayesfdr.output.tables.table import comparison_table
    from bayesfdr.output.text import words

    result.attrs["inputs"] = data.described
    files = {
        GENES: comparison_table(result),
        CURVES: result["pbfdr_curve"].to_dataset("scorer").to_dataframe().reset_index(),
        OVERLAP: result["overlap"].to_series().reset_index(),
        RESULT: result,
        FIGURE: plots.comparison(result),
    }
    write_files(out, files)

    shared = result["overlap"].isel(other=0).to_pandas().add_prefix("top ")
    overview = result[["calls", "pi0"]].to_dataframe().join(shared).reset_index()
    show(f"\nCalls at {words.rate(fdr)}, and the genes that each top list shares with the first method's:")
    show(overview.to_string(index=False, float_format="{:.2f}".format))
    show(f"\n{result.attrs['null_notes']}")
    show_ending(result, out, FILES)
