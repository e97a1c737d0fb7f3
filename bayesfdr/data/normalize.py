"""Learn about the samples of an experiment, level them, and tell the user what was done."""

import fnmatch
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfdr.adjust import size_factors
from bayesfdr.data.memo import Memo
from bayesfdr.design import Design
from bayesfdr.errors import InputError, TooFewSamples
from bayesfdr.linear.regression import regress
from bayesfdr.linear.values import FEW_READS, counting_variance, levels, log_counts, well_measured
from bayesfdr.notes import Notes, listed

METHODS = ("unchanged", "trend", "median", "none")
COUNT_METHODS = ("unchanged", "trend", "tmm", "median_of_ratios", "total", "none")

_PANEL = 100  # fewer genes were most likely chosen for their response, and are no sample of all
_NOISY = 2.3  # times the usual sd: the sample then holds under a fifth of another's information
_SPIKE_IN = r"(?i)^(?:ERCC[-_.]\d{5}|SIRV)|spike"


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


class Learned(NamedTuple):
    """What was learned about the samples."""

    variables: dict[str, np.ndarray]  # on no dimension, on ``sample``, or on every row and ``sample``
    method: str  # the normalisation that was applied
    depth: np.ndarray | None  # size factors of counts that have seen no labels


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
    memo: Memo | None = None,
) -> Learned:
    """Learn offsets or size factors, noise levels and detection limits. Log2 values are levelled in place.

    ``given`` are the user's own size factors, and ``controls`` marks the genes on which to normalise.
    ``memo`` may hold the levels already, from another contrast under the same model.
    """
    # SciPy is too slow to import before the input has been checked.
    from bayesfdr.adjust import detection, levelling, noise, offsets, trend

    if method not in ("auto", *(known := COUNT_METHODS if counts else METHODS)):
        kind = "counts" if counts else "these values"
        raise InputError(
            f"--normalize {method!r} does not apply to {kind}. Use one of auto, {', '.join(known)}."
        )
    if controls is not None and (method != "auto" or given is not None):
        raise InputError("--control-genes takes the place of --normalize and --size-factors. Give only one.")
    method = "given" if given is not None else "control_genes" if controls is not None else method
    if method == "auto" and testable.sum() < offsets.FEWEST_GENES:
        if counts:
            raise TooFewSamples(
                f"With only {testable.sum()} gene(s), sequencing depth cannot be told from change. Give the library "
                "sizes with --size-factors, or name the unchanged genes with --control-genes."
            )
        notes.add("not normalised")
        method = "none"
    method = "unchanged" if method == "auto" else method

    def learn(notes: Notes) -> tuple[np.ndarray | None, levelling.Levelling, np.ndarray]:
        depth, first = _first_size_factors(expression, method, given, notes) if counts else (None, method)
        measured = None if controls is None else _measured_controls(expression, controls, counts, notes)
        found = levelling.level(expression, testable, depth, design, first, measured)
        if depth is None:
            return depth, found, noise.noise_levels(found.values, design)
        # Counting must leave some of the noise of a thin sample, too.
        reads = expression[found.rows]
        rows = well_measured(reads, depth, reads=FEW_READS / np.quantile(depth, 0.1, method="lower"))
        counting = counting_variance(levels(reads[rows] / depth)[:, None] * depth)
        return depth, found, noise.noise_levels(found.values[rows], design, counting)

    depth, found, level = (memo or Memo()).given(testable.tobytes()).once("levels", learn, notes)
    variables = {"offset_error": np.array(found.error(design)), "noise_level": level}
    if depth is None:
        expression -= found.shift
        low, high = found.shift.min(), found.shift.max()
    else:
        variables["size_factor"] = factors = depth * 2**found.shift
        low, high = factors.min(), factors.max()
    if found.method not in ("none", "given"):
        notes.add("normalised", method=found.method, counts=counts, low=low, high=high)
    learned = found.method not in ("none", "given", "control_genes")  # from the genes that are tested
    if learned and testable.sum() < _PANEL:
        notes.add("levelled on a panel", count=testable.sum())
    if learned and found.method != "trend" and (span := trend.following(found.values, design)):
        notes.add("trend with the level", span=span)
    if censored:
        curves = detection.detection_curves(expression[testable], design, level)
        variables |= dict(zip(detection.VARIABLES, vars(curves).values(), strict=True))
        notes.add("detection limits")
    return Learned(variables, found.method, depth)


def _first_size_factors(
    counts: np.ndarray, method: str, given: np.ndarray | None, notes: Notes
) -> tuple[np.ndarray, str]:
    """Size factors by a method that sees no labels; and ``method``, or the one that took its place."""
    if given is not None or method == "none":
        return size_factors.centred(np.ones(counts.shape[1]) if given is None else given), method
    counts = counts[~np.isnan(counts).any(axis=1)]
    if not counts.any(axis=0).all():
        raise InputError(
            "Too few genes have a count in every sample to estimate size factors. If an empty cell means "
            "zero, write 0; otherwise give your own with --size-factors."
        )
    applied = method if method in size_factors.ESTIMATORS else size_factors.usual(counts)
    applied = "tmm" if applied == "median_of_ratios" and not (counts > 0).all(axis=1).any() else applied
    if applied == "tmm" != method:
        notes.add("tmm instead")
    return size_factors.ESTIMATORS[applied](counts), applied if method == "median_of_ratios" else method


def _measured_controls(
    expression: np.ndarray, controls: np.ndarray, counts: bool, notes: Notes
) -> np.ndarray:
    """Mark the control genes that were measured in every sample."""
    measured = controls & (expression > 0 if counts else np.isfinite(expression)).all(axis=1)
    if not measured.any():
        raise InputError(
            f"None of the {controls.sum()} control gene(s) was measured in every sample. Name better expressed ones."
        )
    notes.add("control genes", count=measured.sum())
    return measured


def name_noisy_samples(
    noise_level: np.ndarray, cells: np.ndarray, names: Sequence[str], notes: Notes
) -> None:
    """Warn of each sample that is much noisier than the rest of its cell of the design."""
    for cell in cells == np.unique(cells)[:, None]:
        times = noise_level / np.quantile(noise_level[cell], 0.5, method="lower")
        for j in np.flatnonzero(cell & (times >= _NOISY)).tolist():
            notes.add("noisy sample", [names[j]], times=noise_level[j] / np.median(noise_level))


def point_to_spike_ins(
    expression: np.ndarray, factors: np.ndarray | None, genes: np.ndarray, design: Design, notes: Notes
) -> None:
    """Warn if spike-ins all move together, which they do when most other genes have moved the other way."""
    rows = pd.Series(genes, dtype="str").str.contains(_SPIKE_IN).to_numpy(copy=True)
    rows[rows] = (
        np.isfinite(expression[rows]) if factors is None else expression[rows] >= FEW_READS / 2
    ).all(axis=1)
    if rows.sum() < 5:  # fewer agree in sign by chance, in over 6% of experiments
        return
    values = expression[rows]
    if factors is not None:
        values = log_counts(values, np.broadcast_to(factors, expression.shape)[rows])
    effect = regress(values, design).effect * np.ptp(design.hypothesis.columns, axis=0)
    middle = np.median(effect, axis=0)
    if (
        (np.abs(middle) > 0.4) & ((effect * middle > 0).mean(axis=0) >= 0.9)
    ).any():  # beyond errors of pipetting
        notes.add("spike-ins move", count=len(values), shift=np.abs(middle).max())
