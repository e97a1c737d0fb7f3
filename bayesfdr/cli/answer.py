"""What a run leaves behind: its files, and its summary in the terminal."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from bayesfdr.cli.console import say, show
from bayesfdr.cli.publish import write_files

if TYPE_CHECKING:
    import xarray as xr

TABLE, RESULT, REPORT = FILES = ("results.tsv", "result.nc", "report.html")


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
