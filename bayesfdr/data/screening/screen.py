"""Level the samples and choose the genes to test. Each of the two needs part of the other."""

from dataclasses import dataclass

import numpy as np

from bayesfdr.adjust.floor import at_floor
from bayesfdr.data import normalize
from bayesfdr.data.memo import Memo
from bayesfdr.data.screening import outliers, status
from bayesfdr.design.encode import Encoded
from bayesfdr.errors import TooFewSamples
from bayesfdr.linear.values import is_censored
from bayesfdr.notes import Notes


@dataclass(frozen=True)
class Screened:
    codes: np.ndarray  # each row's position in `status.STATUSES`
    rule: str  # completes "Genes were tested if they had"
    by_sample: dict[str, np.ndarray]  # what was learned about the samples
    method: str  # the normalisation that was applied
    annotations: dict[str, np.ndarray]


def screen(
    expression: np.ndarray,
    genes: np.ndarray,
    names: list[str],
    encoded: Encoded,
    notes: Notes,
    *,
    values: str,
    method: str,
    given: np.ndarray | None,
    controls: np.ndarray | None,
    total: np.ndarray | None,
    min_count: float,
    memo: Memo,
) -> Screened:
    """Log2 values are levelled in place. `given` are the user's size factors, and `total` the trials of counts."""
    design, group = encoded.design, encoded.question.group
    counts, intensities = values == "counts", values in ("log2", "linear")
    if method == "auto" and controls is None and (values == "proportions" or (counts and total is not None)):
        method = "none"  # a share of a total does not depend on the loading
    censored = intensities and is_censored(expression)
    codes = status.classify(expression, design, counts=counts, censored=censored)
    if intensities and method != "none":
        codes[(codes == 0) & at_floor(expression, design)] = status.STATUSES.index("at the floor")
    _check_testable(codes)
    by_sample, method, depth = normalize.level_samples(
        expression,
        codes == 0,
        design,
        method,
        notes,
        counts=counts,
        censored=censored,
        given=given,
        controls=controls,
        memo=memo,
    )
    factors = by_sample.get("size_factor")
    groups = np.zeros(len(names)) if group is None else group
    normalize.name_noisy_samples(by_sample["noise_level"], design.cells, names, notes)
    if controls is None:
        normalize.point_to_spike_ins(expression, factors, genes, design, notes)

    rule = "a value in any sample" if censored else "enough values to estimate the effect and the noise"
    annotations = {}
    if factors is not None and depth is not None:
        count_filter = status.CountFilter.of(min_count, design)
        enough = count_filter.passed(expression if total is None else total, depth)  # it may see no labels
        codes[(codes == 0) & ~enough] = status.STATUSES.index("low count")
        rule = str(count_filter)
        _check_testable(codes)
        outliers.name_shallow(depth, names, notes)
        if (far := outliers.outlier_counts(expression, factors, groups, names, notes)) is not None:
            annotations["outlier_in"] = far
        by_sample["size_factor"] = factors[codes == 0] if factors.ndim > 1 else factors
    if untested := np.count_nonzero(codes):
        notes.add("untested", count=untested, total=codes.size, tally=status.tally(codes))
    if (tested := codes.size - untested) < 50:
        notes.add("few genes", count=tested)
    return Screened(codes, rule, by_sample, method, annotations)


def _check_testable(codes: np.ndarray) -> None:
    if codes.all():
        raise TooFewSamples(
            f"No gene can be tested ({status.tally(codes)}). Check the matrix, --values and --min-count."
        )
