"""The optimal discovery procedure (ODP) of Storey (2007), with normal densities."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from bayesfdr.classical.scoring import fitter, refuse_beyond_one_effect, scores
from bayesfdr.errors import InputError
from bayesfdr.estimators.null_share import check_pi0
from bayesfdr.linear.regression import Fit
from bayesfdr.linear.variance_prior import floored

MAX_GENES = 100_000
EXACT_TERMS = 1e7  # genes times scores up to which every sum is taken in full
_TERMS_AT_ONCE = 1 << 17
T_LIMIT = 6.0  # genes beyond it may well be called, so their sums are always taken in full

type Surface = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _summaries(fit: Fit) -> list[np.ndarray]:
    """All that the densities need of a gene: its length along the contrast, and its squared residual."""
    return [fit.effect[:, 0] / np.sqrt(fit.unscaled[:, 0, 0]), fit.rss]


def _mixture(centre: np.ndarray, variance: np.ndarray, samples: int) -> Surface:
    """The log of a sum of spherical normal densities, whose means lie along the contrast."""
    constant = -(samples * np.log(variance) + centre**2 / variance) / 2
    coefficients = np.stack([-0.5 / variance, centre / variance, constant])

    def log_density(along: np.ndarray, rss: np.ndarray) -> np.ndarray:
        features = np.stack([rss + along**2, along, np.ones_like(along)], axis=1)
        result = np.empty(along.size)
        step = max(1, _TERMS_AT_ONCE // variance.size)
        for start in range(0, along.size, step):
            terms = features[start : start + step] @ coefficients
            peak = terms.max(axis=1, keepdims=True)
            terms -= peak
            np.exp(np.maximum(terms, -50, out=terms), out=terms)  # exp is slow where it underflows
            result[start : start + step] = peak[:, 0] + np.log(terms.sum(axis=1))
        return result

    return log_density


def _tabulated(exact: Surface, observed_rss: np.ndarray, df: float, samples: int) -> Surface:
    """``exact``, read from a spline over (t, log RSS) where nearly all null genes lie."""
    from scipy.interpolate import RectBivariateSpline

    low, high = np.log(np.quantile(floored(observed_rss), [0.001, 0.999])) + np.array([-0.5, 0.5])
    # A density's width is 1 in t and sqrt(2 / samples) in log RSS; take several nodes to each.
    t_nodes = np.linspace(-T_LIMIT, T_LIMIT, 97)
    log_nodes = np.linspace(low, high, int(4 * (high - low) * np.sqrt(samples / 2)) + 4)
    t_grid, rss_grid = np.meshgrid(t_nodes, np.exp(log_nodes), indexing="ij")
    table = exact((t_grid * np.sqrt(rss_grid / df)).ravel(), rss_grid.ravel())
    spline = RectBivariateSpline(t_nodes, log_nodes, table.reshape(t_grid.shape))

    def surface(along: np.ndarray, rss: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            t, log_rss = along / np.sqrt(rss / df), np.log(rss)
        inside = (np.abs(t) < T_LIMIT) & (log_rss > low) & (log_rss < high)
        result = np.empty(along.size)
        result[inside] = spline.ev(t[inside], log_rss[inside])
        result[~inside] = exact(along[~inside], rss[~inside])
        return result

    return surface


def odp(data: xr.Dataset, null: xr.Dataset, *, pi0: float = 1.0, exact: bool = False) -> xr.Dataset:
    r"""Score genes by the log of Storey's optimal discovery statistic.

    .. math:: S(e) = \sum_j N(e; a_j, s_j^2 I) \Big/ \sum_j N(e; 0, u_j^2 I)

    Here :math:`e` is a gene less its fit without the condition. The sums run over the observed genes, each
    fitted with the condition (:math:`a_j, s_j^2`) and without (:math:`u_j^2`). Blocks and covariates are
    allowed. Missing cells, and more than 100,000 genes, are refused.

    Parameters
    ----------
    data, null : Dataset
        The experiment and its null data.
    pi0 : float
        The share of genes, taken from the least significant by t, that enters the denominator.
    exact : bool
        Take every sum in full. By default a large job interpolates the scores of unremarkable genes,
        observed and null alike.

    Returns
    -------
    Dataset
        Scores.
    """
    check_pi0(float(pi0))
    if "present" in data:
        raise InputError(
            "The ODP compares whole rows between genes, so it cannot handle this experiment's missing cells. "
            "Keep only the complete genes, or use moderated_t."
        )
    genes, samples = data.sizes["gene"], data.sizes["sample"]
    if genes > MAX_GENES:
        raise InputError(
            f"The ODP compares each gene with every other and takes at most {MAX_GENES:,} genes, but there "
            f"are {genes:,}. Use moderated_t."
        )
    refuse_beyond_one_effect("The ODP", data, null)
    fit_of = fitter(data)
    fit = fit_of(data)
    along, rss = _summaries(fit)
    df, variance = float(fit.df[0]), floored(fit.variance)
    dullest = np.argsort(along**2 / variance)[: max(1, round(pi0 * genes))]
    overall = floored((rss + along**2) / (df + 1))[dullest]
    changed = _mixture(along, variance, samples)
    unchanged = _mixture(np.zeros_like(overall), overall, samples)

    def log_ratio(along: np.ndarray, rss: np.ndarray) -> np.ndarray:
        return changed(along, rss) - unchanged(along, rss)

    small = genes * null.sizes["gene"] * null.sizes.get("resample", 1) <= EXACT_TERMS
    surface = log_ratio if exact or small else _tabulated(log_ratio, rss, df, samples)
    return scores(data, null, lambda one: surface(*_summaries(fit_of(one))))
