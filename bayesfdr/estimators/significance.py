"""From observed and null scores to p-values, the predictive FDR and a gene list."""

import math

import numpy as np
import xarray as xr

from bayesfdr.cores import in_parallel, slices
from bayesfdr.errors import InputError
from bayesfdr.estimators.null_record import Null, Rules
from bayesfdr.estimators.null_share import MIN_TESTS, Pi0, check_pi0, estimate_pi0
from bayesfdr.estimators.rates import bayesian_fdr, step_up
from bayesfdr.estimators.values import check_level, numbers, tie_ends, unsort
from bayesfdr.notes import Notes, stored

BLOCK = 1 << 18  # null scores that are copied at a time
TIE = 1e-9  # relative distance within which two scores differ only by rounding
BOUND_LEVEL = 0.9
BOUND_RESAMPLES = 19
LEEWAY, FEW = 0.15, 8  # the share of a stable list, or the genes, that Monte Carlo error may add


def is_stable(found: xr.Dataset) -> bool:
    """Whether another seed would give much the same list as this result of `significance`."""
    low, high = found.attrs["calls_low"], found.attrs["calls_high"]
    return bool(high - low <= max(LEEWAY * low, FEW))


def _cuts(ordered: np.ndarray, null: xr.Variable) -> np.ndarray:
    """Each score, lowered just enough that a null score tied with it counts as at least as extreme."""
    tolerance = max(TIE, float(np.finfo(null.dtype).eps)) if null.dtype.kind == "f" else TIE
    return ordered * (1 - tolerance * np.sign(ordered))


class _Pool:
    """The null scores (resample, gene) with their weights. A NaN has none."""

    def __init__(self, null: xr.Variable, record: Null) -> None:
        self.null, self.weight = null, record.weight
        self.blocks = slices(null.shape[0], BLOCK // max(1, null.shape[1]))

    def _read(self, resamples: slice) -> tuple[np.ndarray, np.ndarray]:
        scores = self.null[resamples].values
        weight = 1.0 if self.weight is None else self.weight.transpose("resample", ...)[resamples].values
        return scores, np.where(np.isnan(scores), 0.0, weight)

    def reaching(self, cuts: np.ndarray) -> np.ndarray:
        """The sums of the weights, and of their squares, that reach each of the descending ``cuts``; then of all."""

        def sums(resamples: slice) -> np.ndarray:
            scores, weight = (array.ravel() for array in self._read(resamples))
            order = np.argsort(falling := np.fmin(-scores.astype(float), np.inf))  # NaN is slow to sort
            ends = np.append(np.searchsorted(falling[order], -cuts, side="right"), len(order))
            weight = np.append(0, weight[order])
            return np.array([w.cumsum()[ends] for w in (weight, weight**2)])

        total = np.zeros((2, cuts.size + 1))
        for start in range(0, len(self.blocks), 16):
            total += np.sum(in_parallel(sums, self.blocks[start : start + 16]), axis=0)
        return total

    def shares(self, cut: float) -> np.ndarray:
        """The share of each resample that reaches ``cut``."""

        def share(resamples: slice) -> np.ndarray:
            scores, weight = self._read(resamples)
            return (weight * (scores >= np.float64(cut))).sum(axis=1) / np.maximum(weight.sum(axis=1), 1e-300)

        return np.concatenate(in_parallel(share, self.blocks))


def _pi0(p: np.ndarray, pi0: float | str | None, rules: Rules) -> Pi0:
    if pi0 is not None or rules.upper_half is None:
        return estimate_pi0(p, pi0)
    if not rules.upper_half or p.size < MIN_TESTS:
        return Pi0(1.0, "upper limit")
    upper = (int(np.count_nonzero(p >= 0.5)) + 1) / p.size
    return Pi0(min(1.0, upper / rules.upper_half), "Storey's, for correlated genes")


def _most_false(pool: _Pool, rules: Rules, cut: float, p: float, genes: int) -> float:
    """An upper prediction bound on the number of one experiment's null genes that reach ``cut``.

    It allows for the correlation between genes: by the rules, or by the spread between resamples of whole samples.
    It has no factor pi0, whose estimate is too low in just those experiments that have many false calls.
    """
    from scipy.special import pdtrik

    if rules.levels:
        alone = math.ceil(pdtrik(BOUND_LEVEL, genes * p))  # as for independent genes
        return max(genes * float(np.interp(p, [0, *rules.levels, 1], [0, *rules.shares, 1])), alone)
    if (shares := pool.shares(cut)).size < BOUND_RESAMPLES:
        return math.nan
    return genes * float(np.sort(shares)[math.ceil(BOUND_LEVEL * (shares.size + 1) - 1e-9) - 1])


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

    That is the paper's method, with the pi0 of Storey & Tibshirani. The default null data are an importance
    sample. Each null score then counts by its ``weight``, and the 1 becomes the gene's ``own_weight``, which keeps the
    p-value valid for any score (Harrison 2012). These, and the ``rules`` for pi0, are coordinates of ``null``.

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
        bound on the share of false calls in the list), ``calls_low`` and ``calls_high`` (the lengths of the list
        two Monte Carlo errors either way) and ``notes`` (a JSON list).
    """
    check_level(fdr)
    check_pi0(pi0)
    observed, null = _checked(scores)
    values = numbers(observed.values, "observed scores")
    genes, resamples = values.known.size, null.shape[0]
    order = np.argsort(-values.known)
    ordered = values.known[order]
    cuts = _cuts(ordered, null)
    record = Null.of(scores["null"])
    pool, rules = _Pool(null, record), record.rules
    counts, squares = pool.reaching(cuts)
    if not (pooled := counts[-1]):
        raise InputError(f"None of the {null.size} null scores is a number, so no p-value can be computed.")

    paired = record.own_weight is not None and record.own_weight.size == observed.size
    own = np.asarray(record.own_weight, float)[values.is_known][order] if paired else np.ones(genes)
    counts = counts[:-1] + own
    p = np.minimum.accumulate((counts / (pooled + own))[::-1])[
        ::-1
    ]  # a higher score never has a larger p-value
    smallest_p = float(own.min() / (pooled + own.min()))
    share = _pi0(p, pi0, rules)
    curve = np.clip(share.value * genes * p / (tie_ends(ordered) + 1), p * rules.floored, 1)
    q = step_up(curve)
    calls = int(np.count_nonzero(q <= fdr))
    last = max(calls - 1, 0)

    error = np.sqrt(squares[:-1]) / counts  # relative, and as for independent null genes
    if rules.whole and resamples > 1:
        error = np.maximum(error, pool.shares(cuts[last]).std(ddof=1) / math.sqrt(resamples) / p[last])
    low, high = (int(np.count_nonzero(step_up(curve * np.exp(side * error)) <= fdr)) for side in (2, -2))

    notes = Notes([share.note] if share.note else [])
    shortest = math.ceil(share.value * genes * smallest_p / fdr)
    if not calls and shortest > 1:
        notes.add("out of reach", resamples=resamples, smallest=smallest_p, shortest=shortest, fdr=fdr)
    bound = float(np.minimum(_most_false(pool, rules, cuts[last], p[last], genes) / max(calls, 1), calls > 0))
    if math.isnan(bound):
        notes.add("no bound", resamples=resamples, needed=BOUND_RESAMPLES)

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
        "calls_low": low,
        "calls_high": high,
        **stored(notes),
    }
    result = xr.Dataset(variables, coords=scores["observed"].coords, attrs=attrs)
    return result.drop_vars("rules", errors="ignore").assign_coords(list_length=np.arange(1, genes + 1))
