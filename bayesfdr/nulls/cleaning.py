"""Take the effects out of an experiment, so that what is left can be resampled as noise.

Subtracting an estimate would take noise out too. Each effect is replaced by fresh noise instead, in a gene
drawn as changed, so the result is distributed as an experiment in which nothing changed.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayesfdr.cores import in_parallel, slices
from bayesfdr.data import contrast
from bayesfdr.design import Design
from bayesfdr.nulls import drift, shared

LEARNING_GENES = 4000  # what the genes share is learned from this many, spread over all levels
PIECE = 1 << 18  # values that are cleaned at a time
PRIOR_COUNT = 0.5
RULES = {"p_value_rule": "extended", "pi0_rule": "upper"}  # attributes that `significance` reads


class Cleaned(NamedTuple):
    """An experiment without the effects of the condition."""

    expression: np.ndarray  # on the scale of the experiment's
    baseline: np.ndarray  # (gene, term): a draw of the log2 effects of the intercept, blocks and covariates
    terms: np.ndarray  # (sample, term): their design
    drifts: bool  # whether a last term is the condition, whose effect is a `drift` and was left in
    spread: np.ndarray  # (sample): the relative sd of the sample's group
    biological: np.ndarray  # (gene): the variance, less any that comes from counting; it follows `spread`
    width: float  # above 1 if shared noise lines up with the condition; that much of the contrast was kept
    damping: Callable[[np.ndarray], np.ndarray]  # `shared.damping`, given the resamples' contrasts


def size_factors(data: xr.Dataset) -> np.ndarray | None:
    """Give the size factors, which only counts have."""
    return data.variables["size_factor"].values if "size_factor" in data else None


def log_values(expression: np.ndarray, depth: np.ndarray | None) -> np.ndarray:
    """Put log2 values, or counts with the size factors ``depth``, on the normalised log2 scale."""
    return expression if depth is None else np.log2((expression + PRIOR_COUNT) / depth)


def counting_variance(expected: np.ndarray) -> np.ndarray:
    """Approximate the variance of a Poisson count's `log_values`, given its mean plus the prior count."""
    mean = np.maximum(expected - PRIOR_COUNT, 0.25)
    return 1 / (mean + 1 / mean) / np.log(2) ** 2  # 1 / mean, until zeros take over


def sample_order(data: xr.Dataset) -> np.ndarray:
    """Give the positions of the samples, sorted by name."""
    return np.argsort(data["sample"].values.astype(str), kind="stable")


def condition(data: xr.Dataset) -> np.ndarray:
    """Give 0 for the first sample's group and 1 for the other, which is the same whichever is the control."""
    treated = data.variables["treated"].values.astype(np.int64)
    return treated ^ treated[sample_order(data)[0]]


class _Learned(NamedTuple):
    """What the genes share."""

    design: np.ndarray  # the condition is the last column
    noise: contrast.Noise
    drift: drift.Drift | None
    width: float
    mixture: contrast.Mixture


def clean(data: xr.Dataset, rng: np.random.Generator) -> Cleaned:
    """Remove the effects. The draws follow the genes' levels and the samples' names, not their order."""
    expression = data.variables["expression"].transpose("gene", "sample").values
    depth, columns = size_factors(data), sample_order(data)
    others, label = Design.of(data).nuisance, condition(data)
    design = np.column_stack([others, label - label.mean()])
    pieces = slices(len(expression), max(PIECE // len(label), 1024))

    def place(rows: slice) -> np.ndarray:
        values = log_values(expression[rows], depth)
        return contrast.levels(values + 1e-4 * values**2).round(11)  # the squares break ties in centred data

    order = np.argsort(np.concatenate(in_parallel(place, pieces)), kind="stable")

    chosen = contrast.evenly(order, LEARNING_GENES)
    learning = log_values(expression[chosen], depth)
    # Among low counts a group is noisier merely for being sequenced less deeply, and depth is not relabelled.
    telling = learning if depth is None else learning[len(learning) * 3 // 4 :]
    spread = contrast.group_spread(contrast.fullest(telling), design)
    noise = contrast.fit_noise(learning, design, spread)
    fit = contrast.regress(learning, design, spread)
    observed = contrast.moderate(learning, fit, noise)
    causes = drift.Causes.among(learning, label == 1, spread, counts=depth is not None)
    if bias := drift.fit(observed, learning, causes):
        observed = observed._replace(effect=observed.effect - bias.of(observed, learning))
    width = shared.width(observed, fit.residuals)
    mixture = contrast.fit_mixture(observed._replace(error=width * observed.error))
    learned = _Learned(design, noise, bias, width, mixture)

    result, biological = np.empty(expression.shape), np.empty(len(order))
    baseline = np.empty((len(order), design.shape[1]))

    def clean_piece(job: tuple[slice, np.random.Generator]) -> None:
        rows = order[job[0]]
        found = _clean_genes(expression[rows], depth, learned, columns, job[1])
        result[rows], baseline[rows], biological[rows] = found

    in_parallel(clean_piece, zip(pieces, [rng, *rng.spawn(len(pieces) - 1)], strict=True))
    left = log_values(result[chosen], depth) - np.outer(baseline[chosen, -1], design[:, -1])
    damping = partial(
        shared.damping, observed, fit.residuals, contrast.regress(left, others, spread).residuals
    )
    terms = design if bias else others
    baseline = baseline[:, : terms.shape[1]]
    return Cleaned(result, baseline, terms, bool(bias), spread, biological, width, damping)


def _clean_genes(
    expression: np.ndarray,
    depth: np.ndarray | None,
    learned: _Learned,
    columns: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give some genes' cleaned expression, their baseline with the drift last, and their biological variance."""
    values, design, spread = log_values(expression, depth), learned.design, learned.noise.spread
    genes = contrast.moderate(values, contrast.regress(values, design, spread), learned.noise)
    bias = learned.drift.of(genes, values) if learned.drift else np.zeros(len(values))
    genes = genes._replace(effect=genes.effect - bias, error=learned.width * genes.error)
    changed = rng.random(len(values)) > learned.mixture.unchanged(genes)
    scale = np.sqrt(genes.df / rng.chisquare(genes.df))
    effect = changed * (genes.effect - genes.error * scale * rng.normal(size=len(values)))
    shift = np.outer(effect, design[:, -1])

    # Fitting the data less some fresh noise draws the other coefficients from their posterior.
    fresh = np.empty(values.shape)
    fresh[:, columns] = rng.normal(size=values.shape)
    fresh *= np.outer(scale * np.sqrt(genes.variance), spread)
    fresh += np.outer(effect + bias, design[:, -1])
    baseline = np.column_stack([contrast.regress(values - fresh, design[:, :-1], spread).coefficients, bias])
    if depth is None:
        return values - shift, baseline, genes.variance

    # Thinning keeps a negative binomial count negative binomial, but it can only lower a count.
    lowest, present = shift.min(axis=1, keepdims=True), ~np.isnan(values)
    whole, thinned = np.nan_to_num(expression).astype(np.int64), np.empty(values.shape)
    thinned[:, columns] = rng.binomial(whole[:, columns], np.exp2(lowest - shift)[:, columns])
    baseline[:, 0] += lowest[:, 0]
    counting = (counting_variance(np.exp2(values) * depth) / spread**2).mean(axis=1, where=present)
    return (
        np.where(present, thinned, np.nan),
        baseline,
        np.maximum(genes.variance - counting, genes.variance / 10),
    )


def notes(data: xr.Dataset, cleaned: Cleaned, *, unequal: bool) -> str:
    """Tell the user what was found."""
    text = ""
    if unequal:
        noisier = "treatment" if data["treated"].values[cleaned.spread.argmax()] else "control"
        text += (
            f" The noise in {data.attrs.get(noisier, noisier)} has "
            f"{cleaned.spread.max() / cleaned.spread.min():.2f} times the sd of the other group's, "
            "and the null data keep that ratio."
        )
    if cleaned.drifts:
        cause = "unequal noise" if "size_factor" in data and "present" not in data else "missing values"
        text += (
            f" Weakly expressed genes differ between the groups as a whole, as {cause} can make them. "
            "The null data keep that bias, but the fold changes are not corrected for it."
        )
    if cleaned.width > 1:
        text += (
            " The groups differ partly as the replicates do, which shared noise could cause by chance. "
            "The null data allow for that, so fewer genes are called."
        )
    return text
