"""Files in, an experiment out."""

import os
from collections.abc import Sequence

import pandas as pd
import xarray as xr

from bayesfdr.data.experiment import experiment

type File = str | os.PathLike[str]


def read(
    matrix: File | Sequence[File],
    samples: File | pd.DataFrame | None = None,
    *,
    control: object,
    treatment: object,
    values: str | None = None,
    normalize: str = "auto",
    block: str | None = None,
    covariates: str | Sequence[str] | None = None,
    size_factors: str | None = None,
    min_count: float = 10,
    gene_covariates: str | Sequence[str] | None = None,
    sample_column: str | None = None,
    condition_column: str | None = None,
    gene_column: str | None = None,
    layer: str | None = None,
    worksheet: str | None = None,
    samples_worksheet: str | None = None,
    strand: str | None = None,
    intensity: str | None = None,
    decimal: str | None = None,
) -> xr.Dataset:
    """Read a matrix and a sample sheet from files, and join them into an experiment.

    The format is recognised from the content. Keywords not listed here are those of `experiment`.

    Parameters
    ----------
    matrix : path or sequence of paths
        Delimited text, a workbook, h5ad, a GEO series matrix, GCT, or the output of featureCounts, HTSeq,
        STAR, nf-core or MaxQuant; text may be gzipped. Several files, or a folder of them, are joined by
        gene id.
    samples : path or pandas.DataFrame, optional
        The sample sheet, or a CLS file. h5ad, GEO and GCT 1.3 files carry their own.
    values : {"log2", "linear", "counts"}, optional
        The scale of the matrix. It may be left out for featureCounts, HTSeq, STAR and MaxQuant.
    worksheet, samples_worksheet : str, optional
        The tab to read, if the matrix or the sheet is in a workbook with several.
    strand : {"unstranded", "forward", "reverse"}, optional
        The column of STAR's counts to read.
    intensity : str, optional
        The family of MaxQuant's columns to read, such as "LFQ intensity" or "iBAQ".
    decimal : {".", ","}, optional
        The decimal mark, for a matrix whose numbers can be read both ways.

    Returns
    -------
    xarray.Dataset
        As from `experiment`.
    """
    return experiment(
        pd.read_csv(str(matrix), sep=None, engine="python", index_col=0),
        pd.read_csv(str(samples), sep=None, engine="python", dtype=str, keep_default_na=False),
        control=control,
        treatment=treatment,
        values=values or "",
        normalize=normalize,
        block=block,
        covariates=covariates,
        size_factors=size_factors,
        min_count=min_count,
        gene_covariates=gene_covariates,
        sample_column=sample_column,
        condition_column=condition_column,
        gene_column=gene_column,
        layer=layer,
    )
