"""Score observed and null genes under the same posterior: Algorithm 1 of Cao & Zhang (2010)."""

import itertools
import warnings

import numpy as np
import pymc as pm
import xarray as xr
from scipy.special import expit

from bayesfdr.cores import in_parallel, slices, workers
from bayesfdr.data.status import MIN_PER_GROUP
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.inference.fit import checked_seed
from bayesfdr.engine.inference.thin import Fitted, Thinning, thin
from bayesfdr.engine.integrate.blocks import Table
from bayesfdr.engine.integrate.likelihood import Likelihood, Method
from bayesfdr.engine.integrate.nested import PROMISED
from bayesfdr.errors import BayesFDRWarning, ModelError

_VALUES_AT_ONCE = 1 << 19  # draws times items in a block


def score(
    model: pm.Model,
    idata: Fitted,
    null: xr.Dataset | None = None,
    *,
    draws: Thinning = "auto",
    method: Method = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> xr.Dataset:
    r"""Give each observed and null gene its posterior log-odds of a change.

    With :math:`M_r` a gene's likelihood given its indicator, its own latents integrated out,

    .. math:: s = E_\psi \frac{p_r M_1}{p_r M_1 + (1 - p_r) M_0}

    over the posterior of the shared parameters given the *observed* data. Null data never update it.

    Parameters
    ----------
    model
        The model that was fitted.
    idata
        The result of :func:`bayesfdr.fit` or of ``pm.sample``, or the path of a netCDF file that holds one.
    null
        Null data: a Dataset like the experiment, with a ``resample`` dim on the variables that change. Its genes
        may differ from the observed ones. Without it only the observed genes are scored.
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
        ``prob_de_error(gene)``: the last change on refining the quadrature, or the standard error of nested MCMC.
        A null gene with too few values in a group scores NaN. The attribute ``nested`` counts the scores that
        came from nested MCMC.
    """
    checked_seed(seed)
    with workers(threads):
        likelihood = Likelihood(model, method)
        tables = [likelihood.observed] + ([] if null is None else [likelihood.table(null)])
        chosen, weights = thin(likelihood, idata, draws)
        scored = [_score_table(likelihood, table, chosen, weights, seed) for table in tables]
    (observed,), error, _ = scored[0]
    genes = likelihood.source.genes
    if np.isnan(observed).any():
        raise ModelError(
            f"{np.isnan(observed).sum()} genes, such as {genes[np.isnan(observed)][0]!r}, have no probability under "
            "this model, changed or not. Check the support of the likelihood against the scale of the data."
        )
    if (rough := error > 2 * PROMISED).any():
        warnings.warn(
            f"The probability of a change is uncertain by up to {error.max():.2g} in {rough.sum()} genes, such as "
            f"{genes[rough][0]!r}, whose latents are hard to integrate. See prob_de_error in the scores.",
            BayesFDRWarning,
            stacklevel=2,
        )
    variables = {
        "observed": ("gene", observed),
        "prob_de": ("gene", expit(observed)),
        "prob_de_error": ("gene", error),
    }
    attrs = {"draws": len(chosen), "nested": sum(count for *_, count in scored)}
    if null is None:
        return xr.Dataset(variables, {"gene": genes}, attrs)
    return xr.Dataset(
        variables | {"null": (("resample", "null_gene"), scored[1][0])}, {"gene": genes}, null.attrs | attrs
    )


def _blocks(likelihood: Likelihood, table: Table, draws: int) -> list[tuple[slice, slice]]:
    """Cut a table into (resamples, genes). A block spans many resamples, which share their genes' statistics."""
    items = _VALUES_AT_ONCE // max(draws, 8)
    if likelihood.nested:
        items = min(items, 512)
    elif likelihood.plan.dimensions > 1:
        items = min(items, 4096)
    resamples = slices(table.resamples, max(1, min(128, items // 16)))
    genes = min(items // (resamples[0].stop - resamples[0].start), 8192)
    return list(itertools.product(resamples, slices(table.genes, genes)))


def _score_table(
    likelihood: Likelihood, table: Table, draws: Draws, weights: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Log-odds as (resample, gene), the errors in the first resample, and the count of nested scores."""
    odds, error = np.empty((table.resamples, table.genes)), np.empty(table.genes)
    blocks = _blocks(likelihood, table, len(draws))

    def score_block(number: int) -> int:
        resamples, genes = blocks[number]
        rng = np.random.default_rng([seed, table.is_null, number])
        masses = likelihood.masses(table.block(genes, resamples), draws, weights, rng)
        odds[resamples, genes], error[genes] = masses.log_odds, masses.error[0]
        if table.is_null and "present" in table.source.dims:
            treated, present = (table.read(name, resamples, genes) for name in ("treated", "present"))
            treated = treated.astype(float)  # a product of booleans would not count
            fewest = np.minimum(np.matvec(present, treated), np.matvec(present, 1 - treated))
            odds[resamples, genes] += np.where(fewest < MIN_PER_GROUP, np.nan, 0)
        return int(masses.nested.sum())

    return odds, error, sum(in_parallel(score_block, range(len(blocks))))
