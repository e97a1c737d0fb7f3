"""``bayesfdr run``: files in; a gene table, a result file and a report out."""

from typing import Annotated, Literal

from typer import Option

from bayesfdr.cli.answer import FILES, publish
from bayesfdr.cli.console import say
from bayesfdr.cli.options import AnalysisOptions, DataOptions, Fdr, ModelOptions, Out
from bayesfdr.cli.publish import check_folder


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
