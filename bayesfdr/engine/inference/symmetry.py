"""Find parameters that can turn without changing the posterior at all, as the loadings of two factors can."""

import numpy as np
from scipy.linalg import null_space

from bayesfdr.engine.integrate.blocks import spaced
from bayesfdr.engine.integrate.integrator import Integrator
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.errors import ConvergenceError

_STEP, _FLAT = 1e-4, 1e-7  # of the differences; and a slope, relative to the steepest, that is rounding error


def require_no_rotation(likelihood: Likelihood) -> None:
    """Refuse a posterior that is constant along a curve, which no sampler here could travel in many dimensions.

    Such a direction changes no gene's likelihood, differs from place to place, and is level in the prior too.
    A parameter that is merely unused, or that only its prior pins down, is sampled as usual.
    """
    space, rng = likelihood.space, np.random.default_rng(0)
    steps, places = _STEP * np.eye(space.size), rng.uniform(-0.5, 0.5, (2, space.size))
    genes = spaced(likelihood.observed.genes, 8 * space.size)
    by_gene = Integrator.choose(likelihood).near(genes, space.constrain(places)[0], 0, rng)

    def slopes(place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (up, high), (down, low) = (space.constrain(place + sign * steps) for sign in (1, -1))
        return (by_gene(up) - by_gene(down)).T, high - low

    (here, prior), (there, _) = map(slopes, places)
    if len(genes) < space.size or not all(np.isfinite(a).all() for a in (here, there, prior)):
        return
    straight = null_space(np.vstack([here, there]), _FLAT)
    curved = null_space(np.vstack([here / np.abs(here).max(), straight.T]), _FLAT)
    if curved.size and np.linalg.norm(prior @ curved) < 1e-4 * np.linalg.norm(prior):
        raise ConvergenceError(
            f"{space.name_of(int(np.abs(curved[:, 0]).argmax()))!r} is not identified: its values can be rotated "
            "with no change in the likelihood or the prior, as the loadings of several factors can. Fix enough of "
            "them to stop that, such as one loading of the second factor at 0."
        )
