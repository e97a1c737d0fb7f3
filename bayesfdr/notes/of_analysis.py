"""The words for what was learned about the samples, and for the analysis. `sentences` explains the templates."""

from collections.abc import Callable
from typing import Any


def _normalised(method: str, counts: bool, low: float, high: float, genes: str, **_: Any) -> str:
    how = {
        "unchanged": f"on the {genes} that appear unchanged",
        "trend": f"on the {genes} that appear unchanged, less each sample's trend in the level",
        "control_genes": f"on the control {genes}",
    }.get(method, f"by the method {method!r}")
    return f"Normalised {how}: {'size factors' if counts else 'log2 offsets'} from {low:.2f} to {high:.2f}."


NOTES: dict[str, str | Callable[..., str]] = {
    # The samples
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
    # The fit, the rates and the studies
    "model null": "Null {genes} were drawn from the model with r = 0. So a call is false if its {gene} has r = 0, and "
    "the FDR holds only as far as the model describes such {genes} and their noise.",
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

CAUTIONS: dict[str, str | Callable[..., str]] = {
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
