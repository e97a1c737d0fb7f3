"""``bayesfdr run``: files in; a gene table, a result file and a report out."""

import json
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import DataOptions, Fdr, ModelOptions, Null, Out, Pi0, Resamples, Seed, Threads
from bayesfdr.output.atomic import check_destination, replacing_together

if TYPE_CHECKING:
    import xarray as xr

TABLE, RESULT, REPORT = FILES = ("results.tsv", "result.nc", "report.html")


def run(
    out: Out,
    data: DataOptions,
    model: ModelOptions,
    null: Null = "auto",
    resamples: Resamples = 100,
    fdr: Fdr = 0.05,
    pi0: Pi0 = None,
    method: Annotated[
        Literal["auto", "nested"], Option(help="How each gene's latents are integrated.")
    ] = "auto",
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Find the genes that differ between two conditions.

    Writes results.tsv, result.nc and report.html, replacing all three or none.
    """
    check_folder(out, data.files)
    settings = model.settings
    experiment = data.read()
    function = model.load(experiment)

    from bayesfdr.analysis import analyze

    result = analyze(
        experiment,
        function,
        settings=settings,
        null=null,
        resamples=resamples,
        fdr=fdr,
        pi0=pi0,
        method=method,
        seed=seed,
        threads=threads,
        progress=say,
    )
    result.attrs["inputs"] = json.dumps(data.described)
    publish(result, out)


def check_folder(out: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder in which `publish` would fail, or would replace an input."""
    for name in FILES:
        check_destination(out / name, inputs)


def publish(result: "xr.DataTree", out: Path) -> None:
    """Write a result's three files and print its summary."""
    say("Writing the table and the report")
    from bayesfdr.output import summary
    from bayesfdr.output.report import report
    from bayesfdr.output.store import save
    from bayesfdr.output.table import table
    from bayesfdr.output.tsv import write_table

    with replacing_together(out) as staging:
        write_table(table(result), staging / TABLE)
        save(result, staging / RESULT)
        report(result, staging / REPORT)

    show(f"\n{summary.headline(result)}.")
    show("\n".join(summary.answer(result)) + "\n")
    lines = [(check.name, "CAUTION. " * check.caution + check.text) for check in summary.checks(result)]
    for name, text in lines + [("Note", note) for note in summary.notes(result)]:
        show(textwrap.fill(text, 100, initial_indent=f"{name:<14}", subsequent_indent=" " * 14))
    show(f"\nWrote {', '.join(FILES)} in {out}")
