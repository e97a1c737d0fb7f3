r"""The variance of an estimate from the independent units' own residuals, whatever their covariance.

This is the cluster-robust estimator CR2 of Bell & McCaffrey (2002). It serves where own effects cannot be learned
across rows, because the rows are few and move together. With whitened residuals :math:`r`, the hat matrix :math:`H`
and the tested directions :math:`a`, each unit :math:`u` contributes

.. math:: c_u = a_u^T (I - H_{uu})^{-1/2} r_u, \quad \hat\Omega = \sum_u c_u c_u^T

In two equal groups or in pairs, that gives the ordinary t statistic and its degrees of freedom.
"""

import numpy as np
from scipy import sparse

from bayesfdr.design import Design
from bayesfdr.linear.basis import Basis

_TIE = 1e-9  # the weight of all other residuals, which decide only if the compared cells have none


class Sandwich:
    r"""The variance along a tested direction is :math:`r^T W r`, and unbiased for white noise.

    Its degrees of freedom are Satterthwaite's, :math:`1 / \operatorname{tr} (W (I - H))^2`.
    """

    def __init__(self, design: Design, basis: Basis) -> None:
        self._fitted, self._size = np.hstack([basis.nuisance, basis.tested]), basis.tested.shape[1]
        order, blocks = np.argsort(design.units, kind="stable"), []
        for unit in np.split(order, np.cumsum(np.bincount(design.units))[:-1]):
            free, axes = np.linalg.eigh(np.eye(len(unit)) - self._fitted[unit] @ self._fitted[unit].T)
            blocks.append(axes / np.sqrt(np.where(free > 1e-8, free, np.inf)) @ axes.T @ basis.tested[unit])
        self._units = sparse.csr_array(sparse.block_diag(list(map(sparse.coo_array, blocks))))[
            order.argsort()
        ]
        form = self._units @ self._units.T + _TIE * sparse.eye_array(design.samples)
        inside = self._fitted.T @ (half := form @ self._fitted)
        mean = form.trace() - inside.trace()
        self._form = form / mean
        self.df = float(mean**2 / ((form * form).sum() - 2 * np.sum(half**2) + np.sum(inside**2)))

    def _residuals(self, white: np.ndarray) -> np.ndarray:
        return white - white @ self._fitted @ self._fitted.T

    def variance(self, white: np.ndarray) -> np.ndarray:
        """For whitened values (row, sample), the mean variance of their coordinates along the tested directions."""
        residuals = self._residuals(white)
        return np.maximum(np.vecdot(residuals @ self._form, residuals), 0)

    def covariance(self, white: np.ndarray) -> np.ndarray:
        """The covariance of those coordinates, as (row, direction, direction)."""
        parts = (self._residuals(white) @ self._units).reshape(len(white), -1, self._size)
        return parts.mT @ parts
