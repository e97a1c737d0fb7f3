"""What a design allows to be exchanged: orthogonal maps that leave the law of whitened noise as it is."""

from dataclasses import dataclass

import numpy as np

from bayesfdr.design import Design
from bayesfdr.linear.regression import LeastSquares

# A design with this many relabellings has each turned about half way to a random direction. With fewer, their few
# values would leave the null no tail; with more, the turn fades, and the noise keeps its own shape.
HALF_TURN = 10.0


@dataclass(frozen=True)
class Maps:
    """Each map reorders the samples, and then turns the result by two reflections."""

    order: np.ndarray  # (map, sample)
    mirrors: np.ndarray | None  # (2, map, sample), of unit length

    def turned(self, vectors: np.ndarray, which: np.ndarray) -> np.ndarray:
        """Reflect each reordered row as its map does."""
        for mirror in () if self.mirrors is None else self.mirrors.take(which, axis=1):
            vectors = vectors - 2 * np.einsum("gs,gs->g", vectors, mirror)[:, None] * mirror
        return vectors

    def pulled_back(self, basis: np.ndarray) -> np.ndarray:
        """Vectors (k, map, sample) whose product with some noise is that of ``basis`` (sample, k) with its image."""
        vectors = np.repeat(basis.T[:, None], len(self.order), axis=1)
        for mirror in () if self.mirrors is None else self.mirrors[::-1]:
            vectors -= 2 * np.vecdot(vectors, mirror)[..., None] * mirror
        return np.take_along_axis(vectors, self.order.argsort(axis=1)[None], axis=2)


class Exchange:
    """Samples move within their blocks or subjects, and whole subjects swap with others of their size.

    ``turn`` scales `HALF_TURN`; infinity gives pure rotations.
    """

    def __init__(self, design: Design, weights: np.ndarray, turn: float = 1.0) -> None:
        self.design, self.samples = design, design.samples
        codes = design.block if design.subject is None else design.subject
        codes = np.zeros(self.samples) if codes is None else codes
        # Numbered by their first samples, so that the codes themselves do not matter.
        _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
        self._codes = first.argsort().argsort()[codes]

        whitened = LeastSquares(design, weights).whitened
        self.nuisance = np.linalg.qr(whitened(design.nuisance.T).T)[0]
        columns = whitened(design.hypothesis.columns.T).T
        tested = np.linalg.qr(columns - self.nuisance @ (self.nuisance.T @ columns))[0]
        self.tested = tested * np.sign(tested[(np.abs(tested) > 1e-9).argmax(axis=0), range(tested.shape[1])])
        # A block in which nothing is tested may have a noise of its own, so it is not turned into the others.
        self._turning = np.isin(self._codes, self._codes[(np.abs(tested) > 1e-9).any(axis=1)])
        self._room = self._turning.sum() - np.sum(self.nuisance[self._turning] ** 2)  # their dimensions

        plain = LeastSquares(design).without_tested()
        basis = np.linalg.qr((design.hypothesis.columns.T - plain.fitted(design.hypothesis.columns.T)).T)[0]
        overlap = np.sum((basis[self.orders(1000, np.random.default_rng(0))].mT @ basis) ** 2, axis=(1, 2))
        # The chance that a relabelling is the observed one again: a third at 2 v 2, and a tenth at 3 v 3.
        self.repeat = float(np.mean(overlap > 0.95 * basis.shape[1]))
        self._turn = turn * HALF_TURN * self.repeat if turn < np.inf else 1e9

    def orders(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random permutations, as (permutation, sample)."""
        codes, sizes = self._codes, np.bincount(self._codes)
        places = np.arange(len(sizes))[None]
        if self.design.subject is not None:
            places = np.empty((count, len(sizes)), int)
            places[:, sizes.argsort(kind="stable")] = (sizes + rng.random(places.shape)).argsort(axis=1)
        orders = np.empty((count, self.samples), int)
        orders[:, codes.argsort(kind="stable")] = (places[:, codes] + rng.random(orders.shape)).argsort(
            axis=1
        )
        return orders

    def maps(self, count: int, rng: np.random.Generator) -> Maps:
        """Random maps. The turn carries a direction near the tested one onto it."""
        orders = self.orders(count, rng)
        if not self._turn:
            return Maps(orders, None)
        tested = _unit(rng.standard_normal((count, self.tested.shape[1])) @ self.tested.T)
        away = rng.standard_normal(orders.shape) * self._turning
        away -= away @ self.nuisance @ self.nuisance.T
        near = _unit(tested + self._turn * away / np.sqrt(self._room))
        return Maps(orders, np.stack([_unit(tested + near), tested]))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
