"""A user's own text inside a message."""

from collections.abc import Iterable
from itertools import islice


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
