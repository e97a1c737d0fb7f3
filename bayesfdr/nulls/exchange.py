"""What a design allows to be exchanged: orthogonal maps that leave the law of white noise as it is.

A map is a restricted permutation (Winkler et al. 2015), followed by a partial rotation (Langsrud 2005). If a
random permutation repeats the observed labelling with the probability P, the angle's tangent is about (5 P)^2.
"""

from dataclasses import dataclass

import numpy as np

from bayesfdr.design import Design
from bayesfdr.design.layout import renumbered
from bayesfdr.linear.basis import Basis

# With this many distinct permutations, each is rotated by about 45 degrees. With fewer, their few values would leave
# the null no tail. With more the rotation fades, as the square, because it makes heavy-tailed noise normal.
HALF_ROTATION = 5.0


def permutations(codes: np.ndarray, count: int, rng: np.random.Generator, *, whole: bool) -> np.ndarray:
    """Random orders (order, sample) within groups numbered from 0. If ``whole``, groups of one size swap places."""
    sizes = np.bincount(codes := codes.astype(int))
    places = np.arange(len(sizes))[None]
    if whole:
        places = np.empty((count, len(sizes)), int)
        places[:, sizes.argsort(kind="stable")] = (sizes + rng.random(places.shape)).argsort(axis=1)
    orders = np.empty((count, len(codes)), int)
    orders[:, codes.argsort(kind="stable")] = (places[:, codes] + rng.random(orders.shape)).argsort(axis=1)
    return orders


def reordered(values: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Each row in its own order; several times quicker than ``take_along_axis``."""
    return values.take(orders + np.arange(0, values.size, values.shape[1])[:, None])


@dataclass(frozen=True)
class Maps:
    r"""Each map permutes the samples, and then rotates by two Householder reflections, :math:`I - 2 u u^T`."""

    order: np.ndarray  # (map, sample)
    normals: np.ndarray | None  # (2, map, sample): the unit vectors u

    def applied(self, vectors: np.ndarray, which: np.ndarray) -> np.ndarray:
        """The image of each row under its own map."""
        vectors = reordered(vectors, self.order.take(which, 0))
        for normal in () if self.normals is None else self.normals.take(which, axis=1):
            vectors -= 2 * np.einsum("gs,gs->g", vectors, normal)[:, None] * normal
        return vectors

    def transposed(self, basis: np.ndarray) -> np.ndarray:
        """Vectors (k, map, sample) whose product with some noise is that of ``basis`` (sample, k) with its image."""
        vectors = np.repeat(basis.T[:, None], len(self.order), axis=1)
        for normal in () if self.normals is None else self.normals[::-1]:
            vectors -= 2 * np.vecdot(vectors, normal)[..., None] * normal
        return np.take_along_axis(vectors, self.order.argsort(axis=1)[None], axis=2).astype(np.float32)


class Exchange:
    """Samples move within their subjects, and whole subjects swap. Otherwise they move within their blocks.

    A cell that is not compared may have noise of its own, so it is kept apart. ``full`` makes the rotation uniform.
    """

    def __init__(self, design: Design, basis: Basis, *, full: bool = False) -> None:
        self.basis, self._whole, block = basis, design.subject is not None, design.omnibus.block
        apart = np.where(design.compared, -1, design.cells)
        self._groups = design.units if self._whole else renumbered(apart, apart if block is None else block)
        self._rotated = np.isin(
            self._groups, self._groups[(np.abs(basis.tested) > 1e-9).any(axis=1) & design.compared]
        )
        dimensions = self._rotated.sum() - np.sum(basis.nuisance[self._rotated] ** 2)

        tested = np.linalg.qr(design.adjusted)[0]
        overlap = np.sum((tested[self.orders(1000, np.random.default_rng(0))].mT @ tested) ** 2, axis=(1, 2))
        # The probability that a permutation is the observed labelling again: a third at 2 v 2, a tenth at 3 v 3.
        self.repeat = float(np.mean(overlap > 0.95 * tested.shape[1]))
        self._tangent = (1e9 if full else (HALF_ROTATION * self.repeat) ** 2) / np.sqrt(dimensions)

    def orders(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random permutations, as (permutation, sample)."""
        return permutations(self._groups, count, rng, whole=self._whole)

    def maps(self, count: int, rng: np.random.Generator) -> Maps:
        """Random maps. The rotation carries a direction near a tested one onto it."""
        orders = self.orders(count, rng)
        if not self._tangent:
            return Maps(orders, None)
        tested = _unit(self.basis.along_tested(rng.standard_normal(orders.shape)))
        away = rng.standard_normal(orders.shape) * self._rotated
        away -= away @ self.basis.nuisance @ self.basis.nuisance.T
        return Maps(orders, np.stack([_unit(tested + _unit(tested + self._tangent * away)), tested]))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
