"""The largest input that is accepted. Each limit is checked before the work that it protects."""

from bayesfdr.errors import InputError

LIMITS = {
    "rows": 5_000_000,
    "columns": 100_000,
    "cells": 250_000_000,
    "samples": 10_000,
    "rows of a sample sheet": 1_000_000,
    "blocks and covariate levels": 1_000,
    "unpacked bytes": 2 * 2**30,
    "resamples": 100_000,
}
_REMEDIES = {
    "rows": "Give a table with one row for each gene or protein, not for each read, site or precursor.",
    "columns": "Keep only the samples to be compared. Give single cells as a sparse h5ad file, with --merge.",
    "cells": "Keep only the samples to be compared, and drop the genes that are hardly ever seen.",
    "samples": "Compare fewer. If they are single cells or technical replicates, combine them with --merge.",
    "rows of a sample sheet": "Check that it is the sheet and not the matrix, and keep the samples to be compared.",
    "blocks and covariate levels": "Use columns that group the samples, and none that names each one.",
    "unpacked bytes": "Keep only the samples to be compared, and the columns that hold ids and values.",
    "resamples": "Ask for fewer, or leave --resamples out.",
}


def check(what: str, amount: int, source: str, remedy: str | None = None) -> None:
    """Refuse an input that has more than the limit of `what`, with the usual remedy or a better one."""
    if amount > LIMITS[what]:
        raise InputError(
            f"{source} has more than {LIMITS[what]:,} {what}, which is the limit. {remedy or _REMEDIES[what]}"
        )


def check_shape(rows: int, columns: int, source: str) -> None:
    """Refuse a table that is too long, too wide or both."""
    check("rows", rows, source)
    check("columns", columns, source)
    too_wide = columns > LIMITS["samples"]
    check("cells", rows * columns, source, _REMEDIES["columns"] if too_wide else None)
