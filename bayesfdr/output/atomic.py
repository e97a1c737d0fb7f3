"""Replace files so that a failure, an interruption or a second writer leaves nothing half written."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesfdr.errors import InputError

type PathLike = str | os.PathLike[str]

STAGING = ".bayesfdr-staging"
LOCK = ".bayesfdr-lock"


def check_destination(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any long work, a file that cannot be written or is one of `inputs`. Creates nothing."""
    path = Path(path)
    if path.exists():
        if not path.is_file():
            raise InputError(
                f"Cannot write {path}: it exists and is not a regular file. Choose another name."
            )
        if any(source and os.path.exists(source) and path.samefile(source) for source in inputs):
            raise InputError(f"Writing {path} would replace an input file. Choose another destination.")
        if not os.access(path, os.W_OK):
            raise InputError(f"Cannot replace {path}: it is read-only. Choose another destination.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another destination."
        ) from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    check_destination(path)
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp{path.suffix}")
    try:
        yield draft
        _settle(draft, path)
        draft.replace(path)
    except OSError as error:
        error.filename = str(path)
        if error.errno:  # Arrow wraps the system's words in its own
            error.strerror = os.strerror(error.errno)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_together(folder: PathLike) -> Iterator[Path]:
    """Yield a staging folder whose files, at any depth, all replace their namesakes in `folder`, or none does.

    Writers take turns. The old files are all moved aside before a new one is moved in, so `folder` never
    mixes two sets. If the process is killed among those renames, the next writer completes them.
    """
    from filelock import FileLock

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    staging = folder / STAGING
    new, old = staging / "new", staging / "old"
    with FileLock(folder / LOCK):
        if old.exists() and new.exists():
            _swap(folder, new, old)
        shutil.rmtree(staging, ignore_errors=True)
        try:
            new.mkdir(parents=True)
            yield new
            for name in _files(new):
                check_destination(folder / name)
                _settle(new / name, folder / name)
            old.mkdir()  # marks the new set as complete
        except BaseException as error:
            shutil.rmtree(staging, ignore_errors=True)
            if isinstance(error, OSError):
                error.filename = str(folder)
            raise
        try:
            _swap(folder, new, old)
        except BaseException:
            if not _files(old):
                shutil.rmtree(old)
                shutil.rmtree(staging)
            raise
        shutil.rmtree(staging)


def _files(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())


def _swap(folder: Path, new: Path, old: Path) -> None:
    """Move the files of `new` into `folder` and their namesakes into `old`; on failure, move all back."""
    names = _files(new)
    moves = [(folder / name, old / name) for name in names if os.path.lexists(folder / name)]
    moves += [(new / name, folder / name) for name in names]
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        raise


def _settle(draft: Path, target: Path) -> None:
    """Put `draft` on the disk, with the permissions of the file that it will replace."""
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    if target.exists():
        shutil.copymode(target, draft)
