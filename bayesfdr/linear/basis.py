"""Orthonormal directions among the samples, in which whitened noise splits into what is tested, fitted and left."""

from dataclasses import dataclass

import numpy as np

from bayesfdr.design import Design
from bayesfdr.linear.regression import LeastSquares


@dataclass(frozen=True)
class Basis:
    """The QR decomposition of a whitened design, as (sample, direction). All other directions are residuals."""

    nuisance: np.ndarray
    tested: np.ndarray

    @classmethod
    def of(cls, design: Design, weights: np.ndarray | None = None, ratio: float = 1.0) -> "Basis":
        """Whiten by the samples' ``weights`` and the subjects' variance ``ratio``, as `LeastSquares` does."""
        columns = np.column_stack([design.nuisance, design.adjusted])
        both = np.linalg.qr(LeastSquares(design, weights, ratio).whitened(columns.T).T)[0]
        return cls(*np.hsplit(both, [design.nuisance.shape[1]]))

    def along_tested(self, vectors: np.ndarray) -> np.ndarray:
        """Project rows on the tested directions. That does not depend on how the hypothesis was written."""
        return vectors @ self.tested @ self.tested.T
