"""Work that several experiments of one matrix have in common is done once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bayesfdr.notes import Notes


@dataclass(frozen=True)
class Memo:
    """Each step's latest result, and the `key` of all that it depended on."""

    key: tuple = ()
    latest: dict[str, tuple[tuple, Any, Notes]] = field(default_factory=dict)

    def given(self, *key: object) -> "Memo":
        """The same store, for steps that depend on these values too."""
        return Memo((*self.key, *key), self.latest)

    def once[T](self, step: str, work: Callable[[Notes], T], notes: Notes) -> T:
        """Do a step's `work`, unless its last run had the same key. Its notes are recorded either way."""
        if step not in self.latest or self.latest[step][0] != self.key:
            own = Notes()
            own.feature = notes.feature
            self.latest[step] = self.key, work(own), own
        _, result, own = self.latest[step]
        notes.extend(own)
        return result
