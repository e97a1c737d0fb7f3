"""Models as people write them, one for each form that the engine must cover, and small data to run them on."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import bayesfdr as bf

BOTH = ("gene", "sample")


def experiment(values, controls, kind="log2", **options):
    samples = [f"s{i:03}" for i in range(values.shape[1])]
    matrix = pd.DataFrame(values, [f"g{i}" for i in range(len(values))], samples)
    groups = ["a"] * controls + ["b"] * (len(samples) - controls)
    sheet = pd.DataFrame({"sample": samples, "condition": groups, **options.pop("sheet", {})})
    return bf.experiment(matrix, sheet, control="a", treatment="b", values=kind, normalize="none", **options)


def small(kind="log2", missing=False, **options):
    """Six genes at 4 v 4, from unchanged to plainly changed."""
    rng = np.random.default_rng(1)
    shifts = np.array([0, 0.5, -0.9, 1.2, -1.6, 3.0])[:, None] * np.repeat([0, 1], 4)
    values = rng.normal(1, 1, (6, 1)) + shifts + rng.normal(0, 0.5, (6, 8))
    if missing:
        values[[1, 2, 2], [0, 3, 5]] = np.nan
    if kind == "counts":
        data = experiment(rng.poisson(20 * 2**values), 4, kind, **options)
        return data.assign(size_factor=("sample", np.exp(rng.normal(0, 0.2, 8))))
    return experiment(values, 4, **options).assign(length=("gene", rng.normal(size=6)))


def finish(model, shift, noise=None, mean=None, likelihood=pm.Normal):
    mean = pm.Normal("mean", 0, 10, dims="gene") if mean is None else mean
    noise = pm.LogNormal("noise", -1, 0.5, dims="gene")[:, None] if noise is None else noise
    effect = pm.Deterministic("effect", model["r"] * shift, dims="gene")
    likelihood(
        "y",
        mean[:, None] + effect[:, None] * model["treated"],
        noise,
        observed=model["expression"],
        dims=BOTH,
    )
    return model


def normal_shift(sd=1.0):
    return pm.Normal("shift", 0, sd, dims="gene")


def laplace_slab(data, *, scale=2.0):
    with bf.two_condition(data) as model:
        return finish(model, pm.Laplace("shift", 0, pm.HalfNormal("slab", scale), dims="gene"))


def narrow_cauchy_slab(data):
    with bf.two_condition(data) as model:
        return finish(model, pm.Cauchy("shift", 0, 0.2, dims="gene"))


def student_slab_flat_mean(data):
    with bf.two_condition(data) as model:
        return finish(
            model, pm.StudentT("shift", 3, sigma=0.7, dims="gene"), mean=pm.Flat("mean", dims="gene")
        )


def uniform_priors(data):
    with bf.two_condition(data) as model:
        width, noise = pm.HalfNormal("slab", 3), pm.Uniform("noise", 0.1, 2, dims="gene")
        return finish(model, pm.Uniform("shift", -2 * width, 2 * width, dims="gene"), noise[:, None])


def truncated_priors(data):
    with bf.two_condition(data) as model:
        noise = pm.Truncated("noise", pm.Gamma.dist(2, 3), upper=1.5, dims="gene")
        return finish(
            model,
            pm.TruncatedNormal("shift", 0, pm.HalfNormal("slab"), lower=-0.5, dims="gene"),
            noise[:, None],
        )


def non_centred(data):
    with bf.two_condition(data) as model:
        noise = pm.math.exp(-1 + pm.HalfNormal("slab") * pm.Normal("raw_noise", dims="gene"))
        return finish(model, model["slab"] * pm.Normal("raw", dims="gene"), noise[:, None])


def local_scale(data):
    with bf.two_condition(data) as model:
        return finish(model, pm.HalfCauchy("local", 1, dims="gene") * pm.Normal("raw", dims="gene"))


def categorical(data):
    with bf.two_condition(data) as model:
        part = pm.Categorical("part", pm.Dirichlet("weights", np.ones(3)), dims="gene")
        return finish(model, normal_shift(pt.as_tensor([0.3, 1.0, 3.0])[part]))


def mixture(data):
    with bf.two_condition(data) as model:
        parts = [pm.Normal.dist(-1, 0.3), pm.Laplace.dist(0.2, 0.5), pm.Gamma.dist(2, 1)]
        weights = pm.Dirichlet("weights", np.ones(3))
        return finish(model, pm.Mixture("shift", weights, parts, dims="gene", default_transform=None))


def mixture_noise(data):
    def contaminated(name, mu, sd, **kwargs):
        return pm.Mixture(name, [0.9, 0.1], [pm.Normal.dist(mu, sd), pm.Normal.dist(mu, 3 * sd)], **kwargs)

    with bf.two_condition(data) as model:
        return finish(model, normal_shift(), likelihood=contaminated)


def laplace_noise(data):
    with bf.two_condition(data) as model:
        return finish(model, normal_shift(), likelihood=pm.Laplace)


def custom_logp(data):
    def logistic(value, mu, s):
        return -(value - mu) / s - 2 * pt.softplus(-(value - mu) / s) - pt.log(s)

    with bf.two_condition(data) as model:
        return finish(model, normal_shift(), likelihood=lambda *a, **k: pm.CustomDist(*a, logp=logistic, **k))


def custom_dist(data):
    def scaled(mu, s, size):
        return mu + s * pm.Gumbel.dist(0, 1, size=size)

    with bf.two_condition(data) as model:
        return finish(model, normal_shift(), likelihood=lambda *a, **k: pm.CustomDist(*a, dist=scaled, **k))


def censored(data):
    def clipped(name, mu, sd, observed, dims):
        return pm.Censored(
            name, pm.Normal.dist(mu, sd), 0.3, None, observed=pt.maximum(observed, 0.3), dims=dims
        )

    with bf.two_condition(data) as model:
        return finish(model, normal_shift(), likelihood=clipped)


def variance_by_group(data):
    with bf.two_condition(data) as model:
        model.add_coord("group", ["control", "treatment"])
        precision = pm.Gamma("precision", 3, pm.Exponential("rates", 1, dims="group"), dims=("gene", "group"))
        return finish(model, normal_shift(), precision[:, model["treated"]] ** -0.5)


def correlated_vector(data):
    with bf.two_condition(data) as model:
        model.add_coord("role", ["mean", "shift"])
        both = pm.MvNormal("both", [1, 0], [[4, 0.8], [0.8, 1]], dims=("gene", "role"))
        return finish(model, both[:, 1], mean=both[:, 0])


def covariate_p_r(data):
    def p_r(model):
        return pm.math.sigmoid(pm.Normal("intercept") + pm.Normal("slope") * model["length"])

    with bf.two_condition(data, p_r=p_r) as model:
        return finish(model, normal_shift())


def nothing_shared(data):
    with bf.two_condition(data, p_r=0.3) as model:
        return finish(model, normal_shift(), 0.5)


def samples_first(data):
    with bf.two_condition(data) as model:
        mu = pm.Normal("mean", 0, 10, dims="gene") + model["treated"][:, None] * model["r"] * normal_shift()
        noise = pm.HalfNormal("noise", dims="gene")
        pm.Normal("y", mu, noise, observed=model["expression"].T, dims=("sample", "gene"))
    return model


def potential(data):
    with bf.two_condition(data) as model:
        shift = normal_shift(2.0)
        pm.Potential("away_from_zero", model["r"] * pt.log(0.1 + shift**2), dims="gene")
        return finish(model, shift)


def summaries_of_the_data(data):
    with bf.two_condition(data) as model:
        y = model["expression"]
        centre = pt.log(y.std(axis=1).mean()) + 0.2 * (pt.sort(y, axis=1)[:, 3] - y.mean())
        return finish(model, normal_shift(), pm.LogNormal("noise", centre, 0.5, dims="gene")[:, None])


def array_offsets(data):
    with bf.two_condition(data) as model:
        offset = pm.Normal("offset", 0, 0.3, dims="sample")
        return finish(
            model, normal_shift(), likelihood=lambda n, mu, sd, **k: pm.Normal(n, mu + offset, sd, **k)
        )


def index_from_the_end(data):
    with bf.two_condition(data) as model:
        step = pm.Categorical("part", [0.2, 0.3, 0.5], dims="gene")
        return finish(model, pt.as_tensor([0.8, -1.2, 2.5])[step - 1])


def cut_by_its_transform(data):
    with bf.two_condition(data) as model:
        positive = pm.distributions.transforms.log
        return finish(model, pm.Normal("shift", 0, 1, dims="gene", transform=positive, initval=np.ones(6)))


def correlated_samples(data):
    with bf.two_condition(data) as model:
        mu = bf.baseline(model) + (model["r"] * normal_shift())[:, None] * model["treated"]
        covariance = 0.2 * pt.eye(model["treated"].shape[0]) + 0.1
        pm.MvNormal("y", mu, covariance, observed=model["expression"], dims=BOTH)
    return model


def poisson(data):
    with bf.two_condition(data, values="counts") as model:
        shift = pm.Laplace("shift", 0, 0.7, dims="gene")
        log_rate = bf.baseline(model) + (model["r"] * shift)[:, None] * model["treated"]
        pm.Poisson("y", model["size_factor"] * pt.exp(log_rate), observed=model["expression"], dims=BOTH)
    return model


def weight_for_each_cell(data):
    """Student t noise on 4 degrees of freedom, written as a scale mixture."""
    with bf.two_condition(data) as model:
        noise = pm.LogNormal("noise", -1, 0.5, dims="gene")[:, None]
        return finish(model, normal_shift(), noise / pt.sqrt(pm.Gamma("weight", 2, 2, dims=BOTH)))


def student_noise(data):
    with bf.two_condition(data) as model:
        return finish(
            model, normal_shift(), likelihood=lambda n, mu, sd, **k: pm.StudentT(n, 4, mu=mu, sigma=sd, **k)
        )


def outlier_for_each_cell(data):
    """The model ``mixture_noise``, written with indicators."""
    with bf.two_condition(data) as model:
        noise = pm.LogNormal("noise", -1, 0.5, dims="gene")[:, None]
        return finish(model, normal_shift(), noise * (1 + 2 * pm.Bernoulli("outlier", 0.1, dims=BOTH)))


# Values for the shared parameters of these models and of the shipped ones.
SHARED = {
    "p_r": 0.3,
    "p_r_slope": 0.9,
    "subject_weights": [0.2, 0.5, 0.3],
    "slab": 0.8,
    "weights": [0.5, 0.3, 0.2],
    "rates": [0.6, 1.2],
    "intercept": -1,
    "slope": 0.8,
    "offset": np.linspace(-0.2, 0.2, 8),
    "erratic": 0.1,
    "erratic_decay": 0.3,
    "p_v": 0.6,
    "common_variance": 0.3,
    "slab_sd": 0.9,
    "slab_ratio": 2.0,
    "prior_df": 6.0,
    "prior_variance": 0.25,
    "prior_factor": 0.9,
    "trend": [0.3, -0.2, 0.1],
    "log_noise_mean": -0.9,
    "log_noise_sd": 0.4,
    "p_up": 0.7,
    "rate": [1.0, 2.0],
    "shape": 8.0,
    "rate_shape": 2.5,
    "level": 2.0,
    "dispersion_sd": 0.6,
    "dispersion_floor": 0.1,
    "dispersion_rise": 1.0,
}


def shared_of(model):
    names = [rv.name for rv in model.free_RVs if "gene" not in model.named_vars_to_dims.get(rv.name, ())]
    values = SHARED | ({"weights": [0.4, 0.3, 0.2, 0.1]} if "width" in model.coords else {})
    return {name: values[name] for name in names}
