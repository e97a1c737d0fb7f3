"""Per-sample offsets that undo unequal loading."""

import numpy as np

from bayesfdr.errors import InputError

METHODS = ("unchanged", "median", "none")
MOST_GENES = 20_000  # an offset gains nothing that matters from more


def offsets(
    log2_values: np.ndarray, treated: np.ndarray, method: str = "auto", nuisance: np.ndarray | None = None
) -> np.ndarray:
    """Estimate what to subtract from each sample.

    ``median`` takes each sample's median distance from the genes' means. When most changes go one way they
    drag a median along, and the unchanged genes then seem to go the other. ``unchanged`` starts from the
    medians, and then levels the groups at the spike of a mixture whose two sides have weights of their own.
    Both use the rows with the fewest missing cells, because low values go missing first.

    Parameters
    ----------
    log2_values
        Array (gene, sample), NaN where a cell is missing.
    treated
        0 or 1 for each sample.
    method
        One of `METHODS`; ``auto`` is the first.
    nuisance
        The design (sample, term) of the intercept, blocks and covariates; by default the intercept alone.

    Returns
    -------
    numpy.ndarray
        One log2 offset for each sample; they sum to zero.
    """
    if method not in ("auto", *METHODS):
        raise InputError(f"Unknown normalisation {method!r}. Choose from auto, {', '.join(METHODS)}.")
    samples = log2_values.shape[1]
    if method == "none":
        return np.zeros(samples)
    from bayesfdr.data import contrast  # SciPy is too slow to import before the input has been checked

    values = contrast.fullest(log2_values)
    if len(values) > MOST_GENES:
        values = values[contrast.evenly(np.argsort(np.nanmean(values, axis=1)), MOST_GENES)]
    distances = values - np.nanmean(values, axis=1, keepdims=True)
    distances[:, np.isnan(distances).all(axis=0)] = 0  # nothing is known of a sample with no value here
    result = np.nanmedian(distances, axis=0)
    if method != "median":
        condition = treated != treated[0]  # the same whichever group is the control
        design = np.column_stack([np.ones(samples) if nuisance is None else nuisance, condition])
        values = values - result
        noise = contrast.fit_noise(values, design, contrast.group_spread(values, design))
        fit = contrast.regress(values, design, noise.spread)
        genes = contrast.moderate(values, fit, noise)
        # Within the groups nothing has changed, so the efficient mean can take the median's place.
        precision = 1 / genes.variance
        result += noise.spread * (precision @ fit.residuals) / precision.sum()
        # Pairs that the design does not name widen the errors but not the effects, and would blur the spike.
        t = (genes.effect - np.median(genes.effect)) / genes.error
        sharper = np.clip(np.median(np.abs(t)) / 0.6745, 0.01, 1)
        genes = genes._replace(error=sharper * genes.error)
        result += condition * contrast.unchanged_centre(genes, np.ones((len(values), 1)))
    return result - result.mean()
