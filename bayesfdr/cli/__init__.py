"""The command. Its modules import the rest of the package only when they run, so that help comes at once."""

import atexit
import gc
import os
from importlib import import_module
from typing import Annotated

import typer

from bayesfdr.cli.command import StrictCommand, command

app = typer.Typer(
    name="bayesfdr",
    help="Gene lists with a true false discovery rate, from any model written in PyMC.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


# Each command is the function of that name in the module of that name.
COMMANDS = "run demo models check compare calibrate sensitivity reproduce adjust select".split()  # noqa: SIM905
for name in COMMANDS:
    app.command(cls=StrictCommand)(command(getattr(import_module(f"{__name__}.{name}"), name)))


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"bayesfdr {version('bayesfdr')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line."""
    # The libraries create a great many lasting objects. Searching them for garbage, while they are imported and
    # again at exit, would take a third of a short run. So the first search comes late.
    gc.set_threshold(700_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))
    atexit.register(gc.freeze)
    # Work is shared out in larger pieces, and the idle threads of BLAS would spin on the other cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Figures go to files, and matplotlib fails on a backend that it lacks, such as that of a calling notebook.
    os.environ["MPLBACKEND"] = "agg"
    app(prog_name="bayesfdr")
