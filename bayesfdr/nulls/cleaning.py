"""Take the effects out of an experiment, so that what is left can be resampled as noise.

Subtracting an estimate would take noise out too. Each effect is replaced by fresh noise instead, in a gene
drawn as changed, so the result is distributed as an experiment in which nothing changed.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayesfdr.data import contrast
from bayesfdr.data.design import nuisance
from bayesfdr.nulls import shared

LEARNING_GENES = 4000  # what the genes share is learned from this many, spread over all levels
PRIOR_COUNT = 0.5
RULES = {"p_value_rule": "extended", "pi0_rule": "upper"}  # attributes that `significance` reads


class Cleaned(NamedTuple):
    """An experiment without the effects of the condition."""

    expression: np.ndarray  # on the scale of the experiment's
    baseline: np.ndarray  # (gene, term): a draw of the log2 effects of the intercept, blocks and covariates
    terms: np.ndarray  # (sample, term): their design
    spread: np.ndarray  # (sample): the relative sd of the sample's group
    biological: np.ndarray  # (gene): the variance that does not come from counting, and so follows `spread`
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


def clean(data: xr.Dataset, rng: np.random.Generator) -> Cleaned:
    """Remove the effects. The draws follow the genes' levels and the samples' names, not their order."""
    expression = data.variables["expression"].transpose("gene", "sample").values
    counts, depth = "size_factor" in data, size_factors(data)
    values = log_values(expression, depth)
    level = np.nanmean(values, axis=1)
    order, columns = np.argsort(level.round(9), kind="stable"), sample_order(data)
    others, label = nuisance(data), condition(data)
    design = np.column_stack([others, label - label.mean()])

    chosen = contrast.evenly(order, LEARNING_GENES)
    learning = values[chosen]
    # Among low counts a group is noisier merely for being sequenced less deeply, and depth is not relabelled.
    telling = learning[len(learning) * 3 // 4 :] if counts else learning
    spread = contrast.group_spread(contrast.fullest(telling), design)
    noise = contrast.fit_noise(learning, design, spread)
    fit = contrast.regress(learning, design, spread)
    observed = contrast.moderate(learning, fit, noise)
    width = shared.width(observed, fit.residuals)
    mixture = contrast.fit_mixture(observed._replace(error=width * observed.error))

    result, baseline = np.empty(values.shape), np.empty((len(values), others.shape[1]))
    biological = np.ones(len(values))
    for piece in contrast.chunks(len(values), 4 * max(len(label), len(mixture.weights))):
        rows = order[piece]
        own = values[rows]
        genes = contrast.moderate(own, contrast.regress(own, design, spread), noise)
        error = width * genes.error
        changed = rng.random(len(rows)) > mixture.unchanged(genes._replace(error=error))
        scale = np.sqrt(genes.df / rng.chisquare(genes.df))
        shift = np.outer(changed * (genes.effect - error * scale * rng.normal(size=len(rows))), design[:, -1])
        # Fitting the data less some fresh noise draws the other coefficients from their posterior.
        fresh = np.empty(own.shape)
        fresh[:, columns] = rng.normal(size=own.shape)
        fresh *= np.outer(scale * np.sqrt(genes.variance), spread)
        baseline[rows] = contrast.regress(own - shift - fresh, others, spread).coefficients
        if counts:
            # Thinning keeps a negative binomial count negative binomial, but it can only lower a count.
            lowest = shift.min(axis=1, keepdims=True)
            thinned = np.empty(own.shape)
            whole = np.nan_to_num(expression[rows]).astype(np.int64)
            thinned[:, columns] = rng.binomial(whole[:, columns], np.exp2(lowest - shift)[:, columns])
            result[rows] = np.where(np.isnan(own), np.nan, thinned)
            baseline[rows, 0] += lowest[:, 0]
            counting = (counting_variance(np.exp2(own) * depth) / spread**2).mean(
                axis=1, where=~np.isnan(own)
            )
            biological[rows] = np.maximum(genes.variance - counting, genes.variance / 10)
        else:
            result[rows] = own - shift
    left = contrast.regress(log_values(result[chosen], depth), others, spread).residuals
    damping = partial(shared.damping, observed, fit.residuals, left)
    return Cleaned(result, baseline, others, spread, biological, width, damping)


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
    if cleaned.width > 1:
        text += (
            " The groups differ partly as the replicates do, which shared noise could cause by chance. "
            "The null data allow for that, so fewer genes are called."
        )
    return text
