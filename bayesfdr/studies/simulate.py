"""Experiments with known truth. Each has the coordinates ``changed(gene)`` and ``true_effect(gene)``.

They are built by :func:`bayesfdr.experiment`, so they are filtered and normalised as a user's data are.
A changed gene's log2 effect is normal around zero, or its absolute value under ``up=True``.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr import nulls
from bayesfdr.data.assemble import labelled
from bayesfdr.data.experiment import experiment
from bayesfdr.data.normalize import level_samples
from bayesfdr.data.view import Experiment
from bayesfdr.errors import BayesFDRWarning, InputError
from bayesfdr.notes import Notes

__all__ = ["arrays", "counts", "paper", "paper_second", "relabelled", "split"]

DESIGNS = (None, "pairs", "batch", "covariate")
FACTORS = 3  # shared patterns behind correlated genes


def paper(
    seed: int = 0, *, genes: int = 1000, sizes: tuple[int, int] = (6, 6), changed: float = 0.1
) -> xr.Dataset:
    """Simulation 1 of Cao & Zhang (2010): means 0, effects N(0, 1), variances IG(4, 1); not normalised.

    Parameters
    ----------
    seed
        The same seed gives the same experiment.
    genes
        The number of genes.
    sizes
        The numbers of control and of treated samples.
    changed
        Each gene's chance of being changed.
    """
    rng, treated = np.random.default_rng(seed), _treated(sizes)
    effect = _effects(rng, genes, changed)
    noise = rng.normal(size=(genes, len(treated))) / np.sqrt(rng.gamma(4, size=(genes, 1)))
    return _build(noise + np.outer(effect, treated), treated, effect, values="log2", normalize="none")


def paper_second(real: xr.Dataset, seed: int = 0, *, changed: float = 0.1) -> xr.Dataset:
    """Simulation 2 of Cao & Zhang (2010): each real gene's residuals, shuffled on their own, plus effects.

    Parameters
    ----------
    real
        An experiment of complete log2 values; the paper uses :func:`bayesfdr.datasets.hedenfalk`.
    seed, changed
        As for :func:`paper`.
    """
    if Experiment.of(real).counts or "present" in real:
        raise InputError("Shuffling residuals needs complete log2 values. Use simulate.relabelled instead.")
    rng, values, side = np.random.default_rng(seed), real["expression"].values, real["treated"].values
    means = np.column_stack([values[:, side == group].mean(axis=1) for group in (0, 1)])
    noise, treated = rng.permuted(values - means[:, side], axis=1), np.sort(side)
    effect = _effects(rng, len(values), changed)
    return _build(noise + np.outer(effect, treated), treated, effect, values="log2", normalize="none")


def arrays(
    seed: int = 0,
    *,
    genes: int = 2000,
    sizes: tuple[int, int] = (6, 6),
    changed: float = 0.1,
    effect_sd: float = 1.0,
    up: bool = False,
    tail_df: float | None = None,
    sd_ratio: float = 1.0,
    correlation: float = 0.0,
    loading_sd: float = 0.0,
    loading_shift: float = 0.0,
    design: str | None = None,
    missing: float = 0.0,
    normalize: str = "auto",
) -> xr.Dataset:
    """Log2 intensities, with levels N(8, 2²) and variances IG(4, 1), and the troubles of real experiments.

    Parameters
    ----------
    seed, genes, sizes, changed
        As for :func:`paper`.
    effect_sd
        The sd of the effects.
    up
        Whether every change is upward.
    tail_df
        Draw the noise from Student's t with this many degrees of freedom (above 2), at the same variance.
    sd_ratio
        The control group's noise sd over the treated group's; the quieter group keeps the usual noise.
    correlation
        The share of each gene's variance that comes from three patterns shared by all genes.
    loading_sd, loading_shift
        The sd of the samples' log2 loading, and how much more the treated samples have.
    design
        ``"pairs"``; ``"batch"``, two blocks that each hold two thirds of one group; or ``"covariate"``, a
        number that is one sd higher in the treated group. Each has an effect of sd 1 on every gene.
    missing
        The share of cells that are missing, mostly the low ones.
    normalize
        As for :func:`bayesfdr.experiment`.
    """
    if not (tail_df is None or tail_df > 2) or not 0 <= missing < 1:
        raise InputError(
            f"tail_df must be above 2 and missing in [0, 1), but they are {tail_df} and {missing}."
        )
    rng, treated = np.random.default_rng(seed), _treated(sizes)
    effect, shape = _effects(rng, genes, changed, effect_sd, up), (genes, len(treated))
    noise = rng.standard_t(tail_df, shape) * np.sqrt(1 - 2 / tail_df) if tail_df else rng.normal(size=shape)
    noise = _correlated(rng, noise, correlation) * _spread(treated, sd_ratio)
    others, terms = _nuisance(rng, design, treated, genes)
    values = rng.normal(8, 2, (genes, 1)) + noise / np.sqrt(rng.gamma(4, size=(genes, 1))) + others
    values += np.outer(effect, treated) + rng.normal(loading_shift * treated, loading_sd)
    if missing:
        detected = values + rng.logistic(0, 0.5, shape)
        values[detected < np.quantile(detected, missing)] = np.nan
    return _build(values, treated, effect, values="log2", normalize=normalize, **terms)


def counts(
    seed: int = 0,
    *,
    genes: int = 2000,
    sizes: tuple[int, int] = (6, 6),
    changed: float = 0.1,
    effect_sd: float = 1.0,
    up: bool = False,
    depth_ratio: float = 4.0,
    sd_ratio: float = 1.0,
    correlation: float = 0.0,
    design: str | None = None,
    normalize: str = "auto",
) -> xr.Dataset:
    """Read counts: Poisson around lognormal means, whose squared CV scatters around 0.05 + 1 / mean.

    Parameters
    ----------
    seed, genes, sizes, changed, effect_sd, up, design, normalize
        As for :func:`arrays`.
    depth_ratio
        The deepest library over the shallowest. Depths are evenly spaced in the log and dealt at random.
    sd_ratio, correlation
        As for :func:`arrays`, for the noise beyond Poisson.
    """
    from scipy.special import gammaincinv, ndtr

    rng, treated = np.random.default_rng(seed), _treated(sizes)
    effect, shape = _effects(rng, genes, changed, effect_sd, up), (genes, len(treated))
    mean = np.exp2(rng.normal(7, 2.5, (genes, 1)))
    dispersion = (0.05 + 1 / mean) * rng.lognormal(0, 0.5, (genes, 1)) * _spread(treated, sd_ratio) ** 2
    if correlation:
        noise = gammaincinv(1 / dispersion, ndtr(_correlated(rng, rng.normal(size=shape), correlation)))
    else:
        noise = rng.gamma(1 / dispersion)
    others, terms = _nuisance(rng, design, treated, genes)
    depth = depth_ratio ** rng.permutation(np.linspace(-0.5, 0.5, len(treated)))
    expected = mean * depth * np.exp2(np.outer(effect, treated - 0.5) + others) * noise * dispersion
    return _build(rng.poisson(expected), treated, effect, values="counts", normalize=normalize, **terms)


def split(
    replicates: pd.DataFrame | np.ndarray,
    seed: int = 0,
    *,
    values: str,
    sizes: tuple[int, int] = (6, 6),
    changed: float = 0.1,
    effect_sd: float = 1.0,
    up: bool = False,
    loading_sd: float = 0.0,
    normalize: str = "auto",
) -> xr.Dataset:
    """Draw two groups at random from real replicates of one condition, and add known effects.

    Counts get their effects by binomial thinning of the group that is to be lower.

    Parameters
    ----------
    replicates
        Genes by samples.
    values : {"log2", "counts"}
        What they hold.
    seed, sizes, changed, effect_sd, up, loading_sd, normalize
        As for :func:`arrays`.
    """
    rng, treated, matrix = np.random.default_rng(seed), _treated(sizes), np.asarray(replicates, dtype=float)
    if values not in ("log2", "counts"):
        raise InputError(f"Replicates must hold 'log2' values or 'counts', not {values!r}.")
    if len(treated) > matrix.shape[1]:
        raise InputError(
            f"Groups of {sizes[0]} and {sizes[1]} need {len(treated)} replicates of one condition, but "
            f"there are {matrix.shape[1]}. Ask for smaller groups."
        )
    matrix = matrix[:, rng.choice(matrix.shape[1], len(treated), replace=False)]
    effect = _effects(rng, len(matrix), changed, effect_sd, up)
    shift = np.outer(effect, treated) + rng.normal(0, loading_sd, len(treated))
    return _build(_shifted(rng, matrix, shift, values), treated, effect, values=values, normalize=normalize)


def relabelled(
    data: xr.Dataset, seed: int = 0, *, changed: float = 0.1, effect_sd: float = 1.0, up: bool = False
) -> xr.Dataset:
    """Remove an experiment's own effects, relabel its samples at random, and add known effects.

    The result has the experiment's size, design, missing cells and noise.

    Parameters
    ----------
    data
        The experiment.
    seed, changed, effect_sd, up
        As for :func:`arrays`.
    """
    rng = np.random.default_rng(seed)
    refuse_further_matrices(data)
    null = nulls.cleaned_permutation(data, 1, int(rng.integers(2**63))).isel(resample=0).compute()
    if "weight" in null.coords:
        null = null.isel(gene=null["weight"].values > 0)
    experiment = Experiment.of(data)
    design, counts = experiment.design, experiment.counts
    columns, genes = design.hypothesis.columns, null.sizes["gene"]
    effect = _effects(rng, genes, changed, effect_sd, up)
    # A numeric predictor has the effect over its range; several columns share it in a random direction.
    direction = rng.normal(size=(genes, columns.shape[1])) if columns.shape[1] > 1 else np.ones((1, 1))
    length = np.linalg.norm(direction, axis=1, keepdims=True)
    slopes = effect[:, None] * direction / length / np.ptp(columns, axis=0)
    matrix = _shifted(rng, null["expression"].values, slopes @ columns.T, "counts" if counts else "log2")
    kept = experiment.normalization in ("given", "control_genes")
    learned = level_samples(
        matrix,
        np.ones(genes, bool),
        design,
        "none" if kept else normalization(data),
        Notes(),
        counts=counts,
        censored=experiment.censored,
        given=experiment.depth if kept else None,
    )
    result = null.drop_vars(["weight", "rules"], errors="ignore").drop_attrs().assign_attrs(data.attrs)
    result = result.assign(labelled(learned.variables))
    result["expression"] = ("gene", "sample"), matrix
    truth = slopes[:, 0] if columns.shape[1] == 1 else effect
    return result.assign_coords(changed=("gene", effect != 0), true_effect=("gene", truth))


def refuse_further_matrices(data: xr.Dataset) -> None:
    """Refuse an experiment whose values cannot be changed on their own, such as counts out of totals."""
    if names := list(Experiment.of(data).further):
        raise InputError(
            f"Effects cannot be added to values that must stay consistent with {names[0]!r}. To calibrate such a "
            "model, give bf.calibrate a function that simulates experiments."
        )


def truly_changed(data: xr.Dataset, min_lfc: float) -> np.ndarray:
    """The genes of a simulated experiment that it is right to call."""
    return np.abs(data["true_effect"].values) > min_lfc if min_lfc else data["changed"].values


def normalization(data: xr.Dataset) -> str:
    """The ``normalize=`` that treats new data as ``data`` were treated."""
    method = Experiment.of(data).normalization
    return "auto" if method in ("unchanged", "given", "control_genes") else method


def _treated(sizes: tuple[int, int]) -> np.ndarray:
    if len(sizes) != 2 or min(sizes) < 2:
        raise InputError(f"sizes must be two group sizes of at least 2, such as (3, 3), not {sizes}.")
    return np.repeat([0, 1], sizes)


def _effects(
    rng: np.random.Generator, genes: int, changed: float, sd: float = 1.0, up: bool = False
) -> np.ndarray:
    if genes < 1:
        raise InputError(f"The number of genes must be 1 or more, not {genes}.")
    if not 0 <= changed <= 1:
        raise InputError(f"The share of changed genes must lie in [0, 1], not {changed}. For 10%, give 0.1.")
    if not 0 < sd < np.inf:
        raise InputError(f"The sd of the effects must be above 0, not {sd}.")
    effect = (rng.random(genes) < changed) * rng.normal(0, sd, genes)
    return np.abs(effect) if up else effect


def _spread(treated: np.ndarray, sd_ratio: float) -> np.ndarray:
    if not 0 < sd_ratio < np.inf:
        raise InputError(f"sd_ratio must be above 0, not {sd_ratio}.")
    return np.where(treated, 1, sd_ratio) / min(sd_ratio, 1)


def _correlated(rng: np.random.Generator, noise: np.ndarray, share: float) -> np.ndarray:
    if not 0 <= share < 1:
        raise InputError(f"The correlation must lie in [0, 1), not {share}.")
    loadings = rng.normal(size=(len(noise), FACTORS))
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    shared = loadings @ rng.normal(size=(FACTORS, noise.shape[1]))
    return np.sqrt(1 - share) * noise + np.sqrt(share) * shared


def _nuisance(
    rng: np.random.Generator, design: str | None, treated: np.ndarray, genes: int
) -> tuple[np.ndarray | float, dict[str, Any]]:
    """Draw the design's effects (gene, sample), and give its column of the sheet."""
    if design not in DESIGNS:
        raise InputError(f"Unknown design {design!r}. Choose from {', '.join(map(str, DESIGNS))}.")
    if design is None:
        return 0.0, {}
    if design == "covariate":
        covariate = rng.normal(treated - treated.mean())
        return np.outer(rng.normal(size=genes), covariate / covariate.std()), {"x0": covariate}
    sizes = np.bincount(treated)
    block = np.concatenate([np.arange(size) for size in sizes])
    if design == "batch":
        block = (block < np.round(2 * sizes[treated] / 3)) ^ treated
    elif sizes[0] != sizes[1]:
        raise InputError(f"Pairs need groups of one size, not {sizes[0]} and {sizes[1]}.")
    return rng.normal(size=(genes, block.max() + 1))[:, block], {"block": block}


def _shifted(rng: np.random.Generator, matrix: np.ndarray, shift: np.ndarray, values: str) -> np.ndarray:
    if values == "log2":
        return matrix + shift
    keep = np.exp2(shift - shift.max(axis=1, keepdims=True))
    return np.where(np.isnan(matrix), np.nan, rng.binomial(np.nan_to_num(matrix).round().astype(int), keep))


def _build(
    matrix: np.ndarray, treated: np.ndarray, effect: np.ndarray, *, values: str, normalize: str, **terms: Any
) -> xr.Dataset:
    """``terms`` are further columns of the sheet: ``block``, or covariates."""
    names = [f"s{j:04}" for j in range(len(treated))]
    sheet = {"sample": names, "condition": np.where(treated, "treatment", "control")} | terms
    with warnings.catch_warnings(action="ignore", category=BayesFDRWarning):  # they remain among the notes
        data = experiment(
            pd.DataFrame(matrix, index=[f"g{i}" for i in range(len(matrix))], columns=names),
            pd.DataFrame(sheet),
            control="control",
            treatment="treatment",
            values=values,
            normalize=normalize,
            block="block" if "block" in sheet else None,
            covariates=[name for name in terms if name != "block"],
            independent=True,
        )
    effect = effect[data["row"].values]
    return data.assign_coords(changed=("gene", effect != 0), true_effect=("gene", effect))
