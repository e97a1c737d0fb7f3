"""Files in, an experiment out."""

import difflib
import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from bayesfdr.data.experiment import experiment
from bayesfdr.data.tables import Tables
from bayesfdr.errors import InputError
from bayesfdr.files.matrix import holds_numbers
from bayesfdr.files.readers import annotated, geo
from bayesfdr.files.readers.contents import Contents, Request
from bayesfdr.files.readers.formats import read_matrix
from bayesfdr.files.readers.gct import is_cls, read_cls
from bayesfdr.files.readers.source import File, load
from bayesfdr.files.readers.table import parse_table
from bayesfdr.files.sheet import CONDITION_HEADERS, SAMPLE_HEADERS, sample_names
from bayesfdr.notes import Notes


def read(
    matrix: File | Sequence[File],
    samples: File | pd.DataFrame | None = None,
    *,
    values: str | None = None,
    layer: str | None = None,
    worksheet: str | None = None,
    samples_worksheet: str | None = None,
    strand: str | None = None,
    intensity: str | None = None,
    tx2gene: File | pd.DataFrame | None = None,
    decimal: str | None = None,
    **options: Any,
) -> xr.Dataset:
    """Read a matrix and a sample sheet from files, and join them into an experiment.

    The format is recognised from the content.

    Parameters
    ----------
    matrix : path or sequence of paths
        Delimited text, a workbook, Parquet, h5ad, a GEO series matrix, GCT, or the output of a read counter
        or a proteomics program; text may be gzipped. Several files, a folder of them or a folder of
        per-sample folders are joined by gene id.
    samples : path or pandas.DataFrame, optional
        The sample sheet, a CLS file or a GEO series matrix. Some formats carry their own.
    values : {"log2", "linear", "counts", "proportions"}, optional
        The scale of the matrix. It may be left out where the format settles it.
    layer : str, optional
        The layer of an h5ad file to read, or "raw"; by default ``X``.
    worksheet, samples_worksheet : str, optional
        The tab to read, if the matrix or the sheet is in a workbook with several.
    strand : {"unstranded", "forward", "reverse"}, optional
        The column of STAR's counts to read.
    intensity : str, optional
        The quantity to read from a proteomics table, such as "LFQ intensity" or "iBAQ".
    tx2gene : path or pandas.DataFrame, optional
        Each transcript and its gene, to sum Salmon's or kallisto's estimates as tximport's lengthScaledTPM.
    decimal : {".", ","}, optional
        The decimal mark, for a matrix whose numbers can be read both ways.
    **options
        The keywords of `experiment`: what to test, such as ``control`` and ``treatment``, and ``block``,
        ``covariates``, ``normalize`` and the rest.

    Returns
    -------
    xarray.Dataset
        As from `experiment`.
    """
    _check_keywords(options)
    request = Request(
        worksheet=worksheet, layer=layer, strand=strand, intensity=intensity, decimal=decimal, tx2gene=tx2gene
    )
    tables, options = load_tables(
        matrix, samples, request, values=values, samples_worksheet=samples_worksheet, **options
    )
    return experiment(tables, **options)


def load_tables(
    matrix: File | Sequence[File],
    samples: File | pd.DataFrame | None,
    request: Request,
    *,
    values: str | None = None,
    samples_worksheet: str | None = None,
    **options: Any,
) -> tuple[Tables, dict[str, Any]]:
    """Read the files, and give the keywords of `experiment` with all that their format settles."""
    if not isinstance(samples, str | os.PathLike | pd.DataFrame | None):
        raise InputError(f"The sample sheet must be a path or a DataFrame, not {type(samples).__name__}.")
    sheet = samples if isinstance(samples, pd.DataFrame) else None
    sheet_file = samples if isinstance(samples, str | os.PathLike) else None
    source = None if sheet_file is None else load(sheet_file)
    series = source is not None and geo.is_geo(source)
    if source is not None and series:
        sheet = geo.read_sheet(source)
    elif source is not None and not is_cls(source):
        named = _listed(options, "sample_column", "condition_column", "block", "subject", "merge")
        headers = [*SAMPLE_HEADERS, *CONDITION_HEADERS, *named]
        sheet = parse_table(source, filter(None, headers), samples_worksheet, "--samples-worksheet")
    names: frozenset[str] = frozenset()
    if sheet is not None:
        names = frozenset(sample_names(sheet, options.get("sample_column"), Notes()))

    columns = frozenset(_listed(options, "gene_column", "gene_covariates"))
    request = replace(request, names=names, columns=columns)
    contents = read_matrix(matrix, request, sheet_file)
    if isinstance(further := options.get("matrices"), Mapping):
        options["matrices"] = {name: _frame(given, request) for name, given in further.items()}
    if sheet is None:
        sheet = contents.samples if source is None else read_cls(source, _sample_names(contents))
    if sheet is None:
        raise InputError("Give a sample sheet with --samples: a table with the columns sample and condition.")
    if series and options.get("sample_column") is None and geo.named_by_title(sheet, contents.matrix):
        options["sample_column"] = "title"
    if values is None and contents.values is not None:
        contents.note("scale", values=contents.values, format=contents.format)
    if request.decimal is not None:
        contents.matrix.attrs["decimal"] = request.decimal
    options |= {"values": values or contents.values or "", "layer": request.layer}
    return Tables(contents.matrix if contents.anndata is None else contents.anndata, sheet), options


def _listed(options: Mapping[str, Any], *keys: str) -> list[str]:
    """The columns that some options name."""
    given = (each for each in map(options.get, keys) if each is not None)
    return [column for each in given for column in ([each] if isinstance(each, str) else each)]


def _frame(given: File | pd.DataFrame, request: Request) -> pd.DataFrame:
    """Read a further matrix, to which the choices made for the first do not apply."""
    if isinstance(given, pd.DataFrame):
        return given
    contents = read_matrix(given, Request(request.names, request.columns))
    frame = contents.matrix if contents.anndata is None else annotated.matrix_of(contents.anndata, None)
    if request.decimal is not None:
        frame.attrs["decimal"] = request.decimal
    return frame


def _check_keywords(given: Iterable[str]) -> None:
    """Refuse a misspelt keyword, which need not wait for the files."""
    parameters = [
        *inspect.signature(read).parameters.values(),
        *inspect.signature(experiment).parameters.values(),
    ]
    known = sorted({parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY})
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1)
            remedy = f"Did you mean {nearest[0]}=?" if nearest else f"It takes {', '.join(known)}."
            raise TypeError(f"bayesfdr.read has no keyword {name}=. {remedy}")


def _sample_names(contents: Contents) -> list[str]:
    """The matrix's samples in their order: as its format lists them, or else its columns of numbers."""
    if contents.anndata is not None:
        return contents.anndata.obs_names.tolist()
    if contents.samples is not None and "sample" in contents.samples:
        return contents.samples["sample"].tolist()
    return [str(name) for name, column in contents.matrix.iloc[:, 1:].items() if holds_numbers(column)]
