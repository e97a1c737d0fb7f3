"""``bayesfdr run``: files in; a gene table, a result file and a report out."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import AnalysisOptions, DataOptions, Fdr, ModelOptions, Out
from bayesfdr.cli.publish import check_folder, write_files

if TYPE_CHECKING:
    import xarray as xr

TABLE, RESULT, REPORT = FILES = ("results.tsv", "result.nc", "report.html")


def run(
    out: Out,
    data: DataOptions,
    model: ModelOptions,
    analysis: AnalysisOptions,
    fdr: Fdr = 0.05,
    method: Annotated[
        Literal["auto", "nested"], Option(help="How each gene's latents are integrated.")
    ] = "auto",
) -> None:
    """Find the genes that differ between two conditions.

    Writes results.tsv, result.nc and report.html, replacing all three or none.
    """
    check_folder(out, FILES, data.files)
    settings = model.settings
    experiment = data.read()
    function = model.load(experiment)

    from bayesfdr.analysis import analyze

    result = analyze(
        experiment, function, settings=settings, fdr=fdr, method=method, progress=say, **analysis.keywords
    )
    result.attrs["inputs"] = data.described
    publish(result, out)


def publish(result: "xr.DataTree", out: Path) -> None:
    """Write a result's three files and print its summary."""
    say("Writing the table and the report")
    from bayesfdr.output import summary
    from bayesfdr.output.table import table

    write_files(out, {TABLE: table(result), RESULT: result, REPORT: result})
    show(f"\n{summary.headline(result)}.")
    show("\n".join(summary.answer(result)) + "\n")
    lines = [(check.name, "CAUTION. " * check.caution + check.text) for check in summary.checks(result)]
    for name, text in lines + [("Note", note) for note in summary.notes(result)]:
        show(textwrap.fill(text, 100, initial_indent=f"{name:<14}", subsequent_indent=" " * 14))
    show(f"\nWrote {', '.join(FILES)} in {out}")
