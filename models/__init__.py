"""The shipped models. Each is a function from an experiment to a plain ``pm.Model``, and uses public names only."""

from .adaptive import adaptive
from .cao import cao
from .dropout import dropout
from .gamma_gamma import gamma_gamma
from .negative_binomial import negative_binomial
from .normal import normal
from .student import student
from .three_way import three_way
from .weighted_counts import weighted_counts
from .weighted_proportions import weighted_proportions

__all__ = [
    "adaptive",
    "cao",
    "dropout",
    "gamma_gamma",
    "negative_binomial",
    "normal",
    "student",
    "three_way",
    "weighted_counts",
    "weighted_proportions",
]
