"""The working model with the tested effect at its null value, resampled.

A null gene is a real one, taken through the steps of `Resampler.genes`. The design itself never changes.
"""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from bayesfdr.adjust.detection import Detection
from bayesfdr.cores import in_parallel, slices
from bayesfdr.data.screening import status
from bayesfdr.data.view import Experiment, to_log2
from bayesfdr.linear.regression import PIECE, LeastSquares
from bayesfdr.linear.values import by_level, evenly
from bayesfdr.linear.working import LEARNING_GENES, Draw, Genes
from bayesfdr.nulls import binomial, importance, scales
from bayesfdr.nulls.agreement import ChanceAgreement
from bayesfdr.nulls.confounding import Confounding
from bayesfdr.nulls.exchange import Exchange, Maps, reordered
from bayesfdr.nulls.joint import Joint
from bayesfdr.nulls.labels import sample_order

_MAPS, _JOINT_GENES = 600, 1500  # by which the genes' joint behaviour is measured


@dataclass(frozen=True)
class _Piece:
    rows: np.ndarray
    scale: scales.Scale
    genes: Genes


@dataclass(frozen=True)
class _Candidates:
    """The maps of one resample. Each gene is first shuffled on its own, so that correlated ones pick different maps."""

    shuffles: np.ndarray
    maps: Maps
    directions: np.ndarray  # the tested ones, as in `Maps.transposed`


class Resampler:
    """Makes any resample of an experiment from its number.

    With ``whole``, all genes of a resample get the same map, which keeps the correlation between them. Otherwise each
    gene draws its own, by importance sampling. The pooled null is the same either way.
    """

    def __init__(
        self, data: xr.Dataset, seed: int, threshold: float, *, whole: bool, rotate: bool = False
    ) -> None:
        # The draws follow the genes' levels and the samples' names, not their order.
        order = sample_order(data)
        self.experiment = experiment = Experiment.of(data.isel(sample=order), threshold)
        self.seed, self.whole, self.design, self._unsorted = seed, whole, experiment.design, order.argsort()
        ranked, total = by_level(experiment.log2), experiment.total
        self._detection = experiment.detection
        # Out of totals, a value is missing for want of trials, and every null gene keeps its trials.
        if total is None and not experiment.censored and ("present" in data or not experiment.complete):
            self._detection = Detection.by_chance(experiment.expression)

        scale_of = scales.of(experiment, self._detection) if total is None else binomial.of(experiment, total)
        learning = evenly(ranked, min(LEARNING_GENES, max(2 * PIECE // len(order), LEARNING_GENES // 4)))
        self.priors = (scale := scale_of(learning)).priors(self.design)
        self.exchange = Exchange(self.design, self.priors.own.basis, full=rotate)
        self._pieces = [sample := self._piece(learning, scale, [0])]
        if len(learning) < len(ranked):
            parts = [ranked[part] for part in slices(len(ranked), np.clip(PIECE // len(order), 256, 4096))]
            self._pieces = in_parallel(
                lambda i: self._piece(parts[i], scale_of(parts[i]), [seed, i]), range(len(parts))
            )
        rng = np.random.default_rng(0)  # no seed changes what is learned
        draw = sample.genes.draw(sample.scale.latent(sample.genes, rng), rng)
        self.confounding = Confounding.learn(
            draw, sample.genes.squares, self.priors.variance.df, self.exchange.basis, len(ranked)
        )
        self._log_odds = self._together(sample.genes, draw, rng)
        self.joint = Joint.of(self._log_odds)
        self._agreement = ChanceAgreement.of(experiment)
        self._masked = "present" in data
        self._made: dict[int, tuple[np.ndarray, np.ndarray | None]] = {}

    def _piece(self, rows: np.ndarray, scale: scales.Scale, stream: list[int]) -> _Piece:
        genes = Genes(scale.values, self.design, scale.weights, scale.level, self.priors)
        scale.start(genes, np.random.default_rng([0, *stream]))
        return _Piece(rows, scale, genes)

    def expression(self, number: int) -> np.ndarray:
        """One resample, as (gene, sample)."""
        rng = np.random.default_rng([1, self.seed, number])
        maps = self.exchange.maps(1 if self.whole else importance.CANDIDATES, rng)
        shuffles = self.exchange.orders(len(maps.order), rng)
        candidates = _Candidates(shuffles, maps, maps.transposed(self.exchange.basis.tested))
        values = np.empty(self.experiment.expression.shape)
        weight = np.empty(len(values), np.float32)
        for piece in self._pieces:
            values[piece.rows], weight[piece.rows] = self.genes(piece, candidates, rng)
        if self._agreement:
            weight *= self._agreement(to_log2(values, self.experiment.depth, self.experiment.total))
        values = values[:, self._unsorted]
        self._made[number] = weight, np.packbits(~np.isnan(values), axis=1) if self._masked else None
        return values

    def weight(self, number: int) -> np.ndarray:
        """Each null gene's weight in one resample. It is 0 for one with too few values to have been tested."""
        if number not in self._made:
            self.expression(number)
        return self._made[number][0]

    def present(self, number: int) -> np.ndarray:
        """The values of one resample that are not missing."""
        self.weight(number)
        return np.unpackbits(np.asarray(self._made[number][1]), axis=1, count=self.design.samples)

    def own_weight(self) -> np.ndarray:
        """The importance weight that each observed gene would have had as a null gene."""
        weight = np.empty(len(self.experiment.expression), np.float32)
        for piece in self._pieces:
            fit = LeastSquares(self.design, piece.scale.weights, self.priors.ratio).solve(piece.scale.values)[
                0
            ]
            beyond = np.maximum(
                np.sqrt(fit.explained) - self.design.hypothesis.threshold / fit.single[1] ** 0.5, 0
            )
            statistic = importance.Statistic(
                piece.genes.squares + fit.rss + beyond**2, self.priors.variance.df + fit.df
            )
            weight[piece.rows] = importance.own_weights(
                statistic.log_odds(beyond[None, None])[0], self._log_odds
            )
            weight[piece.rows[piece.scale.drawn_afresh]] = 1
        return weight * self._agreement(self.experiment.log2) if self._agreement else weight

    def genes(
        self, piece: _Piece, candidates: _Candidates, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A null gene for each gene of a piece, and its weight."""
        # 1. Complete, roughly normal values that the data could stand for.
        values = piece.scale.latent(piece.genes, rng)
        # 2. Draw the effect and the covariance from their posterior, which leaves white noise.
        draw = piece.genes.draw(values, rng)
        effect = self._within_threshold(draw)
        # 3. Exchange the noise.
        order = candidates.shuffles.take(rng.integers(len(candidates.shuffles), size=len(values)), 0)
        noise = reordered(draw.noise, order)
        log_odds = self._statistic(piece.genes, draw, effect).log_odds(
            candidates.directions @ noise.astype(np.float32).T
        )
        picked, weight = importance.pick(log_odds, rng)
        noise = candidates.maps.applied(noise, picked)
        # 4. Add what no exchange holds: noise that follows the hypothesis by chance, and the error of normalisation.
        confounded, factor = self.confounding.drawn(draw.sd, self.exchange.basis, rng, whole=self.whole)
        noise += confounded + self._offset_error(draw, rng)
        weight *= factor
        # 5. Put the covariance and the scale back.
        null = piece.scale.restored(draw, noise, effect @ piece.genes.tested.T if effect.any() else 0.0, rng)
        weight[piece.scale.drawn_afresh] = 1
        if self._detection is None:
            return null, weight
        # 6. Lose values as the experiment does.
        order = reordered(order, candidates.maps.order[picked])
        tested = self._lose_values(null, values, piece.rows, order, self._detection, rng)
        return null, weight * tested

    def _within_threshold(self, draw: Draw) -> np.ndarray:
        """The effects that null genes have under a threshold: a changed gene's own, a standard error nearer the edge.

        That is min(|estimate| + error, threshold), toward the least favourable null of TREAT (McCarthy & Smyth 2009).
        A gene that is two standard errors beyond it can hardly be a false call, and stands for an unchanged one.
        """
        if not (threshold := self.design.hypothesis.threshold):
            return np.zeros_like(draw.effect)
        size = np.abs(draw.fit.effect)
        error = draw.sd[:, None] * np.sqrt(draw.fit.unscaled[:, 0] * draw.own.unscaled[draw.multiple, None])
        return np.sign(draw.effect) * np.minimum(size + error, threshold) * (size < threshold + 2 * error)

    def _statistic(self, genes: Genes, draw: Draw, effect: np.ndarray | None = None) -> importance.Statistic:
        """The moderated F of these genes' white noise, beyond any threshold if they have an ``effect`` within it."""
        basis, df = self.exchange.basis, self.priors.variance.df + draw.fit.df
        fitted = draw.noise @ basis.nuisance
        squares = (
            genes.squares
            + np.einsum("gs,gs->g", draw.noise, draw.noise)
            - np.einsum("gp,gp->g", fitted, fitted)
        )
        if effect is None or not (threshold := self.design.hypothesis.threshold):
            return importance.Statistic(squares, df)
        unit = (draw.fit.single[1] * draw.own.unscaled[draw.multiple]) ** -0.5
        sign = np.sign(basis.tested[:, 0] @ genes.tested[:, 0])
        return importance.Statistic(squares, df, sign * effect[:, 0] * unit, threshold * unit)

    def _offset_error(self, draw: Draw, rng: np.random.Generator) -> np.ndarray:
        """White noise that stands for the error of normalisation, which matters in a small panel."""
        noise = rng.standard_normal((1 if self.whole else len(draw.sd), self.design.samples), np.float32)
        return self.experiment.offset_error * np.median(draw.sd) * self.exchange.basis.along_tested(noise)

    def _lose_values(
        self,
        null: np.ndarray,
        complete: np.ndarray,
        rows: np.ndarray,
        order: np.ndarray,
        detection: Detection,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Blank ``null`` values in place by the detection curves, and mark the genes that could still be tested.

        A value is seen if a uniform number is below its curve. Those numbers are drawn given what was seen, and are
        permuted with the noise. So where the samples' curves agree, missing values are simply relabelled.
        """
        observed, seen = self.experiment.expression[rows], detection.chance(complete)
        uniform = rng.uniform(np.where(np.isnan(observed), seen, 0), np.where(np.isnan(observed), 1, seen))
        null[reordered(uniform, order) > detection.chance(null)] = np.nan
        tested = status.enough_values(~np.isnan(null), self.design, censored=self.experiment.censored)
        null[~tested] = observed[~tested]  # something that every model can score
        return tested

    def _together(self, genes: Genes, draw: Draw, rng: np.random.Generator) -> np.ndarray:
        """The log odds of some null genes under maps that they share, as (map, gene)."""
        directions = self.exchange.maps(_MAPS, rng).transposed(self.exchange.basis.tested)
        statistic, some = self._statistic(genes, draw), evenly(np.arange(len(draw.sd)), _JOINT_GENES)
        coordinates = directions @ draw.noise[some].astype(np.float32).T
        return importance.Statistic(statistic.squares[some], statistic.df[some]).log_odds(coordinates)
