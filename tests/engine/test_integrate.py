"""The numerical routes, on densities whose integrals are known."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp

from bayesfdr.engine.compile.emit import DRAW_BLOCK, TILE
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


@pytest.mark.parametrize("size", [4, 9, 40])
@pytest.mark.parametrize(("level", "degree"), [(-1, 11), (0, 7), (1, 15)])
def test_the_rules_on_spheres_have_the_moments_of_a_normal(size, level, degree):
    fourth = []
    for rule in rung(size, level):
        weights, z = np.exp(rule.log_weight + stats.norm.logpdf(rule.nodes).sum(1)), rule.nodes
        np.testing.assert_allclose(weights * z.T @ z, np.eye(size), atol=1e-12)
        np.testing.assert_allclose(weights * z.T**2 @ z, 0, atol=1e-12)
        assert weights @ z[:, 0] ** (degree - 1) == pytest.approx(stats.norm.moment(degree - 1))
        for power in range(5 if level == 1 else 3):  # of the squared radius in the other coordinates
            assert weights @ (z[:, 1:] ** 2).sum(1) ** power == pytest.approx(
                stats.chi2.moment(power, size - 1)
            )
        fourth.append(weights @ z[:, 1] ** 4)
    # No variant has this one right, but their errors are independent, and average out.
    assert np.mean(fourth) == pytest.approx(3, abs=4 * stats.sem(fourth))


@pytest.mark.parametrize("items", [3, TILE + 5])
def test_a_kernel_keeps_values_between_nodes_only_while_they_hold(items):
    rng = np.random.default_rng(0)
    u, v = (x.leaf(name, level=x.LATENT) for name in "uv")
    y, a = x.leaf("y", level=x.GENE | x.SAMPLE), x.leaf("a", level=x.DRAW)
    first = x.total(x.call("gammaln", y + x.exp(u)))  # follows the first coordinate alone
    integrand = Integrand(first * (a + v) / 20 - x.total(x.log(y + x.exp(u + v))) - a * u**2, (u, v), 1)
    cells, shared = rng.uniform(0.5, 3, (items, 4)), rng.uniform(0.5, 2, (DRAW_BLOCK + 3, 1))
    density, draws = (
        kernel_for(integrand).bind(Evaluator(lambda _: cells[None]), items),
        Draws({a: 0}, shared, {}.get),
    )
    # Runs of equal values, the same for all items and at both ends, each broken once by a single item.
    nodes, log_weight = rng.normal(size=(120, 2, items)), rng.normal(size=(120, items))
    nodes[:, 0] = np.repeat([0, 0.7, -1, 0], [50, 1, 19, 50])[:, None]
    nodes[[10, 60, 100], 0, [0, items // 2, -1]] = 0.3

    us, vs, draw = nodes[:, 0], nodes[:, 1], shared[..., None]
    expected = gammaln(cells + np.exp(us)[..., None]).sum(2) * (draw + vs) / 20 - draw * us**2
    expected -= np.log(cells + np.exp(us + vs)[..., None]).sum(2)
    np.testing.assert_allclose(density.at(draws, nodes), expected, atol=1e-8)
    found = density.integral(draws, nodes, log_weight)
    np.testing.assert_allclose(found, logsumexp(expected + log_weight, 1), atol=1e-8)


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


def log_gammas(count):
    """Items whose log integral is ``gammaln(shape)``, and a function from shapes to draws."""
    u, shift, shape = (
        x.leaf("u", level=x.LATENT),
        x.leaf("shift", level=x.GENE),
        x.leaf("shape", level=x.DRAW),
    )
    kernel = kernel_for(Integrand(shape * (u - shift) - x.exp(u - shift), (u,), 0))
    density = kernel.bind(Evaluator(lambda _: np.linspace(-1, 1, count)[None, :, None]), count)
    return density, lambda *shapes: Draws({shape: 0}, np.array(shapes)[:, None], {}.get)


def test_a_fit_takes_off_the_error_that_its_items_share():
    density, draws = log_gammas(400)
    found = [Quadrature(density, draws(4.0), purpose)(draws(4.0)) for purpose in ("fit", "score")]
    in_a_fit, in_scores = np.abs(np.mean(found, (1, 2)) - gammaln(4))
    assert in_a_fit < in_scores / 3


def test_nodes_are_laid_again_only_for_draws_that_they_do_not_suit():
    density, draws = log_gammas(40)
    integral = Quadrature(density, draws(20.0), "fit")
    for shapes, laid in [((20.0,), 1), ((21.0, 19.0), 1), ((200.0, 20.5), 2)]:
        np.testing.assert_allclose(integral(draws(*shapes)) - gammaln(shapes)[:, None], 0, atol=0.004)
        assert len(integral.laid) == laid
