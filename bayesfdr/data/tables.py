"""A matrix and its sample sheet, from which one experiment or several are made."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from bayesfdr.data.memo import Memo
from bayesfdr.errors import InputError
from bayesfdr.files.readers import annotated
from bayesfdr.files.sheet import Sheet, parse_sheet
from bayesfdr.notes import Notes


@dataclass
class Tables:
    """`experiment` takes this in place of a matrix.

    The experiments that share one may differ only in what they test and in which samples they keep.
    """

    matrix: Any  # a DataFrame or an AnnData
    samples: pd.DataFrame
    shared: bool = False
    memo: Memo = field(default_factory=Memo)

    @classmethod
    def of(cls, matrix: Any, samples: Any, layer: str | None) -> "Tables":
        """Check the types of the matrix and the sheet. An AnnData holds both."""
        if isinstance(matrix, Tables):
            return matrix
        frames = {"matrix": matrix, "sample sheet": samples}
        if hasattr(matrix, "obs_names"):
            frames = {"sample sheet": annotated.sheet_of(matrix) if samples is None else samples}
        elif layer is not None:
            raise InputError("layer= applies only to an AnnData. Leave it out.")
        for name, given in frames.items():
            if not isinstance(given, pd.DataFrame):
                raise InputError(
                    f"The {name} must be a DataFrame, not {type(given).__name__}. For files, use bayesfdr.read."
                )
        return cls(matrix, frames["sample sheet"])

    def sheet(self, sample_column: str | None, notes: Notes) -> Sheet:
        """Every sample of the sheet."""
        return self.memo.once("sheet", partial(parse_sheet, self.samples, sample_column), notes)

    def take_matrix(self) -> Any:
        """Give the matrix. Unless it is shared, keep no reference: its text takes more memory than its numbers."""
        matrix, self.matrix = self.matrix, self.matrix if self.shared else None
        return matrix
