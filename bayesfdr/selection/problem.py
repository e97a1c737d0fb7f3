"""A regression as the user gave it: checked, standardised, and with the scales of its prior."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bayesfdr.errors import InputError
from bayesfdr.notes import Notes, listed

MIN_OBSERVATIONS = 4
MAX_PREDICTORS = 20_000
MAX_RANK = 2_000
MIN_RESIDUAL_DF = 10
MIN_ROWS_FOR_TOTALS = 8  # among fewer, a row of small whole numbers can be the others' sum by chance
SPIKE = 0.1  # the spike's sd, in standard errors
SLAB = 100.0  # the slab's sd, in spike sds
STANDARDISED_SLAB = 0.5  # nearly all standardised coefficients lie between -1 and 1


@dataclass(frozen=True)
class Problem:
    """Standardised data and prior scales. The arrays cover only the predictors that vary."""

    names: np.ndarray  # of all predictors
    varies: np.ndarray
    x: np.ndarray
    y: np.ndarray
    units: np.ndarray  # turns a standardised coefficient into one in the user's units
    unscaled: np.ndarray  # variance of each coefficient's estimate, over that of the noise
    tau: np.ndarray
    c: np.ndarray
    nu: float
    p: np.ndarray | None
    scale: str  # where tau came from
    notes: Notes


def _numeric(frame: pd.DataFrame, what: str) -> np.ndarray:
    words = [str(name) for name, dtype in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]
    if words:
        raise InputError(
            f"The {what} must be numeric, but {listed(words)} is not. Code categories as columns of 0 and 1."
        )
    values = frame.to_numpy(dtype=float, na_value=np.nan)
    if (bad := np.argwhere(~np.isfinite(values))).size:
        row, column = bad[0]
        raise InputError(
            f"{len(bad)} value(s) of the {what} are missing or infinite, the first in column "
            f"{str(frame.columns[column])!r} of observation {str(frame.index[row])!r}. "
            "Fill them in, or leave those observations out."
        )
    return values


def _frames(predictors: Any, response: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    shapes = np.shape(predictors), np.shape(response)
    if len(shapes[0]) != 2 or shapes[1] not in ((shapes[0][0],), (shapes[0][0], 1)):
        raise InputError(
            "X must have one row for each observation and one column for each predictor, and y one value "
            f"for each observation, but their shapes are {shapes[0]} and {shapes[1]}."
        )
    given = [part.to_pandas() if isinstance(part, xr.DataArray) else part for part in (predictors, response)]
    x, y = (pd.DataFrame(part).infer_objects() for part in given)
    if not x.index.equals(y.index):
        labelled = [not frame.index.equals(pd.RangeIndex(len(x))) for frame in (x, y)]
        if x.index.is_unique and set(x.index) == set(y.index) and all(hasattr(part, "loc") for part in given):
            y = y.loc[x.index]
        elif all(labelled):
            raise InputError(
                "X and y are labelled by different observations. Give them the same index, or pass "
                "y.to_numpy() to pair them by position."
            )
    return x, y


def _refuse_totals(x: np.ndarray, y: np.ndarray) -> None:
    """A row of totals lies so far out that it alone would decide the fit."""
    if len(y) < MIN_ROWS_FOR_TOTALS or not y[-1].any():
        return
    if all(np.allclose(part[:-1].sum(axis=0), part[-1], rtol=1e-3, atol=0) for part in (y, x)):
        raise InputError(
            "The last row is the sum of the others in every column, so it is a total and not an observation. "
            "Delete it."
        )


def _standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns with mean 0 and sd 1, and their sds. A column that differs only by rounding has sd 0."""
    size = np.abs(values).max(axis=0)
    centred = values / np.where(size > 0, size, 1)
    centred -= centred.mean(axis=0)
    sd = centred.std(axis=0)
    varies = sd > 1e-14
    return centred[:, varies] / sd[varies], sd * size * varies


def _least_squares(x: np.ndarray, y: np.ndarray, nu: float) -> tuple[np.ndarray, ...] | None:
    """Estimates, unscaled variances and standard errors; None unless the fit is worth having."""
    df = x.shape[0] - x.shape[1] - 1
    if df < min(MIN_RESIDUAL_DF, x.shape[1]):
        return None
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    if singular[-1] < 1e-6 * singular[0]:
        return None
    inverse = right.T / singular
    estimate, unscaled = inverse @ (left.T @ y), np.sum(inverse**2, axis=1)
    # The prior on sigma2 adds nu to the residual sum of squares, so the model resolves nothing finer.
    rss = max(np.sum((y - x @ estimate) ** 2), nu)
    return estimate, unscaled, np.sqrt(unscaled * rss / df)


def _setting(name: str, value: ArrayLike, varies: np.ndarray, low: float, high: float) -> np.ndarray:
    array = np.asarray(value, dtype=float)
    if array.shape not in ((), varies.shape):
        raise InputError(
            f"{name} must be one number or {varies.size}, one for each predictor: got {array.size}."
        )
    if (bad := array[~((array > low) & (array < high))]).size:
        raise InputError(f"{name} must lie strictly between {low:g} and {high:g}, but is {bad[0]:g}.")
    return np.broadcast_to(array, varies.shape)[varies]


def prepare(
    predictors: Any,
    response: Any,
    *,
    tau: ArrayLike | None = None,
    c: ArrayLike | None = None,
    nu: float = 1.0,
    p: ArrayLike | None = None,
) -> Problem:
    """Check and standardise a regression, and fill in the prior's defaults. See `select` for the keywords."""
    x_frame, y_frame = _frames(predictors, response)
    rows, columns = x_frame.shape
    if rows < MIN_OBSERVATIONS:
        raise InputError(f"Selection needs at least {MIN_OBSERVATIONS} observations, but there are {rows}.")
    if columns > MAX_PREDICTORS or min(rows, columns) > MAX_RANK:
        raise InputError(
            f"Selection takes at most {MAX_PREDICTORS:,} predictors, or {MAX_RANK:,} if there are more than "
            f"{MAX_RANK:,} observations; here are {columns:,} with {rows:,} observations. "
            "Drop predictors first, by a rule that does not look at the response."
        )
    if not 0 < nu < math.inf:
        raise InputError(f"nu must be positive and finite, but is {nu}.")
    x, y = _numeric(x_frame, "predictors"), _numeric(y_frame, "response")
    _refuse_totals(x, y)
    (x, x_sd), (y, y_sd) = _standardised(x), _standardised(y)
    if not y.size or not x.size:
        what = "No predictor varies" if y.size else "The response does not vary"
        raise InputError(f"{what} between observations, so there is nothing to select. Check the columns.")
    names, varies, y = np.asarray(x_frame.columns.to_flat_index()), x_sd > 0, y[:, 0]
    notes = Notes()
    if not varies.all():
        notes.add("constant predictors", names=list(map(str, names[~varies])))

    if fit := _least_squares(x, y, nu):
        estimate, unscaled, error = fit
        scale, spike = "least squares", SPIKE * error
        # A slab far narrower than a coefficient would leave that coefficient's signal in the noise.
        ratio = np.maximum(SLAB, np.abs(estimate) / spike)
    else:
        # All the spikes together explain at most 1% of the response.
        scale, unscaled = "standardised", np.full(x.shape[1], 1 / rows)
        spike = np.full(x.shape[1], SPIKE / math.sqrt(max(x.shape)))
        ratio = STANDARDISED_SLAB / spike
    if tau is not None:
        scale, spike, ratio = "given", _setting("tau", tau, varies, 1e-12, 1e3), np.full(x.shape[1], SLAB)
    if c is not None:
        ratio = _setting("c", c, varies, 1, 1e9)
    share = None if p is None else _setting("p", p, varies, 0, 1)
    units = y_sd[0] / x_sd[varies]
    return Problem(names, varies, x, y, units, unscaled, spike, ratio, float(nu), share, scale, notes)
