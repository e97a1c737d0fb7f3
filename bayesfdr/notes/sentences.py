"""The words for each kind of note: a template over its ``samples``, its facts, ``gene`` and ``genes``.

The last two are the word for a row. ``!q`` quotes a value, and ``!l:3`` lists the first three of several. A
sentence with conditional parts is a function of the same values. Saved results hold the kinds and the facts,
so a change to a released kind's facts needs a migration.
"""

from collections.abc import Callable
from string import Formatter
from typing import Any

from bayesfdr.notes import of_design, of_input
from bayesfdr.notes.features import plural
from bayesfdr.notes.quoting import listed, quoted

type Template = str | Callable[..., str]

_SAMPLES: dict[str, Template] = {
    "not normalised": "With too few {genes} to tell loading from change, the samples were not normalised.",
    "untested": "{count:,} of {total:,} {genes} are not tested: {tally}.",
    "few genes": "Only {count} {gene}(s) are tested, so the priors are weak and the null is coarse.",
}

_ANALYSIS: dict[str, Template] = {
    "modes": "The posterior has {count} separate modes. Each counts by its probability.",
    "few p-values": (
        "pi0 was set to 1 because an estimate from fewer than {needed} p-values is unstable, and there are {count}."
    ),
    "truncated p-values": (
        "pi0 was set to 1 because the largest p-value is only {largest:.3g}. If the list was filtered by "
        "significance, no FDR computed from it is valid: supply every test."
    ),
    "pi0 not positive": "pi0 was set to 1 because the {method} estimate, {value:.3g}, is not positive.",
    "no splosh": (
        "SPLOSH cannot fit these p-values: too few are distinct, or too many round to 0. pi0 is twice their mean "
        "instead."
    ),
    "relabelled": "Each data set is the experiment without its own effects, relabelled, plus known effects.",
    "shared repetitions": (
        "With only {count} samples the repetitions share their noise, so the standard errors understate the "
        "uncertainty."
    ),
    "split": "Each data set is a random split of {condition}, plus known effects.",
    "plain splits": "The splits ignore the blocks, covariates and subjects.",
    "out of reach": (
        "With {resamples} resamples no p-value can be below {smallest:.2g}, so a list of fewer than {shortest} "
        "{genes} cannot reach an FDR of {fdr:g}."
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

CAUTIONS |= of_input.CAUTIONS | of_design.CAUTIONS
_TEMPLATES = of_input.NOTES | of_design.NOTES | _SAMPLES | _ANALYSIS | CAUTIONS


class _Formatter(Formatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return quoted(value) if conversion == "q" else tuple(value) if conversion == "l" else value

    def format_field(self, value: Any, format_spec: str) -> str:
        return (
            listed(value, int(format_spec or 6)) if isinstance(value, tuple) else format(value, format_spec)
        )


def sentence(kind: str, samples: list[str], facts: dict[str, Any], feature: str) -> str:
    """Put a note in words."""
    template, known = (
        _TEMPLATES[kind],
        {"samples": samples, "gene": feature, "genes": plural(feature), **facts},
    )
    return _Formatter().vformat(template, (), known) if isinstance(template, str) else template(**known)
