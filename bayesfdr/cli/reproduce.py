"""``bayesfdr reproduce``: the figures and tables of Cao & Zhang (2010)."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bayesfdr.cli.console import show
from bayesfdr.cli.options import Out, Seed, StudyOptions, Threads
from bayesfdr.cli.publish import check_folder, write_files

RESULT = "paper.nc"
TABLES = [f"{name}.tsv" for name in ("simulation1", "simulation2", "calls", "sam_overlap", "table1")]
FIGURES = {f"figure{number}.{kind}": number for number in (1, 2, 3, 4) for kind in ("png", "pdf")}


def reproduce(
    study: StudyOptions,
    out: Out = Path("bayesfdr-paper"),
    repetitions: Annotated[int, Option(min=2, metavar="N", help="Data sets in each simulation.")] = 100,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Redraw the figures of Cao & Zhang (2010).

    Downloads the breast cancer data once, into BAYESFDR_DATA or the user's cache.
    """
    check_folder(out, [RESULT, *TABLES, *FIGURES])
    from bayesfdr.data.datasets import hedenfalk

    cancer = hedenfalk()

    from bayesfdr.output.figures.plots.paper import figures
    from bayesfdr.studies.reproduce import reproduce as run_study
    from bayesfdr.studies.reproduce import tables

    result = run_study(cancer, repetitions=repetitions, seed=seed, threads=threads, **study.keywords)
    frames = {f"{name}.tsv": frame for name, frame in tables(result).items()}
    drawn = dict(enumerate(figures(result), 1))
    write_files(out, {RESULT: result} | frames | {name: drawn[number] for name, number in FIGURES.items()})
    for name, frame in frames.items():
        show(f"\n{name}\n{frame.to_string(index=False, float_format='{:.3f}'.format)}")
    show(f"\nWrote these tables, figure1 to figure4 (PNG and PDF) and {RESULT} in {out}")
