"""Tell a waiting user how long a step will take. A step that ends within a few seconds says nothing."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

from bayesfdr.cores import in_parallel

type Listener = Callable[[str], object]

PATIENCE = 5.0  # seconds before the first message; later ones grow further apart

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda text: print(text, file=sys.stderr))


@contextmanager
def reporting(listener: Listener | None) -> Iterator[None]:
    """Send the messages of long steps here, and not to standard error."""
    token = _listener.set(listener or _listener.get())
    try:
        yield
    finally:
        _listener.reset(token)


class Meter:
    """Counts a step's work, in any unit and from any thread."""

    def __init__(self, label: str, total: float = 0.0) -> None:
        self.label, self.total, self.done = label, total, 0.0
        self._say, self._lock = _listener.get(), threading.Lock()
        self._start, self._due = monotonic(), PATIENCE
        self._paced = self._start, 0.0  # the time and the work from which the pace is measured

    def expect(self, work: float) -> None:
        """At least this much is still to do."""
        self.total = max(self.total, self.done + work)

    def advance(self, work: float = 1.0) -> None:
        with self._lock:
            first, self.done = not self.done, self.done + work
            spent = monotonic() - self._start
            if first and work < self.total / 20:  # a small first piece may have waited for the compiler
                self._paced = self._start + spent, self.done
            elif spent >= self._due and self.done < self.total:
                self._due = spent + max(PATIENCE, spent / 4)
                self._say(f"{self.label}: {duration(spent)} so far, about {duration(self.left)} left")

    @property
    def left(self) -> float:
        """The seconds that the rest will take, at the pace so far."""
        since, before = self._paced
        return (monotonic() - since) * (self.total - self.done) / (self.done - before)


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def tracked[Piece, Result](
    label: str, function: Callable[[Piece], Result], pieces: Iterable[Piece]
) -> list[Result]:
    """`in_parallel`, for a step whose pieces take about equally long."""
    pieces = list(pieces)
    meter = Meter(label, len(pieces))

    def counted(piece: Piece) -> Result:
        result = function(piece)
        meter.advance()
        return result

    return in_parallel(counted, pieces)
