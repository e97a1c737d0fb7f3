"""The numerical routes, on densities whose integrals are known."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.compile.kernel import Draws, kernel_for
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.plan import Integrand
from bayesfdr.engine.integrate.climb import Frames, climb
from bayesfdr.engine.integrate.quadrature import Quadrature
from bayesfdr.engine.integrate.rules import rung, rungs


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_the_ladder_of_rules_converges_on_a_shifted_density_with_heavier_tails(size):
    law = stats.multivariate_t(np.full(size, 0.2), np.eye(size), 12)
    rules = [rung(size, level)[0] for level in range(rungs(size, 8000))]
    errors = [abs(logsumexp(rule.log_weight + law.logpdf(rule.nodes))) for rule in rules]
    assert errors[-1] < min(errors[0], 0.01)


def test_each_item_climbs_to_its_own_peak_and_shape():
    rng = np.random.default_rng(0)
    centres, roots = rng.normal(0, 30, (20, 3)), np.tril(rng.normal(0, 0.3, (20, 3, 3)), -1) + np.eye(3)
    roots *= np.geomspace(0.01, 10, 20)[:, None, None]

    def density(items, points):
        z = np.matvec(np.linalg.inv(roots[items]), points.transpose(0, 2, 1) - centres[items])
        return -0.5 * (z**2).sum(-1)

    frames = climb(density, Frames.around(np.zeros(3), np.eye(3), 20))
    assert np.abs(frames.standardise(centres.T)).max() < 0.05
    np.testing.assert_allclose(frames.log_volume, np.linalg.slogdet(roots)[1], atol=0.05)


def test_quadrature_finds_a_far_peak_and_follows_the_draws():
    u, far, shift = x.leaf("u", level=x.LATENT), x.leaf("far", level=x.GENE), x.leaf("shift", level=x.DRAW)
    # A normal near zero, and three times its mass under a t that lies far off for some items.
    near, t = -((u - shift) ** 2) / 2 - np.log(2 * np.pi) / 2, -3 * x.log(1 + (u - far) ** 2 / 5)
    integrand = Integrand(x.log_sum([near, t + np.log(3) + stats.t.logpdf(0, 5)]), (u,), 0)
    places = np.r_[np.zeros(20), 15, -40, 90]
    density = kernel_for(integrand).bind(Evaluator(lambda _: places[None, :, None]), len(places))
    draws = Draws({shift: 0}, np.array([[0.0], [0.3], [-0.4]]), {}.get)
    np.testing.assert_allclose(Quadrature(density, draws.first, "score")(draws), np.log(4), atol=0.01)
