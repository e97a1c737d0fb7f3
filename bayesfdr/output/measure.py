"""The one number that sums up a gene's change, and the words for it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.design import Hypothesis, Wording


@dataclass(frozen=True)
class Measure:
    """A log2 ratio, a slope, the span of a joint test's fitted values, or an effect that the model has named."""

    kind: Literal["ratio", "slope", "span", "own"]
    title: str  # for a column or a label
    meaning: str  # completes "It is ..."
    up: str = ""  # what a positive value means; empty if there is no direction
    down: str = ""
    reach: float = 1.0  # times a slope, the change over the observed range

    @classmethod
    def of(cls, data: xr.Dataset) -> "Measure":
        """The measure of a shift in the mean, under an experiment's design."""
        hypothesis, said = Hypothesis.of(data), Wording.of(data)
        if hypothesis.size > 1:
            return cls("span", "log₂ span", "the highest fitted log2 value less the lowest")
        # Within a cell of the design, only a numeric predictor still varies.
        cells = data["group"].values if "group" in data.coords else np.zeros(len(hypothesis.columns))
        reach = pd.Series(hypothesis.columns[:, 0]).groupby(cells).agg(np.ptp).max()
        if hypothesis.groups is None and reach > 0:
            return cls("slope", "log₂ FC per unit", said.effect, said.up, said.down, float(reach))
        return cls("ratio", "log₂ FC", said.effect, said.up, said.down)

    @classmethod
    def own(cls, name: str, signed: bool) -> "Measure":
        """The measure of a model whose change is something else."""
        return cls("own", "Effect", name, *(("effect above 0", "effect below 0") if signed else ()))


def span(effects: np.ndarray, hypothesis: Hypothesis) -> np.ndarray:
    r"""Each gene's :math:`\max_j x_j^T \beta - \min_j x_j^T \beta`, over the samples' rows of the tested columns."""
    return np.ptp(effects @ np.unique(hypothesis.columns, axis=0).T, axis=1)
