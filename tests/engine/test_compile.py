"""Expressions, the code written for them, and the cache that holds it."""

import logging

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import bayesfdr as bf
from bayesfdr.cores import slices
from bayesfdr.engine.compile import cache, vector_math
from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.compile.reduce import log_odds
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.collect import polynomial
from bayesfdr.engine.graph.source import read
from bayesfdr.engine.graph.split import split
from tests.engine import zoo

A, B, C = x.leaf("a", level=x.LATENT), x.leaf("b", level=x.LATENT), x.leaf("c", range="positive")
VALUES = {A: np.array([-1.3, 0.4, 2.1]), B: np.array([0.7, -0.2, -1.9]), C: np.array([0.3, 1.0, 2.5])}
UNARY = [
    (x.exp, np.exp),
    (x.log, np.log),
    (x.absolute, np.abs),
    (lambda e: x.where(x.positive(e), e, C), lambda v: np.where(v > 0, v, VALUES[C] + 0 * v)),
    *((lambda e, p=p: e**p, lambda v, p=p: v**p) for p in (2, -1, 0.5, 3, -2)),
    (lambda e: -2 * e, lambda v: -2 * v),
]
BINARY = [lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b]
trees = st.recursive(
    st.sampled_from(list(VALUES.items())),
    lambda inner: (
        st.builds(lambda f, t: (f[0](t[0]), f[1](t[1])), st.sampled_from(UNARY), inner)
        | st.builds(lambda f, s, t: (f(s[0], t[0]), f(s[1], t[1])), st.sampled_from(BINARY), inner, inner)
    ),
    max_leaves=6,
)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.lists(trees, min_size=10, max_size=10))
def test_simplifying_keeps_the_value_and_the_claimed_sign(examples):
    for e, expected in examples:
        found = Evaluator(VALUES.get)(e) + np.zeros(3)
        usable = (np.abs(expected) < 1e8) & (np.abs(expected) > 1e-8)
        np.testing.assert_allclose(found[usable], expected[usable], rtol=1e-6)
        assert e.range == "real" or np.all(found[usable] >= 0)


def test_the_log_of_one_minus_a_share_keeps_its_digits():
    a, b = x.leaf("a", range="positive"), x.leaf("b", range="positive")
    tiny = np.array([1e-3, 1e-12, 1e-30, 1e-200])
    found = Evaluator({a: np.full(4, 2.0), b: tiny}.get)(x.log(1 - a / (a + b)))
    np.testing.assert_allclose(found, np.log(tiny) - np.log(2 + tiny), rtol=1e-14)


@given(st.lists(st.floats(-5000, 5000) | st.floats(-5, 5), min_size=1, max_size=6))
def test_the_odds_of_a_mean_probability_survive_far_out(gaps):
    gaps = np.array(gaps)
    weights = special.softmax(np.arange(len(gaps)))
    up, down = (special.logsumexp(special.log_expit(sign * gaps), b=weights) for sign in (1, -1))
    found = log_odds(np.zeros((len(gaps), 1, 1)), gaps.reshape(-1, 1, 1), weights)
    assert found.item() == pytest.approx(up - down, abs=1e-8)


def test_degree_is_proved_not_guessed():
    assert polynomial((A - C * B) ** 2 / C, {A, B}, 2)[A * B] is x.wrap(-2)
    for e in (x.absolute(A), (A * B) ** 2, A**-2, x.exp(A), x.where(x.positive(A), A**2, A)):
        assert polynomial(e, {A, B}, 2) is None


def test_a_rewrite_that_pymc_skips_prints_no_traceback(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("pytensor"), "handlers", [caplog.handler])
    split(read(zoo.custom_dist(zoo.small())))
    assert "Traceback" not in caplog.text


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("exp", [*np.linspace(-700, 700, 999), -800, 800, -np.inf]),
        ("log", [*np.geomspace(1e-300, 1e300, 999), 1, -1]),
        ("gammaln", np.geomspace(1e-8, 1e12, 999)),
        ("log_ndtr", [*np.linspace(-40, 10, 999), -1e5, -np.inf]),
    ],
)
def test_vector_functions_equal_numpy_and_scipy(name, points):
    points = np.array([*points, 0, np.inf, np.nan])
    found = numba.vectorize(getattr(vector_math, name).py_func)(points)
    np.testing.assert_allclose(
        found, (getattr(np, name, None) or getattr(special, name))(points), 1e-10, 1e-10
    )


@given(st.integers(1, 10_000), st.integers(1, 3000))
def test_slices_cover_the_range(length, most):
    parts = slices(length, most)
    assert [p.start for p in parts] + [length] == [0] + [p.stop for p in parts]
    assert all(0 < p.stop - p.start <= most for p in parts)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load a small function as a new process would, and say whether it had to be compiled."""
    monkeypatch.setenv("BAYESFDR_CACHE", str(tmp_path / "cache"))

    def loaded():
        monkeypatch.setattr(cache, "_loaded", {})
        told = []
        token = cache.on_compile.set(lambda: told.append(True))
        assert cache.compiled("def double(a):\n    return 2 * a\n", "double", "f8(f8)")(4.0) == 8
        cache.on_compile.reset(token)
        return bool(told)

    return loaded


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi", "kernel.py", "checksum"])
def test_a_damaged_cache_is_rebuilt(load, tmp_path, pattern):
    assert [load(), load()] == [True, False]
    (path,) = tmp_path.rglob(pattern)
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 0xFF
    path.write_bytes(contents)
    assert [load(), load()] == [True, False]


@pytest.mark.slow
def test_the_selection_sampler_is_in_the_same_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BAYESFDR_CACHE", str(tmp_path))
    x = np.random.default_rng(0).normal(size=(40, 4))

    def select():
        monkeypatch.setattr(cache, "_loaded", {})
        return bf.selection.select(x[:, 1:], x[:, 0] + 2 * x[:, 1])["selection"]["prob_included"].values

    first = select()
    (code,) = tmp_path.rglob("*.nbc")
    code.write_bytes(b"damaged")
    np.testing.assert_array_equal(select(), first)
    assert code.stat().st_size > 1000


def test_a_cache_that_cannot_be_written_only_costs_time(load, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert [load(), load()] == [True, True]
