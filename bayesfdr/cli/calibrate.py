"""``bayesfdr calibrate``: the realised FDR and the power, on the user's own noise."""

from typing import Annotated

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import AnalysisOptions, DataOptions, ModelOptions, Out, StudyOptions, rate
from bayesfdr.cli.publish import check_folder, show_ending, write_files

TABLE, RESULT, FIGURE = FILES = ("calibration.tsv", "calibration.nc", "calibration.png")


def _rates(values: list[float] | None) -> list[float]:
    return [rate(value) for value in values or []]


def calibrate(
    out: Out,
    data: DataOptions,
    model: ModelOptions,
    analysis: AnalysisOptions,
    study: StudyOptions,
    changed: Annotated[
        list[float] | None,
        Option(
            min=0, max=1, metavar="SHARE", help="Share of genes to change; repeatable.  [default: 0, 0.1]"
        ),
    ] = None,
    fdr: Annotated[
        list[float] | None,
        Option(
            callback=_rates, metavar="RATE", help="Nominal FDR; repeatable.  [default: 0.01, 0.05, 0.1, 0.2]"
        ),
    ] = None,
    repetitions: Annotated[int, Option(min=2, metavar="N", help="Data sets for each share.")] = 100,
    sizes: Annotated[
        tuple[int, int] | None,
        Option(
            metavar="N N",
            help="Split the larger condition into groups of these sizes, instead of relabelling.",
        ),
    ] = None,
    effect_sd: Annotated[
        float, Option(metavar="LOG2", help="Standard deviation of the added effects.")
    ] = 1.0,
) -> None:
    """Measure the realised FDR and the power on your own data.

    Removes the experiment's effects, relabels its samples, adds known effects and runs the analysis, many
    times over, beside limma's method.
    """
    check_folder(out, FILES, data.files)
    settings = model.settings
    experiment = data.read()

    from bayesfdr.studies.calibrate import RATES, SHARES
    from bayesfdr.studies.calibrate import calibrate as run_study

    say("Analysing data sets in which the truth is known")
    result = run_study(
        experiment,
        model.model,
        settings=settings,
        changed=changed or SHARES,
        fdr=fdr or RATES,
        repetitions=repetitions,
        sizes=sizes,
        effect_sd=effect_sd,
        **analysis.keywords,
        **study.keywords,
    )
    from bayesfdr.output.figures import plots

    result.attrs["inputs"] = data.described
    table = result.to_dataframe(["changed", "fdr", "scorer"]).reset_index()
    write_files(out, {TABLE: table, RESULT: result, FIGURE: plots.calibration(result)})

    show("\n" + table.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))
    ours = result.isel(scorer=0)
    above = int((ours["realised_fdr"] > ours["fdr"] + 2 * ours["realised_fdr_se"]).sum())
    show(
        f"\nUnder {ours['scorer'].item()}, {above} of {ours['realised_fdr'].size} realised rates are more "
        "than two standard errors above nominal."
    )
    show_ending(result, out, FILES)
