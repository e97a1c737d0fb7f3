"""``bayesfdr sensitivity``: one analysis under several priors."""

from typing import Annotated

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import (
    AnalysisOptions,
    DataOptions,
    Fdr,
    ModelOptions,
    Out,
    StudyOptions,
    literal,
    split_assignments,
)
from bayesfdr.cli.publish import check_folder, show_ending, write_files

GENES, SETTINGS, RESULT, FIGURE = FILES = (
    "sensitivity.tsv",
    "sensitivity_settings.tsv",
    "sensitivity.nc",
    "sensitivity.png",
)


def sensitivity(
    out: Out,
    data: DataOptions,
    model: ModelOptions,
    sweep: Annotated[
        list[str], Option(metavar="KEY=A,B,...", help="A setting and the values to try; repeatable.")
    ],
    analysis: AnalysisOptions,
    study: StudyOptions,
    fdr: Fdr = 0.05,
) -> None:
    """Find out whether the prior matters.

    Runs every combination of the swept settings on the same null data, as in --sweep prior=1,2 --sweep
    slab_sd=None,1,10.
    """
    check_folder(out, FILES, data.files)
    settings = model.settings
    grid = {
        key: [literal(item.strip()) for item in text.strip("[]").split(",")]
        for key, text in split_assignments(sweep, "--sweep").items()
    }
    experiment = data.read()

    from bayesfdr.studies.sensitivity import sensitivity as run_sweep

    say("Fitting the model under each combination of settings")
    result = run_sweep(
        experiment, model.model, grid, settings=settings, fdr=fdr, **analysis.keywords, **study.keywords
    )
    from bayesfdr.output.figures import plots
    from bayesfdr.output.tables.sweep import setting_table
    from bayesfdr.output.tables.table import table
    from bayesfdr.output.text import words

    result.attrs["inputs"] = data.described
    by_setting, figure = setting_table(result), plots.sensitivity(result)
    write_files(out, {GENES: table(result), SETTINGS: by_setting, RESULT: result, FIGURE: figure})

    always, sometimes = (int((result["called_under"] == under).sum()) for under in ("all", "some"))
    show("\n" + by_setting.to_string(index=False, float_format="{:.3f}".format))
    show(f"\nGenes called at {words.rate(fdr)}: {always:,} under all these priors, {sometimes:,} under some.")
    show_ending(result, out, FILES)
