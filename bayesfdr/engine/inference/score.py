"""Score observed and null genes under the same posterior: Algorithm 1 of Cao & Zhang (2010)."""

import itertools
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pymc as pm
import xarray as xr
from scipy.special import expit

from bayesfdr.cores import in_parallel, slices, workers
from bayesfdr.engine.inference.density_ratio import PriorUnchanged, log_ratio
from bayesfdr.engine.inference.fit import checked_seed
from bayesfdr.engine.inference.set_scores import SetGrid
from bayesfdr.engine.inference.thin import Fitted, Thinned, Thinning, thin
from bayesfdr.engine.integrate.blocks import Block, Table
from bayesfdr.engine.integrate.gene_sets import FEW_GENES, MOST_PARAMETERS
from bayesfdr.engine.integrate.integrator import Integrator, Masses
from bayesfdr.engine.integrate.likelihood import Likelihood, Method
from bayesfdr.engine.integrate.nested import PROMISED
from bayesfdr.errors import BayesFDRWarning, InputError, ModelError
from bayesfdr.estimators.null_record import Null, null_scores
from bayesfdr.progress import Meter

type Visit = Callable[[Block, Masses, np.random.Generator], None]

_VALUES_AT_ONCE = 1 << 19  # draws times items in a block
_CELLS_AT_ONCE = 1 << 24  # of null data in memory


def score(
    model: pm.Model,
    idata: Fitted,
    null: xr.Dataset | None = None,
    *,
    min_lfc: float = 0.0,
    draws: Thinning = "auto",
    method: Method = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> xr.Dataset:
    r"""Give each observed and null gene its posterior log-odds of a change.

    With :math:`M_r` a gene's likelihood given its indicator, its own latents integrated out,

    .. math:: s = E_\psi \frac{p_r M_1}{p_r M_1 + (1 - p_r) M_0}

    over the posterior of the shared parameters given the *observed* data. Null data never update it.
    The exception is a parameter that belongs to a set of genes: that is integrated anew for each null gene, as its
    own data would move it.

    Where ``p_r`` varies between genes, the score is instead the log of the density ratio
    :math:`(1 - p_r) + p_r M_1 / M_0`, so that no gene is called on its prior alone. With one ``p_r`` the two have the
    same order.

    Parameters
    ----------
    model
        The model that was fitted.
    idata
        The result of :func:`bayesfdr.fit` or of ``pm.sample``, or the path of a netCDF file that holds one.
    null
        Null data: a Dataset like the experiment, with a ``resample`` dim on the variables that change. Its genes
        may differ from the observed ones. Without it only the observed genes are scored.
    min_lfc
        A gene counts as changed only if its ``effect`` is further than this from 0, and ``prob_de`` is the
        posterior probability of that. The null data should then have effects within the threshold.
    draws
        ``"auto"`` uses a few draws, weighted to match the posterior's moments; ``"all"`` uses every draw.
    method
        ``"nested"`` integrates every latent by MCMC.
    seed
        Seeds nested MCMC. Nothing else here is random.
    threads
        All available cores by default.

    Returns
    -------
    xarray.Dataset
        ``observed(gene)`` and ``null(resample, null_gene)`` as log-odds, ``prob_de(gene)``, and
        ``prob_de_error(gene)``: the last change on refining the quadrature or the standard error of nested MCMC,
        plus three Monte Carlo standard errors of the posterior draws and what their thinning allows.
        Where the scores are density ratios, ``log_odds(gene)`` is there as well.
        The attribute ``nested`` counts the scores that came from nested MCMC.
    """
    checked_seed(seed)
    with workers(threads):
        scorer = Scorer(thin(Likelihood(model, method).beyond(min_lfc), idata, draws), seed)
        scores = scorer.observed()
        return scores if null is None else with_null(scores, scorer.null(null))


def with_null(scores: xr.Dataset, null: xr.DataArray) -> xr.Dataset:
    """The observed genes' scores together with the null's."""
    attrs = null.attrs | scores.attrs | {"nested": scores.attrs["nested"] + null.attrs["nested"]}
    return scores.assign(null=null.drop_attrs(deep=False)).assign_attrs(attrs)


def require_valid_null(likelihood: Likelihood, null: xr.Dataset) -> None:
    """Refuse null data whose scores would not be like those of the observed genes that are unchanged."""
    likelihood.table(null)
    rules = Null.of(null).rules
    if rules.threshold != likelihood.min_lfc:
        raise InputError(
            f"min_lfc is {likelihood.min_lfc:g}, but the null data were made for {rules.threshold:g}. Give the "
            "generator in bf.nulls the same min_lfc."
        )
    if likelihood.sets and likelihood.sets.tangled:
        raise ModelError(
            f"{likelihood.sets.tangled[0]!r} rests on fewer than {FEW_GENES} genes, and more than "
            f"{MOST_PARAMETERS} such parameters are tied together by their genes or their prior. Each gene would "
            "raise its own score, and the FDR would not hold. Put each gene in one set, and give the sets priors "
            "that are independent given the other parameters."
        )
    if likelihood.sets and not rules.whole:
        raise InputError(
            "The model has parameters for sets of genes, and these null data resample each gene on its own, "
            "which hides the noise that a set's genes share. Use bf.nulls.cleaned_permutation."
        )


class Scorer:
    """Scores the observed genes, and any number of batches of null data, with the same draws."""

    def __init__(self, thinned: Thinned, seed: int) -> None:
        self.thinned, self.seed, sets = thinned, seed, thinned.likelihood.sets
        self.prior = PriorUnchanged.of(thinned.likelihood)
        self.grid = SetGrid(thinned, sets, seed, self.prior) if sets and sets.coordinates else None

    def observed(self, visit: Visit | None = None) -> xr.Dataset:
        """The result of `score` without null data. ``visit`` is shown each block, with its integrals."""
        likelihood = self.thinned.likelihood
        meter = Meter("Scoring observed genes", likelihood.observed.genes)
        from_draws = np.empty(likelihood.observed.genes)

        def each(block: Block, masses: Masses, rng: np.random.Generator) -> None:
            from_draws[block.rows] = self.thinned.error(masses)
            if visit:
                visit(block, masses, rng)

        (observed,), error, nested = score_table(self.thinned, likelihood.observed, meter, [self.seed], each)
        genes = likelihood.source.genes
        if (rough := error > 2 * PROMISED).any():
            warnings.warn(
                f"The probability of a change is uncertain by up to {error.max():.2g} in {rough.sum()} genes, such "
                f"as {genes[rough][0]!r}, whose latents are hard to integrate. See prob_de_error in the scores.",
                BayesFDRWarning,
                stacklevel=3,
            )
        variables = {
            "observed": self.grid.observed if self.grid else observed,
            "prob_de": expit(observed),
            "prob_de_error": error + from_draws,
        }
        if self.prior:
            variables["log_odds"] = observed
        if self.prior and not self.grid:
            unchanged = self.prior.mean(likelihood.observed.block(slice(None)), self.thinned)
            variables["observed"] = log_ratio(observed, unchanged[0])
        attrs: dict[str, float] = {"draws": len(self.thinned.draws), "nested": nested}
        attrs |= {"min_lfc": likelihood.min_lfc} if likelihood.min_lfc else {}
        return xr.Dataset({name: ("gene", v) for name, v in variables.items()}, {"gene": genes}, attrs)

    def null(self, null: xr.Dataset, batch: int = 0) -> xr.DataArray:
        """Scores as (resample, null_gene), with the null's attributes. Each ``batch`` has its own random numbers."""
        likelihood = self.thinned.likelihood
        require_valid_null(likelihood, null)
        meter = Meter("Scoring null genes", null.sizes.get("resample", 1) * null.sizes["gene"])
        odds, nested = [], 0
        for number, slab in enumerate(_slabs(null)):
            table = likelihood.table(slab)
            if self.grid:
                odds.append(self.grid.null(table, meter))
                likelihood.require_scores(table, odds[-1])
            else:
                seed = [self.seed, 1 + batch, number]
                found, _, count = score_table(self.thinned, table, meter, seed, prior=self.prior)
                odds.append(found)
                nested += count
        return null_scores(np.concatenate(odds), null).assign_attrs(null.attrs | {"nested": nested})


def score_table(
    thinned: Thinned,
    table: Table,
    meter: Meter,
    seed: list[int],
    visit: Visit | None = None,
    prior: PriorUnchanged | None = None,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Log-odds as (resample, gene), the errors in the first resample, and the count of nested scores.

    Given the ``prior``, log density ratios take the place of the log-odds.
    """
    odds, error = np.empty((table.resamples, table.genes)), np.empty(table.genes)
    blocks = _blocks(thinned.integrator, table, len(thinned.draws))

    def score_block(number: int) -> int:
        resamples, genes = blocks[number]
        block, rng = table.block(genes, resamples), np.random.default_rng([*seed, number])
        masses = thinned.integrator.masses(block, thinned.draws, thinned.weights, rng)
        odds[resamples, genes], error[genes] = masses.log_odds, masses.error[0]
        if prior:
            odds[resamples, genes] = log_ratio(masses.log_odds, prior.mean(block, thinned))
        if visit:
            visit(block, masses, rng)
        meter.advance(odds[resamples, genes].size)
        return int(masses.nested.sum())

    nested = sum(in_parallel(score_block, range(len(blocks))))
    thinned.integrator.likelihood.require_scores(table, odds)
    return odds, error, nested


def _slabs(null: xr.Dataset) -> Iterator[xr.Dataset]:
    """Load null data a few whole resamples at a time, which is how lazy ones are made."""
    count, null = null.sizes.get("resample", 1), null.reset_coords(drop=True)
    cells = sum(v.size for v in null.data_vars.values() if "resample" in v.dims) // count
    for part in slices(count, _CELLS_AT_ONCE // max(cells, 1)):
        yield null.isel(resample=part, missing_dims="ignore").compute()


def _blocks(integrator: Integrator, table: Table, draws: int) -> list[tuple[slice, slice]]:
    """Cut a table into (resamples, genes). A block spans many resamples, which share their genes' statistics."""
    likelihood, items = integrator.likelihood, _VALUES_AT_ONCE // max(draws, 8)
    if table.is_null and "resample" in table.variables[likelihood.source.roles.response].dims:
        items = min(items, integrator.most_rows)
    # One latent is cheap, but an observed block also gives the effects, and should be shared among threads.
    if integrator.nested or likelihood.dimensions > (1 if table.is_null else 0):
        items = min(items, integrator.most_items)
    resamples = slices(table.resamples, max(1, min(128, items // 16)))
    genes = min(items // (resamples[0].stop - resamples[0].start), 8192, integrator.most_rows)
    return list(itertools.product(resamples, slices(table.genes, genes)))
