"""From observed and null scores to p-values, the predictive FDR and a gene list."""

import json
import math
import threading
from collections.abc import Callable

import numpy as np
import xarray as xr

from bayesfdr.cores import in_parallel, slices
from bayesfdr.errors import InputError
from bayesfdr.estimators.null_share import Pi0, check_pi0, estimate_pi0
from bayesfdr.estimators.rates import bayesian_fdr, step_up
from bayesfdr.estimators.values import check_level, numbers, tie_ends, unsort

BLOCK = 1 << 22  # null scores that are copied at a time
TIE = 1e-9  # relative distance within which two scores differ only by rounding
TAIL = 10  # the largest null scores, whose spacing gives the slope of the tail
TAIL_STRETCH = 2  # the tail is taken to fall this many times more slowly, in case it is not exponential
LEAST_COUNT = 0.01  # the tail is extended no further than this share of one null score
PI0_LEVEL = 0.975
BOUND_LEVEL = 0.9
BOUND_RESAMPLES = 19


def _by_block[Result](function: Callable[[np.ndarray], Result], null: xr.Variable) -> list[Result]:
    """Apply a function to the null scores, a few resamples at a time."""
    # Each block costs a search for every gene, so they are as few as memory allows, but two if that pays.
    most = BLOCK if null.size < BLOCK // 16 else min(BLOCK, null.size - 1)
    blocks = slices(null.shape[0], most // max(1, null.shape[1]))
    return in_parallel(lambda resamples: function(null[resamples].values), blocks)


def _cuts(ordered: np.ndarray, null: xr.Variable) -> np.ndarray:
    """Each score, lowered just enough that a null score tied with it counts as at least as extreme."""
    tolerance = max(TIE, float(np.finfo(null.dtype).eps)) if null.dtype.kind == "f" else TIE
    return ordered * (1 - tolerance * np.sign(ordered))


def _exceedances(null: xr.Variable, cuts: np.ndarray) -> tuple[np.ndarray, int, np.ndarray]:
    """How many null scores reach each of the descending ``cuts``, how many are not NaN, and the largest."""
    ascending = np.ascontiguousarray(cuts[::-1])
    counts, lock = np.zeros(cuts.size, dtype=np.int64), threading.Lock()

    def count(block: np.ndarray) -> tuple[int, np.ndarray]:
        pool = block.astype(float, order="C").ravel()
        pool.sort()
        known = int(np.searchsorted(pool, np.nan))  # NaN sorts last
        reached = known - np.searchsorted(pool, ascending)
        with lock:
            counts[:] += reached
        return known, pool[:known][-TAIL - 1 :].copy()

    found = _by_block(count, null)
    largest = np.sort(np.concatenate([np.empty(0), *(top for _, top in found)]))[-TAIL - 1 :]
    return counts[::-1], sum(known for known, _ in found), largest


def _extended(counts: np.ndarray, ordered: np.ndarray, largest: np.ndarray) -> np.ndarray:
    """Count each gene as one null score or, if it lies beyond them all, as less the further it lies.

    With few relabellings a whole count would keep a short list from being called, however strong its genes.
    """
    own = np.ones(counts.size)
    if largest.size > TAIL and np.isfinite(largest).all() and largest[-1] > largest[0]:
        beyond = counts == 0
        excess = (ordered[beyond] - largest[-1]) / (TAIL_STRETCH * np.sum(largest[1:] - largest[0]))
        # The predictive tail of an exponential whose scale was estimated from TAIL values.
        own[beyond] = np.maximum((1 + excess) ** -TAIL, LEAST_COUNT)
    return counts + own


def _shares(null: xr.Variable, cut: float) -> np.ndarray:
    """The share of each resample's null scores that reach ``cut``."""

    def share(row: np.ndarray) -> float:
        known = row.size - int(np.count_nonzero(np.isnan(row)))
        return int(np.count_nonzero(row >= np.float64(cut))) / max(1, known)

    return np.concatenate(_by_block(lambda block: [share(row) for row in block], null))


def _upper_pi0(p: np.ndarray, cuts: np.ndarray, null: xr.Variable) -> Pi0:
    """Storey's pi0 at lambda = 1/2, raised to the upper limit that the spread between resamples gives.

    When genes are correlated the plain estimate is too low in just those experiments with many false calls.
    """
    from scipy.special import stdtrit

    estimate, resamples = estimate_pi0(p, "fixed"), null.shape[0]
    if estimate.note or resamples < 2:
        return Pi0(1.0, "upper limit")
    shares = _shares(null, cuts[np.argmax(p >= 0.5)])
    margin = stdtrit(resamples - 1, PI0_LEVEL) * 2 * shares.std(ddof=1)
    return Pi0(min(1.0, estimate.value + float(margin)), "upper limit")


def _false_share_bound(null: xr.Variable, cut: float) -> float:
    """An upper prediction bound on the share of one experiment's null genes that reach ``cut``.

    A resample moves whole arrays, so the spread between resamples carries the correlation between genes.
    """
    shares = _shares(null, cut)
    return float(np.sort(shares)[math.ceil(BOUND_LEVEL * (shares.size + 1) - 1e-9) - 1])


def _checked(scores: xr.Dataset) -> tuple[xr.Variable, xr.Variable]:
    found = {name: set(array.dims) for name, array in getattr(scores, "variables", {}).items()}
    if found.get("observed") != {"gene"} or found.get("null") != {"resample", "null_gene"}:
        raise InputError(
            "Scores must be a Dataset with observed(gene) and null(resample, null_gene), as bf.score and "
            f"bf.classical return; got a {type(scores).__name__} with the variables {list(found)}."
        )
    return scores.variables["observed"], scores.variables["null"].transpose("resample", "null_gene")


def significance(scores: xr.Dataset, fdr: float = 0.05, pi0: float | str | None = None) -> xr.Dataset:
    r"""Turn scores into p-values, q-values and a gene list: equations (4) and (6) of Cao & Zhang (2010).

    The null scores :math:`s` of all genes and resamples are pooled, :math:`n_0` in all:

    .. math:: P_i = (1 + \#\{s \ge z_i\}) / (1 + n_0), \quad \mathrm{PBFDR}(j) = \pi_0 n P_{(j)} / j

    A gene's q-value is the smallest PBFDR among the lists that hold it. Tied genes enter a list together.

    That is the paper's method, with the pi0 of Storey & Tibshirani. Cleaned null data, the default, ask for
    two changes through the attributes. Under ``p_value_rule="extended"`` the 1 falls toward 0.01 for a gene
    beyond every null score. Under ``pi0_rule="upper"`` pi0 is an upper confidence limit.

    Parameters
    ----------
    scores : Dataset
        ``observed(gene)`` and ``null(resample, null_gene)``, larger meaning more changed, and optionally
        ``prob_de(gene)``. A NaN score is left out.
    fdr : float
        A gene is called if its q-value is at most this.
    pi0 : float or str, optional
        The share of unchanged genes, or a method of :func:`bayesfdr.estimators.pi0`.

    Returns
    -------
    Dataset
        ``p_value``, ``q_value``, ``called`` and ``bfdr`` by gene; ``pbfdr_curve`` and ``bfdr_curve`` by
        ``list_length``. The Bayesian FDR needs ``prob_de``. The attributes are ``pi0``, ``pi0_method``,
        ``fdr``, ``resamples``, ``smallest_p`` (the least that this null can give), ``fdp_bound`` (a 90% upper
        bound on the share of false calls in the list; NaN below 19 resamples) and ``notes`` (a JSON list).
    """
    check_level(fdr)
    check_pi0(pi0)
    observed, null = _checked(scores)
    values = numbers(observed.values, "observed scores")
    genes, resamples = values.known.size, null.shape[0]
    order = np.argsort(-values.known)
    ordered = values.known[order]
    cuts = _cuts(ordered, null)
    counts, pooled, largest = _exceedances(null, cuts)
    if not pooled:
        raise InputError(f"None of the {null.size} null scores is a number, so no p-value can be computed.")

    extended = scores.attrs.get("p_value_rule") == "extended"
    p = (_extended(counts, ordered, largest) if extended else counts + 1) / (pooled + 1)
    smallest_p = (LEAST_COUNT if extended else 1) / (pooled + 1)
    upper = pi0 is None and scores.attrs.get("pi0_rule") == "upper"
    share = _upper_pi0(p, cuts, null) if upper else estimate_pi0(p, pi0)
    curve = np.minimum(share.value * genes * p / (tie_ends(ordered) + 1), 1)
    q = step_up(curve)
    calls = int(np.count_nonzero(q <= fdr))

    notes = [share.note] if share.note else []
    shortest = math.ceil(share.value * genes * smallest_p / fdr)
    if not calls and shortest > 1:
        notes.append(
            f"With {resamples} resamples no p-value can be below {smallest_p:.2g}, so a list of fewer than "
            f"{shortest} genes cannot reach an FDR of {fdr:g}."
        )
    if resamples < BOUND_RESAMPLES:
        bound = math.nan
        notes.append(
            f"The bound on the false discovery proportion needs {BOUND_RESAMPLES} distinct resamples and is "
            f"withheld: there are {resamples}."
        )
    else:
        # No factor pi0: its estimate is too low in just those experiments that have many false calls.
        bound = min(1.0, genes * _false_share_bound(null, cuts[calls - 1]) / calls) if calls else 0.0

    q_value = values.restore(unsort(q, order), "q_value")
    variables = {
        "p_value": ("gene", values.restore(unsort(p, order), "p_value")),
        "q_value": ("gene", q_value),
        "called": ("gene", q_value <= fdr),
        "pbfdr_curve": ("list_length", curve),
    }
    if "prob_de" in scores:
        bfdr = bayesian_fdr(scores.variables["prob_de"].values[values.is_known])
        variables["bfdr"] = ("gene", values.restore(bfdr, "bfdr"))
        variables["bfdr_curve"] = ("list_length", np.sort(bfdr))
    attrs = {
        "pi0": share.value,
        "pi0_method": share.method,
        "fdr": float(fdr),
        "resamples": resamples,
        "smallest_p": smallest_p,
        "fdp_bound": bound,
        "notes": json.dumps(notes),
    }
    result = xr.Dataset(variables, coords=scores["observed"].coords, attrs=attrs)
    return result.assign_coords(list_length=np.arange(1, genes + 1))
