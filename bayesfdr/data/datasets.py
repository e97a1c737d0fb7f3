"""Public data sets as experiments. Each is downloaded once, into ``BAYESFDR_DATA`` or the user's cache."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.data.experiment import experiment
from bayesfdr.errors import InputError
from bayesfdr.files.readers.table import read_table

_HOST = "https://raw.githubusercontent.com"
_EQUALDEN = f"{_HOST}/cran/Equalden.HD/9d4fb94155a2c60dfcf0ee1d03c3aded70b4e512/data"
_OOMPA = f"{_HOST}/cran/oompaData/87ec7feeb62b7c0700eb292626d4de2e483b4844/data"
_INMOOSE = f"{_HOST}/epigenelabs/inmoose/4c14ed53b5db123462654a6d1c2119b2b6deed72/inmoose/data/pasilla"
_FILES = {
    "Hedenfalk.rda": (_EQUALDEN, "2b5f3f29a5efa2cbf6bc122431db4b4e697aaa6ea5bb925307e462d88b3d0fa1"),
    "expression.data.rda": (_OOMPA, "70f747663cfcf6ac7d163b6fa6f00735caa9dc54c86236531089cafaa83dca24"),
    "clinical.info.rda": (_OOMPA, "41a93ba7aec13e623ead4d04a03ca28eaa7f413d048140d67fbb0c9ebd4d9954"),
    "pasilla_gene_counts.tsv": (_INMOOSE, "ea0dafbfcc600559644cfe7dd5cc8de809d631eb64ba3089aaa25c2fa0954dad"),
    "pasilla_sample_annotation.csv": (
        _INMOOSE,
        "1844f871ca5d750f41685c73b87bd7dda291ec0d52304c1afb46a17ae88db745",
    ),
}


def hedenfalk(**options: Any) -> xr.Dataset:
    """Load the breast cancer arrays of Hedenfalk et al. (2001, N Engl J Med 344:539), as in Cao & Zhang.

    Parameters
    ----------
    **options
        Keywords of `bayesfdr.experiment`, in place of the defaults here.

    Returns
    -------
    xarray.Dataset
        7 BRCA1 tumours (control) and 8 BRCA2 tumours: the log2 ratios, not normalised, of the 3170 genes
        with no ratio above 20. The source has no ids, so genes are named by their row among all 3226.
    """
    ratios = np.asarray(_read_r("Hedenfalk.rda"), dtype=float)
    conditions = ["BRCA1"] * 7 + ["BRCA2"] * 8
    names = [f"BRCA1_{i}" for i in range(1, 8)] + [f"BRCA2_{i}" for i in range(1, 9)]
    matrix = pd.DataFrame(np.log2(ratios), [f"g{i:04}" for i in range(1, len(ratios) + 1)], names)
    sheet = pd.DataFrame({"sample": names, "condition": conditions})
    options = _with_defaults(options, "BRCA1", "BRCA2", values="log2", normalize="none")
    return experiment(matrix[ratios.max(axis=1) <= 20], sheet, **options)


def prostate(**options: Any) -> xr.Dataset:
    """Load 2000 spots of the prostate arrays of Lapointe et al. (2004, PNAS 101:811).

    Parameters
    ----------
    **options
        Keywords of `bayesfdr.experiment`, in place of the defaults here. The conditions are "primary",
        "metastasis" and "normal"; the column ``chip_type`` is a batch.

    Returns
    -------
    xarray.Dataset
        Log ratios of 62 primary tumours (control) and 9 lymph-node metastases.
    """
    matrix, clinical = _read_r("expression.data.rda"), _read_r("clinical.info.rda")
    kinds = {"T": "primary", "L": "metastasis", "N": "normal"}
    sheet = pd.DataFrame(
        {
            "sample": list(matrix.columns),
            "condition": [kinds[status] for status in clinical["Status"]],
            "chip_type": list(clinical["ChipType"]),
        }
    )
    return experiment(matrix, sheet, **_with_defaults(options, "primary", "metastasis", values="log2"))


def pasilla(**options: Any) -> xr.Dataset:
    """Load the RNA-seq counts of Brooks et al. (2011, Genome Res 21:193), who knocked down the fly's pasilla.

    Parameters
    ----------
    **options
        Keywords of `bayesfdr.experiment`, in place of the defaults here. The library's ``type``, single-read
        or paired-end, is a batch: give ``block="type"`` to adjust for it.

    Returns
    -------
    xarray.Dataset
        4 untreated (control) and 3 treated samples.
    """
    sheet = read_table(_fetch("pasilla_sample_annotation.csv"))
    sheet["sample"] = sheet["file"].str.removesuffix("fb")
    options = _with_defaults(options, "untreated", "treated", values="counts")
    return experiment(read_table(_fetch("pasilla_gene_counts.tsv")), sheet, **options)


def _with_defaults(options: dict[str, Any], control: str, treatment: str, **defaults: str) -> dict[str, Any]:
    """The caller's own hypothesis takes the place of the usual two conditions."""
    if not options.keys() & {"contrast", "design"}:
        defaults |= {"control": control, "treatment": treatment}
    return defaults | options


def _fetch(name: str) -> Path:
    import pooch

    folder = Path(os.environ.get("BAYESFDR_DATA") or pooch.os_cache("bayesfdr") / "data")
    address, digest = _FILES[name]
    try:
        return Path(pooch.retrieve(f"{address}/{name}", f"sha256:{digest}", fname=name, path=folder))
    except (OSError, ValueError) as error:  # no connection, no place to write, or another checksum
        raise InputError(
            f"Cannot download {address}/{name} ({type(error).__name__}). Check the connection, or put that "
            f"file in {folder}. BAYESFDR_DATA names another folder."
        ) from error


def _read_r(name: str) -> Any:
    import rdata

    path = _fetch(name)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # old files state no encoding
        (only,) = rdata.read_rda(path).values()
    return only
