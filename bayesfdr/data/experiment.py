"""The experiment: a matrix and a sample sheet, checked and joined into the one Dataset that models read."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.data import assemble, measured, sparse
from bayesfdr.data.earlier import Study, joined, read_studies
from bayesfdr.data.merge import Merger
from bayesfdr.data.normalize import control_rows
from bayesfdr.data.screening import outliers, swaps, unused
from bayesfdr.data.screening.residuals import departing, probe
from bayesfdr.data.screening.screen import screen
from bayesfdr.data.tables import Tables
from bayesfdr.design.encode import encode
from bayesfdr.design.plan import make_plan
from bayesfdr.design.subset import subset
from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.sheet import Sheet, complete
from bayesfdr.notes import Notes, listed, quoted, recorded, stored
from bayesfdr.notes.features import plural, singular


def experiment(
    matrix: Any,
    samples: pd.DataFrame | None = None,
    *,
    control: object = None,
    treatment: object = None,
    contrast: str | None = None,
    design: str | None = None,
    test: str | None = None,
    reference: Mapping[str, object] | None = None,
    values: str,
    normalize: str = "auto",
    control_genes: str | Sequence[str] | None = None,
    block: str | None = None,
    covariates: str | Sequence[str] | None = None,
    subject: str | None = None,
    where: Mapping[str, object] | None = None,
    merge: str | Sequence[str] | None = None,
    independent: bool = False,
    drop_incomplete: bool = False,
    size_factors: str | None = None,
    min_count: float = 10,
    gene_covariates: str | Sequence[str] | None = None,
    matrices: Mapping[str, pd.DataFrame] | None = None,
    earlier: Study | Sequence[Study] | None = None,
    sample_column: str | None = None,
    condition_column: str | None = None,
    gene_column: str | None = None,
    layer: str | None = None,
    features: str | None = None,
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
    contrast : str, optional
        In their place, a weighted sum of conditions such as ``"(B + C)/2 - A"``, or several between commas
        to be tested jointly. Each may have a name: ``"late = day7 - day0"``. All the sheet's conditions inform
        the variances.
    design, test : str, optional
        A formula over the sheet's columns, such as ``"~ batch + genotype * drug"``, and the term to test.
        A term of several columns is tested jointly.
    reference : dict, optional
        The base level of each factor of the formula; by default the first in the alphabet, with any
        digits read as numbers.
    values : {"log2", "linear", "counts", "proportions"}
        The scale of the matrix. Linear values are logged, and those at or below zero become missing.
        Proportions become log2 odds.
    normalize : str
        "auto", "none" or a method: one of ``bayesfdr.data.normalize.METHODS``, or for counts "tmm",
        "median_of_ratios" or "total".
    control_genes : str or sequence of str, optional
        Spike-ins or housekeeping genes on which to normalise instead: ids, or patterns such as ``"ERCC-*"``.
    block : str, optional
        The sheet's column of pairs or batches.
    covariates : str or sequence of str, optional
        The sheet's columns to adjust for, numeric or categorical.
    subject : str, optional
        The sheet's column of individuals that gave several samples, in one condition or in several.
    where : dict, optional
        Keep only the samples that have these values in the sheet, such as ``{"cell_type": "B"}``. A list
        allows each of its values.
    merge : str or sequence of str, optional
        Join the technical replicates or single cells that agree in these columns of the sheet. Counts are
        summed, and log2 values averaged.
    independent : bool
        Declares that the samples are independent, although some look like repeats of one individual, or
        have as many zeros as single cells.
    drop_incomplete : bool
        Whether to leave out the samples that have a blank in a column of the design.
    size_factors : str, optional
        The sheet's column of your own size factors or library sizes, for counts.
    min_count : float
        A gene is tested if as many samples as the smaller group has reach this normalised count, or if most
        of that number reach five times as much.
    gene_covariates : str or sequence of str, optional
        Numeric columns of the matrix that describe genes, such as length, for a model to read.
    matrices : dict of pandas.DataFrame, optional
        Further matrices of the same genes and samples, for a model to read under these names. One called
        "total" holds the trials behind each count or proportion.
    earlier : pandas.DataFrame, path, result or a list of them, optional
        The results of independent studies of a like question, from limma, edgeR, DESeq2, PyDESeq2 or bayesfdr. The
        default models learn how far to follow each. Genes are joined by id, or else by symbol.
    sample_column, condition_column : str, optional
        The sheet's columns of names and conditions, by default "sample" and "condition".
    gene_column : str, optional
        The matrix's column of gene ids.
    layer : str, optional
        The layer of an AnnData to read, or "raw"; by default ``X``.
    features : str, optional
        What the rows are called in summaries and plots, such as "proteins" or "taxa".

    Returns
    -------
    xarray.Dataset
        The testable genes: ``expression(gene, sample)``, the tested column ``treated(sample)`` or, for a
        joint test, ``tested(sample, coefficient)`` and, where they apply, ``present``, ``size_factor``,
        ``block``, ``covariates``, ``subject`` and the gene covariates. Samples are sorted by name, and
        ``sheet_<column>`` holds their sheet. Coordinates on ``input_row`` give every input row's
        id, status and annotations, and ``attrs["notes"]`` lists, as JSON, each default applied.

    Raises
    ------
    InputError
        If the input cannot be used. The message gives the cause and the remedy.
    """
    _check_options(values, normalize, size_factors, min_count)
    tables = Tables.of(matrix, samples, layer)
    merged, found = _names(merge), getattr(tables.matrix, "attrs", {})
    if not merged and not isinstance(tables.matrix, pd.DataFrame):
        sparse.refuse_cells(tables.matrix, layer, independent)
    notes = Notes([*recorded(found), *recorded(tables.samples.attrs)])
    notes.feature = found.get("feature", "gene") if features is None else _feature(features)
    counts = values == "counts"
    studies = [] if earlier is None else tables.memo.once("earlier", lambda _: read_studies(earlier), notes)

    sheet, kept = subset(tables.sheet(sample_column, notes), where, notes)
    sheet, plan = make_plan(
        sheet,
        notes,
        control=control,
        treatment=treatment,
        contrast=contrast,
        design=design,
        test=test,
        reference=reference,
        block=block,
        covariates=_names(covariates),
        subject=subject,
        condition_column=condition_column,
    )
    merged = list(dict.fromkeys(sheet.header(header, "--merge") for header in merged))
    size_factors = None if size_factors is None else sheet.header(size_factors, "--size-factors")
    sheet = complete(sheet, [*plan.headers, *merged, *filter(None, [size_factors])], drop_incomplete, notes)
    # A caution advises only the options that are not in use.
    options = {"block": block, "subject": subject, "merge": merged, "where": where}
    free = [f"--{name}" for name, value in (options | {"independent": independent}).items() if not value]
    merger = Merger.of(sheet, merged, plan.defining, plan.headers, free, notes) if merged else None
    limits.check("samples", len((merger.sheet if merger else sheet).names), "The comparison")
    given = None if size_factors is None else _own_size_factors(sheet, size_factors)
    given = merger.summed(given) if merger and given is not None else given

    reading = measured.Reading(values, layer, gene_column, _names(gene_covariates), matrices, independent)
    memo = tables.memo.given(sheet.names, merger and merger.parts)
    measure = partial(measured.measure, tables, reading, sheet, merger)
    table, expression, others = memo.once("values", measure, notes)
    expression = expression.copy() if tables.shared else expression
    sheet = merger.sheet if merger else sheet

    some = memo.once("probe", lambda _: probe(expression, counts), notes)
    encoded = encode(sheet, plan, None if some is None else partial(departing, some), notes)
    # Every contrast of one column's conditions has the same model.
    memo = memo.given(plan.comparison.header if plan.comparison else plan.tested)
    if some is not None:
        outliers.name_copies(some, sheet.names, notes)
        group, used = encoded.question.group, [*plan.defining, *plan.headers, *filter(None, [size_factors])]
        inspect = partial(unused.inspect, some, sheet, encoded.design, group, used, plan.subject, free)
        memo.once("structure", inspect, notes)
        swaps.inspect(some, sheet.names, encoded.design, group, notes)
    screened = screen(
        expression,
        table.genes,
        sheet.names,
        encoded,
        notes,
        values=values,
        method=normalize,
        given=given,
        controls=None if control_genes is None else control_rows(table.genes, control_genes),
        total=others.get(measured.TOTAL),
        min_count=min_count,
        memo=memo,
    )

    data = assemble.of_genes(table, expression, others, screened, encoded.design)
    data = data.merge(assemble.of_samples(sheet, encoded, screened.by_sample))
    wording = encoded.question.wording
    if values == "proportions" or (counts and measured.TOTAL in others):
        wording = replace(wording, effect=wording.effect.replace("log2", "log2 odds", 1))
    if kept:
        wording = replace(wording, question=f"{wording.question} in the samples where {kept}")
    attrs = {} if notes.feature == "gene" else {"feature": notes.feature, "features": plural(notes.feature)}
    if plan.comparison and contrast is None:
        attrs["control"], attrs["treatment"] = plan.comparison.levels
    terms = {
        "block": encoded.block,
        "covariates": encoded.adjusted,
        "subject": plan.subject if "subject" in data else None,
        "merge": " and ".join(merged) or None,
        "where": kept or None,
        "name": "_".join(filter(None, plan.comparison.names if plan.comparison else [])) or None,
        "formula": design,
        "predictor": encoded.question.predictor,
        "filter": screened.rule,
    }
    return joined(data.assign(input_values=values, normalization=screened.method), studies).assign_attrs(
        values="counts" if counts else "log2",
        input_values=values,
        **attrs,
        hypothesis=json.dumps(asdict(wording)),
        terms=json.dumps(terms),
        normalize=screened.method,
        **stored(notes, notes.feature),
    )


def _check_options(values: str, normalize: str, size_factors: str | None, min_count: float) -> None:
    if values not in measured.VALUES:
        raise InputError(
            "Say what the matrix holds with --values: log2, linear (unlogged intensities, TPM), counts or "
            "proportions" + (f", not {quoted(values)}." if values else ".")
        )
    if not min_count >= 0:
        raise InputError(f"--min-count must be 0 or more, not {min_count}.")
    if size_factors is not None and (values != "counts" or normalize != "auto"):
        raise InputError("--size-factors goes with --values counts, and takes the place of --normalize.")


def _feature(features: str) -> str:
    if not isinstance(features, str) or not re.fullmatch(r"\w[\w -]{0,39}", features.strip()):
        raise InputError(f"--features takes a word or two, such as 'proteins', not {quoted(features)}.")
    return singular(features.strip())


def _names(columns: str | Sequence[str] | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(dict.fromkeys(() if columns is None else columns))


def _own_size_factors(sheet: Sheet, column: str) -> np.ndarray:
    factors = sheet.numbers(column)
    if bad := [cell for cell, factor in zip(sheet.columns[column], factors, strict=True) if factor <= 0]:
        raise InputError(f"Size factors must be numbers above zero, but {quoted(column)} has {listed(bad)}.")
    return factors
