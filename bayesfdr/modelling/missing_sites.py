r"""The evidence in missing cells as a quadratic in the effects, by expectation propagation (EP; Minka 2001).

The chance that a cell goes unseen is a step in its mean :math:`m`, which leaves a joint test a numerical integral over
every coefficient. EP puts a *site* in the place of each step,

.. math:: \log t(m) = c + \nu m - \tau m^2 / 2

which gives the posterior the same mass, mean and variance, with the other sites in place. The effects then have a
closed form.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesfdr.adjust.detection import VARIABLES, Detection
from bayesfdr.design import Design
from bayesfdr.linear.values import filled
from bayesfdr.modelling.fitted import predictions, summarised, variances
from bayesfdr.modelling.generic import log2_values
from bayesfdr.modelling.means import slab_axes

_STEPS, _DAMPING = 6, 0.7  # all sites move at once, so a full step would overshoot


def missing_sites(
    model: pm.Model, effect: TensorVariable, expected: float, slab: TensorVariable
) -> TensorVariable:
    """For a changed gene in a joint test, a far quicker approximation of :func:`bayesfdr.missing_terms`.

    Cells are lost by the experiment's detection curves.

    Parameters
    ----------
    model, effect, expected
        As for :func:`bayesfdr.missing_terms`.
    slab
        About how large each gene's effects can be, as a function of the data alone.
    """
    own, size = (variances(model, expected)[1][:, None], slab[:, None]), len(model.coords["coefficient"])
    values = log2_values(model)
    parts = [pt.broadcast_to(part, values.shape) for part in (*own, *(model[name] for name in VARIABLES))]
    form = summarised(model, _quadratic, pt.stack([values, *parts]), size + 1, size + 1, None)
    terms = [1, *(effect[:, i] for i in range(size))]
    return -sum(
        form[i, j] * terms[i] * terms[j] / (1 + (i == j)) for i in range(size + 1) for j in range(i + 1)
    )


def _quadratic(parts: np.ndarray, design: Design, weights: np.ndarray | float, ratio: float) -> np.ndarray:
    """The matrices Q, as (term, term, gene), for which the sites add up to -x'Qx / 2 with x = (1, effects)."""
    axes = slab_axes(design)
    out = np.zeros((parts.shape[1], len(axes) + 1, len(axes) + 1))
    if (rows := np.isnan(parts[0]).any(axis=1)).any():
        values, variance, slab, *curves = parts[:, rows]
        missing, (base, _, shared, rest, *slopes) = (
            np.isnan(values),
            predictions(values, design, weights, ratio),
        )
        # The unknowns are the effects, and the error of the baseline that the missing cells share.
        columns = np.stack([*slopes, missing * shared * np.sqrt(variance)], axis=2)
        prior = np.zeros((len(values), *out.shape[1:]))
        spread = slab[:, 0] ** 2 + filled(values).var(axis=1)
        prior[:, :-1, :-1], prior[:, -1, -1] = np.linalg.inv(axes @ axes.T) / spread[:, None, None], 1
        known = np.where(missing, 0, weights / variance)
        detection = Detection((curves[0] - base)[missing], curves[1][missing], curves[2][missing])
        constant, pull, precision = _sites(
            columns,
            prior,
            known,
            known * (filled(values) - base),
            missing,
            detection,
            (variance * rest)[missing],
        )
        linear, square = np.vecmat(pull, columns), (columns.mT * precision[:, None]) @ columns
        whole = np.block(
            [[-2 * constant.sum(axis=1)[:, None, None], -linear[:, None]], [-linear[..., None], square]]
        )
        # Integrate the shared error out.
        edge, corner = whole[:, -1, :-1], whole[:, -1, -1] + 1
        out[rows] = whole[:, :-1, :-1] - edge[:, :, None] * edge[:, None] / corner[:, None, None]
        out[rows, 0, 0] += np.log(corner)
    return out.transpose(1, 2, 0)


def _sites(
    columns: np.ndarray,
    prior: np.ndarray,
    precisions: np.ndarray,
    pulls: np.ndarray,
    missing: np.ndarray,
    detection: Detection,
    noise: np.ndarray,
) -> np.ndarray:
    r"""Each cell's :math:`c, \nu, \tau`, in a regression on ``columns`` (gene, sample, term) with a normal ``prior``.

    The cells that are present give their own ``precisions`` and ``pulls``. The last two are by missing cell.
    """
    # The sites start below the limits, since a whole group can also be explained as missing at random.
    step = noise + detection.width**2
    precision, pull = 1 / step, (detection.limit - np.sqrt(step)) / step
    for left in range(_STEPS, -1, -1):
        precisions[missing], pulls[missing] = precision, pull
        gain = columns @ np.linalg.inv(prior + (columns.mT * precisions[:, None]) @ columns)
        mean, variance = (
            np.matvec(gain, np.vecmat(pulls, columns))[missing],
            np.vecdot(gain, columns)[missing],
        )
        # The cavity: a cell's mean under all but its own site.
        wide, slope = variance / (1 - variance * precision), pull - precision * mean
        log_chance, first, second = detection.log_unseen(centre := mean - wide * slope, wide + noise)
        if left:
            # Cells lost at random can make a site flat or convex. It is kept to a peak of about 1, as a chance is.
            curvature = np.maximum(-second / (1 + wide * second), first**2 / (1 - 2 * log_chance))
            precision += _DAMPING * (curvature - precision)
            pull += _DAMPING * (first + curvature * (centre + wide * first) - pull)
    log_mass = pull * mean - (precision * mean**2 + wide * slope**2 + np.log1p(wide * precision)) / 2
    sites = np.zeros((3, *missing.shape))
    sites[:, missing] = log_chance - log_mass, pull, precision
    return sites
