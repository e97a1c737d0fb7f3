"""The largest input that is accepted. Each limit is checked before the work that it protects."""

from bayesfdr.errors import InputError

LIMITS = {
    "rows": 5_000_000,
    "columns": 20_000,
    "cells": 500_000_000,
    "unpacked bytes": 4 * 2**30,
}


def check(what: str, amount: int, source: str) -> None:
    """Refuse an input that has more than the limit of `what`."""
    if amount > LIMITS[what]:
        raise InputError(
            f"{source} has at least {amount:,} {what}, and the limit is {LIMITS[what]:,}. "
            "Keep only the genes and samples to compare; sum single cells into one column per sample."
        )


def check_shape(rows: int, columns: int, source: str) -> None:
    """Refuse a table that is too long, too wide or both."""
    check("rows", rows, source)
    check("columns", columns, source)
    check("cells", rows * columns, source)
