"""Recognise an earlier study that was made from this experiment's own samples, which it would count twice."""

import numpy as np
import xarray as xr

from bayesfdr.data.view import Experiment
from bayesfdr.errors import InputError
from bayesfdr.files.results import Results
from bayesfdr.linear.regression import regress
from bayesfdr.linear.values import by_level, evenly, levels
from bayesfdr.notes import listed

# An independent study leaves an error of 1, less what noise of the same tissue explains; another program, about 0.2.
LEAST_ERROR = 0.4
_GENES, _GENES_PER_SAMPLE = 2000, 5
_MAD = 0.6745  # of a standard normal


def refuse(study: Results, experiment: Experiment, shared: list[str]) -> None:
    """Stop if these samples are in both, or if the study's results, matched to the genes, follow from our values."""
    if shared:
        cause = f"It holds the same values for {listed(shared)}"
    elif unexplained(study, experiment) < LEAST_ERROR:
        cause = "Its results follow from these values, noise and all, as those of other samples never would"
    else:
        return
    raise InputError(
        f"The earlier study ({study.name}) was made from the same samples as this experiment, or from some of them. "
        f"{cause}. They would count twice, and the FDR would not hold. Give a study of other samples, or leave out "
        "--earlier."
    )


def unexplained(study: Results, experiment: Experiment) -> float:
    r"""The sd of the study's scores about their regression on our samples, over 1 or their own sd if that is less.

    A study of these samples has scores :math:`\sum_j a_j y_{gj} / s_g`, whatever its design. Any other adds noise of
    its own, of variance 1. The error :math:`s_g` is tried as the table has it, and as our replicates give it.
    """
    known = np.flatnonzero(~np.isnan(study.score))
    gaps = np.isnan(experiment.log2[known]).sum(axis=1)
    known = known[gaps <= np.median(gaps)]
    rows = known[
        evenly(by_level(experiment.log2[known])[len(known) // 3 :], _GENES)
    ]  # low counts are not linear
    values, score = experiment.log2[rows], study.score[rows]
    fit, centred = regress(values, experiment.design), np.nan_to_num(values - levels(values)[:, None])
    sd = np.sqrt(np.nan_to_num(fit.variance) + np.median(np.nan_to_num(fit.variance)) / 2) + 1e-12
    if not study.signed:
        candidates = [np.sqrt(np.nan_to_num(fit.explained))[:, None] / sd[:, None]]
    else:
        columns = centred if len(rows) >= _GENES_PER_SAMPLE * centred.shape[1] else np.nan_to_num(fit.effect)
        with np.errstate(divide="ignore", invalid="ignore"):
            precision = np.nan_to_num(np.abs(score / study.log2fc[rows]), posinf=0)
        columns = np.column_stack([columns, np.ones(len(rows))])  # another normalisation
        candidates = [columns * scale[:, None] for scale in (precision, 1 / sd)]
    errors = [_error(np.column_stack([columns, np.ones(len(rows))]), score) for columns in candidates]
    return min(errors) / np.clip(np.median(np.abs(score - np.median(score))) / _MAD, 1e-12, 1)


def _error(columns: np.ndarray, score: np.ndarray) -> float:
    """The residuals' robust sd, from a fit that gives less weight to large scores. Infinite for too few genes."""
    if (df := len(score) - columns.shape[1]) < 20:
        return np.inf
    weight = 1 / np.hypot(2, score)
    residuals = score - columns @ np.linalg.lstsq(columns * weight[:, None], score * weight)[0]
    return float(np.median(np.abs(residuals)) / _MAD * np.sqrt(len(score) / df))


def shared_samples(data: xr.Dataset, other: xr.Dataset) -> list[str]:
    """The samples that two experiments have under one name, and with the same values but for an offset."""
    samples = np.intersect1d(data["sample"], other["sample"])
    ours, theirs = (
        d["expression"].transpose("gene", "sample").drop_duplicates("gene") for d in (data, other)
    )
    genes = np.intersect1d(ours["gene"], theirs["gene"])[:_GENES]
    gaps = (ours.sel(gene=genes, sample=samples).values - theirs.sel(gene=genes, sample=samples).values).T
    seen = (gap[~np.isnan(gap)] for gap in gaps)
    return [
        str(name) for name, gap in zip(samples, seen, strict=True) if len(gap) > 20 and np.ptp(gap) < 1e-4
    ]
