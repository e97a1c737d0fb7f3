"""The experiment: a matrix and a sample sheet, checked and joined into the one Dataset that models read."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from bayesfdr.data import design, limits, outliers, scale, status
from bayesfdr.data import size_factors as depth
from bayesfdr.data.matrix import parse_matrix
from bayesfdr.data.notes import Notes, listed, quoted
from bayesfdr.data.readers.annotated import from_anndata
from bayesfdr.data.sheet import Sheet, parse_sheet
from bayesfdr.design import Design, Hypothesis
from bayesfdr.errors import InputError

_OWN_NAMES = {"expression", "treated", "present", "size_factor", "block", "covariates", "covariate", "status"}
_OWN_NAMES |= {"gene", "sample", "row", "input_row", "input_gene", "resample", "r", "p_r", "effect"}


def experiment(
    matrix: Any,
    samples: pd.DataFrame | None = None,
    *,
    control: object,
    treatment: object,
    values: str,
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
) -> xr.Dataset:
    """Check a matrix and a sample sheet, and join them into an experiment.

    Parameters
    ----------
    matrix : pandas.DataFrame or anndata.AnnData
        A row for each gene and a column for each sample. Gene ids are the index or, if that only numbers
        the rows, the first column of text. Other columns of text become annotations.
    samples : pandas.DataFrame, optional
        A row for each sample, joined to the matrix by name. An AnnData's ``obs`` serves by default.
    control, treatment : str
        The conditions to compare. Effects are log2(treatment / control).
    values : {"log2", "linear", "counts"}
        The scale of the matrix. Linear values are logged, and those at or below zero become missing.
    normalize : str
        "auto", "none" or a method: one of ``bayesfdr.data.normalize.METHODS``, or for counts "tmm",
        "median_of_ratios" or "total".
    block : str, optional
        The sheet's column of pairs or batches.
    covariates : str or sequence of str, optional
        The sheet's columns to adjust for, numeric or categorical.
    size_factors : str, optional
        The sheet's column of your own size factors or library sizes, for counts.
    min_count : float
        A gene is tested if as many samples as the smaller group has reach this normalised count.
    gene_covariates : str or sequence of str, optional
        Numeric columns of the matrix that describe genes, such as length, for a model to read.
    sample_column, condition_column : str, optional
        The sheet's columns of names and conditions, by default "sample" and "condition".
    gene_column : str, optional
        The matrix's column of gene ids.
    layer : str, optional
        The layer of an AnnData to read, or "raw"; by default ``X``.

    Returns
    -------
    xarray.Dataset
        The testable genes: ``expression(gene, sample)``, ``treated(sample)`` and, where they apply,
        ``present``, ``size_factor``, ``block``, ``covariates`` and the gene covariates. Samples are sorted
        by name. Coordinates on ``input_row`` give every input row's id, status and annotations, and
        ``attrs["notes"]`` lists, as JSON, each default applied.

    Raises
    ------
    InputError
        If the input cannot be used. The message gives the cause and the remedy.
    """
    _check_options(values, normalize, size_factors, min_count)
    matrix, samples = _frames(matrix, samples, layer)
    limits.check_shape(len(matrix), matrix.shape[1], "The matrix")
    notes = Notes([*matrix.attrs.get("notes", []), *samples.attrs.get("notes", [])])

    covariates = _names(covariates)
    wanted = {block: "--block", size_factors: "--size-factors"} | dict.fromkeys(covariates, "--covariate")
    sheet = parse_sheet(
        samples,
        control=control,
        treatment=treatment,
        sample_column=sample_column,
        condition_column=condition_column,
        wanted={column: option for column, option in wanted.items() if column is not None},
        notes=notes,
    )
    blocks, terms = design.encode(sheet, block, covariates, notes)
    table = parse_matrix(
        matrix,
        sheet,
        gene_column=gene_column,
        gene_covariates=_names(gene_covariates),
        small=values == "log2",
        notes=notes,
    )
    del matrix  # the text of a large file takes more memory than its numbers
    if table.values.size > 10**6:
        pa.default_memory_pool().release_unused()
    expression = scale.convert(table.values, values, table.genes, sheet.names, notes)

    treated = np.array(sheet.treated)
    variables: dict[str, Any] = {"treated": ("sample", treated.astype(np.int64))}
    adjusted = np.column_stack([np.empty((treated.size, 0)), *terms.values()])
    codes = status.classify(expression, treated, blocks, adjusted, counts=values == "counts")
    nuisance = Design(Hypothesis(treated[:, None] * 1.0), blocks, adjusted).nuisance
    factors = None
    if values == "counts":
        if size_factors is None:
            factors, normalize = depth.estimate(expression, treated, nuisance, normalize, notes)
        else:
            factors, normalize = _own_size_factors(sheet, size_factors), "given"
        variables["size_factor"] = ("sample", factors)
        enough = status.enough_counts(expression, factors, min(treated.sum(), (~treated).sum()), min_count)
        codes[(codes == 0) & ~enough] = status.STATUSES.index("low count")
        if (far := outliers.outlier_counts(expression, factors, treated, sheet.names, notes)) is not None:
            table.annotations["outlier_in"] = far
    rows = _testable(codes, notes)

    coords: dict[str, Any] = {
        "gene": table.genes[rows],
        "sample": np.array(sheet.names, dtype=object),
        "row": ("gene", rows),
        "input_gene": ("input_row", table.genes),
        "status": ("input_row", np.array(status.STATUSES, dtype=object)[codes]),
    }
    coords |= {f"annotation_{name}": ("input_row", cells) for name, cells in table.annotations.items()}
    if not (present := ~np.isnan(expression)).all():
        coords["present_control"] = ("input_row", present[:, ~treated].sum(axis=1))
        coords["present_treatment"] = ("input_row", present[:, treated].sum(axis=1))
    if rows.size < codes.size:
        expression, present = expression[rows], present[rows]
    if values != "counts" and normalize != "none":
        normalize = _normalize(expression, treated, nuisance, normalize, notes)
    outliers.inspect_samples(expression, factors, treated, sheet.names, notes)

    variables["expression"] = (("gene", "sample"), expression)
    if not present.all():
        variables["present"] = (("gene", "sample"), present)
    if blocks is not None:
        variables["block"] = ("sample", blocks)
    if terms:
        variables["covariates"] = (("sample", "covariate"), adjusted)
        coords["covariate"] = np.array(list(terms), dtype=object)
    for name, column in table.gene_covariates.items():
        variables[name] = ("gene", _gene_covariate(name, column[rows], coords["gene"]))
    attrs = {
        "values": "counts" if values == "counts" else "log2",
        "input_values": values,
        "control": sheet.control,
        "treatment": sheet.treatment,
        "normalize": normalize,
        "notes": json.dumps(notes),
    }
    return xr.Dataset(variables, coords, attrs)


def _check_options(values: str, normalize: str, size_factors: str | None, min_count: float) -> None:
    if values not in scale.VALUES:
        raise InputError(
            "Say what the matrix holds with --values: log2, linear (unlogged intensities, TPM) or counts"
            + (f", not {quoted(values)}." if values else ".")
        )
    if not min_count >= 0:
        raise InputError(f"--min-count must be 0 or more, not {min_count}.")
    if size_factors is not None and (values != "counts" or normalize != "auto"):
        raise InputError("--size-factors goes with --values counts, and takes the place of --normalize.")


def _frames(matrix: Any, samples: Any, layer: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The matrix and the sheet as DataFrames. An AnnData holds both."""
    if hasattr(matrix, "obs_names"):
        contents = from_anndata(matrix, layer)
        matrix, samples = contents.matrix, contents.samples if samples is None else samples
    elif layer is not None:
        raise InputError("layer= applies only to an AnnData. Leave it out.")
    for name, given in (("matrix", matrix), ("sample sheet", samples)):
        if not isinstance(given, pd.DataFrame):
            raise InputError(
                f"The {name} must be a DataFrame, not {type(given).__name__}. For files, use bayesfdr.read."
            )
    return matrix, samples


def _names(columns: str | Sequence[str] | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(dict.fromkeys(() if columns is None else columns))


def _own_size_factors(sheet: Sheet, column: str) -> np.ndarray:
    factors = design.numeric_column(sheet, column)
    if bad := [cell for cell, factor in zip(sheet.columns[column], factors, strict=True) if factor <= 0]:
        raise InputError(f"Size factors must be numbers above zero, but {quoted(column)} has {listed(bad)}.")
    return depth.centred(factors)


def _testable(codes: np.ndarray, notes: Notes) -> np.ndarray:
    rows = np.flatnonzero(codes == 0)
    tally = Counter(dict(zip(status.STATUSES[1:], np.bincount(codes)[1:].tolist(), strict=False)))
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in tally.most_common() if count)
    if not rows.size:
        raise InputError(f"No gene can be tested ({reasons}). Check the matrix, --values and --min-count.")
    if reasons:
        notes.append(f"{codes.size - rows.size:,} of {codes.size:,} genes are not tested: {reasons}.")
    if rows.size < 50:
        notes.append(f"Only {rows.size} gene(s) are tested, so the priors are weak and the null is coarse.")
    return rows


def _gene_covariate(name: str, column: np.ndarray, genes: np.ndarray) -> np.ndarray:
    if name in _OWN_NAMES or "/" in name:
        raise InputError(f"A gene covariate cannot be called {quoted(name)}. Rename that column.")
    if (gaps := ~np.isfinite(column)).any():
        raise InputError(
            f"The gene covariate {quoted(name)} has no value for {listed(genes[gaps])}. "
            "Fill it in, or remove those genes."
        )
    return column


def _normalize(
    expression: np.ndarray, treated: np.ndarray, nuisance: np.ndarray, method: str, notes: Notes
) -> str:
    """Level the samples in place, and give the name of the method that was applied."""
    from bayesfdr.data import normalize

    if method == "auto" and len(expression) < depth.FEWEST_GENES:
        notes.append("With too few genes to tell loading from change, the samples were not normalised.")
        return "none"
    offsets = normalize.offsets(expression, treated.astype(np.int64), method, nuisance)
    expression -= offsets
    applied = normalize.METHODS[0] if method == "auto" else method
    notes.append(
        f"Normalised by the method {applied!r}: log2 offsets from {offsets.min():.2f} to {offsets.max():.2f}."
    )
    return applied
