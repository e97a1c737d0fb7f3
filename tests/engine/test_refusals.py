"""A model that the engine cannot analyse is refused, with the variable and the reason."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import bayesfdr as bf
from bayesfdr import models
from tests.engine import oracle, zoo
from tests.engine.zoo import BOTH, finish, normal_shift

pytestmark = pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")


def observe(model, mu, observed=None):
    pm.Normal("y", mu, 0.5, observed=model["expression"] if observed is None else observed, dims=BOTH)


def noise_around(centre):
    return pm.LogNormal("noise", centre, 0.5, dims="gene")[:, None]


def spread(data):
    return np.log(data["expression"].std("sample").values)


def shifted(model):
    return (model["r"] * normal_shift())[:, None]


FAULTS = {
    "centred": (
        lambda m, d: finish(m, (s := normal_shift()) - s.mean()),
        "'y' makes genes depend on each other",
    ),
    "neighbours": (lambda m, d: finish(m, normal_shift()[::-1]), "'y' makes genes depend"),
    "running sum": (lambda m, d: finish(m, pt.cumsum(normal_shift())), "'y' makes genes depend"),
    "first gene": (lambda m, d: finish(m, normal_shift()[0]), "'y' makes genes depend"),
    "zero sum": (
        lambda m, d: finish(m, pm.ZeroSumNormal("shift", dims="gene")),
        "'shift' makes genes depend",
    ),
    "nothing observed": (lambda m, d: normal_shift(), "no observed variable"),
    "raw data": (
        lambda m, d: observe(m, shifted(m) * m["treated"], d["expression"].values),
        "'y' observes a plain array",
    ),
    "raw labels": (lambda m, d: observe(m, shifted(m) * d["treated"].values), "'y' lines up the sample axis"),
    "raw per gene": (
        lambda m, d: finish(m, normal_shift(), noise_around(spread(d))),
        "'noise' lines up the gene axis",
    ),
    "own pm.Data": (
        lambda m, d: finish(m, normal_shift(), noise_around(pm.Data("own", spread(d), dims="gene"))),
        "'own' is not part of the experiment",
    ),
    "rank": (
        lambda m, d: finish(m, normal_shift(), noise_around(0.1 * pt.argsort(m["expression"].std(1)))),
        "'noise' gives each gene a value that depends on the other genes",
    ),
    "groups by position": (
        lambda m, d: [
            pm.Normal("x", 0, m["expression"].std(), observed=m["expression"][:, :4]),
            pm.Normal("y", shifted(m), 1, observed=m["expression"][:, 4:]),
        ],
        "does not use model..treated",
    ),
    "out of range": (
        lambda m, d: finish(m, pt.as_tensor([1.0, 2.0])[pm.Categorical("k", [0.2, 0.3, 0.5], dims="gene")]),
        "out of range when r = 1, k = 2",
    ),
    "index from the data": (
        lambda m, d: finish(m, normal_shift(), pm.HalfNormal("noise", shape=3)[4 * m["treated"]]),
        "'y' has an index from the data that is out of range for 3",
    ),
    "r unused": (lambda m, d: observe(m, normal_shift()[:, None] * m["treated"]), "'r' is unused"),
    "no contrast": (lambda m, d: observe(m, shifted(m)), "does not use model..treated"),
    "fractions": (
        lambda m, d: pm.Poisson("y", pt.exp(shifted(m) * m["treated"]), observed=m["expression"], dims=BOTH),
        "'y' has a discrete likelihood, but the data hold fractions",
    ),
    "coupling potential": (
        lambda m, d: (finish(m, s := normal_shift()), pm.Potential("tie", -(s.sum() ** 2))),
        "'tie' makes genes depend",
    ),
    "effect without r": (
        lambda m, d: observe(
            m, (m["r"] * pm.Deterministic("effect", normal_shift(), dims="gene"))[:, None] * m["treated"]
        ),
        "'effect' depends on 'shift'",
    ),
    "flat slab": (lambda m, d: finish(m, pm.Flat("shift", dims="gene")), "'shift' has a flat prior.* r = 0"),
    "half-flat slab": (lambda m, d: finish(m, pm.HalfFlat("shift", dims="gene")), "'shift' has a flat prior"),
    "flat scale of the slab": (
        lambda m, d: finish(m, normal_shift(pm.HalfFlat("width", dims="gene"))),
        "'width' has a flat prior.* r = 0",
    ),
    "flat only if unchanged": (
        lambda m, d: finish(m, normal_shift(), mean=(1 - m["r"]) * pm.Flat("level", dims="gene")),
        "'level' has a flat prior.* r = 1",
    ),
    "unbounded count": (
        lambda m, d: finish(m, pm.Poisson("steps", 2, dims="gene")),
        "'steps' is a discrete latent",
    ),
    "discrete shared": (
        lambda m, d: finish(m, normal_shift(1 + pm.Bernoulli("wide", 0.5))),
        "'wide' is a discrete shared",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_refused(fault):
    build, message = FAULTS[fault]
    data = zoo.small()
    with bf.two_condition(data) as model:
        build(model, data)
    with pytest.raises(bf.ModelError, match=message):
        bf.fit(model)


def test_a_flat_prior_that_is_made_proper_is_accepted(interpreted):
    def log_odds(shift):
        with bf.two_condition(zoo.small()) as model:
            finish(model, shift(), mean=pm.Flat("mean", dims="gene"))
        return bf.score(model, oracle.as_posterior(p_r=0.3))["observed"].values

    def by_potential():
        shift = pm.Flat("shift", dims="gene")
        pm.Potential("slab", pm.logp(pm.Normal.dist(), shift))
        return shift

    def by_bounds():
        return pm.Flat("shift", dims="gene", default_transform=pm.distributions.transforms.Interval(-2, 2))

    assert log_odds(by_potential) == pytest.approx(log_odds(normal_shift), abs=0.01)
    assert log_odds(by_bounds) == pytest.approx(
        log_odds(lambda: pm.Uniform("shift", -2, 2, dims="gene")), abs=0.01
    )


def test_a_large_raw_array_is_refused_by_the_name_of_its_user():
    data = zoo.experiment(np.random.default_rng(0).normal(size=(3000, 4)), 2)
    with bf.two_condition(data) as model:
        finish(model, normal_shift(), noise_around(spread(data)))
    with pytest.raises(bf.ModelError, match=r"'noise' uses an array of shape \(3000"):
        bf.fit(model)


def test_a_model_that_ignores_the_design_is_refused():
    data = zoo.small(sheet={"pair": list("pqrs") * 2}, block="pair")
    with pytest.raises(bf.ModelError, match="'block', which the model ignores.*bf.baseline"):
        bf.fit(zoo.laplace_slab(data))


def test_subjects_must_be_read_and_noise_levels_need_not():
    data = zoo.small()
    with pytest.raises(bf.ModelError, match="'subject', which the model ignores.*bf.baseline"):
        bf.fit(zoo.laplace_slab(data.assign(subject=("sample", np.arange(8) // 2))))
    posterior = oracle.as_posterior(p_r=0.3)
    weighted = data.assign(noise_level=("sample", np.linspace(0.5, 2, 8)))
    found, expected = (bf.score(zoo.nothing_shared(d), posterior)["observed"] for d in (weighted, data))
    np.testing.assert_array_equal(found, expected)


def test_a_copy_of_a_model_keeps_its_roles(interpreted):
    data, posterior = zoo.small(), oracle.as_posterior(**zoo.SHARED)
    model, null = models.gamma_gamma(data), data.expand_dims(resample=1)
    found = bf.score(pm.do(model, {"rate_shape": zoo.SHARED["rate_shape"]}), posterior, null)
    np.testing.assert_allclose(found["null"][0], bf.score(model, posterior)["observed"], atol=1e-6)
    with pm.Model() as bare, pytest.raises(bf.ModelError, match="bf.two_condition"):
        bf.fit(bare)


def test_the_kind_of_values_must_match():
    with pytest.raises(bf.ModelError, match="reads counts values, but the data are log2"):
        models.negative_binomial(zoo.small())
    with pytest.raises(bf.ModelError, match="reads log2 values, but the data are counts"):
        models.cao(zoo.small("counts"))


def test_missing_cells_are_never_fitted():
    data = zoo.small(missing=True)
    with pytest.raises(bf.ModelError, match="bf.gene_mean"):
        bf.fit(zoo.summaries_of_the_data(data))
    model = zoo.laplace_slab(data)
    assert np.isnan(model.compile_logp(mode="FAST_COMPILE")(model.initial_point()))


def test_unusable_posteriors_and_null_data():
    data = zoo.small()
    model, posterior = zoo.laplace_slab(data), oracle.as_posterior(p_r=0.3, slab=1)
    with pytest.raises(bf.InputError, match="no variable 'slab'"):
        bf.score(model, oracle.as_posterior(p_r=0.3))
    with pytest.raises(bf.InputError, match="must be 0 or 1"):
        bf.score(model, posterior, data.assign(treated=data["treated"] / 2))
    with pytest.raises(bf.InputError, match="as in the experiment"):
        bf.score(model, posterior, data.isel(sample=slice(6)))
    with pytest.raises(bf.InputError, match="no resamples"):
        bf.score(model, posterior, bf.nulls.permutation(data).isel(resample=slice(0)))


@pytest.mark.parametrize(
    ("factor", "message"), [(-1, "wrong sign"), (np.log(2), "natural log"), (1 / np.log(2), "natural log")]
)
def test_check_catches_an_effect_on_the_wrong_scale(factor, message):
    def mistaken(data):
        with bf.two_condition(data) as model:
            shift = model["r"] * normal_shift(pm.HalfNormal("slab", 2))
            pm.Deterministic("effect", factor * shift, dims="gene")
            observe(model, bf.baseline(model) + shift[:, None] * model["treated"])
        return model

    with pytest.raises(bf.ModelError, match=message):
        bf.check(mistaken, bf.simulate.paper(seed=0))


def test_check_allows_for_shrinkage_but_not_for_a_lost_sign():
    def model_with(effect):
        def function(data):
            with bf.two_condition(data) as model:
                shift = model["r"] * normal_shift(0.3)
                pm.Deterministic("effect", effect(shift), dims="gene")
                observe(model, bf.baseline(model) + shift[:, None] * model["treated"])
            return model

        return function

    data = bf.simulate.paper(seed=0)
    assert bf.check(model_with(lambda shift: shift), data).effect_slope == pytest.approx(1, abs=0.1)
    with pytest.raises(bf.ModelError, match="wrong sign"):
        bf.check(model_with(abs), data)


def test_check_reports_the_plan():
    report = bf.check(zoo.laplace_slab, bf.simulate.paper(seed=0))
    assert report.effect_slope == pytest.approx(1, abs=0.1)
    assert report.error < 0.01
    for line in (
        "Shared: p_r, slab",
        "shift: exact (truncated normal)",
        "noise: adaptive quadrature",
        "Expected time",
    ):
        assert line in str(report)
