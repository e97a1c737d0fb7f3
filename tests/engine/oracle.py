"""Log-odds by brute force, from PyMC's own joint density. Nothing here comes from the engine."""

import itertools

import numpy as np
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pymc.logprob.utils import local_remove_check_parameter
from pytensor.compile.mode import Mode
from pytensor.graph import rewrite_graph
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import out2in
from pytensor.link.vm import VMLinker
from scipy.special import logsumexp, softmax
from scipy.stats import qmc, t


def as_posterior(**shared):
    """A posterior with one draw."""
    arrays = {name: np.asarray(value, float)[None, None] for name, value in shared.items()}
    return xr.Dataset(
        {
            name: (("chain", "draw", *(f"{name}{i}" for i in range(a.ndim - 2))), a)
            for name, a in arrays.items()
        }
    )


def log_odds(model, shared, states=None, points=2**14):
    """Sum over every discrete latent, and integrate the others by adaptive importance sampling."""
    genes = len(model.coords["gene"])
    latents = [rv for rv in model.free_RVs if rv.name not in shared]
    discrete = [rv for rv in latents if rv.dtype.startswith("int")]
    continuous = [rv for rv in latents if rv not in discrete]
    start = model.initial_point()
    shapes = [start[model.rvs_to_values[rv].name].shape for rv in continuous]
    axes = [model.named_vars_to_dims[rv.name].index("gene") for rv in continuous]
    sizes = [int(np.prod(shape)) // genes for shape in shapes]

    factors = [*latents, *model.observed_RVs, *model.potentials]
    by_gene = 0
    for factor, logp in zip(factors, model.logp(factors, sum=False), strict=True):
        dims = model.named_vars_to_dims.get(factor.name, ("gene",))
        by_gene += pt.moveaxis(logp, dims.index("gene"), 0).reshape((genes, -1)).sum(1)
    values = {}
    for name, value in shared.items():
        rv, value = model[name], pt.constant(np.asarray(value, float), dtype="float64")
        transform = model.rvs_to_transforms[rv]
        values[model.rvs_to_values[rv]] = transform.forward(value, *rv.owner.inputs) if transform else value
    inputs = [pt.tensor(shape=(None,) * (1 + len(shape))) for shape in shapes]
    values |= {model.rvs_to_values[rv]: batch for rv, batch in zip(continuous, inputs, strict=True)}
    chosen = [model.rvs_to_values[rv] for rv in discrete]
    by_gene = rewrite_graph(by_gene, include=(), custom_rewrite=out2in(local_remove_check_parameter))
    mode = Mode(VMLinker(use_cloop=False, c_thunks=False), None)
    joint = pytensor.function(
        [*inputs, *chosen], vectorize_graph(by_gene, values), mode=mode, on_unused_input="ignore"
    )

    def density(x, state):
        parts = np.split(x, np.cumsum(sizes)[:-1], 2)
        shaped = [
            np.moveaxis(part.reshape(len(x), genes, *np.delete(shape, axis)), 1, 1 + axis)
            for part, shape, axis in zip(parts, shapes, axes, strict=True)
        ]
        with np.errstate(all="ignore"):
            return np.nan_to_num(
                joint(*shaped, *(np.full(genes, s) for s in state)), nan=-1e300, neginf=-1e300
            )

    masses = {0: [], 1: []}
    for state in itertools.product(*(range((states or {}).get(rv.name, 2)) for rv in discrete)):
        r = state[[rv.name for rv in discrete].index("r")]
        masses[r].append(_integral(lambda x, state=state: density(x, state), genes, sum(sizes), points))
    return logsumexp(masses[1], 0) - logsumexp(masses[0], 0)


def _integral(density, genes, size, points):
    mean, root = np.zeros((genes, size)), np.tile(2 * np.eye(size), (genes, 1, 1))
    untempered = 0  # rounds in a row in which every gene's weights were even enough
    for seed in range(41):
        count = points if untempered == 3 or seed == 40 else 1024
        z = t.ppf(qmc.Sobol(size, rng=seed).random(count), 3)
        x = mean + np.einsum("gij,nj->ngi", root, z)
        log_weight = density(x) - t.logpdf(z, 3).sum(1)[:, None] + np.linalg.slogdet(root)[1]
        if count == points:
            break
        log_weight -= 2 * np.log1p((z**2).mean(1) / 50)[:, None]  # or a Cauchy tail would have no moments
        power = np.ones(genes)
        for _ in range(60):
            weight = softmax(power * log_weight, 0)
            if not (uneven := (weight**2).sum(0) > 1 / (10 * size + 30)).any():
                break
            power[uneven] *= 0.6
        untempered = untempered + 1 if power.min() == 1 else 0
        mean = np.einsum("ng,ngi->gi", weight, x)
        root = np.linalg.cholesky(
            np.einsum("ng,ngi,ngj->gij", weight, x - mean, x - mean) + 1e-9 * np.eye(size)
        )
    return logsumexp(log_weight, 0) - np.log(points)
