"""A measurement beside its peer and its target, as a row of a Markdown table."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal

type Rows = Iterator[Row]


@dataclass(frozen=True)
class Row:
    """``limit`` bounds our own figure from above; ``most`` and ``least`` bound its ratio to the peer's."""

    what: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    _: KW_ONLY
    unit: str = "s"
    limit: float | None = None
    most: float | None = None
    least: float | None = None

    def cells(self) -> list[str]:
        peer = ratio = ""
        if self.theirs is not None:
            peer, ratio = f"{self.peer}: {self._amount(self.theirs)}", _rounded(self.ours / self.theirs)
        return [self.what, self._amount(self.ours), peer, ratio, self._target()]

    def _amount(self, value: float) -> str:
        return f"{_rounded(value)} {self.unit}".strip()

    def _target(self) -> str:
        if self.limit is not None:
            text, met = f"≤ {self._amount(self.limit)}", self.ours <= self.limit
        elif self.most is not None:
            text, met = f"≤ {self.most:g}", self.ours <= self.most * self.theirs
        elif self.least is not None:
            text, met = f"≥ {self.least:g}", self.ours >= self.least * self.theirs
        else:
            return ""
        return text if met else f"{text}, **missed**"


def _rounded(value: float) -> str:
    """Three significant digits, or two below 1."""
    return format(Decimal(format(value, ".3g" if value >= 1 else ".2g")), ",f")


def print_table(rows: Iterable[Row]) -> None:
    """Print each row as it arrives, so that a later failure does not lose it."""
    print("| What | Measured | Beside | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row.cells())} |", flush=True)
