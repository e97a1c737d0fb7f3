"""Hard posteriors of the shared parameters: skewed, with two modes, of many dimensions, or not identified."""

import itertools

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats
from scipy.special import digamma, expit, polygamma, softmax

import bayesfdr as bf
from bayesfdr import cores, progress
from bayesfdr.engine.inference import fit, mode, prepare
from bayesfdr.engine.inference.blockwise import Blocks
from bayesfdr.engine.inference.convergence import diagnostics
from bayesfdr.engine.inference.emulator import MOST_ERROR, Emulator
from bayesfdr.engine.inference.metropolis import CHAINS, WALKERS, Metropolis
from bayesfdr.engine.inference.posterior import Posterior
from bayesfdr.engine.inference.proposal import Proposal
from bayesfdr.engine.integrate.climb import Frames
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.progress import Meter
from tests.engine import zoo
from tests.engine.test_inference import K, known_noise, simulated


@pytest.fixture(autouse=True)
def one_thread():
    with cores.workers(1):
        yield


def emulated(share):
    data, d = simulated(2000, share)
    likelihood = Likelihood(known_noise(data))
    walkers = prepare.prepare(likelihood, 0, np.random.default_rng(0))[0]
    fit.converge(walkers, likelihood.space, 600, fit.Limits(1.01, 400), Meter(""))

    def exact(points):
        p, slab = expit(points[:, :1]), np.exp(points[:, 1:])
        mixed = (1 - p) * stats.norm.pdf(d, 0, K**0.5) + p * stats.norm.pdf(d, 0, np.sqrt(K + slab**2))
        return np.log(mixed).sum(1) + (np.log(p * (1 - p)) + stats.norm.logpdf(points[:, 1:], 0, 0.5))[:, 0]

    return walkers.density, exact


@pytest.mark.parametrize("share", [0, 0.002, 0.2])
def test_the_emulator_is_accurate_wherever_the_posterior_has_mass_and_invents_no_peak(share):
    emulator, exact = emulated(share)
    assert isinstance(emulator, Emulator)
    assert emulator.chosen(emulator.space.constrain(np.zeros((1, 2)))[0]).size < 30
    points = np.array(list(itertools.product(np.linspace(-11, 4, 70), np.linspace(-2.5, 2.5, 50))))
    truth, found = exact(points), emulator(points)
    weight = softmax(truth)
    error = found - truth - weight @ (found - truth)
    assert np.sqrt(weight @ error**2) < MOST_ERROR
    assert np.abs(softmax(found) - weight).sum() < MOST_ERROR


def test_an_emulator_learns_from_the_points_that_it_got_wrong():
    exact, rng = emulated(0.2)[0].exact, np.random.default_rng(0)
    emulator = Emulator(exact, [-1.4, 0] + 1e-4 * rng.normal(size=(48, 2)))
    errors, proposal = [], stats.multivariate_normal([-1.4, 0], 0.2**2)
    for _ in range(3):
        points = proposal.rvs(500, rng)
        emulator = emulator.checked(points, proposal.logpdf(points), rng)
        errors.append(emulator.error)
    assert errors[0] > MOST_ERROR > errors[-1]


def test_a_sum_that_no_few_genes_can_follow_is_not_emulated(monkeypatch):
    smooth = Posterior.log_likelihood
    monkeypatch.setattr(
        Posterior,
        "log_likelihood",
        lambda self, draws: smooth(self, draws) + 0.3 * np.sin(1e4 * draws.values[:, 0]),
    )
    assert isinstance(emulated(0.2)[0], Posterior)


def test_an_emulator_that_keeps_faking_peaks_is_given_up(monkeypatch):
    data, honest = simulated(2000)[0], Emulator._predicted

    def faked(self, points):
        """A peak where the slab is wide, whatever it learns."""
        value, doubt = honest(self, points)
        return value + 30 * (points[:, 1] > 0.1), doubt

    expected = bf.fit(known_noise(data))["posterior"]["slab"].values
    monkeypatch.setattr(Emulator, "_predicted", faked)
    idata = bf.fit(known_noise(data))
    assert idata["sample_stats"].attrs["interpolation_error"] == 0
    assert idata["posterior"]["slab"].mean() == pytest.approx(expected.mean(), abs=0.2 * expected.std())


def one_size(data):
    with bf.two_condition(data) as model:
        shift = pm.Normal("shift", pm.Normal("size", 0.5, 1.5), 0.1, dims="gene")
        return zoo.finish(model, shift, 0.5, pm.Flat("mean", dims="gene"))


@pytest.mark.parametrize(("genes", "seed"), [(300, 0), (300, 1), (300, 2), (3000, 3)])
def test_two_modes_are_weighed_as_a_grid_weighs_them(genes, seed):
    half = np.random.default_rng(0).normal(0, 0.5, (genes // 2, 8))
    half[: genes // 20, 4:] += 1.5
    values = np.r_[half, -half]
    d = values[:, 4:].mean(1) - values[:, :4].mean(1)
    p, size = (
        a.reshape(-1, 1) for a in np.meshgrid(np.linspace(0.005, 0.15, 30), np.linspace(-2.2, 2.2, 150))
    )
    no, yes = (1 - p) * stats.norm.pdf(d, 0, K**0.5), p * stats.norm.pdf(d, size, (K + 0.01) ** 0.5)
    weight = softmax(np.log(no + yes).sum(1) + stats.norm.logpdf(size[:, 0], 0.5, 1.5))
    model = one_size(zoo.experiment(values, 4))
    idata = bf.fit(model, seed=seed)
    assert idata["sample_stats"].attrs["modes"] == 2
    assert (idata["posterior"]["size"] > 0).mean() == pytest.approx(weight @ (size[:, 0] > 0), abs=0.05)
    np.testing.assert_allclose(bf.score(model, idata)["prob_de"], weight @ (yes / (no + yes)), atol=0.05)


def test_the_search_finds_the_higher_mode_of_a_scale():
    """A wider component of the slab can explain the same effects, at a third of the true ratio."""
    rng, group = np.random.default_rng(0), np.repeat(range(30), 3)
    effects = 4.5 / 2**0.5 * rng.normal(size=(600, 30)) * (rng.random((600, 1)) < 0.3)
    data = xr.Dataset(
        {
            "expression": (zoo.BOTH, effects[:, group] + rng.normal(size=(600, 90))),
            "tested": (("sample", "coefficient"), np.eye(30)[group, 1:]),
        }
    )
    likelihood = Likelihood(bf.models.normal(data, p_r=0.3, prior_df=100, prior_variance=1, trend=False))
    ratio = (4.5**2 - 2.4**2 * 2 / 3) ** 0.5  # the slab's floor of 2.4 standard errors gives the rest
    for seed in range(3):
        assert np.exp(mode.find_modes(likelihood, seed)[0].centre[0, 0]) == pytest.approx(ratio, rel=0.05)


def test_the_summary_says_that_there_are_two_modes():
    half = np.random.default_rng(0).normal(0, 0.5, (150, 8))
    half[:15, 4:] += 1.5
    result = bf.analyze(zoo.experiment(np.r_[half, -half], 4), one_size, resamples=4)
    assert "2 separate modes" in " ".join(str(result).split())


def started(density, size, seed=0):
    modes = mode.polish(density, Frames.around(np.zeros(size), 0.3 * np.eye(size), 1), 40)
    return Metropolis(density, Proposal.around(modes), np.random.default_rng(seed))


def run(walkers, *rounds):
    for steps in rounds:
        walkers.advance(steps, Meter(""))
        walkers.adapt()
    return np.concatenate(walkers.draws)[:, :-1]


def test_walkers_that_cannot_cross_between_modes_fail_their_diagnostics():
    def density(points):
        return np.logaddexp(*(stats.norm.logpdf(points[:, 0], centre) for centre in (-500, 500)))

    def effective_size():
        walkers.advance(24, Meter(""))
        return diagnostics(walkers.draws[..., 0].reshape(1, CHAINS, -1))[1][0]

    modes = Frames(np.array([[-500.0, 500]]), np.ones((1, 1, 2)), np.zeros(2))
    walkers = Metropolis(density, Proposal.around(modes), np.random.default_rng(0))
    assert effective_size() > 400
    walkers.proposal = Proposal.around(modes.take(np.array([0])))
    walkers.restart(density, afresh=False)
    assert effective_size() < 400


def test_a_narrow_peak_that_the_search_missed_gets_its_share_once_a_walker_finds_it():
    def density(points):
        parts = (stats.norm.logpdf(points, centre, sd).sum(1) for centre, sd in ((0, 1), (1.5, 0.1)))
        return np.logaddexp(*parts)

    run(walkers := started(density, 3), 24, 24, 48, 96, 192, 384)
    walkers.restart(density, afresh=False)
    points = run(walkers, 100)
    assert (np.abs(points - 1.5) < 0.4).all(1).mean() == pytest.approx(0.5, abs=0.03)


def test_short_runs_reach_the_end_of_a_bent_ridge():
    def density(points):
        p = expit(points[:, 0])
        return np.log(p**2 * (1 - p)) - 0.5 * ((points[:, 1] + 2 * np.log(p)) / 0.2) ** 2

    p = expit([run(started(density, 2, seed), 24)[:, 0] for seed in range(8)])
    assert np.quantile(p, [0.025, 0.5, 0.975]) == pytest.approx(
        stats.beta(2, 1).ppf([0.025, 0.5, 0.975]), abs=0.015
    )


def test_the_search_does_not_dive_into_a_funnel():
    def density(points):
        """Its height has no limit as the log scale falls, but the mass there vanishes."""
        scale = points[:, 0]
        return 2 * scale - np.exp(scale) - 4 * scale - 0.5 * (points[:, 1:] ** 2).sum(1) * np.exp(-2 * scale)

    assert np.abs(started(density, 5).laplace.centres[0, 0] - digamma(2)) < 3


def test_fifty_skewed_parameters_have_their_moments():
    shapes = np.linspace(3, 50, 50)
    draws = run(started(lambda points: (shapes * points - np.exp(points)).sum(1), 50), 24, 24, 48, 96)
    sd = polygamma(1, shapes) ** 0.5
    np.testing.assert_allclose((draws.mean(0) - digamma(shapes)) / sd, 0, atol=0.1)
    np.testing.assert_allclose(draws.std(0), sd, rtol=0.08)


def test_walkers_sample_skewed_blocks_of_unequal_size():
    shapes, sets = np.linspace(0.7, 20, 12), [np.array([0]), np.array([1, 2]), np.array([3, 4, 5])]

    def density(points):
        terms = shapes * points - np.exp(points)  # the logs of gamma variates
        return np.column_stack([*(terms[:, own].sum(1) for own in sets), terms[:, 6:].sum(1)])

    rng, first = np.random.default_rng(0), Proposal.around(Frames.around(np.zeros(6), np.eye(6), 1))
    draws = run(
        Metropolis(density, first, rng, Blocks.over(sets), rng.normal(size=(WALKERS, 12))), 24, 24, 48, 96
    )
    sd = polygamma(1, shapes) ** 0.5
    np.testing.assert_allclose((draws.mean(0) - digamma(shapes)) / sd, 0, atol=0.07)
    np.testing.assert_allclose(draws.std(0), sd, rtol=0.07)


def test_a_parameter_for_each_of_sixteen_samples_has_its_closed_form():
    values = np.random.default_rng(0).normal(np.linspace(-1, 1, 16), 0.5, (100, 16))
    with bf.two_condition(zoo.experiment(values, 8), p_r=1e-9) as model:
        offset = pm.Normal("offset", 0, pm.math.ones(16), dims="sample") + pm.Normal("unused") * 0
        effect = (model["r"] * zoo.normal_shift())[:, None] * model["treated"]
        pm.Normal("y", offset + effect, 0.5, observed=model["expression"], dims=zoo.BOTH)
    found = bf.fit(model)["posterior"]["offset"].stack(all=("chain", "draw"))
    np.testing.assert_allclose(found.mean("all"), values.mean(0) * 400 / 401, atol=0.008)
    np.testing.assert_allclose(found.std("all"), 401**-0.5, rtol=0.12)


def test_loadings_that_can_rotate_are_refused_at_once():
    with bf.two_condition(simulated(200)[0]) as model:
        model.add_coord("factor", range(2))
        shared = pm.Normal("f", dims=("gene", "factor")) @ pm.Normal("loadings", dims=("factor", "sample"))
        effect = (model["r"] * zoo.normal_shift())[:, None] * model["treated"]
        pm.Normal("y", shared + effect, 0.5, observed=model["expression"], dims=zoo.BOTH)
    with pytest.raises(bf.ConvergenceError, match="'loadings' is not identified"):
        bf.fit(model)


@pytest.mark.parametrize("draws", [50, 700, 1500])
def test_a_fit_has_the_draws_that_were_asked_for(draws):
    idata = bf.fit(known_noise(simulated(200)[0]), draws=draws)
    assert dict(idata["posterior"].sizes) == dict(idata["sample_stats"].sizes) == {"chain": 4, "draw": draws}


@pytest.mark.parametrize("draws", [0, 2.5, True, 10**9])
def test_draws_must_be_a_count(draws):
    with pytest.raises(bf.InputError, match="draws must be"):
        bf.fit(known_noise(simulated(20)[0]), draws=draws)


def test_long_steps_tell_the_time_left(monkeypatch):
    said, clock = [], itertools.count(step=60)
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    bf.analyze(simulated(9000)[0], known_noise, resamples=20, progress=said.append)
    timed = {text.partition(":")[0] for text in said if text.endswith(" left")}
    assert timed >= {"Fitting the shared parameters", "Scoring observed genes", "Scoring null genes"}


def test_the_time_left_follows_the_pace(monkeypatch):
    said, now = [], [0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    with progress.reporting(said.append):
        meter = Meter("Step", 100)
    for now[0] in (1, 2, 30):  # noqa: B020 (sets the clock)
        meter.advance()
    assert said == ["Step: 30 s so far, about 23 min left"]
