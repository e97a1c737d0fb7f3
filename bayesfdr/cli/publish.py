"""Write a command's files into its folder, all or none, and say so."""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesfdr.cli.console import show
from bayesfdr.output.atomic import check_destination, replacing_together

if TYPE_CHECKING:
    import xarray as xr


def check_folder(out: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, a folder in which `write_files` would fail or would replace an input."""
    for name in names:
        check_destination(out / name, inputs)


def write_files(out: Path, files: Mapping[str, Any]) -> None:
    """Write a frame as .tsv, a result as .nc, or else a figure; or let a function write to the path.

    A `Path` names an earlier one of the files, and gives that a second name.
    """
    from bayesfdr.cores import in_parallel
    from bayesfdr.output.store import save
    from bayesfdr.output.tables.tsv import write_table

    def write(name: str) -> None:
        path, content = staging / name, files[name]
        if callable(content):
            content(path)
        elif isinstance(content, Path):
            _link(staging / content, path)
        elif path.suffix == ".tsv":
            write_table(content, path)
        elif path.suffix == ".nc":
            save(content, path)
        else:
            content.savefig(path, dpi=200)

    # Links wait for their files, and matplotlib is not safe in threads.
    later = [name for name, each in files.items() if isinstance(each, Path) or hasattr(each, "savefig")]
    with replacing_together(out) as staging:
        in_parallel(write, [name for name in files if name not in later])
        for name in later:
            write(name)


def _link(source: Path, path: Path) -> None:
    """A hard link takes no room, and outlives the other name. Some file systems have none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, path)


def show_ending(study: "xr.Dataset", out: Path, names: Iterable[str]) -> None:
    """Print a study's notes, and where its files are."""
    for note in json.loads(study.attrs["notes"]):
        show(f"Note: {note}")
    show(f"\nWrote {', '.join(names)} in {out}")
