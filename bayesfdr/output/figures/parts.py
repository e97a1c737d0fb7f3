"""The parts of a chart, and their colours. Series differ in shape or dash as well as in colour."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, NamedTuple

import numpy as np

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY = "#222222", "#B4B4B4"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, INK)

type Limits = tuple[float, float]


class Look(NamedTuple):
    """How a series is drawn. ``marker`` is matplotlib's, and a series without a label is not in the legend."""

    colour: str
    label: str = ""
    marker: str = "o"
    dashed: bool = False


class Layer(NamedTuple):
    """One series. A cloud is of many small points, and rings mark points. Bars and steps have bins' edges as ``x``.

    In a chart of genes or samples, ``x`` and ``y`` hold them all, and ``items`` picks those of this series.
    """

    kind: Literal["cloud", "points", "rings", "line", "bars", "steps"]
    x: np.ndarray
    y: np.ndarray
    look: Look
    items: np.ndarray | None = None


class Rule(NamedTuple):
    """A line across the chart, at a value of the axis "x" or "y"."""

    axis: Literal["x", "y"]
    at: float
    look: Look = Look(GREY)


class Names(NamedTuple):
    """Texts to be written near these points, which are these ``items`` of the chart."""

    x: np.ndarray
    y: np.ndarray
    texts: list[str]
    items: np.ndarray


@dataclass(frozen=True)
class Chart:
    """One panel. ``of`` says what the items of its layers are."""

    xlabel: str
    ylabel: str
    layers: list[Layer]
    _: KW_ONLY
    xlim: Limits
    ylim: Limits
    of: Literal["gene", "sample"] | None = None
    rules: list[Rule] = field(default_factory=list)
    names: Names | None = None
    xticks: list[tuple[float, str]] | None = None
    yscale: Literal["linear", "log", "percent"] = "linear"


def span(*values: np.ndarray | float, margin: float = 0.05) -> Limits:
    """Limits that hold all the finite values, with a share of their range to spare on each side."""
    known = np.concatenate([np.ravel(part) for part in values])
    known = known[np.isfinite(known)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    spare = margin * (high - low) or 0.5
    return low - spare, high + spare
