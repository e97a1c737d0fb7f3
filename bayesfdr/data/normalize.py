"""Learn about the samples of an experiment, level them, and tell the user what was done."""

import fnmatch
import re
from collections.abc import Sequence

import numpy as np

from bayesfdr.adjust import size_factors
from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.linear.regression import regress
from bayesfdr.linear.values import counting_variance, evenly, levels, log_counts, well_measured
from bayesfdr.notes import Notes, listed

METHODS = ("unchanged", "median", "none")
COUNT_METHODS = ("unchanged", "tmm", "median_of_ratios", "total", "none")
FEWEST_GENES = 10
"""With fewer, a change in some genes cannot be told from a difference in loading."""

_MOST_GENES = 10_000  # an offset gains nothing that matters from more
_NOISY = 2.3  # times the usual sd, at which a sample is named
_SPIKE_IN = re.compile(r"ERCC[-_.]\d{5}|SIRV|.*spike", re.IGNORECASE)


def control_rows(genes: np.ndarray, controls: str | Sequence[str]) -> np.ndarray:
    """Mark the genes that these ids or patterns, such as ``ERCC-*``, name."""
    wanted = {str(name) for name in ([controls] if isinstance(controls, str) else controls)}
    patterns = "|".join(fnmatch.translate(name) for name in wanted if set(name) & set("*?"))
    match = re.compile(patterns or "(?!)").match
    rows = np.array([gene in wanted or bool(match(gene)) for gene in genes])
    if not rows.any():
        raise InputError(
            f"No gene of the matrix is among the control genes {listed(sorted(wanted)) or '(none given)'}. "
            f"Its ids look like {listed(genes[:3])}."
        )
    return rows


def at_floor(values: np.ndarray, design: Design) -> np.ndarray:
    """Mark a crowd of low genes at one level that vary far less than any measurement, as at an array's background.

    They follow no sample's loading, so normalising would turn them all into changes.
    """
    level, none = levels(values), np.zeros(len(values), bool)
    several = (~np.isnan(values)).sum(axis=1) >= 4
    if several.sum() < 100:
        return none
    # With the samples' mean differences out, so that unequal loading does not raise the bar.
    some = values[evenly(np.flatnonzero(several), 2000)]
    some = some - levels((some - levels(some)[:, None]).T)
    usual = np.nanquantile(regress(some, design).variance, 0.75)
    flat = several & (levels((values - level[:, None]) ** 2) < 0.02 * usual)
    if flat.mean() <= 0.02 or (floor := np.median(level[flat])) > np.median(level) + np.sqrt(usual):
        return none
    crowd = flat & (np.abs(level - floor) < 2 * np.sqrt(usual))
    return crowd if crowd.sum() > flat.sum() / 2 else none


def level_samples(
    expression: np.ndarray,
    testable: np.ndarray,
    design: Design,
    method: str,
    notes: Notes,
    *,
    counts: bool,
    censored: bool,
    given: np.ndarray | None = None,
    controls: np.ndarray | None = None,
) -> tuple[dict[str, np.ndarray], str]:
    """Learn offsets or size factors, noise levels and detection limits. Log2 values are levelled in place.

    ``given`` are the user's own size factors, and ``controls`` marks the genes on which to normalise. Gives
    the experiment's variables on ``sample``, and the name of the normalisation that was applied.
    """
    # SciPy is too slow to import before the input has been checked.
    from bayesfdr.adjust import detection, noise, offsets

    if method not in ("auto", *(known := COUNT_METHODS if counts else METHODS)):
        kind = "counts" if counts else "these values"
        raise InputError(
            f"--normalize {method!r} does not apply to {kind}. Use one of auto, {', '.join(known)}."
        )
    if controls is not None and (method != "auto" or given is not None):
        raise InputError("--control-genes takes the place of --normalize and --size-factors. Give only one.")
    if method == "auto" and controls is None and given is None and testable.sum() < FEWEST_GENES:
        if counts:
            raise InputError(
                f"With only {testable.sum()} gene(s), sequencing depth cannot be told from change. Give the library "
                "sizes with --size-factors, or name the unchanged genes with --control-genes."
            )
        notes.append("With too few genes to tell loading from change, the samples were not normalised.")
        method = "none"
    method = "given" if given is not None else "control_genes" if controls is not None else method
    refine, counting = method in ("auto", "unchanged"), None
    if counts:
        factors, method = _size_factors(expression, method, given, notes)
        reads = expression[well_measured(expression, factors, _MOST_GENES)]
        values = np.where(reads > 0, log_counts(reads, factors), np.nan)
        counting = counting_variance(levels(reads / factors)[:, None] * factors)
        shift = np.zeros(design.samples)
    else:
        values = expression[testable]
        values = values[well_measured(values, most=_MOST_GENES)]
        shift = offsets.median_offsets(values) * (refine or method == "median")
    if controls is not None:
        shift = offsets.median_offsets(
            _control_values(expression[controls], factors if counts else None, notes)
        )
    level = noise.noise_levels(values - shift, design, counting)
    if refine and len(values) >= FEWEST_GENES:
        shift, method = shift + offsets.unchanged_offsets(values - shift, design, level), METHODS[0]

    variables = {"noise_level": level}
    if counts:
        variables["size_factor"] = factors = size_factors.centred(factors * 2**shift)
        found = f"size factors from {factors.min():.2f} to {factors.max():.2f}"
    else:
        expression -= shift
        found = f"log2 offsets from {shift.min():.2f} to {shift.max():.2f}"
    if method not in ("none", "given"):
        how = {"unchanged": "on the genes that appear unchanged", "control_genes": "on the control genes"}
        notes.append(f"Normalised {how.get(method, f'by the method {method!r}')}: {found}.")
    if censored:
        curves = detection.detection_curves(expression[testable], design, level)
        variables |= dict(zip(detection.VARIABLES, vars(curves).values(), strict=True))
        notes.append(
            "Low values are missing more often than high ones, so each sample's detection limit was learned."
        )
    return variables, method


def _size_factors(
    counts: np.ndarray, method: str, given: np.ndarray | None, notes: Notes
) -> tuple[np.ndarray, str]:
    """Size factors by a method that sees no labels, and the name of the one that was applied."""
    if given is not None or method == "none":
        return size_factors.centred(np.ones(counts.shape[1]) if given is None else given), method
    counts = counts[~np.isnan(counts).any(axis=1)]
    if not counts.any(axis=0).all():
        raise InputError(
            "Too few genes have a count in every sample to estimate size factors. If an empty cell means "
            "zero, write 0; otherwise give your own with --size-factors."
        )
    applied = method if method in size_factors.ESTIMATORS else "median_of_ratios"
    needed = 1 if method == applied else min(50, len(counts) / 2)
    if applied == "median_of_ratios" and (counts > 0).all(axis=1).sum() < needed:
        notes.append("Too few genes are free of zeros for the median of ratios, so TMM was used.")
        applied = "tmm"
    return size_factors.ESTIMATORS[applied](counts), method if method == "control_genes" else applied


def _control_values(values: np.ndarray, factors: np.ndarray | None, notes: Notes) -> np.ndarray:
    """The log2 values of the control genes that were measured in every sample."""
    measured = values[(np.isfinite(values) if factors is None else values > 0).all(axis=1)]
    if not len(measured):
        raise InputError(
            f"None of the {len(values)} control gene(s) was measured in every sample. Name better expressed ones."
        )
    notes.append(f"The samples were levelled on {len(measured):,} control gene(s) that every sample has.")
    return measured if factors is None else np.log2(measured / factors)


def name_noisy_samples(
    noise_level: np.ndarray, groups: np.ndarray, names: Sequence[str], notes: Notes
) -> None:
    """Warn of each sample that is much noisier than the rest of its group."""
    for group in groups == np.unique(groups)[:, None]:
        times = noise_level / np.quantile(noise_level[group], 0.5, method="lower")
        for j in np.flatnonzero(group & (times >= _NOISY)).tolist():
            notes.add("noisy sample", [names[j]], times=noise_level[j] / np.median(noise_level))


def point_to_spike_ins(
    expression: np.ndarray, factors: np.ndarray | None, genes: np.ndarray, design: Design, notes: Notes
) -> None:
    """Warn if spike-ins all move together, which they do when most other genes have moved the other way."""
    values = expression[[bool(_SPIKE_IN.match(gene)) for gene in genes]]
    values = values[(np.isfinite(values) if factors is None else values >= 5).all(axis=1)]
    if len(values) < 5:
        return
    effect = regress(values if factors is None else log_counts(values, factors), design).effect
    effect = effect * np.ptp(design.hypothesis.columns, axis=0)
    middle = np.median(effect, axis=0)
    if ((np.abs(middle) > 0.4) & ((effect * middle > 0).mean(axis=0) >= 0.9)).any():
        notes.warn(
            f"The {len(values)} spike-ins move together, by {np.abs(middle).max():.1f} in log2. If each sample got the "
            "same amount for each cell, most other genes have moved the other way: normalise on them with "
            "--control-genes, such as 'ERCC-*'."
        )
