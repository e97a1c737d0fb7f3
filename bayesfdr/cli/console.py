"""Text for the terminal: answers go to standard output, progress and trouble to standard error."""

import re

import typer

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(text: str) -> None:
    """Print part of a command's answer."""
    typer.echo(_printable(text))


def say(text: str) -> None:
    """Print progress, a warning or an error. Pass this as ``progress=``."""
    typer.echo(_printable(text), err=True)


def _printable(text: str) -> str:
    """Spell out control characters, with which a label in a file could drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
