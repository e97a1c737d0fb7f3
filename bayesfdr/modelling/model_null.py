"""Null data from the model's own unchanged branch."""

import xarray as xr

from bayesfdr.engine.inference.thin import Fitted
from bayesfdr.engine.inference.unchanged import unchanged_genes
from bayesfdr.engine.integrate.likelihood import Likelihood
from bayesfdr.modelling.generic import as_held
from bayesfdr.notes import Note, stored
from bayesfdr.nulls.checks import checked_resamples
from bayesfdr.nulls.cleaned import usual_resamples


def model_null(
    likelihood: Likelihood, idata: Fitted, data: xr.Dataset, resamples: int | None, seed: int
) -> xr.Dataset:
    """The experiment with ``expression(resample, gene, sample)`` drawn under ``r = 0``. Missing values stay missing."""
    resamples = usual_resamples(data) if resamples is None else checked_resamples(resamples)
    values = as_held(likelihood.source.model, unchanged_genes(likelihood, idata, resamples, seed))
    return data.assign(expression=(("resample", "gene", "sample"), values)).assign_attrs(
        null_method="model",
        null_notes="Null data: genes drawn from the model's unchanged branch.",
        **stored([Note.of("model null")]),
    )
