"""The tables that other tools ask for."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.data.view import Experiment
from bayesfdr.output.findings import Findings, Result
from bayesfdr.output.tree import experiment_of


def normalized(source: xr.DataTree | xr.Dataset) -> pd.DataFrame:
    """The tested genes' normalised log2 values, as in ``normalized.tsv``.

    Parameters
    ----------
    source
        A result or an experiment.

    Returns
    -------
    DataFrame
        Indexed by ``gene`` in the input's order, with a column for each sample. Counts become
        log2((count + 0.5) / size factor). Blocks and covariates are not removed, and missing values stay missing.
    """
    data = experiment_of(source)
    return pd.DataFrame(
        Experiment.of(data).log2, pd.Index(data["gene"].values, name="gene"), data["sample"].values
    )


def ranking(result: Result) -> pd.Series:
    """The tested genes' ``signed_score`` from the highest to the lowest, as in ``ranking.rnk``.

    Parameters
    ----------
    result
        From `analyze` or `load`.

    Returns
    -------
    Series
        Indexed by ``gene``. Tools for gene set enrichment need each id once and every score finite, so a repeated
        id keeps its strongest row, a row without an id is left out, and an infinite score lies just beyond
        the others.
    """
    found = Findings.of(result)
    score = found.signed_score
    limit = np.abs(score[np.isfinite(score)]).max(initial=0) + 1
    ranked = pd.Series(
        score.clip(-limit, limit), pd.Index(found.data["gene"].values, name="gene"), name="signed_score"
    )
    ranked = ranked.iloc[found.order].dropna()
    return ranked[~ranked.index.duplicated() & (ranked.index != "")].sort_values(
        ascending=False, kind="stable"
    )
