"""The record of every default applied and fallback taken while an experiment is built."""

import warnings
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from bayesfdr.errors import BayesFDRWarning


class Notes(list[str]):
    """Texts for the user, stored with the experiment. `cautions` holds those that were raised as warnings."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        super().__init__(texts)
        self.cautions: list[str] = []

    def warn(self, text: str) -> None:
        """Record something that makes the data look suspect, and raise it as a warning too."""
        self.append(text)
        self.cautions.append(text)
        warnings.warn(text, BayesFDRWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def quoted(value: object) -> str:
    """Quote a user's text for a message: cut short, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def listed(values: Iterable[object], most: int = 6) -> str:
    """Quote the first few values, and count the rest."""
    values = iter(values)
    text = ", ".join(quoted(value) for value in islice(values, most))
    rest = sum(1 for _ in values)
    return f"{text} and {rest} more" if rest else text
