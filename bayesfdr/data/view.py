"""`Experiment`, the one typed view of the Dataset that users and models hold."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import xarray as xr

from bayesfdr.adjust.detection import VARIABLES, Detection
from bayesfdr.design import Design
from bayesfdr.linear.values import PRIOR_COUNT, log_counts, well_measured

type Scale = Literal["log2", "counts", "proportions"]

EARLIER = "earlier_study"  # the dim


@dataclass(frozen=True)
class Earlier:
    """Earlier findings, as (gene, study). A score is standard normal in an unchanged gene, or 0 if unknown."""

    score: np.ndarray
    known: np.ndarray
    signed: np.ndarray  # (study): whether it has directions, which a joint test lacks


@dataclass(frozen=True)
class Experiment:
    """What the statistics may know of an experiment. It is read from variables, and never from attributes.

    Matrices are (gene, sample), with NaN for a missing value. Proportions are held as their log2 odds.
    """

    expression: np.ndarray
    design: Design
    scale: Scale
    noise_level: np.ndarray  # each sample's noise sd, relative to the others'
    depth: np.ndarray | None = None  # the size factors of counts: (sample), or (gene, sample) with a trend
    detection: Detection | None = None  # where low values go missing
    further: dict[str, np.ndarray] = field(default_factory=dict)  # the other matrices, by name
    normalization: str = "none"  # the method that was applied
    offset_error: float = 0.0  # the sd that it leaves in all effects, in standard errors of a typical gene's
    earlier: Earlier | None = None

    @classmethod
    def of(cls, data: xr.Dataset, threshold: float = 0.0) -> "Experiment":
        """View an experiment, or one resample of its null data. No values are copied."""

        def read(name: str, default: Any = None) -> Any:
            if (variable := data.variables.get(name)) is None:
                return default
            values = variable.transpose("gene", "sample", ..., missing_dims="ignore").values
            return values if values.ndim else values.item()

        matrices = (
            str(name) for name in data.data_vars if set(data.variables[name].dims) == {"gene", "sample"}
        )
        depth, curves = read("size_factor"), [read(name) for name in VARIABLES]
        earlier = [read(f"earlier_{name}") for name in ("score", "known", "signed")]
        shares = read("input_values") == "proportions"
        return cls(
            read("expression"),
            Design.of(data, threshold),
            "counts" if depth is not None else "proportions" if shares else "log2",
            read("noise_level", np.ones(data.sizes["sample"])),
            depth,
            None if curves[0] is None else Detection(*curves),
            {name: read(name) for name in matrices if name not in ("expression", "present", "size_factor")},
            read("normalization", "none"),
            read("offset_error", 0.0),
            None if earlier[0] is None else Earlier(*earlier),
        )

    @property
    def counts(self) -> bool:
        """Whether the values are reads, or successes out of `total`."""
        return self.scale == "counts"

    @property
    def total(self) -> np.ndarray | None:
        """The trials behind each count or proportion."""
        return None if self.scale == "log2" else self.further.get("total")

    @property
    def odds(self) -> bool:
        """Whether the log2 values are log odds."""
        return self.scale == "proportions" or self.total is not None

    @property
    def censored(self) -> bool:
        """Whether low values go missing more often than high ones."""
        return self.detection is not None

    @cached_property
    def complete(self) -> bool:
        """Whether no value is missing."""
        return not np.isnan(self.expression).any()

    @cached_property
    def log2(self) -> np.ndarray:
        """The normalised log2 values."""
        return to_log2(self.expression, self.depth, self.total)

    @cached_property
    def well_measured(self) -> np.ndarray:
        """The log2 values of the `well_measured` genes, or of all if none is."""
        reads = self.total if self.counts and self.total is not None else self.expression
        rows = well_measured(reads, self.depth)
        return self.log2[rows] if len(rows) else self.log2


def to_log2(expression: Any, depth: Any, total: Any) -> Any:
    r"""An experiment's values on the log2 scale, from arrays or from tensors.

    Counts :math:`k` become :math:`\log_2((k + 1/2) / \text{depth})`. Out of a total :math:`n` they become the
    empirical logit, :math:`\log_2((k + 1/2) / (n - k + 1/2))`.
    """
    if depth is None:
        return expression
    return log_counts(expression, depth if total is None else total - expression + PRIOR_COUNT)
