"""``bayesfdr reproduce``: the figures and tables of Cao & Zhang (2010)."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import Out, Seed, StudyOptions, Threads
from bayesfdr.output.atomic import check_destination, replacing_together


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
    check_destination(out / "paper.nc")
    from bayesfdr.data.datasets import hedenfalk

    cancer = hedenfalk()

    import matplotlib

    matplotlib.use("agg")
    from bayesfdr.output.plots.paper import figures
    from bayesfdr.output.store import save
    from bayesfdr.output.tsv import write_table
    from bayesfdr.studies.reproduce import reproduce as run_study
    from bayesfdr.studies.reproduce import tables

    result = run_study(
        cancer,
        repetitions=repetitions,
        seed=seed,
        threads=threads,
        executor=study.executor,
        checkpoint=study.checkpoint,
        progress=say,
    )
    frames = tables(result)
    with replacing_together(out) as staging:
        save(result, staging / "paper.nc")
        for number, figure in enumerate(figures(result), 1):
            for kind in ("png", "pdf"):
                figure.savefig(staging / f"figure{number}.{kind}", dpi=200)
        for name, frame in frames.items():
            write_table(frame, staging / f"{name}.tsv")
    for name, frame in frames.items():
        show(f"\n{name}.tsv\n{frame.to_string(index=False, float_format='{:.3f}'.format)}")
    show(f"\nWrote these tables, figure1 to figure4 (PNG and PDF) and paper.nc in {out}")
