"""Whole numbers to adjust for: are they quantities, or the names of batches?

A slope through batches leaves their effects in, while levels for a quantity only cost degrees of freedom.
"""

from collections.abc import Iterable

import numpy as np

from bayesfdr.files.cells import is_number
from bayesfdr.files.sheet import Sheet


def doubtful(sheet: Sheet, headers: Iterable[str]) -> dict[str, np.ndarray]:
    """The columns that allow both readings: they hold three or more whole numbers, which recur."""
    numeric = {h: sheet.numbers(h) for h in headers if all(map(is_number, sheet.columns[h]))}
    return {
        h: x for h, x in numeric.items() if not (x % 1).any() and 3 <= np.unique(x).size <= 2 * x.size / 3
    }


def counted(numbers: np.ndarray) -> bool:
    """Tell whether they count up from 0 or 1 with few gaps, and have two samples each, as numbered batches do."""
    distinct = np.unique(numbers)
    return distinct[0] in (0, 1) and distinct[-1] <= 1.5 * distinct.size and 2 * distinct.size <= numbers.size
