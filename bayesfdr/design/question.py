"""What is asked of the samples, in the form that a contrast and a formula both reduce to."""

from dataclasses import dataclass, field

import numpy as np

from bayesfdr.design import Wording
from bayesfdr.design.terms import Coded, Columns


@dataclass(frozen=True)
class Question:
    """A gene's coefficients on ``tested`` are the contrasts, slopes or interactions that were asked for.

    One column of 0 and 1 always stands for two groups that hold all the samples.
    """

    name: str  # how a message names what is tested
    tested: Columns
    wording: Wording
    group: np.ndarray | None  # each sample's condition, or its combination of levels, in words
    cells: np.ndarray  # as in `Design.cells`
    rest: list[Coded] = field(default_factory=list)  # the differences between conditions that are not tested
    predictor: str | None = None  # the sheet's column, if the tested terms have just one of numbers
    obstacle: str = ""  # completes "It cannot be estimated, because", if the samples lack what it needs
