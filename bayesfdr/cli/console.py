"""Text for the terminal: answers go to standard output, progress and trouble to standard error."""

import re
import sys
from typing import TextIO

import typer

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(text: str) -> None:
    """Print part of a command's answer."""
    typer.echo(_printable(text, sys.stdout))


def say(text: str) -> None:
    """Print progress, a warning or an error. Pass this as ``progress=``."""
    typer.echo(_printable(text, sys.stderr), err=True)


def _printable(text: str, stream: TextIO) -> str:
    """Spell out control characters, with which a label could drive the terminal, and those the stream lacks."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    text = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    return text.encode(encoding, "backslashreplace").decode(encoding)
