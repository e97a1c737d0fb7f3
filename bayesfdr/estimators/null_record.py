"""What null scores need beside their values, in order to give p-values and an FDR.

A `Null` travels as the coordinates ``weight``, ``own_weight`` and ``rules`` of the null data and then of the
null scores, so it stays with them when they are sliced, saved or put into another Dataset.
"""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import xarray as xr


@dataclass(frozen=True)
class Rules:
    """The defaults are those of Cao & Zhang (2010)."""

    whole: bool = True  # whether a resample moves whole samples, so that it is a plausible experiment
    # The share of unchanged genes that is taken to have p-values above 1/2. None asks for the usual smoother.
    upper_half: float | None = None
    threshold: float = 0.0  # null genes have effects up to this size
    # In nine experiments of ten, the share of unchanged genes below each of ``levels`` in p is at most ``shares``.
    levels: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    # Whether no q-value is below its p-value. Where nearly all genes change, pi0 alone would call the flat ones too.
    floored: bool = False


@dataclass(frozen=True)
class Null:
    """The importance weights of the null genes, and the rules.

    ``weight`` (resample, gene) is 0 for a gene that cannot be tested. ``own_weight`` (gene) is the weight that each
    observed gene would have had, had it been drawn as a null gene. Both are 1 if they are not given.
    """

    rules: Rules = field(default_factory=Rules)
    weight: xr.Variable | None = None
    own_weight: np.ndarray | None = None

    @classmethod
    def of(cls, holder: xr.Dataset | xr.DataArray) -> "Null":
        """The record of null data or of null scores."""
        coords = holder.coords
        return cls(
            Rules(**json.loads(coords["rules"].item())) if "rules" in coords else Rules(),
            coords["weight"].variable if "weight" in coords else None,
            coords["own_weight"].values if "own_weight" in coords else None,
        )

    def coords(self, genes: str = "gene") -> dict[str, Any]:
        """The coordinates that hold it, where the dim of the null genes has this name."""
        found: dict[str, Any] = {} if self.rules == Rules() else {"rules": json.dumps(asdict(self.rules))}
        if self.own_weight is not None:
            found["own_weight"] = (genes, self.own_weight)
        if self.weight is not None:
            weight = self.weight.transpose("resample", ...)
            found["weight"] = weight if genes in weight.dims else (("resample", genes), np.asarray(weight))
        return found


def null_scores(values: np.ndarray, null: xr.Dataset) -> xr.DataArray:
    """The scores (resample, gene) of some null data, with their record."""
    return xr.DataArray(values, Null.of(null).coords("null_gene"), ("resample", "null_gene"))
