"""The classical statistics. Each maps ``(data, null)`` to scores, as ``bf.score`` does for a model.

Whatever a statistic tunes is estimated once, on the observed genes, and held fixed for the null genes.
"""

from functools import partial

from bayesfdr.classical.discovery import odp
from bayesfdr.classical.fudge import sam
from bayesfdr.classical.moderated import b_statistic, limma_p_values, moderated_t
from bayesfdr.classical.plain_t import student_t, welch
from bayesfdr.classical.scoring import Statistic, scores

STATISTICS: dict[str, Statistic] = {
    "student_t": student_t,
    "welch": welch,
    "sam": sam,
    "moderated_t": moderated_t,
    "moderated_t_trend": partial(moderated_t, trend=True),
    "b_statistic": b_statistic,
    "odp": odp,
}

__all__ = [
    "STATISTICS",
    "Statistic",
    "b_statistic",
    "limma_p_values",
    "moderated_t",
    "odp",
    "sam",
    "scores",
    "student_t",
    "welch",
]
