"""The parts of the experiment's Dataset, under the names that models and saved results know."""

import re
from collections.abc import Container
from typing import Any

import numpy as np
import xarray as xr

from bayesfdr.data.screening.screen import Screened
from bayesfdr.data.screening.status import STATUSES
from bayesfdr.design import Design
from bayesfdr.design.encode import Encoded
from bayesfdr.errors import InputError
from bayesfdr.files.matrix import Matrix
from bayesfdr.files.sheet import Sheet
from bayesfdr.notes import listed, quoted

_OWN_NAMES = {"expression", "treated", "tested", "coefficient", "present", "size_factor", "block", "subject"}
_OWN_NAMES |= {"covariates", "covariate", "group", "cell", "noise_level", "weight", "own_weight", "status"}
_OWN_NAMES |= {
    "detection_limit",
    "detection_width",
    "missing_at_random",
    "rules",
    "input_values",
    "normalization",
    "offset_error",
}
_OWN_NAMES |= {"gene", "sample", "row", "input_row", "input_gene", "resample", "r", "p_r", "effect"}


def of_genes(
    table: Matrix, expression: np.ndarray, others: dict[str, np.ndarray], screened: Screened, design: Design
) -> xr.Dataset:
    """The values of the genes that are tested, and the id, status and annotations of every row."""
    codes, annotations = screened.codes, table.annotations | screened.annotations
    rows = np.flatnonzero(codes == 0)
    coords: dict[str, Any] = {
        "gene": table.genes[rows],
        "row": ("gene", rows),
        "input_gene": ("input_row", table.genes),
        "status": ("input_row", np.array(STATUSES, dtype=object)[codes]),
    }
    coords |= {f"annotation_{name}": ("input_row", cells) for name, cells in annotations.items()}
    present = ~np.isnan(expression)
    if not present.all() and (treated := design.hypothesis.groups) is not None:
        coords["present_control"] = ("input_row", present[:, ~treated].sum(axis=1))
        coords["present_treatment"] = ("input_row", present[:, treated].sum(axis=1))
    if rows.size < codes.size:
        expression, present = expression[rows], present[rows]
    variables: dict[str, Any] = {"expression": (("gene", "sample"), expression)}
    if not present.all():
        variables["present"] = (("gene", "sample"), present)
    for name, column in table.gene_covariates.items():
        _check_name(name, "gene covariate", variables)
        variables[name] = ("gene", _gene_covariate(name, column[rows], coords["gene"]))
    for name, other in others.items():
        _check_name(name, "further matrix", variables)
        variables[name] = (("gene", "sample"), np.nan_to_num(other[rows], posinf=0, neginf=0))
    return xr.Dataset(variables, coords)


def of_samples(sheet: Sheet, encoded: Encoded, learned: dict[str, np.ndarray]) -> xr.Dataset:
    """The design, what was learned about the samples, and the sheet as text."""
    design, question = encoded.design, encoded.question
    coords: dict[str, Any] = {"sample": np.array(sheet.names, dtype=object)}
    variables: dict[str, Any] = labelled(learned)
    if design.hypothesis.size > 1:
        variables["tested"] = (("sample", "coefficient"), design.hypothesis.columns)
        coords["coefficient"] = np.array(list(question.tested), dtype=object)
    elif (groups := design.hypothesis.groups) is not None:
        variables["treated"] = ("sample", groups.astype(np.int64))
    else:
        variables["treated"] = ("sample", design.hypothesis.columns[:, 0])
    for name, codes in (("block", design.block), ("subject", design.subject)):
        if codes is not None:
            variables[name] = ("sample", codes)
    if design.covariates is not None:
        variables["covariates"] = (("sample", "covariate"), design.covariates)
        coords["covariate"] = np.array(encoded.covariates, dtype=object)
    coords["cell"] = ("sample", design.cells)
    if question.group is not None:
        coords["group"] = ("sample", question.group)
    for position, (header, cells) in enumerate(sheet.columns.items(), 1):
        name = "sheet_" + re.sub(r"[/\x00-\x1f\x7f]", "_", header)[:60].rstrip()  # as netCDF allows
        if header:
            name = f"{name}_{position}" if name in coords else name
            coords[name] = ("sample", np.array(cells, dtype=object))
    return xr.Dataset(variables, coords)


def labelled(learned: dict[str, np.ndarray]) -> dict[str, Any]:
    """Give what was learned about the samples its dimensions: none, ``sample``, or ``gene`` and ``sample``."""
    return {name: (("gene", "sample")[2 - array.ndim :], array) for name, array in learned.items()}


def _check_name(name: str, kind: str, taken: Container[str]) -> None:
    if (
        name in _OWN_NAMES
        or name in taken
        or not re.fullmatch(r"(?!sheet_|annotation_|earlier_(?:score|known|signed|log2fc|study)$)[^/]+", name)
    ):
        raise InputError(f"A {kind} cannot be called {quoted(name)}. Rename it.")


def _gene_covariate(name: str, column: np.ndarray, genes: np.ndarray) -> np.ndarray:
    if (gaps := ~np.isfinite(column)).any():
        raise InputError(
            f"The gene covariate {quoted(name)} has no value for {listed(genes[gaps])}. "
            "Fill it in, or remove those genes."
        )
    return column
