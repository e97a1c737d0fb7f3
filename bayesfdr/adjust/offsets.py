"""Per-sample offsets that undo unequal loading."""

from dataclasses import dataclass

import numpy as np

from bayesfdr.design import Design
from bayesfdr.errors import InputError
from bayesfdr.linear.mixture import first_weights, reweighted
from bayesfdr.linear.regression import LeastSquares, present_weights
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.linear.values import evenly, levels
from bayesfdr.linear.variance_prior import fit_prior

# The sizes of change that the mixture allows, in typical standard errors. Nothing smaller than 2 is offered:
# it could not be told from a shift of the unchanged genes.
_SIZES = 2.0 ** np.arange(1, 6)
_MEANS = np.concatenate([[0], _SIZES, -_SIZES])[:, None]
_RIVAL = 0.5  # a separate peak of this relative height could as well be that of the unchanged genes


def median_offsets(values: np.ndarray) -> np.ndarray:
    """Each sample's median distance from the genes' means. They sum to zero."""
    distances = values - levels(values)[:, None]
    distances[:, np.isnan(distances).all(axis=0)] = 0  # nothing is known of a sample with no value here
    offsets = np.nanmedian(distances, axis=0)
    return offsets - offsets.mean()


def unchanged_offsets(values: np.ndarray, design: Design, noise_level: np.ndarray) -> np.ndarray:
    """What is left to subtract, after `median_offsets`, in order to level the unchanged genes.

    When most changes go one way they drag a median along, and the unchanged genes then seem to go the other. So each
    tested coefficient is moved to the spike of a mixture whose two sides have weights of their own.
    """
    weights = present_weights(values, noise_level**-2)
    model = LeastSquares(design, weights, common_ratio(values, design, noise_level**-2))
    fit = model.solve(values)[0]
    if not (usable := np.isfinite(fit.effect).all(axis=1) & (fit.rss > 0)).any():
        return np.zeros(design.samples)
    prior = fit_prior(fit, trend=len(values) >= 100)
    # No gene counts for more than four typical ones, so that a crowd of nearly constant ones cannot rule.
    variance = np.maximum(prior.variance(fit), np.median(prior.variance(fit)[usable]) / 4)
    # Among the residuals nothing has changed, so the efficient mean can take the median's place.
    offsets = usable / variance @ np.nan_to_num(values - model.fitted(values)) / (usable / variance).sum()
    for k, column in enumerate(design.hypothesis.columns.T):
        effect, error = fit.effect[usable, k], np.sqrt(variance * fit.unscaled[:, k, k])[usable]
        # Pairs that the design does not name widen the errors but not the effects, and would blur the spike.
        error *= np.clip(np.median(np.abs(effect - np.median(effect)) / error) / 0.6745, 0.01, 1)
        offsets += column * _Effects(effect, error, np.minimum(prior.total_df(fit)[usable], 200)).centre()
    return offsets - offsets.mean()


@dataclass(frozen=True)
class _Effects:
    effect: np.ndarray
    error: np.ndarray
    df: np.ndarray

    def peak(self) -> float:
        """The highest peak of the effects' density. A second one that rivals it stops the analysis."""
        some = evenly(np.argsort(self.effect), 2000)
        effect, error = self.effect[some], self.error[some]
        grid = np.quantile(effect, np.linspace(0.02, 0.98, 65))
        grid = np.sort(np.concatenate([grid, np.linspace(grid[0], grid[-1], 32)]))
        kernels = np.exp(-(((effect - grid[:, None]) / error) ** 2) / 2) / error
        height, noise = kernels.sum(axis=1), np.linalg.norm(kernels, axis=1)
        top = int(height.argmax())
        valley = np.concatenate(
            [np.minimum.accumulate(height[top::-1])[:0:-1], np.minimum.accumulate(height[top:])]
        )
        rival = (height > _RIVAL * height[top]) & (valley < 0.75 * height - 2 * noise)
        if rival.any():
            gap = abs(grid[rival][height[rival].argmax()] - grid[top])
            raise InputError(
                f"The genes fall into two crowds whose log2 fold changes lie {gap:.2g} apart, and the data cannot say "
                "which is the unchanged one. Name spike-ins or housekeeping genes with --control-genes; or use "
                "--normalize none if the samples are already comparable, or give --size-factors for counts."
            )
        return float(grid[top])

    def centre(self) -> float:
        """Where the unchanged genes lie, allowing any share of the others to go either way."""
        centre, unit, weights = self.peak(), float(np.median(self.error)), first_weights(len(_MEANS))
        variance = self.error**2 + (unit * _MEANS / 2) ** 2
        width, root = self.df * variance, np.sqrt(variance)
        for _ in range(25):
            distance = self.effect - centre - unit * _MEANS
            inverse = 1 / (width + distance * distance)
            density = (width * inverse) ** ((self.df + 1) / 2) / root
            density[[len(_SIZES), -1]] += (
                1e-100  # a gene beyond every component belongs to the largest changes
            )
            weights = reweighted(weights, density, 4)
            score = weights @ (density * distance * inverse) * (self.df + 1) / (weights @ density)
            step = np.clip(score.sum() / (score @ score + unit**-2), -unit, unit)
            centre += step
            if abs(step) < 1e-3 * unit:
                break
        return centre
