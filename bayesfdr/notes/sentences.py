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


def _normalised(method: str, counts: bool, low: float, high: float, genes: str, **_: Any) -> str:
    how = {
        "unchanged": f"on the {genes} that appear unchanged",
        "trend": f"on the {genes} that appear unchanged, less each sample's trend in the level",
        "control_genes": f"on the control {genes}",
    }.get(method, f"by the method {method!r}")
    return f"Normalised {how}: {'size factors' if counts else 'log2 offsets'} from {low:.2f} to {high:.2f}."


_SAMPLES: dict[str, Template] = {
    "normalised": _normalised,
    "tmm instead": "Too few {genes} are free of zeros for the median of ratios, so TMM was used.",
    "control genes": "The samples were levelled on {count:,} control {gene}(s) that every sample has.",
    "levelled on a panel": (
        "The samples were normalised on these {count} {genes} alone, which assumes that the typical one is unchanged. "
        "If most of them rose, those that rose least seem to fall. For a chosen panel, give --control-genes, "
        "--size-factors for counts, or --normalize none."
    ),
    "detection limits": (
        "Low values are missing more often than high ones, so each sample's detection limit was learned."
    ),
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
        "The sample {samples!l} is {times:.1f} times as noisy as the median sample. It was kept, and the "
        "default models give it less weight. Check it."
    ),
    "spike-ins move": (
        "The {count} spike-ins move together, by {shift:.1f} in log2. If each sample got the same amount for each "
        "cell, most other {genes} have moved the other way: normalise on them with --control-genes, such as 'ERCC-*'."
    ),
    "trend with the level": (
        "The fold changes follow the {genes}' level: from the low ones to the high ones they drift by {span:.1f} in "
        "log2. That may be real. If it is technical, as when enrichment or amplification differs between the groups, "
        "many calls are false, and --normalize trend removes it."
    ),
    "constant predictors": "Constant predictors were left out: {names!l}.",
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
