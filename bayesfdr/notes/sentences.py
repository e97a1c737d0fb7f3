"""The words for each kind of note: a template over its ``samples``, its facts, ``gene`` and ``genes``.

The last two are the word for a row. ``!q`` quotes a value, and ``!l:3`` lists the first three of several. A
sentence with conditional parts is a function of the same values. Saved results hold the kinds and the facts,
so a change to a released kind's facts needs a migration.
"""

from string import Formatter
from typing import Any

from bayesfdr.notes import of_analysis, of_design, of_input
from bayesfdr.notes.features import plural
from bayesfdr.notes.quoting import listed, quoted

CAUTIONS = of_input.CAUTIONS | of_design.CAUTIONS | of_analysis.CAUTIONS
_TEMPLATES = of_input.NOTES | of_design.NOTES | of_analysis.NOTES | CAUTIONS


class _Formatter(Formatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return quoted(value) if conversion == "q" else tuple(value) if conversion == "l" else value

    def format_field(self, value: Any, format_spec: str) -> str:
        return (
            listed(value, int(format_spec or 6)) if isinstance(value, tuple) else format(value, format_spec)
        )


def sentence(kind: str, samples: list[str], facts: dict[str, Any], feature: str) -> str:
    """Put a note in words."""
    template = _TEMPLATES[kind]
    known = {"samples": samples, "gene": feature, "genes": plural(feature), **facts}
    return _Formatter().vformat(template, (), known) if isinstance(template, str) else template(**known)
