"""The record of every default applied and fallback taken. `sentences` holds the words for each kind."""

import json
import warnings
from collections.abc import Hashable, Iterable, Mapping, MutableMapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bayesfdr.errors import BayesFDRWarning
from bayesfdr.notes.quoting import listed, quoted
from bayesfdr.notes.sentences import CAUTIONS, sentence

__all__ = ["Note", "Notes", "attach", "listed", "quoted", "recorded", "stored"]

_PACKAGE = str(Path(__file__).parents[1])


@dataclass(frozen=True)
class Note:
    """One thing that the user should know: its kind, the samples that it names, and its facts as plain values."""

    kind: str
    samples: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, kind: str, samples: Iterable[str] = (), **facts: Any) -> "Note":
        """Make a note that equals its stored copy: NumPy's values become Python's, and tuples become lists."""
        return cls(kind, list(map(str, samples)), json.loads(json.dumps(facts, default=lambda x: x.tolist())))

    @property
    def caution(self) -> bool:
        """Whether it makes the data look suspect."""
        return self.kind in CAUTIONS

    def sentence(self, feature: str = "gene") -> str:
        """Put it in words. `feature` is what a row of the matrix is called."""
        return sentence(self.kind, self.samples, self.facts, feature)

    def __str__(self) -> str:
        return self.sentence()


class Notes(list[Note]):
    """The notes of one step, in the order in which they arose."""

    feature = "gene"

    def add(self, kind: str, samples: Iterable[str] = (), **facts: Any) -> None:
        """Record a note. A caution is raised as a warning too."""
        self.append(note := Note.of(kind, samples, **facts))
        if note.caution:
            warnings.warn(note.sentence(self.feature), BayesFDRWarning, skip_file_prefixes=(_PACKAGE,))


def stored(notes: Iterable[Note], feature: str = "gene") -> dict[str, str]:
    """The attributes that hold notes as JSON, once each: ``records``, and ``notes`` and ``cautions`` in words."""
    said = {note.sentence(feature): note for note in notes}
    return {
        "records": json.dumps([asdict(note) for note in said.values()]),
        "notes": json.dumps(list(said)),
        "cautions": json.dumps([text for text, note in said.items() if note.caution]),
    }


def recorded(attrs: Mapping[Hashable, Any]) -> list[Note]:
    """The notes that `stored` left in these attributes."""
    return [Note(**record) for record in json.loads(attrs.get("records", "[]"))]


def attach(attrs: MutableMapping[Hashable, Any], *notes: Note) -> None:
    """Store further notes with a table or a result."""
    attrs.update(stored([*recorded(attrs), *notes], attrs.get("feature", "gene")).items())
