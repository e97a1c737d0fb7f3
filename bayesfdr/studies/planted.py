"""Made-up genes with a known change, by which a model's ``effect`` is checked for its sign and scale."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy.special import expit

from bayesfdr.data.view import Experiment
from bayesfdr.design import Design
from bayesfdr.errors import ModelError
from bayesfdr.linear.regression import LeastSquares, regress
from bayesfdr.linear.values import levels
from bayesfdr.modelling.generic import typical_variance

_GENES = 12
_SAMPLES = 200  # in those genes; with few, a right model's shrinkage would look like a wrong scale
_TOTAL = 2000  # behind each made-up proportion
# The slopes that pass: with that many samples, and in a model that is tied to the experiment's own.
_SLOPES, _SHRUNKEN_SLOPES = (0.85, 1.15), (0.2, 1.3)
_WRONG_SIGN = "It has the wrong sign: it must be treatment minus control."


def effect_scale(
    data: xr.Dataset, estimate: Callable[[xr.Dataset], np.ndarray], any_samples: bool
) -> tuple[float, str]:
    """The model's effect as a multiple of something, and what that is.

    ``estimate`` gives the effects of some genes, and takes other samples than the experiment's if ``any_samples``.
    """
    odds = Experiment.of(data).counts and Experiment.of(data).odds
    further = {name for name, v in data.items() if v.ndim == 2 and "gene" in v.dims and "sample" in v.dims}
    shares = (
        not Experiment.of(data).counts and not ((data["expression"] < 0) | (data["expression"] > 1)).any()
    )
    if shares or further - {"expression", "present", *["total"] * odds}:
        unit = "the difference in the data, whose scale is the model's affair"
        return _against_the_data(data, estimate), unit
    copies = 2 * max(1, _SAMPLES // 2 // data.sizes["sample"]) if any_samples else 1
    planted, change = _planted(data, copies, odds)
    slopes = estimate(planted).reshape(change.shape)[change != 0] / change[change != 0]
    # A one-sided slab does not follow the changes that go the other way.
    followed = [slope for half in (slopes[0::2], slopes[1::2]) if abs(slope := float(np.median(half))) > 0.1]
    slope = max(followed, key=lambda slope: abs(slope - 1), default=0.0)
    low, high = _SLOPES if any_samples else _SHRUNKEN_SLOPES
    what = "a planted log2 odds ratio" if odds else "a planted log2 fold change"
    if low <= slope <= high:
        return slope, what + ", shrunk as it is with so few samples" * (slope < _SLOPES[0])
    if odds and low <= slope / np.log(2) <= high:
        unit = "a planted natural log odds ratio, which is then the unit of log2fc and min_lfc"
        return slope / np.log(2), unit
    remedy = (
        "Divide a natural log by np.log(2), and multiply a standardised shift by its scale. If the scale is "
        "right, the slab is too narrow to follow a plain change."
    )
    raise ModelError(
        f"'effect' is {slope:.2f} times {what} of {np.abs(change).max():.2g}. {_WRONG_SIGN if slope < 0 else remedy}"
    )


def _against_the_data(data: xr.Dataset, estimate: Callable[[xr.Dataset], np.ndarray]) -> float:
    """Where made-up values might not suit the model, only the sign can be checked."""
    raw = np.nan_to_num(regress(Experiment.of(data).log2, Design.of(data)).effect).ravel()
    found = estimate(data).ravel()
    if (slope := float(found @ raw / (raw @ raw))) < 0:
        raise ModelError(f"'effect' runs against the differences in the data. {_WRONG_SIGN}")
    return slope


def _planted(data: xr.Dataset, copies: int, odds: bool) -> tuple[xr.Dataset, np.ndarray]:
    """Genes in the same design, each sample repeated, that go up and down by turns in one coefficient each."""
    level, rng = levels(Experiment.of(data).log2), np.random.default_rng(0)
    rows = np.resize(np.argsort(level)[len(level) // 2 :: max(1, len(level) // 2 // _GENES)], _GENES)
    made = data.isel(gene=rows, sample=np.tile(np.arange(data.sizes["sample"]), copies))
    design, sd = Design.of(made), typical_variance(data) ** 0.5
    columns = design.hypothesis.columns
    noise = rng.standard_normal((1, len(columns)))
    if copies > 1:  # symmetric, so that every estimate of a group's centre agrees
        noise[0, len(columns) // 2 :] = -noise[0, : len(columns) // 2]
    else:
        noise = LeastSquares(design).solve(noise)[1]
    size = design.hypothesis.size
    change = np.eye(size)[np.arange(_GENES) // 2 % size] / np.ptp(columns, 0)
    change *= np.resize([2 * sd, -2 * sd], (_GENES, 1))
    values, both = sd * noise / noise.std() + change @ (columns - columns.mean(0)).T, ("gene", "sample")
    if odds:
        made["total"] = both, np.full(values.shape, _TOTAL, made["total"].dtype)
        values = np.rint(_TOTAL * expit(values * np.log(2)))
    elif Experiment.of(data).counts:
        values = np.rint(made["size_factor"].values * 2 ** (values + np.maximum(level[rows, None], 8)))
    else:
        values += level[rows, None]
    if "present" in made:
        made["present"] = both, np.ones(values.shape, bool)
    return made.assign(expression=(both, values)), change
