"""The largest input that is accepted. Each limit is checked before the work that it protects."""

from bayesfdr.errors import InputError

LIMITS = {
    "rows": 5_000_000,
    "columns": 100_000,
    "cells": 250_000_000,
    "samples": 10_000,
    "rows of a sample sheet": 100_000,
    "blocks and covariate levels": 1_000,
    "unpacked bytes": 2 * 2**30,
}


def check(what: str, amount: int, source: str) -> None:
    """Refuse an input that has more than the limit of `what`."""
    if amount > LIMITS[what]:
        raise InputError(
            f"{source} has more than {LIMITS[what]:,} {what}, which is the limit. Keep only what is to be "
            "compared. Sum single cells into one count per gene and sample (pseudobulk)."
        )


def check_shape(rows: int, columns: int, source: str) -> None:
    """Refuse a table that is too long, too wide or both."""
    check("rows", rows, source)
    check("columns", columns, source)
    check("cells", rows * columns, source)
