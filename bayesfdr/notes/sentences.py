"""The words for each kind of note: a template over its ``samples``, its facts and ``gene``, the word for a row.

``!q`` quotes a value, and ``!l`` lists the first few of several. Saved results hold the kinds and the facts,
so a change to a released kind's facts needs a migration.
"""

from collections.abc import Callable
from string import Formatter
from typing import Any

from bayesfdr.notes.quoting import listed, quoted

type Template = str | Callable[..., str]

_SAMPLES: dict[str, Template] = {
    "not normalised": "With too few {gene}s to tell loading from change, the samples were not normalised.",
    "untested": "{count:,} of {total:,} {gene}s are not tested: {tally}.",
    "few genes": "Only {count} {gene}(s) are tested, so the priors are weak and the null is coarse.",
}

_ANALYSIS: dict[str, Template] = {
    "modes": "The posterior has {count} separate modes. Each counts by its probability.",
    "pi0 of 1": "pi0 was set to 1 because {reason}.",
    "out of reach": (
        "With {resamples} resamples no p-value can be below {smallest:.2g}, so a list of fewer than {shortest} "
        "{gene}s cannot reach an FDR of {fdr:g}."
    ),
    "no bound": (
        "How far this one list may stray from its FDR cannot be told from {resamples} resamples; that takes "
        "{needed}. The default null can tell."
    ),
    "worded": "{text}",  # from a result that was saved with sentences alone
}

CAUTIONS: dict[str, Template] = {
    "noisy sample": (
        "The sample {samples!l} is {times:.1f} times as noisy as the rest of its group. It was kept, and the "
        "default models give it less weight. Check it."
    ),
    "worded caution": "{text}",
}

_TEMPLATES = _SAMPLES | _ANALYSIS | CAUTIONS


class _Formatter(Formatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return value if conversion is None else quoted(value) if conversion == "q" else listed(value)


def sentence(kind: str, samples: list[str], facts: dict[str, Any], feature: str) -> str:
    """Put a note in words."""
    template, known = _TEMPLATES[kind], {"samples": samples, "gene": feature, **facts}
    return _Formatter().vformat(template, (), known) if isinstance(template, str) else template(**known)
