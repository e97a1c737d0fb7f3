"""Whole warm analyses, beside the peers."""

import pymc as pm
import xarray as xr

import bayesfdr as bf
from bayesfdr import catalog, models
from benchmarks.speed import inputs, peers, processes, timing
from benchmarks.speed.rows import Row, Rows
from benchmarks.speed.sizes import sized

COUNT_MODELS = ("weighted_counts", "negative_binomial")
NOT_NORMAL = ("student", "gamma_gamma", "negative_binomial")


def headline() -> Rows:
    """Whole warm analyses of real arrays, resampled until stable. The baseline is `cao` by hand; it only fits."""
    ours = timing.analysis(inputs.real("hedenfalk"), models.cao, least=9, null="permutation")
    yield Row("`cao`, breast cancer data, permutations", ours, "The baseline", peers.baseline(), most=0.05)
    for label, data in (
        ("breast cancer", inputs.real("hedenfalk")),
        ("skin", inputs.subset("skin_ageing", 3000, 7)),
        ("prostate", inputs.subset("lapointe_prostate", 3000, 15)),
        ("skin", inputs.subset("skin_ageing", 20_000, 7)),
    ):
        ours, samr = timing.analysis(data, least=9), peers.method("sam", data)
        yield Row(f"Default, {label}, {inputs.shape(data)}", ours, "samr", samr, most=0.35)
    yield Row("The same", ours, "limma, which resamples nothing", peers.method("limma", data))


def whole_process() -> Rows:
    """From real counts in a file to the files of the answer, beside an R script that runs edgeR."""
    data = inputs.subset("gtex_brain", 10_000, 10)
    matrix, sheet = inputs.write_experiment(data)
    options = [
        "--samples",
        sheet,
        "--control",
        "a",
        "--treatment",
        "b",
        "--values",
        "counts",
        "--out",
        inputs.scratch(),
    ]
    works = (lambda: processes.command("run", matrix, *options), lambda: peers.script("edger", matrix, sheet))
    timing.in_turns(*works, turns=1)
    ours, theirs = timing.in_turns(*works, turns=7)
    yield Row(f"`bayesfdr run`, {inputs.shape(data)}", ours, "edgeR", theirs, most=1)


def counts() -> Rows:
    """Whole warm analyses of counts. The last two are simulated."""
    for label, data in (
        ("pasilla", inputs.real("pasilla")),
        ("airway, paired", inputs.real("airway")),
        ("brain", inputs.subset("gtex_brain", 10_000, 10)),
        ("Poisson", inputs.poisson(6000)),
        ("paired", bf.simulate.counts(inputs.SEED, genes=sized(5000, 200), sizes=(10, 10), design="pairs")),
    ):
        label, deseq2 = f"{label}, {inputs.shape(data)}", peers.method("deseq2", data)
        yield Row(f"Default for counts, {label}", timing.analysis(data, least=3), "DESeq2", deseq2, most=0.5)
        ours = timing.analysis(data, models.negative_binomial, least=3)
        yield Row(f"`negative_binomial`, {label}", ours, "DESeq2", deseq2, most=0.5)


def nested() -> Rows:
    """Nested MCMC, against sampling each gene with PyMC. One gene is sampled, and its time multiplied."""
    data = inputs.arrays(sized(200, 40))
    model, null = models.cao(data), bf.nulls.permutation(data, resamples=4)
    genes = data.sizes["gene"] * (1 + null.sizes["resample"])
    idata = bf.fit(model)
    ours = timing.warm(lambda: bf.score(model, idata, null, method="nested"))
    shared = {name: float(draws.mean()) for name, draws in idata["posterior"].items()}

    def sample() -> None:
        one = pm.do(models.cao(null.isel(resample=0, gene=[0])), shared)
        pm.sample(model=one, chains=2, cores=2, progressbar=False, compute_convergence_checks=False)

    theirs = genes * timing.warm(sample)
    yield Row(f"`cao`, {genes} observed and null genes", ours, "`pm.sample`", theirs, most=0.05)


def laplace_slab(data: xr.Dataset) -> pm.Model:
    """A user's model, as in docs/writing-a-model.md."""
    with bf.two_condition(data) as model:
        shift = pm.Laplace("shift", 0, pm.HalfNormal("slab", 2), dims="gene")
        noise = pm.LogNormal("noise", -1, 0.5, dims="gene")
        effect = pm.Deterministic("effect", model["r"] * shift, dims="gene")
        mu = bf.baseline(model) + effect[:, None] * model["treated"]
        pm.Normal("y", mu, noise[:, None], observed=model["expression"], dims=("gene", "sample"))
    return model


def library() -> Rows:
    """Each model of levels, with 100 permutations. A likelihood that is not normal may take five times the baseline."""
    for model in [*map(catalog.load, catalog.names()), laplace_slab]:
        if (name := model.__name__) == "weighted_proportions":
            continue
        data = inputs.counts(3000) if name in COUNT_MODELS else inputs.arrays(3000)
        ours = timing.analysis(data, model, null="permutation")
        most = 5 if name in NOT_NORMAL else 1
        yield Row(f"`{name}`, {inputs.shape(data)}", ours, "The baseline", peers.baseline(), most=most)
