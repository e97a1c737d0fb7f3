"""The hypothesis: which columns of the design are tested, and how to say that in words."""

import json
from dataclasses import dataclass

import numpy as np
import xarray as xr


@dataclass(frozen=True)
class Wording:
    """Phrases for a summary. An experiment keeps them as JSON, in the attribute ``hypothesis``."""

    question: str  # completes "12 genes differ ...", as "between KO and WT" does
    effect: str  # what a fold change measures, such as "log2(KO / WT)"
    up: str  # what a positive one means, such as "higher in KO"; empty for a joint test
    down: str

    @classmethod
    def between(cls, control: str, treatment: str) -> "Wording":
        """The phrases for two groups."""
        return cls(
            f"between {treatment} and {control}",
            f"log2({treatment} / {control})",
            f"higher in {treatment}",
            f"higher in {control}",
        )

    @classmethod
    def of(cls, data: xr.Dataset) -> "Wording":
        """The phrases of an experiment."""
        if "hypothesis" in data.attrs:
            return cls(**json.loads(data.attrs["hypothesis"]))
        return cls.between(*(data.attrs.get(role, role) for role in ("control", "treatment")))


@dataclass(frozen=True)
class Hypothesis:
    """A gene is unchanged if its coefficients on ``columns`` are zero, or the only one is within ``threshold``."""

    columns: np.ndarray  # (sample, coefficient)
    threshold: float = 0.0

    @classmethod
    def of(cls, data: xr.Dataset, threshold: float = 0.0) -> "Hypothesis":
        """An experiment holds one tested column as ``treated``, and several as ``tested``."""
        columns = data.variables["tested" if "tested" in data else "treated"].transpose("sample", ...).values
        return cls(columns.astype(float).reshape(len(columns), -1), threshold)

    @property
    def size(self) -> int:
        """The number of coefficients that are tested together."""
        return self.columns.shape[1]

    @property
    def groups(self) -> np.ndarray | None:
        """Whether each sample is treated, if the hypothesis compares two groups that hold all the samples."""
        binary = self.size == 1 and np.isin(self.columns, (0, 1)).all()
        return self.columns[:, 0] == 1 if binary else None
