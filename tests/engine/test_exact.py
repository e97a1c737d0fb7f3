"""Each closed form, against numerical integration of the same expression."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.compile.systems import Spectrum, System, _inverse_root
from bayesfdr.engine.graph import exact
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.terms import UNBOUNDED

U = x.leaf("u", level=x.LATENT)
QUICK = settings(max_examples=25, derandomize=True, deadline=None)


def value(e, known=None):
    return np.squeeze(Evaluator((known or {}).get)(e))


def log_integral(density, low=-np.inf, high=np.inf):
    return np.log(integrate.quad(lambda u: np.exp(value(density, {U: np.float64(u)})), low, high)[0])


@QUICK
@given(
    st.floats(0.3, 4),
    st.floats(-3, 3),
    st.sampled_from([-np.inf, -1, 0.5]),
    st.sampled_from([0.8, 2, np.inf]),
)
def test_a_gaussian_on_any_interval(a, b, low, high):
    density = 0.7 + b * U - a * U**2 / 2
    integral, draws = exact.gaussian(density, [U], {U: (x.wrap(low), x.wrap(high))})
    assert value(integral) == pytest.approx(log_integral(density, low, high), abs=1e-6)
    law = stats.truncnorm((low - b / a) * a**0.5, (high - b / a) * a**0.5, b / a, a**-0.5)
    assert value(draws[U], {exact.innovation(U): np.float64(0.6)}) == pytest.approx(
        law.ppf(stats.norm.cdf(0.6))
    )


@pytest.mark.parametrize("size", [2, 6])
def test_a_gaussian_vector_whether_or_not_it_is_rotated(size):
    rng = np.random.default_rng(size)
    design, y = rng.normal(size=(9, size)), rng.normal(size=9)
    unknowns = [x.leaf("c", (i,), x.LATENT) for i in range(size)]
    known = {x.leaf("z", index, x.GENE): design[index] for index in np.ndindex(design.shape)}
    noise, prior = (x.leaf(name, level=x.DRAW, range="positive") for name in ("noise", "prior"))
    known |= {noise: np.float64(2), prior: np.float64(0.5)}
    rows = (x.add(*(x.leaf("z", (j, i), x.GENE) * u for i, u in enumerate(unknowns))) for j in range(9))
    squares = x.add(*(noise * (row - each) ** 2 for row, each in zip(rows, y, strict=True)))
    density = -0.5 * (squares + x.add(*(prior * u**2 for u in unknowns)))
    integral, draws = exact.gaussian(density, unknowns, dict.fromkeys(unknowns, UNBOUNDED))
    assert any(e.op == "eigen" for e in x.walk(integral)) == (size == 6)

    covariance = np.linalg.inv(2 * design.T @ design + 0.5 * np.eye(size))
    mean = covariance @ (2 * design.T @ y)
    expected = -y @ y + mean @ design.T @ y + np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
    assert value(integral, known) == pytest.approx(expected)
    # The innovations are zero, and then each in turn is one.
    known |= dict(zip(map(exact.innovation, unknowns), np.eye(size, size + 1, 1), strict=True))
    points = np.array([value(draws[u], known) for u in unknowns])
    np.testing.assert_allclose(points[:, 0], mean)
    np.testing.assert_allclose((root := points[:, 1:] - points[:, :1]) @ root.T, covariance, atol=1e-12)


@QUICK
@given(st.floats(0.5, 6), st.floats(0.2, 5), st.sampled_from([1, -1, 2, -0.5]))
def test_a_gamma_integral(shape, rate, power):
    density = 0.3 + shape * power * U - rate * x.exp(U) ** power
    assert value(exact.conjugate(density, U)) == pytest.approx(log_integral(density, -80, 80), abs=1e-5)


def test_what_is_not_conjugate_is_left_alone():
    for density in (U - x.exp(U) - x.exp(U) ** -1, U - x.exp(U) - U**2, -x.exp(U)):
        assert exact.conjugate(density, U) is None


@pytest.mark.parametrize("bounds", [(0, np.inf), (-np.inf, 1), (-1, 2)])
def test_a_change_of_variables_keeps_the_integral(bounds):
    density = -((U - 0.4) ** 2)
    free, latent, jacobian = exact.unbounded(U, tuple(map(x.wrap, bounds)))
    moved = x.substitute(x.substitute(density, {U: latent}) + jacobian, {free: U})
    assert log_integral(moved, -30, 30) == pytest.approx(log_integral(density, *bounds), abs=1e-6)


def test_normal_equations_in_any_memory_order():
    gram = np.cov(np.random.default_rng(0).normal(size=(3, 9))) * np.ones((4, 1, 1))
    root, _ = _inverse_root(np.asfortranarray(gram), np.asfortranarray(np.einsum("gii->gi", gram)))
    np.testing.assert_allclose(root.mT @ gram @ root, np.eye(3) * np.ones((4, 1, 1)), atol=1e-12)


@QUICK
@given(st.integers(0, 1000), st.sampled_from([1, 3]), st.sampled_from([1, 2]))
def test_normal_equations_of_any_rank(seed, genes, resamples):
    rng = np.random.default_rng(seed)
    blocks, subjects = (np.eye(n)[rng.integers(n, size=(resamples, 10))] for n in (4, 5))
    flat = np.concatenate(
        [np.ones((resamples, 10, 1)), blocks[..., 1:] - 0.25, rng.normal(size=(resamples, 10, 1))], -1
    )
    weights = rng.uniform(0.5, 2, (1, genes, 10)) * (rng.random((1, genes, 10)) < 0.8)
    values = weights * rng.normal(size=(resamples, 3, 10))
    system = System(weights, flat[:, None], np.float64(0), subjects[:, None], np.float64(0.7))
    spectrum = Spectrum(weights, subjects[:, None])
    explained = (system.whitened(values) ** 2).sum(-1)
    shrunk = (spectrum.rotated(values) ** 2 / (spectrum.eigenvalue + 0.7)).sum(-1)
    for r, g in np.ndindex(resamples, 3):
        w, z = weights[0, g % genes], np.hstack([flat[r], subjects[r]])
        a, b = z.T * w @ z + np.diag([0] * 5 + [0.7] * 5), values[r, g] @ z
        assert explained[r, g] == pytest.approx(b @ np.linalg.pinv(a, 1e-11) @ b)
        assert shrunk[r, g] == pytest.approx(b[5:] @ np.linalg.solve(a[5:, 5:], b[5:]))
        assert system.flat_rank[r, g % genes] == (rank := np.linalg.matrix_rank(a, 1e-9)) - 5
        if rank == 10:
            assert system.log_determinant[r, g % genes] == pytest.approx(
                np.linalg.slogdet(a)[1] - 5 * np.log(0.7)
            )
