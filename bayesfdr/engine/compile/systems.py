"""The normal equations of a regression, for every gene of a block at once.

Weights and values broadcast to (resample, gene, sample), and a design is (resample or 1, sample, term). Columns
that share no sample, as those of pairs or subjects, need only their sums. So a gene costs a matrix as large as
the other columns are many, and weights that all genes share cost one matrix in all.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayesfdr.engine.compile.cache import kernel
from bayesfdr.engine.graph.regression import disjoint_columns

_RANK_TOLERANCE = 1e-10  # others explain a column that has less than this share of its squared length left


@dataclass(frozen=True)
class _Disjoint:
    """The columns ``chosen``, of which each sample has a ``value`` in at most one: that in ``column``."""

    chosen: np.ndarray
    column: np.ndarray
    value: np.ndarray

    @classmethod
    def among(cls, design: np.ndarray) -> "_Disjoint":
        """A design that differs by resample counts as dense."""
        chosen = np.array(disjoint_columns(design[0]) if len(design) == 1 else [], int)
        columns = design[0][:, chosen]
        return cls(chosen, (columns != 0) @ np.arange(len(chosen)), columns.sum(1))

    def sums(self, values: np.ndarray, times: np.ndarray | float = 1.0) -> np.ndarray:
        """The product of ``values * times`` with each of the columns."""
        out = np.zeros((*values.shape[:-1], len(self.chosen)))
        if len(self.chosen):
            rows = np.require(values, float, ["C", "W"]).reshape(-1, len(self.value))
            _add_up(rows, self.value * times, self.column, out.reshape(len(rows), -1))
        return out


@kernel("void(f8[:, ::1], f8[::1], i8[::1], f8[:, ::1])")
def _add_up(rows: np.ndarray, times: np.ndarray, column: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        for s in range(len(times)):
            out[i, column[s]] += rows[i, s] * times[s]


def _by_sample(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    return np.broadcast_to(values, np.broadcast_shapes(np.shape(values), (1, 1, design.shape[1])))


def _gram(weights: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Z'WZ, as (resample, gene, term, term)."""
    terms = design.shape[-1]
    if weights.shape[1] < terms:  # the products of all pairs of columns would be the larger array
        return (design[:, None] * weights[..., None]).mT @ design[:, None]
    flat = weights @ (design[..., None] * design[..., None, :]).reshape(*design.shape[:2], terms * terms)
    return flat.reshape(*flat.shape[:2], terms, terms)


def _times(rows: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Each gene's row times its matrix; in one product where all genes share the matrix."""
    return rows @ matrices[:, 0] if matrices.shape[1] == 1 else np.einsum("...i,...ij->...j", rows, matrices)


class System:
    """A root of ``Z'WZ + R``. ``parts`` are the designs that make up Z, each followed by its ridge."""

    def __init__(self, weights: np.ndarray, *parts: np.ndarray) -> None:
        designs, ridges = [design[:, 0] for design in parts[::2]], parts[1::2]
        resamples = max(map(len, designs))
        sparse = (
            design if np.any(r) else _sparser(design) for design, r in zip(designs, ridges, strict=True)
        )
        design = np.concatenate([np.broadcast_to(d, (resamples, *d.shape[1:])) for d in sparse], -1)
        part = np.repeat(np.arange(len(designs)), [d.shape[-1] for d in designs])
        ridge = np.concatenate(np.broadcast_arrays(*ridges, np.zeros((1, 1, 1)))[:-1], -1)
        weights = _by_sample(weights, design)

        # Eliminate the disjoint columns, whose part of the matrix is diagonal.
        self._disjoint = disjoint = _Disjoint.among(design)
        self._dense = dense = np.delete(design, disjoint.chosen, -1)
        diagonal = disjoint.sums(weights, disjoint.value) + ridge[..., part[disjoint.chosen]]
        self._scale = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
        self._cross = np.empty((*diagonal.shape[:2], dense.shape[-1], diagonal.shape[-1]))
        for j, column in enumerate(dense[0].T):
            np.multiply(disjoint.sums(weights, column), self._scale, out=self._cross[:, :, j])
        dense_ridge = ridge[..., np.delete(part, disjoint.chosen), None]
        gram = _gram(weights, dense) + dense_ridge * np.eye(dense.shape[-1])
        lengths = np.einsum("...ii->...i", gram)
        if len(disjoint.chosen):
            gram = gram - self._cross @ self._cross.mT
        self._whitener, pivots = _inverse_root(gram, lengths)

        # Against the priors' own determinant, which leaves the columns that are flat.
        columns = np.bincount(part)
        self.flat_rank = -np.sum((ridge > 0) * columns, -1, float, keepdims=True)
        self.log_determinant = -np.sum(np.log(np.where(ridge > 0, ridge, 1)) * columns, -1, keepdims=True)
        for each in (diagonal, pivots):
            self.flat_rank = self.flat_rank + (each > 0).sum(-1, keepdims=True)
            logs = np.log(np.where(each > 0, each, 1))
            self.log_determinant = self.log_determinant + logs.sum(-1, keepdims=True)

    def whitened(self, values: np.ndarray) -> np.ndarray:
        """``Z' values`` in coordinates in which the matrix is the identity."""
        values = _by_sample(values, self._dense)
        if not len(self._disjoint.chosen):
            return _times(values @ self._dense, self._whitener)
        first = self._disjoint.sums(values) * self._scale
        return np.concatenate(
            [first, _times(values @ self._dense - _times(first, self._cross.mT), self._whitener)], -1
        )


def _sparser(design: np.ndarray) -> np.ndarray:
    """Undo the centring of indicators. Beside a constant column, that changes neither span nor determinant."""
    constant = (design == design[:1, :1]).all((0, 1)) & (design[0, 0] != 0)
    if not constant.any():
        return design
    typical = np.quantile(design[0], 0.5, axis=0, method="lower")
    typical[constant.argmax()] = 0
    return design - typical


def _inverse_root(gram: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """U with ``U' gram U`` the identity, and the pivots. Both are 0 for a column that those before it explain."""
    size = gram.shape[-1]
    out, pivots = np.zeros(gram.shape), np.zeros(gram.shape[:-1])
    if size:
        floors = np.ascontiguousarray(_RANK_TOLERANCE * lengths).reshape(-1, size)
        matrices = np.ascontiguousarray(gram).reshape(-1, size, size)
        _orthogonalise(matrices, floors, out.reshape(matrices.shape), pivots.reshape(-1, size))
    return out, pivots


@kernel("void(f8[:, :, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1])")
def _orthogonalise(gram: np.ndarray, floors: np.ndarray, out: np.ndarray, pivots: np.ndarray) -> None:
    """Gram-Schmidt in each matrix's inner product. LAPACK's Cholesky has no way to skip a column."""
    for t in range(len(gram)):
        for j in range(gram.shape[1]):
            pivot = gram[t, j, j]
            out[t, j, j] = 1.0
            for k in range(j):
                overlap = 0.0
                for i in range(k + 1):
                    overlap += out[t, i, k] * gram[t, j, i]
                for i in range(k + 1):
                    out[t, i, j] -= overlap * out[t, i, k]
                pivot -= overlap * overlap
            pivots[t, j] = pivot if pivot > floors[t, j] else 0.0
            scale = 1 / np.sqrt(pivot) if pivot > floors[t, j] else 0.0
            for i in range(j + 1):
                out[t, i, j] *= scale


def eigen(*upper: np.ndarray) -> np.ndarray:
    """From a triangle, row by row: the eigenvectors as columns, and in one more row the eigenvalues."""
    entries = np.stack(np.broadcast_arrays(*upper), -1)
    size = math.isqrt(2 * len(upper))
    matrix = np.zeros((*entries.shape[:-1], size, size))
    matrix[..., *np.triu_indices(size)] = np.nan_to_num(entries)
    values, vectors = np.linalg.eigh(matrix, "U")
    return np.concatenate([vectors, values[..., None, :]], -2)


class Spectrum:
    """The eigenvalues of ``Z'WZ``, once any ``other`` terms are eliminated. They take the place of the samples."""

    def __init__(self, weights: np.ndarray, design: np.ndarray, other: System | None = None) -> None:
        self._design = design = design[:, 0]
        self._disjoint, self._vectors, self._other = _Disjoint.among(design), None, other
        weights, samples = _by_sample(weights, design), design.shape[1]
        if other or len(self._disjoint.chosen) < design.shape[-1]:
            gram = _gram(weights, design)
            if other:
                columns = np.moveaxis(design[:, None], -1, 0)
                self._cross = np.stack([other.whitened(weights * column) for column in columns], -1)
                gram = gram - self._cross.mT @ self._cross
            values, vectors = np.linalg.eigh(gram)
            self.eigenvalue, self._vectors = np.maximum(values[..., -samples:], 0), vectors[..., -samples:]
        else:
            self.eigenvalue = self._disjoint.sums(weights, self._disjoint.value)

    def rotated(self, values: np.ndarray) -> np.ndarray:
        """``Z' values`` along the eigenvectors."""
        values = _by_sample(values, self._design)
        if self._vectors is None:
            return self._disjoint.sums(values)
        sums = values @ self._design
        if self._other:
            sums = sums - _times(self._other.whitened(values), self._cross)
        return _times(sums, self._vectors)

    def loading(self, row: np.ndarray) -> np.ndarray:
        """A row with an entry for each term, along the eigenvectors."""
        return row[..., self._disjoint.chosen] if self._vectors is None else _times(row, self._vectors)
