"""What every reader of a matrix is asked, and what it gives back."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesfdr.files.readers.source import File
from bayesfdr.notes import Note, attach


@dataclass(frozen=True)
class Request:
    """The user's choices among what a file holds.

    `names` are the sheet's samples, and `columns` the matrix's other columns that an option names.
    """

    names: frozenset[str] = frozenset()
    columns: frozenset[str] = frozenset()
    worksheet: str | None = None
    layer: str | None = None
    strand: str | None = None
    intensity: str | None = None
    decimal: str | None = None
    tx2gene: File | pd.DataFrame | None = None


@dataclass
class Contents:
    """A matrix, with notes for the user in its ``attrs``, and whatever else its format settles."""

    format: str
    matrix: pd.DataFrame
    values: str | None = None
    samples: pd.DataFrame | None = None
    anndata: Any = None
    """Stands in for the matrix, since single cells are too many to lay out before they are summed."""

    def note(self, kind: str, **facts: Any) -> None:
        """Record a choice that the reader made."""
        attach(self.matrix.attrs, Note.of(kind, **facts))
