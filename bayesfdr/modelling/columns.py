"""The columns of the sample sheet, for a model to read."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable

from bayesfdr.design import Design
from bayesfdr.design.layout import independent, renumbered
from bayesfdr.errors import ModelError
from bayesfdr.files.cells import is_number
from bayesfdr.files.sheet import Sheet, natural
from bayesfdr.notes import listed, quoted


def column(data: xr.Dataset, name: str, *, factor: bool = False) -> TensorVariable:
    """A column of the sample sheet, by sample, for the model on the context stack.

    Numbers are as they were typed, and not centred or scaled. Words, or any column with ``factor``, become codes from
    0 in natural order, and their levels become the model's coord ``name``. So ``u[:, bf.column(data, "tissue")]``
    indexes a latent with the dims ``("gene", "tissue")``.

    A column that the tested columns determine moves with them under a null that relabels the samples, and counts as
    reading them. Any other stays in place, as a covariate does.
    """
    model, held = (
        pm.modelcontext(None),
        {str(key).removeprefix("sheet_") for key in data.coords if str(key).startswith("sheet_")},
    )
    if name not in held:
        raise ModelError(f"The sample sheet has no column {quoted(name)}. It has {listed(sorted(held), 12)}.")
    cells = data[f"sheet_{name}"].values.tolist()
    if factor or not any(map(is_number, cells)):
        model.add_coord(
            name, levels := sorted(set(cells), key=lambda level: (natural(level.casefold()), level))
        )
        values = np.array([levels.index(cell) for cell in cells])
        terms = np.eye(len(levels))[values]
    else:
        values = Sheet(data["sample"].values.tolist(), {name: cells}, {}, []).numbers(name)
        terms = values[:, None] - values.mean()

    design = Design.of(data)
    rows = renumbered(*design.hypothesis.columns.T)
    first = np.unique(rows, return_index=True)[1]
    adjusted_for = not independent(np.column_stack([design.nuisance, terms]))[-terms.shape[1] :].any()
    tested = pt.atleast_2d(model["tested" if "tested" in data else "treated"].T).T
    if adjusted_for or (values != values[first][rows]).any():
        return pt.as_tensor(values)
    distance = abs(tested[:, None] - design.hypothesis.columns[first]).sum(axis=2)
    return pt.as_tensor(values[first])[distance.argmin(axis=1)]
