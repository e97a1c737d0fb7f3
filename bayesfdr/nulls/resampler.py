"""The working model with the tested effect at its null value, resampled.

A null gene is a real one: whitened by what was learned about the samples, less a drawn effect, exchanged as the
design allows, and with the samples' properties put back. The design itself never changes.
"""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from bayesfdr.adjust.detection import MOST_CELLS, Detection, settled
from bayesfdr.cores import in_parallel, slices
from bayesfdr.data.screening import status
from bayesfdr.data.view import Experiment
from bayesfdr.linear.mixture import choose
from bayesfdr.linear.regression import PIECE
from bayesfdr.linear.values import by_level, evenly
from bayesfdr.linear.working import Draw, Genes, Priors
from bayesfdr.nulls.exchange import Exchange, Maps
from bayesfdr.nulls.joint import Joint
from bayesfdr.nulls.relabel import sample_order
from bayesfdr.nulls.scales import Counts, Log2, Scale, biological_variance

CANDIDATES = 128  # maps among which a gene's is picked, in each resample
_LEARNING_GENES = 4000
_KEEN = 6  # added to the df, it sharpens the preference for the tail: a short list then needs a third fewer resamples
_MOST_DF = 150  # keeps a relabelling's odds within the range of float32
_MAPS = 600  # under which the genes' joint behaviour is measured
# A gene with two states, such as one on the Y chromosome, looks changed if the labels happen to split its states. Were
# it under the observed labels, the effects' removal would take it out of the null, so such genes are put in.
TWO_STATE_GENES = 2.0  # in an experiment
TWO_STATE_SIZE, TWO_STATE_TAIL = 4.0, 1.5  # their sizes in standard errors follow a Pareto law


@dataclass(frozen=True)
class _Piece:
    rows: np.ndarray
    scale: Scale
    genes: Genes


def _reordered(values: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Each row in its own order; several times quicker than ``take_along_axis``."""
    return values.take(orders + np.arange(0, values.size, values.shape[1])[:, None])


class Resampler:
    """Makes any resample of an experiment from its number.

    With ``whole``, all genes of a resample get the same map, which keeps the correlation between them. Otherwise each
    gene picks its own among `CANDIDATES`, preferring those under which it looks changed, and a weight undoes that
    preference. The pooled null is the same either way, but its tail is then known a hundred times as well.
    """

    def __init__(
        self, data: xr.Dataset, seed: int, threshold: float, *, whole: bool, turn: float = 1.0
    ) -> None:
        # The draws follow the genes' levels and the samples' names, not their order.
        order = sample_order(data)
        data, self._unsorted = data.isel(sample=order).transpose("gene", "sample", ...), order.argsort()
        experiment = Experiment.of(data, threshold)
        self.seed, self.whole, self.design = seed, whole, experiment.design
        self._expression, self._depth, self._noise_level = (
            experiment.expression,
            experiment.depth,
            experiment.noise_level,
        )
        self._detection = experiment.detection
        if not experiment.censored and ("present" in data or not experiment.complete):
            self._detection = Detection.by_chance(self._expression)
        self._offset_error, self._censored = experiment.offset_error, experiment.censored
        self.exchange = Exchange(self.design, self._noise_level**-2, turn)

        ranked = by_level(experiment.log2)
        learning = evenly(ranked, min(_LEARNING_GENES, max(8 * MOST_CELLS // len(order), 1000)))
        if self._depth is not None:
            self._biological = biological_variance(self._expression[learning], self._depth, self.design)
        scale = self._scale(learning)
        if self._detection is not None and self._depth is None:
            self.priors = settled(
                self._expression[learning], self.design, scale.weights, self._detection, learn=False
            )[1]
        else:
            self.priors = Priors.learn(scale.values, self.design, scale.weights, scale.level)
        self._learning = self._piece(learning, scale, [0])
        parts = [ranked[part] for part in slices(len(ranked), min(max(PIECE // len(order), 256), 4096))]
        self._pieces = [self._learning]
        if len(learning) < len(ranked):
            self._pieces = in_parallel(
                lambda i: self._piece(parts[i], self._scale(parts[i]), [seed, i]), range(len(parts))
            )
        self.joint = Joint.of(self._together())
        # Samples in different states show as genes that vary together.
        self._two_state = TWO_STATE_GENES * self.joint.correlated * self.exchange.repeat / len(ranked)
        self._made: dict[int, tuple[np.ndarray, np.ndarray | None]] = {}

    def _scale(self, rows: np.ndarray) -> Scale:
        if self._depth is None:
            return Log2(self._expression[rows], self._noise_level, self._detection)
        return Counts(self._expression[rows], self._depth, self._noise_level, self.design, self._biological)

    def _piece(self, rows: np.ndarray, scale: Scale, stream: list[int]) -> _Piece:
        genes = Genes(scale.values, self.design, scale.weights, scale.level, self.priors)
        scale.start(genes, np.random.default_rng([0, *stream]))
        return _Piece(rows, scale, genes)

    def expression(self, number: int) -> np.ndarray:
        """One resample, as (gene, sample)."""
        rng = np.random.default_rng([1, self.seed, number])
        maps = self.exchange.maps(1 if self.whole else CANDIDATES, rng)
        directions = maps.pulled_back(self.exchange.tested).astype(np.float32)
        # A shuffle of its own first, so that correlated genes do not find their extremes under the same candidates.
        shuffles = self.exchange.orders(len(maps.order), rng)
        cells, weight = np.empty(self._expression.shape), np.empty(len(self._expression), np.float32)
        for piece in self._pieces:
            cells[piece.rows], weight[piece.rows] = self._resampled(piece, shuffles, maps, directions, rng)
        cells = cells[:, self._unsorted]
        self._made[number] = (
            weight,
            None if self._detection is None else np.packbits(~np.isnan(cells), axis=1),
        )
        return cells

    def weight(self, number: int) -> np.ndarray:
        """Each null gene's weight in one resample. It is 0 for one with too few values to have been tested."""
        if number not in self._made:
            self.expression(number)
        return self._made[number][0]

    def present(self, number: int) -> np.ndarray:
        """The cells of one resample that are not missing."""
        self.weight(number)
        return np.unpackbits(np.asarray(self._made[number][1]), axis=1, count=self.design.samples)

    def _resampled(
        self,
        piece: _Piece,
        shuffles: np.ndarray,
        maps: Maps,
        directions: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        values = piece.scale.latent(piece.genes, rng)
        draw, count = piece.genes.draw(values, rng), len(values)
        inside = self._inside(draw)
        order = shuffles.take(rng.integers(len(shuffles), size=count), 0)
        noise = _reordered(draw.noise, order)
        odds = self._tail(piece.genes, draw, noise, directions, inside)
        np.exp(odds, out=odds)
        picked = choose(odds, rng)
        weight = odds.mean(axis=0) / odds[picked, np.arange(count)]
        # Weights average 1, and what error their sum has comes from the large ones, which are not in the tail.
        if (large := weight > 1).any():
            weight[large] *= (count - weight[~large].sum()) / weight[large].sum()
        noise = maps.turned(_reordered(noise, maps.order.take(picked, 0)), picked)
        weight *= self._add_two_states(noise, draw.sd, rng)
        # Normalisation has an error of its own, which matters in a small panel: about that of the mode of all effects.
        tested = self.exchange.tested
        error = rng.standard_normal((1 if self.whole else count, tested.shape[1])) @ tested.T
        noise += self._offset_error * np.median(draw.sd) * error
        shift = inside @ piece.genes.tested.T if inside.any() else 0.0
        cells = piece.scale.restored(draw, noise, shift, None if self.whole else weight, rng)
        if self._detection is None:
            return cells, weight

        # A cell's luck in being detected moves with its noise. So where the samples' curves agree, missing cells are
        # simply relabelled, whatever the true shape of the curve.
        chance, missing = self._detection.chance(values), np.isnan(self._expression[piece.rows])
        luck = rng.uniform(np.where(missing, chance, 0), np.where(missing, 1, chance))
        luck = _reordered(_reordered(luck, order), maps.order[picked])
        cells[luck > self._detection.chance(cells)] = np.nan
        untested = ~status.enough_values(~np.isnan(cells), self.design, censored=self._censored)
        cells[untested] = self._expression[piece.rows[untested]]  # something that every model can score
        return cells, weight * ~untested

    def _add_two_states(self, noise: np.ndarray, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Split a few genes along the tested columns, in place, and give the factor on each gene's weight."""
        chosen = 1 / 64 if self._two_state and not self.whole else self._two_state
        split = rng.random(len(noise)) < chosen
        size = TWO_STATE_SIZE * (1 + rng.pareto(TWO_STATE_TAIL, split.sum())).clip(max=10) * sd[split]
        along = rng.standard_normal((len(size), self.design.hypothesis.size))
        noise[split] += (size / np.linalg.norm(along, axis=1))[:, None] * along @ self.exchange.tested.T
        return np.where(split, self._two_state / (chosen or 1), (1 - self._two_state) / (1 - chosen))

    def _inside(self, draw: Draw) -> np.ndarray:
        """The effects that null genes have under a threshold: a changed gene's own, leaning toward the edge.

        A gene that is two standard errors beyond it can hardly be a false call, and stands for an unchanged one.
        """
        if not (threshold := self.design.hypothesis.threshold):
            return np.zeros_like(draw.effect)
        size, error = np.abs(draw.fit.effect), draw.sd[:, None] * np.sqrt(draw.fit.unscaled[:, 0])
        return np.sign(draw.effect) * np.minimum(size + error, threshold) * (size < threshold + 2 * error)

    def _tail(
        self,
        genes: Genes,
        draw: Draw,
        noise: np.ndarray,
        directions: np.ndarray,
        inside: np.ndarray | None = None,
        rows: np.ndarray | slice = slice(None),
    ) -> np.ndarray:
        """Roughly minus the log p-value of each gene under each map, as (map, gene)."""
        fixed = draw.noise @ self.exchange.nuisance
        total = (
            genes.squares + np.einsum("gs,gs->g", noise, noise) - np.einsum("gp,gp->g", fixed, fixed) + 1e-300
        )
        scale = np.sqrt(np.minimum(self.priors.variance.df + draw.fit.df + _KEEN, _MOST_DF) / (2 * total))
        along = directions @ (noise * scale[:, None])[rows].astype(np.float32).T
        if inside is not None and (threshold := self.design.hypothesis.threshold):
            unit = scale / np.sqrt(draw.fit.unscaled[:, 0, 0])
            sign = np.sign(self.exchange.tested[:, 0] @ genes.tested[:, 0])
            along = np.clip(np.abs(sign * along + inside[:, 0] * unit) - threshold * unit, 0, 8)
        along *= along
        return along[0] if len(along) == 1 else along.sum(axis=0)

    def _together(self) -> np.ndarray:
        """A statistic for some null genes under maps that they share, as (map, gene). No seed changes it."""
        rng = np.random.default_rng(0)
        piece = self._learning
        draw = piece.genes.draw(piece.scale.latent(piece.genes, rng), rng)
        directions = self.exchange.maps(_MAPS, rng).pulled_back(self.exchange.tested).astype(np.float32)
        rows = evenly(np.arange(len(piece.rows)), 1500)
        return self._tail(piece.genes, draw, draw.noise, directions, rows=rows)
