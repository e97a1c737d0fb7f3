"""Under any design, a normal model's log-odds equal those from each gene's covariance matrix, written out."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats
from scipy.special import expit, gammaln, logsumexp
from scipy.stats import multivariate_normal

import bayesfdr as bf
from bayesfdr.data.view import Experiment
from bayesfdr.engine.compile.kernel import kernel_for
from bayesfdr.engine.graph.plan import plan_for
from bayesfdr.engine.graph.source import read
from bayesfdr.modelling.means import _subject_variances
from tests.engine import oracle
from tests.engine.zoo import BOTH

SHAPE, SCALE, SLAB = 3.0, 0.8, 1.7
POSTERIOR = oracle.as_posterior(p_r=0.5)


def experiment(samples=12, missing=False, **design):
    rng = np.random.default_rng(0)
    variables = {
        name: (("sample", {"tested": "coefficient"}.get(name, "covariate"))[: np.ndim(value)], value)
        for name, value in design.items()
    }
    column = np.reshape(design.get("treated", design.get("tested")), (samples, -1))[:, 0]
    values = rng.normal(8, 0.5, (5, samples)) + np.outer(np.arange(5) / 2, column / np.ptp(column))
    if missing:
        values[[1, 2, 2, 3, 4, 4], [0, 1, samples - 3, 5, 2, 2 + samples // 2]] = np.nan
        variables["present"] = BOTH, ~np.isnan(values)
    return xr.Dataset(variables | {"expression": (BOTH, values)}, attrs={"values": "log2"})


def conjugate(data):
    with bf.two_condition(data) as model:
        sd = pm.math.sqrt(pm.InverseGamma("variance", SHAPE, SCALE, dims="gene"))
        mu = bf.baseline(model, pm.Flat.dist(), noise=sd) + bf.signal(model, bf.gene_effect(model, SLAB * sd))
        pm.Normal("y", mu, sd[:, None], observed=model["expression"], dims=BOTH)
    return model


def evidence(y, flat, covariance):
    """With the variance integrated out, up to a constant that ``covariance`` does not change."""
    seen = ~np.isnan(y)
    basis, lengths, _ = np.linalg.svd(flat[seen])
    contrasts = basis[:, (lengths > 1e-9).sum() :]
    z, covariance = y[seen] @ contrasts, contrasts.T @ covariance[np.ix_(seen, seen)] @ contrasts
    shape, distance = SHAPE + len(z) / 2, z @ np.linalg.solve(covariance, z)
    return gammaln(shape) - shape * np.log(SCALE + distance / 2) - np.linalg.slogdet(covariance)[1] / 2


def nuisance_of(data):
    samples = data.sizes["sample"]
    flat = [np.ones(samples), *([data["covariates"]] if "covariates" in data else [])]
    return np.column_stack(flat + ([np.eye(samples)[data["block"]]] if "block" in data else []))


def log_odds(data, slab, ratios=(0,), weights=(1,)):
    """``slab`` is the covariance that a change adds to the samples, over the gene's variance."""
    samples, flat = data.sizes["sample"], nuisance_of(data)
    same = np.equal.outer(*[data["subject"].values] * 2) if "subject" in data else 0
    changed, unchanged = (
        [
            [evidence(y, flat, np.eye(samples) + ratio * same + added) for ratio in ratios]
            for y in data["expression"].values
        ]
        for added in (slab, 0)
    )
    return logsumexp(changed, 1, weights) - logsumexp(unchanged, 1, weights)


AGE = np.array([23.0, 61, 35, 48, 70, 29, 55, 41, 66, 38, 52, 27])
GROUPS = np.repeat([0, 1], 6)
NUISANCE = {
    "plain": {},
    "pairs": {"block": np.arange(12) % 6},
    "covariates": {"covariates": np.random.default_rng(1).normal(size=(12, 3))},
    "both": {"block": np.arange(12) % 3, "covariates": np.random.default_rng(1).normal(size=(12, 2))},
}


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("nuisance", NUISANCE)
@pytest.mark.parametrize("column", [GROUPS, AGE], ids=["groups", "age"])
def test_one_tested_column(column, nuisance, missing):
    data = experiment(missing=missing, treated=column, **NUISANCE[nuisance])
    null = data.assign(treated=(("resample", "sample"), [column, np.roll(column, 3)]))
    found = bf.score(conjugate(data), POSTERIOR, null)
    # A numeric column's range is that of what the other terms leave of it.
    others = nuisance_of(data)
    span = 1 if column is GROUPS else np.ptp(column - others @ np.linalg.lstsq(others, column)[0])
    for scores, labels in zip(found["null"], null["treated"].values, strict=True):
        expected = log_odds(data, np.outer(labels, labels) * (SLAB / span) ** 2)
        np.testing.assert_allclose(scores, expected, atol=1e-7)
    np.testing.assert_allclose(found["observed"], found["null"][0], atol=1e-7)


SUBJECTS = {
    "nested": np.arange(12) // 2,
    "spanning": np.arange(12) % 4,
    "unbalanced": np.array([0, 0, 0, 1, 2, 2, 2, 3, 4, 4, 0, 5]),
}


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("nuisance", ["plain", "both"])
@pytest.mark.parametrize("subjects", SUBJECTS)
def test_subjects(subjects, nuisance, missing):
    data = experiment(missing=missing, treated=GROUPS, subject=SUBJECTS[subjects], **NUISANCE[nuisance])
    model, weights = conjugate(data), [0.2, 0.5, 0.3]
    found = bf.score(model, oracle.as_posterior(p_r=0.5, subject_weights=weights))["observed"]
    expected = log_odds(
        data, np.outer(GROUPS, GROUPS) * SLAB**2, _subject_variances(Experiment.of(data), True), weights
    )
    np.testing.assert_allclose(found, expected, atol=1e-7)
    assert plan_for(read(model)).dimensions == 0


def test_the_subjects_variances_follow_the_data():
    rng, subject = np.random.default_rng(0), np.arange(40) // 2
    for ratio in (1, 100):
        values = 0.3 * (rng.normal(size=(200, 40)) + rng.normal(0, ratio**0.5, (200, 20))[:, subject])
        data = experiment(40, treated=subject // 10, subject=subject).assign(expression=(BOTH, values))
        assert 0.5 < _subject_variances(Experiment.of(data), relative=True)[1] / ratio < 2
        assert 0.5 < _subject_variances(Experiment.of(data), relative=False)[1] / (0.09 * ratio) < 2


@pytest.mark.parametrize(
    ("levels", "form", "missing"),
    [
        (4, "indexed", True),
        (8, "indexed", False),
        (8, "non-centred", True),
        (8, "hierarchical", False),
        (8, "product", True),
    ],
)
def test_a_random_effect_of_any_spelling(levels, form, missing):
    data = experiment(16, missing, treated=np.arange(16) // 8, block=np.arange(16) % levels)
    with bf.two_condition(data) as model:
        model.add_coord("level", range(levels))
        dims, block = ("gene", "level"), model["block"]
        mean, sd = pm.Normal("mean", 8, 2, dims="gene")[:, None], pm.HalfNormal("sd")
        level = {
            "indexed": lambda: mean + pm.Normal("u", 0, sd, dims=dims)[:, block],
            "non-centred": lambda: (mean + sd * pm.Normal("u", dims=dims))[:, block],
            "hierarchical": lambda: pm.Normal("u", mean, sd, dims=dims)[:, block],
            "product": lambda: (
                mean + pm.Normal("u", 0, sd, dims=dims) @ (pm.math.eye(levels)[block] * 2).T / 2
            ),
        }[form]()
        mu = level + bf.signal(model, bf.gene_effect(model, SLAB))
        pm.Normal("y", mu, 0.5, observed=model["expression"], dims=BOTH)
    found = bf.score(model, oracle.as_posterior(p_r=0.5, sd=0.7))["observed"].values
    unchanged = 4 + 0.25 * np.eye(16) + 0.49 * np.equal.outer(*[data["block"].values] * 2)
    changed = unchanged + SLAB**2 * np.outer(data["treated"], data["treated"])
    for score, y in zip(found, data["expression"].values, strict=True):
        seen = np.flatnonzero(~np.isnan(y))
        yes, no = (
            multivariate_normal.logpdf(y[seen] - 8, cov=c[seen][:, seen]) for c in (changed, unchanged)
        )
        assert score == pytest.approx(yes - no, abs=1e-7)
    assert levels < 8 or plan_for(read(model)).terms.regressions


def test_more_pairs_than_can_be_written_out():
    data = experiment(800, True, treated=np.arange(800) // 400, block=np.arange(800) % 400).isel(gene=[0, 1])
    slab = np.outer(data["treated"], data["treated"]) * SLAB**2
    np.testing.assert_allclose(
        bf.score(conjugate(data), POSTERIOR)["observed"], log_odds(data, slab), atol=1e-5
    )


def test_a_slope_is_in_the_units_of_its_predictor():
    dose = np.linspace(0, 4, 12)
    data = experiment(treated=dose)
    data["expression"] = BOTH, 3 * dose + np.random.default_rng(0).normal(0, 0.1, (5, 12))
    with bf.two_condition(data) as model:
        effect = pm.Deterministic("effect", model["r"] * pm.Normal("shift", 0, 5, dims="gene"), dims="gene")
        mu = bf.baseline(model) + effect[:, None] * model["treated"]
        pm.Normal("y", mu, 0.1, observed=model["expression"], dims=BOTH)
    slopes = np.polyfit(dose, data["expression"].values.T, 1)[0]
    np.testing.assert_allclose(bf.effects(model, POSTERIOR)["log2fc"], slopes, atol=1e-3)


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize(("groups", "reference"), [(3, 0), (3, 2), (6, 1), (8, 3)])
def test_a_joint_test_gives_each_group_its_own_shift_whatever_the_reference(
    groups, reference, missing, interpreted
):
    samples = max(12, 2 * groups)
    members = np.eye(groups)[np.arange(samples) * groups // samples]
    data = experiment(samples, missing, tested=np.delete(members, reference, 1), block=np.arange(samples) % 2)
    found = bf.score(conjugate(data), POSTERIOR)["observed"]
    np.testing.assert_allclose(found, log_odds(data, members @ members.T * SLAB**2 / 2), atol=1e-7)
    # The mean effects are those of a ridge regression, times the probability of a change.
    effects, blocks = bf.effects(conjugate(data), POSTERIOR)["log2fc"].values, np.eye(2)[data["block"]]
    for y, effect, odds in zip(data["expression"].values, effects, found.values, strict=True):
        x = np.column_stack([members, blocks])[~np.isnan(y)]
        shifts = np.linalg.solve(x.T @ x + np.diag([2 / SLAB**2] * groups + [0, 0]), x.T @ y[~np.isnan(y)])
        expected = np.delete(shifts[:groups] - shifts[reference], reference) * expit(odds)
        np.testing.assert_allclose(effect, expected, atol=1e-4)


def test_many_coefficients_have_the_posterior_of_a_ridge_regression(interpreted):
    members = np.eye(9)[np.arange(18) // 2]
    data = experiment(18, tested=members[:, 1:])
    found, odds = bf.effects(conjugate(data), POSTERIOR), log_odds(data, members @ members.T * SLAB**2 / 2)
    x, contrasts = np.column_stack([members, np.ones(18)]), np.c_[-np.ones(8), np.eye(8), np.zeros(8)]
    covariance = np.linalg.inv(x.T @ x + np.diag([2 / SLAB**2] * 9 + [0]))
    for y, up, changed in zip(data["expression"].values, found["prob_up"].values, expit(odds), strict=True):
        shifts, shape = covariance @ x.T @ y, SHAPE + 17 / 2
        variance = (SCALE + y @ (y - x @ shifts) / 2) / shape * np.diag(contrasts @ covariance @ contrasts.T)
        np.testing.assert_allclose(
            up, changed * stats.t.cdf(contrasts @ shifts / variance**0.5, 2 * shape), atol=1e-3
        )


def test_the_code_of_a_joint_test_does_not_grow_with_its_coefficients():
    def sources(groups):
        data = experiment(2 * groups, tested=np.eye(groups)[np.arange(2 * groups) // 2, 1:])
        return [kernel_for(branch.marginal).source for branch in plan_for(read(conjugate(data))).branches]

    assert [*map(len, sources(50))] == [*map(len, sources(8))]


def test_a_scalar_effect_is_refused_in_a_joint_test():
    data = experiment(tested=np.eye(3)[np.arange(12) % 3, 1:])
    with bf.two_condition(data) as model, pytest.raises(bf.ModelError, match="tests several columns"):
        bf.signal(model, model["r"] * pm.Normal("shift", dims="gene"))
